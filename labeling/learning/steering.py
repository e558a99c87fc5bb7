"""What a batch learns as its labels arrive: whom to trust, and which reviews to send first.

Learning runs beside the engine and leaves its results in `Batch.steering` and in the reviews'
priorities. A worker's request only reads them.
"""

from typing import Any

from django.db.models import Count, Q, Sum

from jobs.models import Job
from jobs.services import create_job, enqueue, jobs_for
from labeling.engine.audit import audit
from labeling.engine.lock import study_lock
from labeling.learning.snapshot import remember
from labeling.models import Batch

RANK_TASK = "rank_batch"
GROWTH, LEAST_NEWS, MOST_NEWS = 0.1, 5, 1000


def let_back_in(batch: Batch, *, by: Any) -> int:
    """Give work again to all whom the rule has set aside. It will not set them aside again."""
    with study_lock(batch.study_id):
        batch.refresh_from_db(fields=["steering"])
        count = len(batch.set_aside)
        if count:
            remember(batch, set_aside=[])
            audit(batch, "let workers back in", by, f"{count} whom the rule had set aside")
    return count


def steer(batch: Batch, *, inline: bool = False) -> None:
    """Learn again if enough has happened. Ranking goes to the bulk queue unless `inline`."""
    adaptive = batch.rule == Batch.Rule.ADAPTIVE
    if not adaptive and not batch.ranked:
        return
    if batch.simulated and batch.provider == "pool" and not inline:
        # Only a simulation works on it, which steers for itself and so stays repeatable.
        return
    batch.refresh_from_db(fields=["steering", "size", "labelled", "positive"])
    now = batch.reviews.aggregate(
        counted=Sum("votes", default=0), judged=Count("pk", filter=Q(votes__gt=0))
    )
    if adaptive and now["counted"] and _news(now["counted"], batch.steering.get("weighed_at", 0)):
        from labeling.learning.weighing import weigh

        weigh(batch)
        remember(batch, weighed_at=now["counted"])

    judged, size = batch.steering.get("ranked_at", (0, 0))
    if batch.ranked and not batch.complete and (size != batch.size or _news(now["judged"], judged)):
        if inline:
            from labeling.learning.ranking import rank

            rank(batch)
        elif jobs_for(batch).filter(task=RANK_TASK, state__in=Job.ACTIVE).exists():
            return
        else:
            args = {"batch_id": batch.pk}
            enqueue(create_job(RANK_TASK, title=f"Rank {batch}", args=args, subject=batch))
        remember(batch, ranked_at=(now["judged"], batch.size))


def _news(now: int, then: int) -> bool:
    """Learning waits for growth by a share, so its total cost stays a few times the last fit's."""
    return abs(now - then) >= min(max(GROWTH * then, LEAST_NEWS), MOST_NEWS)
