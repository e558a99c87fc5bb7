"""Only the process that holds a batch's sync lock syncs it. The lock times out unless renewed.

So a process that dies is replaced, and so is one that only stalls, as on a sleeping laptop. What
that one knows on waking is stale. A sync therefore saves what it has read or decided through its
lock, which refuses once another process has taken over.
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
TIMEOUT = timedelta(minutes=2)
RENEW_SECONDS = 5


class TakenOver(Unavailable):
    pass


class SyncLock:
    def __init__(self, listing: Listing, seconds: float | None, progress: Progress) -> None:
        self.listing, self.holder = listing, new_key()
        self.listing_if_held = Listing.objects.filter(pk=listing.pk, holder=self.holder)
        self.seconds = seconds
        self.progress = progress
        self._renewed = time.time()

    def check(self) -> None:
        """Call before acting. It renews the lock every few seconds, and raises if it is lost."""
        if time.time() - self._renewed >= RENEW_SECONDS:
            self.renew()

    def renew(self) -> None:
        self.store()

    def store(self, **fields: object) -> None:
        """Save these fields of the listing alone, and renew the lock."""
        if not self.listing_if_held.update(held_until=timezone.now() + TIMEOUT, **fields):
            raise TakenOver("Another process took over this sync.")
        self._renewed = time.time()
        for name, value in fields.items():
            setattr(self.listing, name, value)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A transaction under the study's lock, during which nobody can take over."""
        with study_lock(self.listing.batch.study_id):
            self.renew()
            yield

    def while_time_lasts(self, items: Iterable[T], doing: str) -> Iterator[T]:
        """As many items as this stage has time for, so that no stage or batch starves the rest."""
        started, items = time.monotonic(), list(items)
        for done, item in enumerate(items):
            if done and self.seconds is not None and time.monotonic() - started > self.seconds:
                return
            self.check()
            self.progress(done, len(items), doing)
            yield item


@contextmanager
def try_sync_lock(
    listing: Listing, *, seconds: float | None = None, progress: Progress = silent
) -> Iterator[SyncLock | None]:
    """None if another process holds the lock. `seconds` limits each stage."""
    lock, now = SyncLock(listing, seconds, progress), timezone.now()
    free = Listing.objects.filter(pk=listing.pk, held_until__lte=now)
    if not free.update(holder=lock.holder, held_until=now + TIMEOUT):
        yield None
        return
    try:
        listing.refresh_from_db()
        yield lock
    finally:
        lock.listing_if_held.update(holder="", held_until=now)
