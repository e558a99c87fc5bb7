"""Why work may be rejected, and who is paid for coming in vain. Answers are never a ground."""

from dataclasses import dataclass

from django.db import models

from labeling.engine.stops import Stop
from labeling.models import Assignment, Hit, Visit

# Ends that are our doing. The worker is paid as if there had been a HIT, once in each batch.
IN_VAIN = (Stop.NOTHING_LEFT, Stop.PAUSED, Stop.CLOSED, Stop.CAPPED)
ASK_TO_RETURN: dict[str, str] = {
    Stop.NO_CONSENT: "You did not consent to take part.",
    Stop.FAILED_QUIZ: "You did not pass the comprehension questions in two tries.",
}


class Ground(models.TextChoices):
    NO_DATA = "NO_DATA", "No answers reached us"
    FAILED_CHECK = "FAILED_CHECK", "Failed the quality checks"
    TOO_QUICKLY = "TOO_QUICKLY", "Too fast to have read the reviews"


@dataclass(frozen=True)
class Work:
    """What we hold of an assignment: the visit that it provably belongs to, and its answers."""

    visit: Visit | None
    hit: Hit | None


def visit_of(assignment: Assignment) -> Visit | None:
    return Visit.objects.filter(
        batch_id=assignment.batch_id,
        assignment=assignment.ref,
        enrolment__worker_id=assignment.worker_id,
    ).first()


def answered(visit: Visit) -> Hit | None:
    return visit.hits.exclude(submitted_at=None).first()


def work_of(assignment: Assignment) -> Work:
    visit = visit_of(assignment) if assignment.genuine else None
    return Work(visit, visit and answered(visit))


def first_in_vain(visit: Visit) -> bool:
    """Paying each time would let one person empty the budget by coming back."""
    earlier = Visit.objects.filter(
        batch_id=visit.batch_id, enrolment__worker_id=visit.enrolment.worker_id, pk__lt=visit.pk
    )
    return not earlier.filter(stopped__in=IN_VAIN).exists()
