"""What our own pages know of an assignment, and the reasons to pay it or not."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import models
from django.db.models import QuerySet

from labeling.engine.stops import Stop
from labeling.models import Assignment, Hit, Payment, Visit

# Ends that are our doing. The worker is paid as if there had been a HIT, once in each batch.
IN_VAIN = (Stop.NOTHING_LEFT, Stop.PAUSED, Stop.CLOSED, Stop.CAPPED)
# The worker left without submitting, or took the submission back.
LEFT = (Assignment.Status.RETURNED, Assignment.Status.TIMED_OUT)
ASK_TO_RETURN: dict[str, str] = {
    Stop.NO_CONSENT: "You did not consent to take part.",
    Stop.FAILED_QUIZ: "You did not pass the comprehension questions in two tries.",
}


class Ground(models.TextChoices):
    """Why work may be rejected. The answers themselves are never a ground."""

    NO_DATA = "NO_DATA", "No answers reached us"
    FAILED_CHECK = "FAILED_CHECK", "Failed the quality checks"
    TOO_QUICKLY = "TOO_QUICKLY", "Too fast to have read the reviews"


@dataclass(frozen=True)
class Work:
    """What we hold of an assignment: the visit that it provably belongs to, and its answers."""

    visit: Visit | None
    hit: Hit | None
    seconds: int | None
    """From taking the place to submitting it, by the marketplace's clock."""


def visit_of(assignment: Assignment) -> Visit | None:
    return Visit.objects.filter(
        batch_id=assignment.batch_id,
        assignment=assignment.ref,
        enrolment__worker_id=assignment.worker_id,
    ).first()


def answered(visit: Visit) -> Hit | None:
    return visit.hits.exclude(submitted_at=None).first()


def end_visits(visits: QuerySet[Visit]) -> None:
    """Stop addresses from leasing reviews once their place is gone.

    One that has had its HIT can lease no more, and stays open so that its worker can withdraw.
    """
    visits.exclude(hits__submitted_at__isnull=False).update(revoked=True)


def work_of(assignment: Assignment) -> Work:
    visit = visit_of(assignment) if assignment.genuine else None
    return Work(visit, answered(visit) if visit else None, assignment.seconds)


def first_time(visit: Visit, stops: Sequence[Stop]) -> bool:
    """Whether no earlier visit that could still be submitted has ended so."""
    earlier = Visit.objects.filter(
        batch=visit.batch, enrolment__worker_id=visit.enrolment.worker_id, pk__lt=visit.pk
    )
    return not earlier.filter(stopped__in=stops, revoked=False).exists()


def earns_in_vain(visit: Visit, stop: str) -> bool:
    """Whether a visit with no HIT is paid. Paying each would let one person empty the budget."""
    paid = Payment.objects.filter(
        batch=visit.batch,
        worker_id=visit.enrolment.worker_id,
        kind=Payment.Kind.REWARD,
        hit=None,
        state__in=[*Payment.UNPAID, Payment.State.PAID],
    )
    return (
        stop in IN_VAIN
        and first_time(visit, IN_VAIN)
        and not paid.exclude(assignment=visit.assignment).exists()
    )
