"""Runs ASReview's default model for `benchmarks.discovery`, in an environment of its own.

Reads texts, labels, starts and wanted as JSON. Prints, for each start, the rows in the order read.
"""

import json
import sys

import numpy as np
import pandas as pd
from asreview import ActiveLearningCycle, __version__
from asreview.models.models import get_ai_config

STEP = 5


def main():
    given = json.load(sys.stdin)
    labels = np.array(given["labels"], int)
    cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
    features = cycle.transform(pd.DataFrame({"title": "", "abstract": given["texts"]}))
    orders = {}
    for name, read in given["starts"].items():
        unread = np.random.default_rng(0).permutation(np.setdiff1d(range(len(labels)), read))
        # It cannot learn before it has met both answers.
        while len(set(labels[read])) < 2:
            read, unread = [*read, int(unread[0])], unread[1:]
        while labels[read].sum() < given["wanted"]:
            cycle.fit(features[read], labels[read])
            unread = unread[cycle.rank(features[unread])]
            read, unread = read + unread[:STEP].tolist(), unread[STEP:]
        orders[name] = read
    json.dump({"version": __version__, "orders": orders}, sys.stdout)


if __name__ == "__main__":
    main()
