"""A voting rule turns a review's eligible votes, in order of arrival, into a verdict."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple


class Vote(NamedTuple):
    worker: Hashable
    answer: bool


class Verdict(NamedTuple):
    counted: int
    """The first this many votes count. Any others are surplus."""
    label: bool | None
    origin: str
    open_slots: int
    probability: float | None = None


Rule = Callable[[Sequence[Vote]], Verdict]


def tiebreak(votes: Sequence[Vote]) -> Verdict:
    """The paper's rule: two votes, and a third if they differ.

    >>> tiebreak([Vote("a", True), Vote("b", False)])
    Verdict(counted=2, label=None, origin='', open_slots=1, probability=None)
    """
    if len(votes) < 2:
        return Verdict(len(votes), None, "", 2 - len(votes))
    if votes[0].answer == votes[1].answer:
        return Verdict(2, votes[0].answer, "agreement", 0)
    if len(votes) == 2:
        return Verdict(2, None, "", 1)
    return Verdict(3, votes[2].answer, "tiebreak", 0)
