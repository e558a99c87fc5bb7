"""What a batch has learnt, as `Batch.steering` stores it."""

from typing import Any

from labeling.engine.lock import study_lock
from labeling.models import Batch


def remember(batch: Batch, **learnt: Any) -> None:
    """Add to `Batch.steering`, keeping whatever another process has put there meanwhile."""
    with study_lock(batch.study_id):
        this = Batch.objects.filter(pk=batch.pk)
        batch.steering = this.values_list("steering", flat=True).get() | learnt
        this.update(steering=batch.steering)
