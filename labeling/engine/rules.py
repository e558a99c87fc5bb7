"""Which voting rule a batch uses, and what the rule may read of the batch."""

from functools import partial
from typing import Any

from labeling.core.voting.adaptive import Adaptive
from labeling.core.voting.rule import Rule, confirmed, tiebreak
from labeling.models import Batch, Review


def stored_fit(batch: Batch) -> dict[str, Any]:
    """The fields of the last `CrowdFit`, if there is one. JSON has turned the workers into text."""
    fit = batch.steering.get("fit")
    if fit is None:
        return {}
    return fit | {"weights": {int(worker): pair for worker, pair in fit["weights"].items()}}


def rule_for(batch: Batch) -> Rule:
    """The batch's voting rule. Called for every submitted HIT."""
    if batch.rule != Batch.Rule.ADAPTIVE:
        return tiebreak
    fit = stored_fit(batch)
    fit.pop("population", None)
    return Adaptive(batch.certainty, batch.max_votes, **fit)


def sample_rule(batch: Batch) -> Rule:
    """For a discovery batch's random share, whichever rule its other reviews have."""
    return partial(confirmed, max_votes=batch.max_votes)


def can_wait(batch: Batch, review: Review) -> bool:
    """Whether a review should wait, without a label, behind those that nobody has seen.

    When only positives are wanted, a fresh review is a better bet than one whose votes lean to
    no. The random share never waits, because prevalence needs its negatives.
    """
    return (
        batch.rule == Batch.Rule.ADAPTIVE
        and bool(batch.wanted_positives)
        and review.chosen == Review.Chosen.RANKED
        and review.yeses < review.votes / 2
    )
