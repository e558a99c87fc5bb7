"""Score SerenLab's exported splits with a RecTools model. Needs rectools and pyarrow.

    serenlab train books --export-splits splits
    python examples/rectools_scores.py splits svd.parquet
    serenlab train books --scores svd=svd.parquet --reference svd

For your own model, replace `fit`.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from rectools.dataset import Dataset
from rectools.models import PureSVDModel

Scorer = Callable[[np.ndarray], np.ndarray]


def fit(visible: pd.DataFrame, items: pd.Index) -> Scorer:
    """Learn from the visible rows. The result gives every item a score, given a history."""
    # Other users' rows have no time, and PureSVD needs none.
    rows = visible.assign(weight=1.0, datetime=pd.Timestamp(0))
    dataset = Dataset.construct(rows[["user_id", "item_id", "weight", "datetime"]])
    factors = PureSVDModel(factors=64).fit(dataset).get_vectors()[1]
    # An item that training never saw gets zeros.
    known = pd.DataFrame(factors, dataset.item_id_map.external_ids)
    vectors = known.reindex(items, fill_value=0).to_numpy()
    return lambda history: vectors @ vectors[history].sum(axis=0)


def score_cases(cases: pd.DataFrame, score: Scorer, items: pd.Index) -> Iterator[pd.DataFrame]:
    """Each case's own item, its negatives, and its ten best items of the whole catalogue."""
    for case in cases.to_dict("records"):
        scores, own = score(items.get_indexer(case["history"])), items.get_loc(case["item_id"])
        permitted = np.ones(len(items), bool)
        permitted[items.get_indexer(case["excluded"])] = False
        permitted[own] = True
        top = np.argpartition(np.where(permitted, -scores, np.inf), 10)[:10]
        negatives = [
            item for name in ("matched", "uniform", "judged") for item in case.get(name, [])
        ]
        wanted = np.unique([own, *top, *items.get_indexer(negatives)])
        columns = {"item": items[wanted], "score": scores[wanted], "top": np.isin(wanted, top)}
        yield pd.DataFrame({"case": case["case"], **columns})


def main(splits: str, out: str) -> None:
    parts = []
    for fold in Path(splits).glob("fold*"):
        items = pd.Index(pd.read_parquet(fold / "items.parquet")["item_id"])
        seen = [fold / "visible.parquet", *fold.glob("other-users.parquet")]
        score = fit(pd.concat(map(pd.read_parquet, seen), ignore_index=True), items)
        for path in fold.glob("test-*.parquet"):
            parts += score_cases(pd.read_parquet(path), score, items)
    pd.concat(parts).to_parquet(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
