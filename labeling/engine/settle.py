"""Rerun the voting rule. Nothing else writes a review's label, its slots or what counts."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import F

from labeling.core.voting import Rule, Vote
from labeling.models import Batch, Judgement, Review
from labeling.steering import rule_for

_STATE = (
    *("wanted", "held", "tier", "seen", "votes", "yeses", "first_yeses", "flags"),
    *("label", "origin", "probability", "labelled_minute"),
)


def settle(
    batch: Batch,
    review_ids: Collection[int],
    *,
    arriving: Sequence[Judgement] = (),
    freeing: bool = False,
) -> list[Judgement]:
    """Bring reviews up to date with their judgements. The caller holds the study's lock.

    `arriving` judgements are saved and returned, but for any on a review that their worker has
    already judged. With `freeing`, a HIT gives up its slot on each review.
    """
    judgements: dict[int, list[Judgement]] = defaultdict(list)
    for judgement in Judgement.objects.filter(review_id__in=review_ids).order_by("pk"):
        judgements[judgement.review_id].append(judgement)
    was_counted = {old.pk: old.counted for olds in judgements.values() for old in olds}
    new = []
    for judgement in arriving:
        others = judgements[judgement.review_id]
        if all(other.worker_id != judgement.worker_id for other in others):
            others.append(judgement)
            new.append(judgement)

    rule = rule_for(batch)
    changes: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    labelled = positive = 0
    for old in Review.objects.filter(pk__in=review_ids).values("pk", "override", *_STATE):
        state = _decide(rule, judgements[old["pk"]], old) | {"held": old["held"] - freeing}
        labelled += (state["label"] is not None) - (old["label"] is not None)
        positive += bool(state["label"]) - bool(old["label"])
        if changed := tuple((name, state[name]) for name in _STATE if state[name] != old[name]):
            changes[changed].append(old["pk"])

    for counted in (True, False):
        if flipped := [
            judgement.pk
            for group in judgements.values()
            for judgement in group
            if judgement.counted == counted != was_counted.get(judgement.pk, counted)
        ]:
            Judgement.objects.filter(pk__in=flipped).update(counted=counted)
    Judgement.objects.bulk_create(new)
    for changed, ids in changes.items():
        Review.objects.filter(pk__in=ids).update(**dict(changed))
    if labelled or positive:
        Batch.objects.filter(pk=batch.pk).update(
            labelled=F("labelled") + labelled, positive=F("positive") + positive
        )
    return new


def _decide(rule: Rule, judgements: list[Judgement], old: dict[str, Any]) -> dict[str, Any]:
    """A review's new state. Also marks which of its judgements count."""
    eligible = [
        judgement
        for judgement in judgements
        if judgement.standing == Judgement.Standing.ELIGIBLE and not judgement.discarded
    ]
    votes = [Vote(judgement.worker_id, bool(judgement.answer)) for judgement in eligible]
    verdict = rule(votes)
    if old["override"] is not None:
        verdict = verdict._replace(
            label=old["override"], origin=Review.Origin.RESEARCHER, open_slots=0, probability=None
        )
    for judgement in judgements:
        judgement.counted = False
    for judgement in eligible[: verdict.counted]:
        judgement.counted = True
    minute = old["labelled_minute"] or int(time.time() // 60)
    return {
        "wanted": verdict.open_slots,
        "tier": max(Review.Tier.FRESH - verdict.counted, Review.Tier.DISPUTED.value),
        "seen": len(judgements),
        "votes": verdict.counted,
        "yeses": sum(vote.answer for vote in votes[: verdict.counted]),
        "first_yeses": votes[0].answer + votes[1].answer if len(votes) >= 2 else None,
        "flags": sum(j.flagged or j.answer is None for j in judgements),
        "label": verdict.label,
        "origin": verdict.origin,
        "probability": verdict.probability,
        "labelled_minute": None if verdict.label is None else minute,
    }
