"""How many HITs a batch will take."""

from math import ceil
from typing import NamedTuple

# Table 3 of Fu, Niu and Yu (SIGIR 2023).
PAPER_TIES = 1980 / 10_000
PAPER_FAILURES = 1 - 4396 / 8268
PAPER_POSITIVES = 0.256


class Rates(NamedTuple):
    votes: float
    """Counted judgements for each label."""
    failures: float
    """The share of HITs that fail their checks and are replaced."""


def hits_needed(reviews: int, per_hit: int, rates: Rates) -> int:
    """
    >>> hits_needed(10_000, 5, Rates(2 + PAPER_TIES, PAPER_FAILURES))
    8268
    """
    if not reviews:
        return 0
    # Each vote on a review needs another person, however few reviews there are.
    accepted = max(ceil(round(reviews * rates.votes / per_hit, 6)), ceil(rates.votes))
    return ceil(round(accepted / (1 - rates.failures), 6))
