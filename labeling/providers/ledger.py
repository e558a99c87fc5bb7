"""What a batch has committed on its marketplace, worked out afresh from its places and payments.

Nothing here adds or subtracts step by step, so no crash or repeat can make the budget drift.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Count, F, Q, QuerySet, Sum

from jobs.errors import UserError
from labeling.core.money import format_money
from labeling.engine import budget
from labeling.engine.lock import study_lock
from labeling.models import Assignment, Batch, Difference, Listing, Payment, Place

Status = Assignment.Status


class OverBudget(UserError):
    pass


def rewards(batch: Batch) -> QuerySet[Payment]:
    return batch.payments.filter(kind=Payment.Kind.REWARD).exclude(assignment="")


def seats(batch: Batch) -> int:
    """The published places that nobody has submitted yet, and that somebody still could."""
    total, stopped = Listing.objects.values_list("total_places", "stopped").get(pk=batch.pk)
    if not total:
        return batch.places.filter(state__in=Place.LIVE).count()
    counts = batch.assignments.aggregate(
        filled=Count("pk", filter=Q(status__in=[Status.SUBMITTED, Status.APPROVED])),
        working=Count("pk", filter=Q(status=Status.WORKING)),
    )
    if stopped:
        return counts["working"]
    return max(total - counts["filled"], counts["working"])


def exposure(batch: Batch) -> int:
    """All that is paid, owed, on offer, or will be paid unless someone rejects it."""
    awaiting = batch.assignments.filter(status=Status.SUBMITTED).values("ref")
    payments = batch.payments.filter(
        Q(state__in=[*Payment.UNPAID, Payment.State.PAID])
        | Q(state=Payment.State.UNDECIDED, assignment__in=awaiting)
    )
    total = payments.aggregate(all=Sum(F("cents") + F("fee_cents"), default=0))["all"]
    return total + seats(batch) * batch.hit_cents


def _committed(batch: Batch) -> int:
    return Batch.objects.values_list("committed_cents", flat=True).get(pk=batch.pk)


def recount(batch: Batch) -> None:
    """Make the budget follow what the marketplace has done, even beyond its limit."""
    with study_lock(batch.study_id):
        more = exposure(batch) - _committed(batch)
        if more > 0:
            amount = format_money(more, batch.currency)
            budget.impose(
                batch, more, f"The marketplace charged {amount} that we had not set aside."
            )
        else:
            budget.release(batch, -more)


@contextmanager
def spending(batch: Batch) -> Iterator[None]:
    """A change of our own choosing. If the budget cannot bear it, it is undone."""
    with study_lock(batch.study_id):
        recount(batch)
        yield
        more = exposure(batch) - _committed(batch)
        if more <= 0:
            budget.release(batch, -more)
        elif not budget.reserve(batch, more):
            amount = format_money(more, batch.currency)
            raise OverBudget(f"{amount} would go beyond the budget. Top it up first.")


def note_difference(batch: Batch, text: str) -> None:
    """The text must not name a worker, since erasure leaves it be."""
    Difference.objects.get_or_create(batch=batch, text=text[:400])
