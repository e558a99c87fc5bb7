"""Hit ratio, NDCG (Eq. 16) and AUC for cases with one positive each."""

import numpy as np


def above_and_tied(scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many of each row's scores beat its positive's, and how many others equal it."""
    return _count(scores > positive[:, None]), _count(scores == positive[:, None]) - 1


def _count(marks: np.ndarray) -> np.ndarray:
    """`marks.sum(axis=1)`, several times as fast on long rows."""
    return np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, dtype=np.int64)


def auc(above: np.ndarray, tied: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """For each case, the share of its negatives that the positive beats. A tie counts half.

    >>> auc(np.array([0, 1]), np.array([0, 1]), np.array([4, 4])).tolist()
    [1.0, 0.625]
    """
    return 1 - (above + tied / 2) / negatives


def metric(name: str, above: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """`hr@k`, `ndcg@k` or uncut `ndcg` for each case, as expected when ties fall at random.

    >>> metric("hr@10", np.array([0, 9, 10, 0]), np.array([0, 0, 0, 99])).tolist()
    [1.0, 1.0, 0.0, 0.1]
    """
    kind, _, cutoff = name.partition("@")
    last = above + tied + 1
    depth = int(cutoff) if cutoff else last.max(initial=1)
    gains = np.ones(depth) if kind == "hr" else 1 / np.log2(np.arange(depth) + 2)
    running = np.concatenate([[0], np.cumsum(gains)])
    return (running[np.minimum(last, depth)] - running[np.minimum(above, depth)]) / (tied + 1)
