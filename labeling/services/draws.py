"""Make a batch from a mining's candidates, and add more to it."""

from pathlib import Path
from typing import Any

from django.db import connection
from django.db.models import F, Q

from jobs.errors import UserError
from labeling.core.draw import chance, draw_order
from labeling.engine.audit import audit
from labeling.engine.lock import study_lock
from labeling.engine.settle import CHUNK
from labeling.models import Batch, Review, Study
from labeling.providers.registry import PROVIDERS
from labeling.steering import rule_for
from urcw.models import Mining
from urcw.services import discard

SECONDS_PER_REVIEW = 30
FAIR_HOURLY_CENTS = {"USD": 12_00, "GBP": 9_00, "EUR": 11_00}


def check_name(name: str) -> None:
    if not name.strip() or len(name) > 100:
        raise UserError("A batch needs a name of at most 100 characters.")
    if Batch.objects.filter(name=name).exists():
        raise UserError(f"There is already a batch named “{name}”. Choose another name.")


def create_batch(
    name: str,
    study: Study,
    mining: Mining,
    *,
    size: int | None = None,
    by: Any = None,
    **terms: Any,
) -> Batch:
    """A draft of `size` texts, or of all that are left. `terms` are fields of Batch.

    A term that is absent or None gets its default. The reward defaults to a fair hourly wage.
    """
    batch = Batch(name=name, study=study, mining=mining, currency=study.currency, created_by=by)
    with study_lock(study.pk):
        check_name(name)
        _apply(batch, terms)
        _draw(batch, size)
        audit(batch, "created", by, f"{batch.size:,} reviews from {mining}")
    return batch


def ranker_terms(path: Path | str) -> dict[str, Any]:
    """The terms of a ranked batch that starts from a file of labelled examples."""
    from labeling.core.answers import read_examples

    return {"ranked": True, "examples": read_examples(path)}


def discard_draft(batch: Batch) -> None:
    """Remove a draft together with the mining that was made only for it."""
    with study_lock(batch.study_id):
        batch.delete()
        discard(batch.mining)


def change_terms(batch: Batch, *, by: Any, **terms: Any) -> None:
    """Change a draft's pay, timing or checks."""
    with study_lock(batch.study_id):
        batch.refresh_from_db()
        if batch.state != Batch.State.DRAFT:
            raise UserError("The terms are frozen once a batch is published.")
        batch.budget_cents = None
        # A longer HIT takes longer and pays more, unless the researcher says otherwise.
        per_hit = terms.get("reviews_per_hit") or PROVIDERS[batch.provider].reviews_per_hit
        more = per_hit + terms.get("gold", batch.gold) - batch.reviews_per_hit - batch.gold
        if more and terms.get("expected_seconds") == batch.expected_seconds:
            seconds = max(batch.expected_seconds + more * SECONDS_PER_REVIEW, 5)
            terms["expected_seconds"] = seconds
            if terms.get("reward_cents") == batch.reward_cents:
                terms["reward_cents"] = -(-batch.reward_cents * seconds // batch.expected_seconds)
            if terms.get("lease_minutes") == batch.lease_minutes:
                terms["lease_minutes"] = None
        _apply(batch, terms)
        audit(batch, "changed the terms", by)


def _apply(batch: Batch, terms: dict[str, Any]) -> None:
    terms = {name: value for name, value in terms.items() if value is not None}
    provider = PROVIDERS[terms.get("provider", batch.provider)]
    per_hit = terms.setdefault("reviews_per_hit", provider.reviews_per_hit)
    shown = per_hit + terms.get("gold", batch.gold)
    seconds = terms.setdefault(
        "expected_seconds", provider.overhead_seconds + shown * SECONDS_PER_REVIEW
    )
    terms.setdefault("reward_cents", -(-FAIR_HOURLY_CENTS[batch.currency] * seconds // 3600))
    if terms.setdefault("lease_minutes", max(30, seconds * 4 // 60)) * 60 < seconds:
        raise UserError("The time allowed for a HIT is less than the time it is expected to take.")
    if provider.options_form:
        defaults = {name: f.initial for name, f in provider.options_form.base_fields.items()}
        terms["provider_options"] = defaults | terms.get("provider_options", batch.provider_options)
    for name, value in terms.items():
        setattr(batch, Batch._meta.get_field(name).name, value)
    batch.fee_cents = provider.fee_cents(batch)
    batch.save()


def extend_batch(batch: Batch, size: int | None, *, by: Any) -> int:
    """Draw more of the mining's candidates. Returns how many."""
    with study_lock(batch.study_id):
        batch.refresh_from_db()
        if batch.state == Batch.State.CLOSED:
            raise UserError("This batch is closed. Make a new one.")
        added = _draw(batch, size)
        audit(batch, "extended", by, f"{added:,} more reviews")
        return added


def _draw(batch: Batch, size: int | None) -> int:
    taken = Review.objects.filter(taken_in=batch.study_id) if batch.exclusive else batch.reviews
    unfinished = Q(batch__state=Batch.State.CLOSED, label=None, held=0)
    left_over = dict(taken.filter(unfinished).values_list("text_hash", "pk"))
    skip = set(taken.values_list("text_hash", flat=True)) - set(left_over)
    rows = batch.mining.candidates.order_by("-row").values_list("text_hash", "pk", "keywords")
    found = {text: (pk, keywords) for text, pk, keywords in rows if text not in skip}
    if not found:
        raise UserError(
            "Every candidate of this mining is already in a batch of this study. "
            "Mine with other keywords, or make a pilot batch, which may reuse reviews."
        )
    keywords = {text: keywords for text, (_, keywords) in found.items()}
    order = draw_order(keywords, batch.seed, per_keyword=batch.per_keyword)[:size]
    adopted = [left_over[text] for text in order if text in left_over]
    for start in range(0, len(adopted), CHUNK):
        Review.objects.filter(pk__in=adopted[start : start + CHUNK]).update(taken_in=None)
    positions = {keyword: str(at) for at, keyword in enumerate(batch.mining.keywords)}
    _insert(
        Review(
            batch=batch,
            taken_in_id=batch.study_id if batch.exclusive else None,
            wanted=rule_for(batch)([]).open_slots,
        ),
        ["text_hash", "candidate_id", "found_by", "priority"],
        [
            (
                text,
                found[text][0],
                ",".join(positions[keyword] for keyword in keywords[text]),
                chance(batch.seed, "priority", text),
            )
            for text in order
        ],
    )
    Batch.objects.filter(pk=batch.pk).update(size=F("size") + len(order))
    batch.size += len(order)
    return len(order)


def _insert(template: Review, varying: list[str], rows: list[tuple[Any, ...]]) -> None:
    """Like bulk_create, which would keep workers waiting for the lock ten times as long."""
    fields = Review._meta.concrete_fields
    fixed = [f.attname for f in fields if not f.primary_key and f.attname not in varying]
    same = tuple(getattr(template, name) for name in fixed)
    columns = ", ".join(map(connection.ops.quote_name, [*varying, *fixed]))
    marks = ", ".join(["%s"] * (len(varying) + len(fixed)))
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {Review._meta.db_table} ({columns}) VALUES ({marks})",
            [row + same for row in rows],
        )
        if connection.vendor == "postgresql":
            # Or the first workers' claims would be planned for an empty table.
            cursor.execute(f"ANALYZE {Review._meta.db_table}")
