"""Write a run's folds and negatives as Parquet, so that outside code can face the same test."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jobs.errors import UserError
from modeling.core.data.folds import Cases
from modeling.core.data.interactions import Interactions
from modeling.core.data.ragged import Ragged
from modeling.core.evaluation.protocols import Ranking, usable_protocols
from modeling.core.runs.experiment import Experiment


def export_splits(experiment: Experiment, out: Path) -> None:
    """A folder per fold: the visible rows, the cases of each part, and the item vectors."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is not empty. Name a new folder.")
    try:
        _write(experiment, out)
    except OSError as error:
        raise UserError(f"Cannot write to {out}: {error.strerror}.") from error


def _write(experiment: Experiment, out: Path) -> None:
    data, target = experiment.data, experiment.config.target
    folds = experiment.split.folds
    samplers = [experiment.sampler(fold, experiment.catalogue(fold)) for fold in folds]
    usable = {each: usable_protocols(samplers, each).rankings for each in folds[0].test}
    for index, (fold, sampler) in enumerate(zip(folds, samplers, strict=True)):
        folder = out / f"fold{fold.number}"
        folder.mkdir(parents=True)
        catalogue = experiment.catalogue(fold)
        tables = {
            "visible": _rows(data, np.flatnonzero(fold.visible)),
            f"train-{target}": _cases(data, fold.train, {}),
        }
        for each, cases in fold.test.items():
            test = {protocol: by_fold[index] for protocol, by_fold in usable[each].items()}
            tables[f"test-{each}"] = _cases(data, cases, test)
            validation = {"matched": sampler.validation(each)}
            tables[f"validation-{each}"] = _cases(data, fold.validation[each], validation)
        for name, table in tables.items():
            pq.write_table(pa.table(table), folder / f"{name}.parquet")
        if catalogue.vectors is not None:
            ids = data.item_ids.astype(str)
            np.savez(folder / "item_vectors.npz", item_ids=ids, vectors=catalogue.vectors)


def _rows(data: Interactions, rows: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "user_id": data.user_ids[data.users[rows]],
        "item_id": data.item_ids[data.items[rows]],
        "timestamp": data.times[rows],
    }


def _cases(data: Interactions, cases: Cases, rankings: dict[str, Ranking]) -> dict[str, pa.Array]:
    lists = {"history": cases.histories, "excluded": cases.excluded}
    for protocol, ranking in rankings.items():
        if ranking.candidates is not None:
            lists[protocol] = Ragged.of(ranking.candidates[:, 1:].tolist())
    ids = pa.array(data.item_ids)
    return _rows(data, cases.rows) | {
        name: pa.LargeListArray.from_arrays(each.offsets, ids.take(each.values))
        for name, each in lists.items()
    }
