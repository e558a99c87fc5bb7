"""Only one process syncs a batch at a time. One that dies loses its turn after a while.

So does one that only stalls, as on a sleeping laptop. What it knows on waking is stale, so a sync
saves what it has read or decided through its turn, which refuses once another has taken over.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from django.utils import timezone

from jobs.progress import Progress, silent
from labeling.engine.lock import study_lock
from labeling.models import Listing
from labeling.models.market import new_key
from labeling.providers.wire import Unavailable

T = TypeVar("T")

# Longer than a call can take with all its retries, so a successor never races one in flight.
LEASE = timedelta(minutes=2)
RENEW_SECONDS = 5


class TakenOver(Unavailable):
    pass


class Turn:
    def __init__(self, listing: Listing, seconds: float | None, progress: Progress) -> None:
        self.listing, self.holder = listing, new_key()
        self.mine = Listing.objects.filter(pk=listing.pk, holder=self.holder)
        self.seconds = seconds
        self.progress = progress
        self._renewed = time.time()

    def keep(self, *, now: bool = False) -> None:
        """Call before acting. Raises if another process has taken over."""
        if now or time.time() - self._renewed >= RENEW_SECONDS:
            self.store()

    def store(self, **fields: object) -> None:
        """Save these fields of the listing alone, and renew the turn."""
        if not self.mine.update(held_until=timezone.now() + LEASE, **fields):
            raise TakenOver("Another process took over this sync.")
        self._renewed = time.time()
        for name, value in fields.items():
            setattr(self.listing, name, value)

    @contextmanager
    def held(self) -> Iterator[None]:
        """A transaction under the study's lock, during which nobody can take over."""
        with study_lock(self.listing.batch.study_id):
            self.keep(now=True)
            yield

    def some(self, items: Iterable[T], doing: str) -> Iterator[T]:
        """As many items as this stage has time for, so that no stage or batch starves the rest."""
        started, items = time.monotonic(), list(items)
        for done, item in enumerate(items):
            if done and self.seconds is not None and time.monotonic() - started > self.seconds:
                return
            self.keep()
            self.progress(done, len(items), doing)
            yield item


@contextmanager
def take_turn(
    listing: Listing, *, seconds: float | None = None, progress: Progress = silent
) -> Iterator[Turn | None]:
    """None if another process has the turn. `seconds` limits each stage."""
    turn, now = Turn(listing, seconds, progress), timezone.now()
    free = Listing.objects.filter(pk=listing.pk, held_until__lte=now)
    if not free.update(holder=turn.holder, held_until=now + LEASE):
        yield None
        return
    try:
        listing.refresh_from_db()
        yield turn
    finally:
        turn.mine.update(holder="", held_until=now)
