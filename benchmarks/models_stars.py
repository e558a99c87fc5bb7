"""How often two equally good models get a star: python benchmarks/models_stars.py

One model ranks at random. The other does too, or gives every item the same score, so that each of
its cases holds the same expected value. A plain paired t-test stands beside SerenLab's test.
"""

from itertools import product

import numpy as np
from scipy.stats import ttest_rel

from modeling.core.evaluation.metrics import metric
from modeling.core.evaluation.statistics import paired_test

REPEATS = 5000


def false_alarms(users: int, kind: str, candidates: int, tied: bool) -> tuple[float, float]:
    """The share of p-values below 0.05, for SerenLab's test and for the plain one."""
    above = np.random.default_rng(0).integers(candidates, size=(2, REPEATS, users))
    first, second = metric(kind, above, np.zeros_like(above))
    if tied:
        first[:] = metric(kind, np.array(0), np.array(candidates - 1))
    ours = [paired_test(*pair, np.arange(users)) for pair in zip(first, second, strict=True)]
    return np.mean(np.array(ours) < 0.05), np.mean(ttest_rel(first, second, axis=1).pvalue < 0.05)


def main() -> None:
    settings = list(product(["hr@1", "hr@10", "ndcg@10"], [100, 667], [True, False]))
    print(f"The highest rate of {len(settings)} settings\n| Users | SerenLab | Plain t-test |")
    for users in (20, 41, 100, 400, 1000):
        ours, plain = np.max([false_alarms(users, *each) for each in settings], axis=0)
        print(f"| {users:,} | {ours:.3f} | {plain:.3f} |", flush=True)


if __name__ == "__main__":
    main()
