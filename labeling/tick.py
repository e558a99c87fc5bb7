"""What the scheduler does for stage two every few seconds."""

import logging

from labeling.batches.rounds import keep_stocked
from labeling.engine.leases import end_overdue
from labeling.judges.services import keep_asking
from labeling.learning.steering import steer
from labeling.models import Batch

logger = logging.getLogger(__name__)


def tick() -> None:
    end_overdue()
    for batch in Batch.objects.filter(state=Batch.State.OPEN).select_related("mining"):
        try:
            steer(batch)
            keep_stocked(batch)
            keep_asking(batch)
        except Exception:
            logger.exception("batch %s could not be steered", batch.pk)
