"""Positives against money, and what more money would buy."""

import numpy as np

POINTS = 60

Curve = list[tuple[int, float]]
"""Cents spent, and the positives that they bought."""


def curve(answers: np.ndarray, positives: np.ndarray, cents: int) -> Curve:
    """Totals of money and positives, in the reviews' order. Each answer costs the same.

    >>> curve(np.array([2, 3, 5]), np.array([1, 1, 0]), cents=100)
    [(0, 0.0), (20, 1.0), (50, 2.0), (100, 2.0)]
    """
    answered = answers > 0
    if not cents or not answered.any():
        return []
    spent = np.append(0, answers[answered].cumsum()) * cents / answers.sum()
    found = np.append(0.0, positives[answered].cumsum())
    shown = np.unique(np.linspace(0, len(spent) - 1, POINTS).round().astype(int))
    return _points(spent[shown], found[shown])


def outlook(points: Curve, cents: int, left: float) -> Curve:
    """How a curve goes on if each doubling of the money finds as many as the last, of those `left`.

    >>> outlook([(0, 0), (50, 30), (100, 40)], cents=100, left=25)[-1]
    (200, 50.0)
    """
    if not points:
        return []
    spent, found = np.array(points).T
    last_doubling = found[-1] - np.interp(spent[-1] / 2, spent, found)
    later = spent[-1] + np.linspace(0, cents, 5)
    more = np.minimum(last_doubling * np.log2(later / spent[-1]), max(left, 0))
    return _points(later, found[-1] + more)


def _points(spent: np.ndarray, found: np.ndarray) -> Curve:
    return list(zip(spent.round().astype(int).tolist(), found.round(1).tolist(), strict=True))
