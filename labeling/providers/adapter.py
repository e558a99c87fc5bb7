"""An adapter does a sync's steps with one marketplace's API. All else about a sync is shared."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from labeling.core.page_words import ENGLISH, words_of
from labeling.models import Assignment, Call, Payment, Place
from labeling.providers import wire
from labeling.providers.ledger import Charge
from labeling.providers.sync_lock import SyncLock


@dataclass(frozen=True)
class Seen:
    """An assignment as the marketplace reports it."""

    ref: str
    worker_ref: str
    status: str
    started_at: datetime | None = None
    submitted_at: datetime | None = None
    auto_approves_at: datetime | None = None
    return_requested: bool = False
    # Where the marketplace cannot confirm an arrival: the place, and the receipt sent back.
    place: Place | None = None
    receipt: str = ""


class Halt(Exception):
    """Recruiting cannot go on until a person acts. The message is why the batch is paused."""


class Adapter:
    """One sync's dealings with a marketplace. It never calls out inside a transaction."""

    bonus_token_hours = 0
    """For how long the marketplace refuses a second bonus with the same key."""

    def __init__(self, lock: SyncLock, options: dict[str, Any]) -> None:
        self.options = options
        self.listing, self.batch, self.lock = lock.listing, lock.listing.batch, lock

    def balance(self) -> int:
        raise NotImplementedError

    def set_up(self) -> None:
        """Make the blocklist and the listing, or find those that an unanswered call made."""
        raise NotImplementedError

    def poll(self, *, thorough: bool) -> Iterator[Seen]:
        """The assignments that may have changed, or all of them. Also looks up unknown outcomes."""
        raise NotImplementedError

    def recruit(self) -> None:
        """Offer as many places as the engine wants and the budget allows, and no more."""
        raise NotImplementedError

    def exclude(self, worker_ref: str, *, excluded: bool) -> None:
        """Hide the batch from a worker, or show it again. Neither marks their record."""
        raise NotImplementedError

    def look_up(self, assignment: Assignment) -> Seen:
        raise NotImplementedError

    def approve(self, assignment: Assignment) -> None:
        """Pay the reward, reversing a rejection if need be."""
        raise NotImplementedError

    def reject(self, assignment: Assignment) -> None:
        raise NotImplementedError

    def request_return(self, assignment: Assignment) -> None:
        raise NotImplementedError

    def bonus(self, assignment: Assignment, payment: Payment) -> None:
        raise NotImplementedError

    def bonuses(self, assignment: Assignment) -> list[int]:
        """The cents of each bonus that the marketplace shows as paid."""
        raise NotImplementedError

    def charges(self) -> dict[str, Charge]:
        """What it has charged so far for each kind of payment. Empty if it does not say."""
        return {}

    @property
    def join_url(self) -> str:
        return self.listing.public_url + reverse("work:join", args=[self.batch.key])

    @property
    def content_warning(self) -> str:
        """The batch's own, or the usual one in the study's words."""
        warning: str = self.options["content_warning"]
        usual = warning == ENGLISH["listing_usual_warning"]
        return words_of(self.batch.wording)["listing_usual_warning"] if usual else warning

    @property
    def description(self) -> str:
        batch, words = self.batch, words_of(self.batch.wording)
        question = batch.wording["question"]
        task = words.say("listing_task", count=batch.reviews_per_hit, question=question)
        task += " " + words["listing_entry_with_quiz" if batch.quiz else "listing_entry"]
        # First, because a marketplace may cut a long description short.
        warning = self.content_warning
        return f"{words.say('listing_warning', warning=warning)}\n\n{task}" if warning else task

    @contextmanager
    def recorded(self, action: str, subject: object, cents: int = 0) -> Iterator[None]:
        """Save a call before it is made, and its outcome after. A crash leaves it unknown."""
        call = self.batch.calls.create(action=action, subject=str(subject), cents=cents)
        this = Call.objects.filter(pk=call.pk)
        try:
            # In this order, a successor either sees the row or has stopped the call from leaving.
            self.lock.renew()
            yield
        except wire.NoAnswer as error:
            this.update(detail=str(error))
            raise
        except wire.MarketError as error:
            this.update(outcome=Call.Outcome.NOT_DONE, detail=str(error))
            raise
        this.update(outcome=Call.Outcome.DONE)

    def unanswered(self, subject: object) -> QuerySet[Call]:
        calls = self.batch.calls.filter(subject=str(subject), outcome=Call.Outcome.UNKNOWN)
        return calls.order_by("pk")

    def looked_up(self, subject: object, *, done: bool) -> None:
        """Record whether the unanswered calls about a subject took effect. At most one can have."""
        calls = list(self.unanswered(subject))
        for call in calls:
            took_effect = done and call is calls[-1]
            call.outcome = Call.Outcome.DONE if took_effect else Call.Outcome.NOT_DONE
            call.detail = "No answer came. The outcome was looked up."
            call.save()
