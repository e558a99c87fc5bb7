"""What a batch learns as its labels arrive."""

from labeling.core.voting import Rule, tiebreak
from labeling.models import Batch


def rule_for(batch: Batch) -> Rule:
    """The batch's voting rule. Called for every submitted HIT."""
    return tiebreak


def steer(batch: Batch) -> None:
    """Called for each open batch by the tick, and by the simulation as labels arrive."""
