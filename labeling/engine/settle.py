"""Rerun the voting rule. Nothing else writes a review's label, its slots or what counts."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any

from labeling.core.voting import Rule, Vote
from labeling.engine import sql
from labeling.models import Batch, Judgement, Review
from labeling.steering import can_wait, rule_for

# How many reviews go into one statement.
CHUNK = 500
STATE = (
    *("wanted", "held", "tier", "seen", "votes", "yeses", "first_yeses", "flags"),
    *("label", "origin", "probability", "labelled_minute"),
)
_state = attrgetter(*STATE)
_SAVE_STATE = "UPDATE labeling_review SET " + ", ".join(f"{name} = %s" for name in STATE)


def handed_on(batch: Batch, review: Review) -> bool:
    """Whether a later batch took this unfinished text over. Only that batch may then label it."""
    return batch.exclusive and review.taken_in_id is None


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
    ids, saved = list(review_ids), []
    for start in range(0, len(ids), CHUNK):
        saved += _settle(batch, ids[start : start + CHUNK], arriving, freeing)
    return saved


def _settle(
    batch: Batch, ids: list[int], arriving: Sequence[Judgement], freeing: bool
) -> list[Judgement]:
    among = f"IN ({sql.marks(ids)})"
    earlier = sql.select(Judgement, f"review_id {among} ORDER BY id", *ids)
    were_counted = [judgement.counted for judgement in earlier]
    judgements: dict[int, dict[int, Judgement]] = {pk: {} for pk in ids}
    for judgement in [*earlier, *arriving]:
        if judgement.review_id in judgements:
            judgements[judgement.review_id].setdefault(judgement.worker_id, judgement)

    rule = rule_for(batch)
    changed: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    labelled = positive = 0
    for review in sql.select(Review, f"id {among}", *ids):
        state, label = _state(review), review.label
        review.held -= freeing
        _decide(rule, review, list(judgements[review.pk].values()))
        if handed_on(batch, review):
            review.label, review.origin, review.labelled_minute = None, "", None
        if can_wait(batch, review):
            review.tier = Review.Tier.LATER
        labelled += (review.label is not None) - (label is not None)
        positive += bool(review.label) - bool(label)
        if _state(review) != state:
            changed[_state(review)].append(review.pk)

    for judgement, was_counted in zip(earlier, were_counted, strict=True):
        if judgement.counted != was_counted:
            judgement.save(update_fields=["counted"])
    new = [one for group in judgements.values() for one in group.values() if one.pk is None]
    Judgement.objects.bulk_create(new)
    for state, pks in changed.items():
        sql.execute(f"{_SAVE_STATE} WHERE id IN ({sql.marks(pks)})", *state, *pks)
    if labelled or positive:
        batch.labelled += labelled
        batch.positive += positive
        sql.execute(
            "UPDATE labeling_batch SET labelled = labelled + %s, positive = positive + %s"
            " WHERE id = %s",
            *(labelled, positive, batch.pk),
        )
    return new


def _decide(rule: Rule, review: Review, judgements: list[Judgement]) -> None:
    """Set a review's state, and mark which of its judgements count."""
    eligible = [
        judgement
        for judgement in judgements
        if judgement.standing == Judgement.Standing.ELIGIBLE and not judgement.discarded
    ]
    votes = [Vote(judgement.worker_id, bool(judgement.answer)) for judgement in eligible]
    verdict = rule(votes)
    if review.override is not None:
        verdict = verdict._replace(
            label=review.override, origin=Review.Origin.RESEARCHER, open_slots=0, probability=None
        )
    for judgement in judgements:
        judgement.counted = False
    for judgement in eligible[: verdict.counted]:
        judgement.counted = True

    review.votes, review.label, review.origin, review.wanted, review.probability = verdict
    review.tier = max(Review.Tier.FRESH - verdict.counted, Review.Tier.DISPUTED.value)
    review.seen = len(judgements)
    review.yeses = sum(vote.answer for vote in votes[: verdict.counted])
    review.first_yeses = votes[0].answer + votes[1].answer if len(votes) >= 2 else None
    review.flags = sum(one.flagged or one.answer is None for one in judgements)
    minute = review.labelled_minute or int(time.time() // 60)
    review.labelled_minute = None if verdict.label is None else minute
