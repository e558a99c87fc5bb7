"""Read a file of votes. A row names its review by text, by user and item, by row or by any id."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from jobs.errors import UserError
from labeling.core.answers import as_answers
from labeling.sources.votes import Cast, Subject, unnamed_voter
from urcw.core import limits
from urcw.core.reading import Reading
from urcw.core.tables import Say, read_table
from urcw.core.times import UNIX, Clock
from urcw.models import Corpus
from urcw.services import open_store

OPTIONAL = ("review", "worker", "user_id", "item_id", "timestamp", "row", "task")
# MTurk's results list the assignments that the requester turned down as well.
STATUS, REJECTED = "assignment_status", "Rejected"
# Each vote may repeat its review's text.
LIMIT = limits.Limit(limits.VOTES.rows, 500 * limits.MB)

Key = tuple[str, str, str]
"""A user, an item and a time, as the file writes them."""


@dataclass
class VoteFile:
    votes: list[Cast] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many rows gave no vote, by the reason."""
    found: list[Subject] = field(default_factory=list)
    """The ids whose text a corpus supplied."""


def read_vote_file(
    path: Path,
    reading: Reading,
    corpus: Corpus | None = None,
    words: Sequence[str] = ("", ""),
    say: Say = None,
) -> VoteFile:
    """`words` are the file's own for yes and no, if they are unusual."""
    table = read_table(path, ["label"], [*OPTIONAL, STATUS], reading=reading, limit=LIMIT, say=say)
    roles = set(table.column_names)
    if not (roles & {"review", "row", "task"} or roles >= {"user_id", "item_id"}):
        raise UserError(
            f"{path.name} does not say which review each vote is on. Choose the column with "
            f"{reading.column_option('review')}, or of ids with {reading.column_option('task')}."
        )
    answers = as_answers(table["label"], path.name, yes=words[0], no=words[1]).to_pylist()
    result = VoteFile()
    subjects = _subjects(table, reading, corpus, result)
    rows = zip(subjects, answers, _cells(table, "worker"), _cells(table, STATUS), strict=True)
    seen: set[tuple[Subject, str]] = set()
    unnamed: Counter[Subject] = Counter()
    for number, (subject, answer, voter, status) in enumerate(rows, 1):
        if answer is None:
            result.left_out["without a label"] += 1
        elif subject is None:
            raise UserError(f"{path.name}, row {number} below the header, has no text and no id.")
        elif len(voter) > limits.ID_BYTES:
            raise UserError(
                f"{path.name}, row {number} below the header: a worker's name has at most "
                f"{limits.ID_BYTES} characters."
            )
        elif status == REJECTED:
            result.left_out["as rejected work"] += 1
        elif (subject, voter) in seen:
            result.left_out["as a worker's second vote on a review"] += 1
        elif voter:
            seen.add((subject, voter))
            result.votes.append(Cast(subject, answer, voter))
        else:
            unnamed[subject] += 1
            result.votes.append(Cast(subject, answer, unnamed_voter(unnamed[subject])))
    if not result.votes:
        raise UserError(f"{path.name} has no votes.")
    return result


def _cells(table: pa.Table, role: str) -> list[str]:
    """Equal cells share one string, which matters where every vote repeats a long text."""
    if role not in table.column_names:
        return [""] * len(table)
    coded = table[role].dictionary_encode()
    if not len(coded):
        return []
    values = coded.chunks[-1].dictionary.to_pylist()
    return [values[at] for chunk in coded.chunks for at in chunk.indices.to_numpy().tolist()]


def _subjects(
    table: pa.Table, reading: Reading, corpus: Corpus | None, result: VoteFile
) -> list[Subject | None]:
    columns = (_cells(table, role) for role in OPTIONAL if role != "worker")
    rows = list(zip(*columns, strict=True))
    without_text = {row for row in rows if not row[0].strip()}
    keys = {(user, item, time) for _, user, item, time, _, _ in without_text if user and item}
    by_key = _texts_by_key(keys, reading, corpus)
    numbers = {row[4] for row in without_text if row[4] and not (row[1] and row[2])}
    by_number = _texts_by_row(numbers, corpus) if corpus and numbers else {}

    def subject(text: str, user: str, item: str, time: str, row: str, task: str) -> Subject | None:
        if text.strip():
            return Subject(text)
        if user and item:
            ref, text = " / ".join(filter(None, (user, item, time))), by_key[user, item, time]
        else:
            ref, text = row or task, by_number.get(row, "")
        if text:
            result.found.append(Subject("", ref))
            return Subject(text)
        return Subject("", ref) if ref else None

    distinct = {row: subject(*row) for row in dict.fromkeys(rows)}
    return [distinct[row] for row in rows]


def _texts_by_key(keys: Collection[Key], reading: Reading, corpus: Corpus | None) -> dict[Key, str]:
    """Empty where the corpora have no such review, or several that the time does not tell apart."""
    written: dict[tuple[str, str], list[tuple[int | None, str]]] = defaultdict(list)
    corpora = [corpus] if corpus else Corpus.objects.filter(ready=True, has_histories=True)
    for each in corpora if keys else ():
        reviews = open_store(each).histories({user for user, _, _ in keys})
        wanted = pa.array({item for _, item, _ in keys}, pa.string())
        for row in reviews.filter(pc.is_in(reviews["item_id"], wanted)).to_pylist():
            if row["review"]:
                written[row["user_id"], row["item_id"]].append((row["timestamp"], row["review"]))
    clock = Clock(reading.time_format or UNIX, reading.date_order)

    def text_of(user: str, item: str, time: str) -> str:
        texts = {text for _, text in written[user, item]}
        if len(texts) > 1 and time:
            seconds = clock.read(pa.array([time]))[0] // 1
            texts = {text for moment, text in written[user, item] if moment == seconds}
        return texts.pop() if len(texts) == 1 else ""

    return {key: text_of(*key) for key in keys}


def _texts_by_row(numbers: Collection[str], corpus: Corpus) -> dict[str, str]:
    if corpus.skipped:
        raise UserError(
            f"The import of “{corpus}” skipped some rows, so row numbers no longer say which "
            "review is meant. Give each review's text, or its user and item."
        )
    for number in numbers:
        if not (number.isdecimal() and len(number) < 19 and int(number) < corpus.reviews):
            raise UserError(
                f"“{number[:40]}” is no row of “{corpus}”. Its rows are 0 to {corpus.reviews - 1}."
            )
    texts = open_store(corpus).texts([int(number) for number in numbers])
    return {number: texts[int(number)] for number in numbers}
