"""Decisions about one worker or one review, with what follows for slots and labels."""

from collections import defaultdict
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from jobs.errors import UserError
from labeling.engine.audit import audit
from labeling.engine.leases import expire, forget_unsubmitted, let_go
from labeling.engine.lock import study_lock
from labeling.engine.settle import handed_on, settle
from labeling.models import Batch, Enrolment, Hit, Judgement, Review, Visit


def _hits(enrolment: Enrolment) -> QuerySet[Hit]:
    return Hit.objects.filter(worker_id=enrolment.worker_id, visit__enrolment=enrolment)


def _judgements(enrolment: Enrolment) -> QuerySet[Judgement]:
    return Judgement.objects.filter(worker_id=enrolment.worker_id, hit__in=_hits(enrolment))


def _by_batch(judgements: QuerySet[Judgement]) -> dict[int, list[int]]:
    reviews = defaultdict(list)
    for batch_id, review_id in judgements.values_list("hit__batch_id", "review_id"):
        reviews[batch_id].append(review_id)
    return reviews


def _settle_all(reviews: dict[int, list[int]]) -> None:
    for batch in Batch.objects.filter(pk__in=reviews):
        settle(batch, reviews[batch.pk])


def block(enrolment: Enrolment, reason: str, *, by: Any) -> None:
    """Give the worker no more HITs. Earlier work still counts, and a HIT in hand is still paid."""
    with study_lock(enrolment.study_id):
        this = Enrolment.objects.filter(pk=enrolment.pk, blocked=False)
        if this.update(blocked=True, blocked_reason=reason):
            expire(_hits(enrolment).filter(state=Hit.State.LEASED))
            audit(enrolment, "blocked", by, reason)
    enrolment.blocked = True


def unblock(enrolment: Enrolment, *, by: Any) -> None:
    """Let a worker back in, with two more tries if it was the quiz that kept them out."""
    with study_lock(enrolment.study_id):
        this = Enrolment.objects.filter(pk=enrolment.pk)
        this.update(blocked=False, blocked_reason="")
        this.filter(quiz_passed=False).update(quiz_tries=0, quiz_missed=[])
        audit(enrolment, "unblocked", by)


def set_discarded(enrolment: Enrolment, discarded: bool, *, by: Any) -> int:
    """Stop counting a worker's judgements, or count them again. Pay does not change."""
    with study_lock(enrolment.study_id):
        this = Enrolment.objects.filter(pk=enrolment.pk, discarded=not discarded)
        if not this.update(discarded=discarded):
            return 0
        if discarded:
            expire(_hits(enrolment).filter(state=Hit.State.LEASED))
        count = _judgements(enrolment).update(discarded=discarded)
        _settle_all(_by_batch(_judgements(enrolment)))
        audit(enrolment, "discarded" if discarded else "restored", by, f"{count} judgements")
        return count


def withdraw(visit: Visit, *, remove_answers: bool) -> None:
    """End a worker's part in the study at their own wish. What they have earned stays theirs.

    A visitor whom the marketplace has not confirmed could be anyone, so only their visit ends.
    """
    enrolment = visit.enrolment
    with study_lock(enrolment.study_id):
        hits = _hits(enrolment) if visit.verified else visit.hits.all()
        for hit in hits.filter(state=Hit.State.LEASED):
            let_go(hit, Hit.State.RETURNED)
        if not visit.verified:
            return
        this = Enrolment.objects.filter(pk=enrolment.pk, withdrawn_at=None)
        if this.update(withdrawn_at=timezone.now()):
            audit(enrolment, "withdrew", "the worker")
        if remove_answers:
            reviews = _by_batch(_judgements(enrolment))
            _judgements(enrolment).delete()
            forget_unsubmitted(hits)
            # Marked as discarded, so that work still on its way here does not count either.
            Enrolment.objects.filter(pk=enrolment.pk).update(discarded=True)
            hits.filter(state=Hit.State.DONE).update(answers=[], flagged=[], comment="", judged=0)
            _settle_all(reviews)
            audit(enrolment, "removed their answers", "the worker")


def override(review: Review, label: bool | None, *, by: Any) -> None:
    """Settle a review directly. None hands it back to the crowd."""
    with study_lock(review.batch.study_id):
        batch = Batch.objects.get(pk=review.batch_id)
        if handed_on(batch, Review.objects.get(pk=review.pk)):
            raise UserError("A later batch has taken this review over. Settle it there.")
        Review.objects.filter(pk=review.pk).update(override=label)
        settle(batch, [review.pk])
        said = {True: "yes", False: "no", None: "left to the crowd"}[label]
        audit(batch, "overrode", by, f"{review}: {said}")
