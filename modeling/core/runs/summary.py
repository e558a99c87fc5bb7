"""Pool the folds' results into a run's figures, and write the files that outlive the run."""

import json
import platform
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jobs.errors import UserError
from modeling.core.config import (
    CASES_FILE,
    CATALOGUE_FILE,
    METRICS,
    NEXT_ITEM,
    RESULTS_FILE,
    is_approximation,
)
from modeling.core.data.features import load_titles
from modeling.core.data.tensorfile import FORMAT_VERSION, read_arrays
from modeling.core.evaluation.metrics import metric
from modeling.core.evaluation.protocols import NEGATIVES, Sampler, usable_protocols
from modeling.core.evaluation.statistics import TEST_NAME, holm, interval, paired_test
from modeling.core.runs.experiment import Experiment
from modeling.core.runs.saved import save_catalogue
from modeling.core.runs.scoring import SHOWN_ITEMS

REFERENCES = ("serenenhance-plus", "serenenhance")
SURVEY_METRICS = ("content_unexpectedness", "npmi", "serendipity")
LIBRARIES = ("serenlab", "torch", "numpy", "scipy", "scikit-learn")
FEW_USERS = 100
SHOWN_HISTORY = 10


@dataclass(frozen=True)
class Tested:
    """One target's test cases of every fold, and the protocols that hold for them."""

    rows: np.ndarray
    users: np.ndarray
    seen: np.ndarray
    pools: dict[str, np.ndarray]
    notes: list[str]


def summarise(experiment: Experiment) -> dict[str, Any]:
    """Call once every model has run. Writes the results, the cases and the catalogue."""
    config, folds = experiment.config, experiment.split.folds
    titles = load_titles(experiment.files, experiment.data)
    samplers = []
    for fold in folds:
        catalogue = experiment.catalogue(fold)
        samplers.append(experiment.sampler(fold, catalogue))
        if fold.number == 1:
            save_catalogue(experiment.folder / CATALOGUE_FILE, catalogue, experiment.data, titles)
    tested = {target: _tested(samplers, target) for target in folds[0].test}
    arrays, headers = _pooled(experiment)
    names = [row for each in headers.values() for row in each[0]["rows"]]
    reference = next((name for name in REFERENCES if name in names), names[0])
    main = tested[config.target]
    # Published next-item figures rank the whole catalogue.
    headline = "full" if config.target == NEXT_ITEM else next(iter(main.pools))
    results = {
        "format_version": FORMAT_VERSION,
        "config": asdict(config),
        "reference": reference,
        "protocol": headline,
        "test": TEST_NAME,
        "rows": [
            row
            for target, each in tested.items()
            for protocol in each.pools
            for row in _rows(arrays, names, reference, target, protocol, each)
        ],
        "survey": [
            {
                "model": name,
                **dict(zip(SURVEY_METRICS, arrays[f"{name}/survey"].mean(1), strict=True)),
            }
            for name in names
        ],
        "mixes": _mixes(arrays, headers, config.target, list(main.pools)),
        "fits": headers,
        "targets": {target: _facts(each) for target, each in tested.items()},
        "dropped": experiment.split.dropped,
        "vectors": experiment.features.source,
        "notes": [note for each in tested.values() for note in each.notes]
        + _notes(experiment, main),
        "versions": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
    }
    _write_cases(experiment, arrays, names, main, headline, titles)
    (experiment.folder / RESULTS_FILE).write_text(text := json.dumps(results))
    return json.loads(text)


def _pooled(experiment: Experiment) -> tuple[dict[str, np.ndarray], dict[str, list[Any]]]:
    arrays, headers = {}, {}
    for name in experiment.config.models:
        paths = [experiment.results_path(name, fold) for fold in experiment.split.folds]
        parts, fits = zip(*map(read_arrays, paths), strict=True)
        if experiment.data.has_repeats and not all("cases" in fit for fit in fits):
            raise UserError(
                f"SerenLab 0.1.0 tested {name} on some folds, and made cases of this dataset's "
                "repeated rows. Those results cannot be pooled with new ones. Start a new run."
            )
        headers[name] = list(fits)
        for key in set.intersection(*map(set, parts)):
            arrays[key] = np.concatenate([part[key] for part in parts], axis=-1)
    return arrays, headers


def _tested(samplers: list[Sampler], target: str) -> Tested:
    protocols = usable_protocols(samplers, target)
    cases = [sampler.fold.test[target] for sampler in samplers]
    users = np.concatenate([each.users for each in cases])
    pools = {
        protocol: np.concatenate([each.pools for each in rankings])
        for protocol, rankings in protocols.rankings.items()
    }
    seen = [sampler.fold.seen[each.items] for sampler, each in zip(samplers, cases, strict=True)]
    rows = np.concatenate([each.rows for each in cases])
    return Tested(rows, users, np.concatenate(seen), pools, protocols.notes)


def _rows(
    arrays: dict[str, np.ndarray],
    names: list[str],
    reference: str,
    target: str,
    protocol: str,
    tested: Tested,
) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {
        name: {"model": name, "target": target, "protocol": protocol, "intervals": {}, "p": {}}
        for name in names
    }
    for name, row in rows.items():
        row["approximation"] = is_approximation(name)
    others = [name for name in names if name != reference]
    for kind in METRICS:
        values = {
            name: metric(kind, *arrays[f"{name}/{target}/{protocol}/places"]) for name in names
        }
        for name, each in values.items():
            rows[name][kind] = each.mean()
            rows[name]["intervals"][kind] = interval(each, tested.users)
            if kind == "hr@10":
                for part, chosen in (("seen", tested.seen), ("unseen", ~tested.seen)):
                    rows[name][f"{kind} {part}"] = each[chosen].mean() if chosen.any() else None
        tests = [paired_test(values[reference], values[name], tested.users) for name in others]
        for name, p_value in zip(others, holm(tests), strict=True):
            rows[name]["p"][kind] = p_value
    return list(rows.values())


def _mixes(
    arrays: dict[str, np.ndarray], headers: dict[str, list[Any]], target: str, protocols: list[str]
) -> list[dict[str, Any]]:
    """Table 5's rows and Figure 3's cells, for each model with facets."""
    rows = []
    for name, fits in headers.items():
        labels = [(kind, label) for kind in ("ablations", "grid") for label in fits[0][kind]]
        for protocol in protocols:
            mixes = arrays.get(f"{name}/{target}/{protocol}/mixes")
            if mixes is None:
                continue
            for (kind, label), places in zip(labels, mixes, strict=True):
                row = {"model": name, "protocol": protocol, "kind": kind, "name": label}
                rows.append(row | {each: metric(each, *places).mean() for each in METRICS})
    return rows


def _facts(tested: Tested) -> dict[str, Any]:
    return {
        "cases": len(tested.users),
        "users": len(np.unique(tested.users)),
        "unseen": int((~tested.seen).sum()),
        "pools": {
            protocol: {
                "smallest": int(sizes.min()),
                "median": int(np.median(sizes)),
                "short": int((sizes < NEGATIVES).sum()),
            }
            for protocol, sizes in tested.pools.items()
        },
    }


def _notes(experiment: Experiment, main: Tested) -> list[str]:
    notes = []
    if (users := len(np.unique(main.users))) < FEW_USERS:
        notes.append(f"Only {users} users were tested, so read the intervals, not the means.")
    has_text = pc.any(pc.not_equal(experiment.data.texts, "")).as_py()
    described = experiment.catalogue(experiment.split.folds[0]).described
    if described.mean() < 0.5:
        notes.append(
            f"{(~described).sum():,} of the {len(described):,} items have no vector, so models "
            "that use content know nothing about most items. Import the dataset with its corpus, "
            "item metadata or item vectors."
        )
    if experiment.features.source == "ids" and has_text:
        notes.append(
            "Too few items have text to make vectors from, so the models use only the histories."
        )
    if experiment.features.source == "file":
        notes.append(
            "The item vectors came with the dataset. If they were made from a target's own "
            "review, that review leaks into the scores."
        )
    return notes


def _write_cases(
    experiment: Experiment,
    arrays: dict[str, np.ndarray],
    names: list[str],
    tested: Tested,
    protocol: str,
    titles: np.ndarray,
) -> None:
    """What the case study shows, so that the web process needs neither model nor dataset."""
    data, target = experiment.data, experiment.config.target
    tests = [fold.test[target] for fold in experiment.split.folds]
    histories = [each.histories[case] for each in tests for case in range(len(each))]
    columns = {
        "case": np.arange(len(tested.users)),
        "user_id": data.user_ids[tested.users],
        "item_id": data.item_ids[data.items[tested.rows]],
        "title": titles[data.items[tested.rows]],
        "review": data.texts.take(tested.rows),
        "history": [titles[history[-SHOWN_HISTORY:]] for history in histories],
    }
    for name in names:
        above, tied = arrays[f"{name}/{target}/{protocol}/places"]
        top = arrays[f"{name}/{target}/{protocol}/top"][:SHOWN_ITEMS].T
        columns[f"{name} rank"] = above + 1 + tied / 2
        columns[f"{name} titles"] = list(titles[top])
        columns[f"{name} hits"] = list(top == data.items[tested.rows, None])
    table = pa.table(columns).sort_by("user_id")
    pq.write_table(table, experiment.folder / CASES_FILE, row_group_size=512)
