"""Each screen that a worker can see. The live pages, the preview and the ethics pack share them."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone

from labeling.core.wording import Choice, Shuffled, deal_checks, shuffle
from labeling.engine import sql
from labeling.engine.leases import GRACE
from labeling.engine.stops import Stop
from labeling.models import Batch, Hit
from labeling.models.work import QUIZ_TRIES
from labeling.providers.base import Exit
from labeling.providers.registry import PROVIDERS
from labeling.work.endings import ENDINGS

Text = tuple[str, list[list[int]]]
"""A review and the spans of its keywords. Nothing else about it reaches a worker."""

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'"
)


@dataclass(frozen=True)
class Screen:
    name: str
    title: str
    batch: Batch | None
    values: dict[str, Any]

    def html(self, template: str = "", **extra: Any) -> str:
        own = f"work/screens/{self.name}.html"
        shared = {"screen": own, "batch": self.batch}
        wording = self.batch.wording if self.batch else {}
        return render_to_string(template or own, {**shared, **wording, **self.values, **extra})

    def response(self, status: int = 200, **extra: Any) -> HttpResponse:
        """The whole page. `home` is the visit's address, to which its forms and links lead."""
        response = HttpResponse(self.html("work/page.html", heading=self.title, **extra))
        response.status_code = status
        others = PROVIDERS[self.batch.provider].origins(self.batch) if self.batch else []
        response["Content-Security-Policy"] = " ".join([POLICY, *others])
        return response


def _choices(bank: Sequence[Choice], questions: Sequence[Shuffled]) -> list[dict[str, Any]]:
    return [
        {
            "name": f"q{number}",
            "prompt": bank[at]["prompt"],
            "options": [(str(place), bank[at]["options"][o]) for place, o in enumerate(order)],
        }
        for number, (at, order) in enumerate(questions)
    ]


def offer(batch: Batch) -> Screen:
    """What a marketplace shows before a worker accepts."""
    return Screen("offer", "What you will do", batch, {})


def consent(batch: Batch) -> Screen:
    return Screen("consent", "Before you start", batch, {})


def quiz(batch: Batch, questions: Sequence[Shuffled], tries: int, missed: Sequence[int]) -> Screen:
    bank = batch.wording["quiz"]
    values = {
        "choices": _choices(bank, questions),
        "tries": tries,
        "tries_left": QUIZ_TRIES - tries,
        "missed": [bank[at] for at in missed if at < len(bank)],
        "to_pass": -(-batch.wording["quiz_pass_percent"] * len(bank) // 100),
    }
    return Screen("quiz", "Entry quiz", batch, values)


def start(batches: Sequence[Batch]) -> Screen:
    return Screen("start", "Ready when you are", batches[0], {"batches": batches})


def task(batch: Batch, hit: Hit, texts: Sequence[Text], *, first: bool, repeat: bool) -> Screen:
    """The HIT. `first` opens the instructions; `repeat` offers the next HIT."""
    values = {
        "hit_id": str(hit.pk),
        "reviews": [
            {"at": str(at), "number": str(at + 1), "text": text, "spans": spans}
            for at, (text, spans) in enumerate(texts)
        ],
        "count": str(len(texts)),
        "choices": _choices(batch.wording["checks"], hit.checks),
        "seconds_left": str(max(round((hit.expires_at - timezone.now()).total_seconds()), 0)),
        "expired": hit.state != Hit.State.LEASED or hit.expires_at <= timezone.now(),
        "grace_seconds": GRACE.total_seconds(),
        "first": first,
        "repeat": repeat,
    }
    return Screen("task", "Your HIT", batch, values)


def texts_of(hit: Hit) -> list[Text]:
    found = sql.fetch(
        "SELECT review.id, text, spans FROM labeling_review review"
        " JOIN urcw_candidate candidate ON candidate.id = candidate_id"
        f" WHERE review.id IN ({sql.marks(hit.review_ids)})",
        *hit.review_ids,
    )
    texts: dict[int | None, Text] = {pk: (text, json.loads(spans)) for pk, text, spans in found}
    if hit.gold:
        texts[None] = (hit.gold.text, hit.gold.spans)
    return [texts[item] for item in hit.items]


def withdrawal(batch: Batch | None, *, verified: bool) -> Screen:
    return Screen("withdraw", "Withdraw from the study", batch, {"verified": verified})


def ending(batch: Batch | None, stop: Stop, way_back: Exit) -> Screen:
    values = {"ending": ENDINGS[stop], "exit": way_back, "done": stop == Stop.DONE}
    return Screen("ending", ENDINGS[stop].heading, batch, values)


def samples(batch: Batch) -> dict[str, Screen]:
    """Every screen, filled with the batch's first reviews. Nothing is leased."""
    rng = random.Random(batch.seed)
    bank = batch.wording["quiz"]
    reviews = batch.reviews.order_by("pk").values_list("pk", flat=True)[: batch.reviews_per_hit]
    hit = Hit(
        pk=0,
        items=list(reviews),
        checks=deal_checks(batch.wording["checks"], 0, rng),
        expires_at=timezone.now() + timedelta(minutes=batch.lease_minutes),
    )
    pool = batch.provider == "pool"
    screens = {"Consent": consent(batch)}
    if batch.quiz and bank:
        everything = range(len(bank))
        screens["Quiz"] = quiz(batch, shuffle(bank, everything, rng), 0, [])
        screens["Quiz, second try"] = quiz(batch, shuffle(bank, everything, rng), 1, everything)
    screens["Start"] = start([batch]) if pool else offer(batch)
    screens["HIT"] = task(batch, hit, texts_of(hit), first=True, repeat=pool)
    screens["Withdraw"] = withdrawal(batch, verified=True)
    return screens
