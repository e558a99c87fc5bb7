"""How much more work a batch needs, and from how many new people."""

from math import ceil

from django.db.models import Count, F, Max, Q, Sum

from labeling.engine.leases import batch_stop, free_reviews
from labeling.models import Batch, Enrolment
from labeling.models.work import QUIZ_TRIES


def places_wanted(batch: Batch) -> int:
    """How many HITs could start now: enough for the free slots, and for the neediest review.

    HITs under way hold their slots, so compare this with the places that nobody has taken.
    """
    if batch_stop(batch):
        return 0
    free = F("wanted") - F("held")
    slots = free_reviews(batch).aggregate(all=Sum(free, default=0), most=Max(free, default=0))
    return int(max(ceil(slots["all"] / batch.reviews_per_hit), slots["most"]))


def people_needed(batch: Batch) -> int:
    """The fewest new workers without whom the batch cannot be finished."""
    if batch_stop(batch):
        return 0
    cap = batch.study.max_hits
    known = Enrolment.objects.filter(
        Q(quiz_passed=True) | Q(quiz_tries__lt=QUIZ_TRIES),
        Q(visits__batch=batch) if batch.simulated else Q(worker__simulated=False),
        Q(hits__lt=cap) if cap else Q(),
        study_id=batch.study_id,
        worker__provider=batch.provider,
        provisional=False,
        blocked=False,
        discarded=False,
        withdrawn_at=None,
        visits__revoked=False,
    ).exclude(worker_id__in=batch.set_aside)
    hits = dict(known.values_list("worker_id", "hits"))
    # Only a review that more people have seen or must see than are known can run short.
    tight = free_reviews(batch).filter(wanted__gt=len(hits) - F("seen"))
    spent = Count("judgements", filter=Q(judgements__worker_id__in=known.values("worker_id")))
    most = max(
        tight.filter(seen=0).aggregate(most=Max("wanted", default=0))["most"],
        tight.exclude(seen=0)
        .values("pk")
        .annotate(voters=F("wanted") + spent)
        .aggregate(most=Max("voters", default=0))["most"],
    )
    room = sum(cap - done for done in hits.values())
    for_volume = ceil((places_wanted(batch) - room) / cap) if cap else 0
    return int(max(most - len(hits), for_volume, 0))
