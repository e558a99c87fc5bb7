"""Rehearse a marketplace batch against a stand-in, with no account and no money."""

from typing import Any

from jobs.errors import UserError
from labeling.batches.services import make_simulated, prepare_batch, publish_batch
from labeling.models import Batch, Listing
from labeling.providers.standins.running import STANDINS


def start_rehearsal(batch: Batch, *, by: Any = None) -> Listing:
    """Make a marketplace's draft a simulated batch for good, and publish it on a stand-in."""
    if batch.provider not in STANDINS:
        raise UserError("Only an MTurk or Prolific batch can be rehearsed. Try simulate_crowd.")
    if batch.state == Batch.State.DRAFT:
        # Terms that the stand-in refuses must leave the draft as real as it was.
        batch.simulated = True
        prepare_batch(batch)
    make_simulated(batch, by=by)
    if batch.state == Batch.State.DRAFT:
        publish_batch(batch, by=by)
    return Listing.objects.get(batch=batch)
