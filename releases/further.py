"""The columns that further questions, and "can't tell", add to an export."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from labeling.batches.further import FurtherAnswers, questions_of
from labeling.core.further import verdict
from labeling.models import Batch

# Keeps a question's name from clashing with another column's.
PREFIX = "q_"


def _names(batches: Sequence[Batch]) -> list[str]:
    return list(dict.fromkeys(each["name"] for batch in batches for each in questions_of(batch)))


def _texts(values: Iterable[Any]) -> pa.Array:
    """As text, because one name can be a scale in one batch and a choice in another."""
    shown = (f"{value:g}" if isinstance(value, int | float) else value for value in values)
    return pa.array(shown, pa.string())


def with_answers(judgements: pa.Table, batches: Sequence[Batch], found: FurtherAnswers) -> pa.Table:
    for name in _names(batches):
        keys = zip(judgements["hit"].to_pylist(), judgements["review_id"].to_pylist(), strict=True)
        answers = _texts(found.given.get(key, {}).get(name) for key in keys)
        judgements = judgements.append_column(PREFIX + name, answers)
    return judgements


def with_verdicts(labels: pa.Table, batches: Sequence[Batch], found: FurtherAnswers) -> pa.Table:
    reviews = labels["review_id"].to_pylist()
    if any(batch.wording.get("cant_tell") for batch in batches):
        skips = pa.array((found.cant_tell[review] for review in reviews), pa.int64())
        labels = labels.append_column("cant_tell", skips)
    for name in _names(batches):
        verdicts, counts = {}, {}
        for batch in batches:
            for question in (each for each in questions_of(batch) if each["name"] == name):
                for review, answers in found.counted[batch.pk, name].items():
                    verdicts[review], counts[review] = verdict(question, answers), len(answers)
        labels = labels.append_column(PREFIX + name, _texts(map(verdicts.get, reviews)))
        votes = pa.array((counts.get(review, 0) for review in reviews), pa.int64())
        labels = labels.append_column(f"votes_{PREFIX}{name}", votes)
    return labels
