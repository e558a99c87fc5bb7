"""Positives against money, and what more money would buy."""

import numpy as np

POINTS = 60
# Each growth of the money by this factor is taken to find as many positives as the last did.
STEP = 4 / 3

Curve = list[tuple[int, float]]
"""Cents spent, and the positives that they bought."""


def curve(answers: np.ndarray, positives: np.ndarray, finished: np.ndarray, cents: int) -> Curve:
    """Totals of money and positives, in the reviews' order. Each answer costs the same.

    >>> answers, positives = np.array([2, 3, 5]), np.array([1, 1, 0])
    >>> curve(answers, positives, np.array([True, True, True]), cents=100)
    [(0, 0.0), (20, 1.0), (50, 2.0), (100, 2.0)]

    An unfinished review is left out with its cost, or a running batch would seem to have dried up.

    >>> curve(answers, positives, np.array([True, True, False]), cents=100)
    [(0, 0.0), (20, 1.0), (50, 2.0)]
    """
    answered = finished & (answers > 0)
    if not cents or not answered.any():
        return []
    spent = np.append(0, answers[answered].cumsum()) * cents / answers.sum()
    found = np.append(0.0, positives[answered].cumsum())
    shown = np.unique(np.linspace(0, len(spent) - 1, POINTS).round().astype(int))
    return _points(spent[shown], found[shown])


def outlook(points: Curve, cents: int, left: float) -> Curve:
    """How a curve goes on, if its latest pace falls as the money grows, until none are `left`.

    >>> outlook([(0, 0), (90, 30), (120, 40)], cents=40, left=25)[-1]
    (160, 50.0)
    >>> outlook([(0, 0), (90, 40), (120, 40)], cents=40, left=25)[-1]
    (160, 40.0)
    """
    if not points:
        return []
    spent, found = np.array(points).T
    latest = found[-1] - np.interp(spent[-1] / STEP, spent, found)
    later = spent[-1] + np.linspace(0, cents, 5)
    more = np.minimum(latest * np.log(later / spent[-1]) / np.log(STEP), max(left, 0))
    return _points(later, found[-1] + more)


def _points(spent: np.ndarray, found: np.ndarray) -> Curve:
    return list(zip(spent.round().astype(int).tolist(), found.round(1).tolist(), strict=True))
