"""How learning writes beside the engine without holding it up."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from labeling.engine.lock import study_lock
from labeling.models import Batch

# SQLite's waiting writers poll, so without a pause this process would win the lock every time.
PAUSE_SECONDS = 0.02


def remember(batch: Batch, **learnt: Any) -> None:
    """Add to `Batch.steering`, keeping whatever another process has put there meanwhile."""
    with study_lock(batch.study_id):
        this = Batch.objects.filter(pk=batch.pk)
        batch.steering = this.values_list("steering", flat=True).get() | learnt
        this.update(steering=batch.steering)


def stored_lesson(batch: Batch) -> dict[str, Any]:
    """The fields of the last `Lesson`, if there is one. JSON has turned the workers into text."""
    lesson = batch.steering.get("lesson")
    if lesson is None:
        return {}
    return lesson | {"weights": {int(worker): pair for worker, pair in lesson["weights"].items()}}


def in_turns(
    batch: Batch, rows: Sequence[Any], step: int, write: Callable[[Sequence[Any]], object]
) -> None:
    """Write `step` rows at a time under the study's lock, and let workers in between."""
    for start in range(0, len(rows), step):
        if start and not batch.simulated:
            time.sleep(PAUSE_SECONDS)
        with study_lock(batch.study_id):
            write(rows[start : start + step])
