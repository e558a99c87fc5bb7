"""The CPU time and memory of `serenlab train` on a file with as much text as SerenLens Books.

    python benchmarks/models_text.py write REVIEWS.csv books.csv [--size 0.2]
    serenlab import_dataset books books.csv
    python benchmarks/models_text.py measure serenlab train books --model content --folds 1

`write` recombines the sentences in the `review` column of REVIEWS.csv. `measure` runs any command.
Its memory is the peak, over time, of all the command's processes together.
"""

import argparse
import re
import resource
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from models_speed import ITEMS, ROWS, USERS, generate

TEXT_BYTES = 498e6
POLL_SECONDS = 0.5


def write(source: Path, out: Path, size: float) -> None:
    reviews = pd.read_csv(source)["review"].dropna()
    sentences = np.array([s for text in reviews for s in re.split(r"(?<=[.!?])\s+", text)], object)
    per_review = TEXT_BYTES / ROWS / np.mean([len(each) + 1 for each in sentences])
    profiles = generate(*(round(each * size) for each in (USERS, ITEMS, ROWS)))
    rng, steps = np.random.default_rng(0), np.arange(len(profiles.values))
    counts = 1 + rng.negative_binomial(2, 2 / (per_review + 1), len(steps))
    targets = profiles.offsets[:-1] + rng.integers(2, profiles.lengths)
    rows = {
        "user_id": [f"u{each}" for each in profiles.owners],
        "item_id": [f"{each:010d}" for each in profiles.values],
        "timestamp": 10**9 + steps * 60,
        "review": [" ".join(rng.choice(sentences, count)) for count in counts],
        "rating": rng.integers(1, 6, len(steps)),
        "label": np.isin(steps, targets).astype(int),
    }
    pd.DataFrame(rows).to_csv(out, index=False)


def measure(command: list[str]) -> None:
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            # A page that several processes share is counted once.
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(POLL_SECONDS)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"status {process.returncode}, {used.ru_utime + used.ru_stime:.1f} CPU s, "
        f"{peak / 1e9:.2f} GB together, {used.ru_maxrss * 1024 / 1e9:.2f} GB in the largest process"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    actions = parser.add_subparsers(dest="action", required=True)
    writing = actions.add_parser("write")
    writing.add_argument("source", type=Path)
    writing.add_argument("out", type=Path)
    writing.add_argument("--size", type=float, default=1.0, help="1 is SerenLens Books")
    actions.add_parser("measure").add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if args.action == "write":
        write(args.source, args.out, args.size)
    else:
        measure(args.command)


if __name__ == "__main__":
    main()
