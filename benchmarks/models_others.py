"""What other users' histories give a dataset that holds only some of a corpus's users.

    python benchmarks/models_others.py HISTORIES.csv [--users 400] [--others 0 2000 20000]

The dataset takes random users, each with their last item as a stand-in positive. The others are
drawn as an export draws them. `uniform` and `full` have the same candidates in every run.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa

from labeling.core.dataset_files import OTHER_HISTORIES, PARQUET, VECTORS
from modeling import api
from releases.core.others import sample_other_histories
from urcw.core.spreadsheet import write_csv


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("histories", type=Path)
    parser.add_argument("--vectors", type=Path, help="an .npz file of item vectors")
    parser.add_argument("--users", type=int, default=400)
    parser.add_argument("--others", type=int, nargs="+", default=[0, 2000, 20_000])
    parser.add_argument("--model", nargs="+", default=["sasrec", "content", "popularity"])
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--epochs", type=int)
    args = parser.parse_args()
    corpus = pd.read_csv(args.histories, dtype={"user_id": str, "item_id": str})
    corpus = corpus[["user_id", "item_id", "timestamp"]].sort_values("timestamp", kind="stable")
    users = corpus["user_id"].drop_duplicates().sample(args.users, random_state=0)
    rows = corpus[corpus["user_id"].isin(users)]
    rows = rows.assign(label=(~rows.duplicated("user_id", keep="last")).astype(int))
    batches, own = pa.table(corpus).to_batches(), pa.table(rows)
    for count in args.others:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            rows.to_parquet(folder / PARQUET)
            if args.vectors:
                shutil.copyfile(args.vectors, folder / VECTORS)
            write_csv(sample_other_histories(batches, own, count, 0), folder / OTHER_HISTORIES)
            options = {"models": args.model, "folds": args.folds, "epochs": args.epochs}
            results = api.train(folder, folder / "run", **options)
        found = pd.DataFrame(results["rows"]).query("target == 'serendipity'")
        print(f"\n{results['other_users']:,} other users, HR@10", *results["notes"], sep="\n")
        print(found.pivot(index="model", columns="protocol", values="hr@10").round(3), flush=True)


if __name__ == "__main__":
    main()
