"""The cap on a model's cost, and the forecast.

Each request first reserves the most that it can cost, by an update that fails beyond the cap. Only
a reply that states its tokens gives any of that back, so neither a crash nor a lost reply can
leave a charge uncounted.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil

from django.db.models import F

from labeling.core.judging.prompt import Message, about, likely_tokens, most_tokens
from labeling.judges.client import ANSWER_TOKENS, Reply
from labeling.models import Judge, JudgeCall
from labeling.models.judge import MICROCENTS


def messages_for(judge: Judge, text: str) -> list[Message]:
    return [*judge.opening, about(text)]


def most_cost(judge: Judge, messages: Sequence[Message]) -> int:
    return judge.microcents(most_tokens(messages), ANSWER_TOKENS + judge.reasoning_tokens)


def reserve(judge: Judge, text_hash: str, messages: Sequence[Message]) -> JudgeCall | None:
    """None if the cap has no room for the request. The caller holds a transaction."""
    cost = most_cost(judge, messages)
    room = Judge.objects.filter(
        pk=judge.pk, committed_microcents__lte=F("cap_cents") * MICROCENTS - cost
    )
    if not room.update(committed_microcents=F("committed_microcents") + cost):
        return None
    return JudgeCall.objects.create(judge=judge, text_hash=text_hash, microcents=cost)


def record(judge: Judge, call: JudgeCall, reply: Reply) -> int:
    """Store a reply and return its cost. The caller holds a transaction."""
    cost = judge.microcents(*reply.tokens) if reply.tokens else call.microcents
    JudgeCall.objects.filter(pk=call.pk).update(
        outcome=reply.outcome, reply=reply.text, served_by=reply.model, microcents=cost
    )
    change = cost - call.microcents
    Judge.objects.filter(pk=judge.pk).update(
        committed_microcents=F("committed_microcents") + change
    )
    return cost


@dataclass(frozen=True)
class Forecast:
    reviews: int
    tokens: int
    expected_cents: int
    left_cents: int

    @property
    def over_cap(self) -> bool:
        return self.expected_cents > self.left_cents


def forecast(judge: Judge, texts: Iterable[str]) -> Forecast:
    """A model that reasons is assumed to use its whole allowance."""
    opening = likely_tokens(judge.opening)
    sizes = [opening + likely_tokens([about(text)]) for text in texts]
    read, written = sum(sizes), len(sizes) * (2 + judge.reasoning_tokens)
    return Forecast(
        reviews=len(sizes),
        tokens=read + written,
        expected_cents=ceil(judge.microcents(read, written) / MICROCENTS),
        left_cents=max(judge.cap_cents - judge.committed_cents, 0),
    )
