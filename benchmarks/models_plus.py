"""SerenEnhance-plus against its rivals and its own ablations, on the same cases.

    python benchmarks/models_plus.py DATASET_FOLDER OUT [--only NAME]...

Each variant is a five-fold run in its own folder under OUT, so a second call does only what is
missing. The p-values compare HR@10 under the run's headline protocol, with Holm's correction.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from modeling import api
from modeling.core.config import CASES_FILE
from modeling.core.data.tensorfile import read_arrays
from modeling.core.evaluation.metrics import metric
from modeling.core.evaluation.statistics import holm, interval, paired_test

PLUS = "serenenhance-plus"
# A model, the settings that it is given, and its number of trials.
VARIANTS = {
    "plus": (PLUS, {}, 1),
    "content": ("content", {}, 1),
    "serenenhance": ("serenenhance", {}, 1),
    "serenenhance-tuned": ("serenenhance", {"whiten": True, "squash": False}, 2),
    "no-whitening": (PLUS, {"whiten": False}, 1),
    "no-similarity": (PLUS, {"similarity": False}, 1),
    "no-pre-training": (PLUS, {"pretrain": False}, 1),
    "bpr": (PLUS, {"softmax": False}, 1),
    "last-20": (PLUS, {"length": 20}, 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", choices=VARIANTS, action="append", help="besides plus")
    args = parser.parse_args()
    places = {}
    for name in dict.fromkeys(["plus", *(args.only or VARIANTS)]):
        (model, settings, trials), folder = VARIANTS[name], args.out / name
        changes = {model: settings} if settings else {}
        results = api.train(args.dataset, folder, models=[model], settings=changes, trials=trials)
        parts = [read_arrays(path)[0] for path in sorted(folder.glob("*/fold?.safetensors"))]
        key = f"{model}/serendipity/{results['protocol']}/places"
        places[name] = np.concatenate([part[key] for part in parts], axis=1)
        for row in results["mixes"]:
            if (
                row["kind"] == "ablations"
                and row["protocol"] == results["protocol"]
                and not settings
            ):
                print(
                    f"{name}, {row['name']}: {row['hr@10']:.3f}, {row['ndcg@10']:.3f}", flush=True
                )

    users = pd.read_parquet(folder / CASES_FILE).sort_values("case")["user_id"].to_numpy()
    hits = {name: metric("hr@10", *each) for name, each in places.items()}
    others = list(hits)[1:]
    tests = holm([paired_test(hits["plus"], hits[name], users) for name in others])
    print(f"{results['protocol']}, {len(users)} cases\n| Variant | HR@10 | 95% | NDCG@10 | p |")
    for name, p in zip(hits, ["", *(f"{each:.1g}" for each in tests)], strict=True):
        (low, high), ndcg = interval(hits[name], users), metric("ndcg@10", *places[name]).mean()
        print(f"| {name} | {hits[name].mean():.3f} | {low:.3f}–{high:.3f} | {ndcg:.3f} | {p} |")


if __name__ == "__main__":
    main()
