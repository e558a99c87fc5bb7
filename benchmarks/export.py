"""Export, import and rebuild of a SerenLens-sized dataset, each as a whole command.

    python -m benchmarks.export REVIEWS.jsonl [--rows 265000] [--judged 10000]

REVIEWS.jsonl is in Amazon's 2014 format. A simulated crowd labels a batch, whose truth is set so
that the users with a positive have about --rows reviews.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.scratch_site import scratch_site
from benchmarks.voting import header, row


def serenlab(*arguments):
    """The command's result, wall seconds and CPU seconds."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "serenlab", *map(str, arguments), "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed.")
    cpu = usage.ru_utime + usage.ru_stime
    return json.loads(printed), time.perf_counter() - began, cpu


def label(rows, judged):
    from labeling.batches.simulation import Crowd, simulate
    from labeling.models import Batch
    from urcw.services import open_store

    serenlab("create_batch", "b", "--corpus", "c", "--preset", "extended", "--size", judged)
    batch = Batch.objects.get()
    authors = dict(batch.reviews.values_list("text_hash", "candidate__user_id"))
    histories = open_store(batch.mining.corpus).histories(set(authors.values()))
    lengths = Counter(histories["user_id"].to_pylist())
    truth = dict.fromkeys(authors, False)
    for text in sorted(authors, key=lambda text: -lengths[authors[text]]):
        if rows > 0 and authors[text] in lengths:
            truth[text] = True
            rows -= lengths.pop(authors[text])
    simulate(batch, truth, Crowd(accuracy=1, careless=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews")
    parser.add_argument("--rows", type=int, default=265_000)
    parser.add_argument("--judged", type=int, default=10_000)
    options = parser.parse_args()
    with scratch_site() as home:
        corpus, *_ = serenlab("import_corpus", "c", options.reviews, "--no-index")
        label(options.rows, options.judged)
        out, release = Path(home, "out"), Path(home, "release")
        steps = {
            "Export": ["export_dataset", "d", "--batch", "b", "--out", out],
            "Copy the labels-only release": [
                "export_dataset",
                "d",
                "--out",
                release,
                "--labels-only",
            ],
            "Rebuild from it": ["rebuild_dataset", "rebuilt", release, "--corpus", "c"],
            "Import the CSV": ["import_dataset", "imported", out / "serenlens.csv"],
        }
        header("Command", "Wall s", "CPU s")
        for name, arguments in steps.items():
            result, wall, cpu = serenlab(*arguments)
            row(name, f"{wall:.1f}", f"{cpu:.1f}")
        size = (out / "serenlens.csv").stat().st_size / 1e6
        print(
            f"\n{result['reviews']:,} rows ({size:.0f} MB of CSV), {result['users']:,} users and "
            f"{result['positive']:,} positives, from {corpus['reviews']:,} reviews."
        )


if __name__ == "__main__":
    main()
