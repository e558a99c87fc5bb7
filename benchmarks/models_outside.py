"""Run the RecTools example from end to end, and check SerenLab's figures against RecTools' own.

    python benchmarks/models_outside.py DATASET_FOLDER RECTOOLS_PYTHON [--target next-item]

RecTools runs in its own environment: pip install rectools pyarrow.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modeling import api
from modeling.core.evaluation import tables

EXAMPLE = Path(__file__).parents[1] / "examples" / "rectools_scores.py"
# Each case is a user to RecTools. Its NDCG divides by the gain of ten hits unless told otherwise.
MEASURE = """
import json, sys
from pathlib import Path
import pandas as pd
from rectools.metrics import NDCG, HitRate, calc_metrics

splits, scores, target = sys.argv[1:]
cases = pd.concat(map(pd.read_parquet, Path(splits).glob(f"fold*/test-{target}.parquet")))
wanted = pd.DataFrame({"user_id": cases["case"], "item_id": cases["item_id"]})
top = pd.read_parquet(scores).query("top").rename(columns={"case": "user_id", "item": "item_id"})
top["rank"] = top.groupby("user_id")["score"].rank(method="first", ascending=False).astype(int)
metrics = {"hr@10": HitRate(10), "ndcg@10": NDCG(10, divide_by_achievable=True)}
print(json.dumps(calc_metrics(metrics, top, wanted.reset_index(drop=True))))
"""


@contextmanager
def timed(step: str) -> Iterator[None]:
    start = sum(os.times()[:4])
    yield
    print(f"{step}: {sum(os.times()[:4]) - start:.1f} CPU seconds", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("python")
    parser.add_argument("--target", default="serendipity")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        splits, scores = f"{folder}/splits", f"{folder}/svd.parquet"
        with timed("Export the splits"):
            api.export_splits(args.dataset, splits, target=args.target)
        with timed("Fit and score with RecTools"):
            subprocess.run([args.python, EXAMPLE, splits, scores], check=True)
        with timed("Check and test the scores, beside popularity"):
            results = api.train(
                args.dataset,
                f"{folder}/run",
                scores={"svd": scores},
                models=["popularity"],
                target=args.target,
            )
        theirs = subprocess.check_output([args.python, "-c", MEASURE, splits, scores, args.target])
    for protocol in tables.protocols(results):
        print(tables.comparison(results, protocol).text(), end="\n\n")
    ours = next(row for row in results["rows"] if row["protocol"] == "full")
    for kind, value in json.loads(theirs).items():
        print(f"{kind} under full: SerenLab {ours[kind]:.6f}, RecTools {value:.6f}")


if __name__ == "__main__":
    main()
