"""Make a batch from a mining's candidates, and add more to it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.db import connection
from django.db.models import F

from jobs.counts import counted
from jobs.database import chunks
from jobs.errors import UserError
from jobs.runner import Attempt
from labeling.batches import rounds
from labeling.batches.intake import Drawn, add_reviews, require_unclosed, taken_texts
from labeling.batches.terms import apply_terms, chosen_terms, require_drawn, set_terms
from labeling.core.draw import draw_order
from labeling.engine import sql
from labeling.engine.audit import audit
from labeling.engine.lock import study_lock
from labeling.engine.settle import release_withheld_labels
from labeling.engine.source_labels import labelled_texts
from labeling.learning.labels import MOST_EXAMPLES
from labeling.models import Batch, RankerExample, Review, Study
from urcw.models import Mining
from urcw.services import delete_unused

EXHAUSTED = (
    "Every candidate of this mining is already in a batch of this study, or labelled by one of "
    "its sources. Mine with other keywords, or make a pilot batch, which may reuse reviews."
)
# An example may be as long as the longest review, so fewer go into one transaction.
EXAMPLES_AT_ONCE = 100

Examples = Sequence[tuple[str, bool]]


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
    examples: Examples = (),
    by: Any = None,
    **terms: Any,
) -> Batch:
    """A draft of `size` texts, or of all that are left. `terms` are fields of Batch.

    A term that is absent or None gets its default. The reward defaults to a fair hourly wage
    for reading the texts drawn.
    """
    batch = empty_draft(name, study, mining, by=by, **terms)
    try:
        fill_draft(batch, size, examples, terms, by=by)
    except BaseException:
        delete_draft(batch)
        raise
    return batch


def empty_draft(name: str, study: Study, mining: Mining, *, by: Any = None, **terms: Any) -> Batch:
    batch = Batch(name=name, study=study, mining=mining, currency=study.currency, created_by=by)
    with study_lock(study.pk):
        check_name(name)
        if not Mining.objects.filter(pk=mining.pk, ready=True).exists():
            raise UserError("This mining is unfinished or deleted. Choose another.")
        if terms.get("per_keyword") and mining.kind != Mining.Kind.KEYWORDS:
            raise UserError("Only a batch of keywords' matches can draw equally from each keyword.")
        apply_terms(batch, terms | {"drawing": True}, words=0)
    return batch


def fill_draft(
    batch: Batch,
    size: int | None,
    examples: Examples,
    terms: dict[str, Any],
    *,
    by: Any = None,
    attempt: Attempt | None = None,
) -> None:
    """Give a new draft its examples, its texts and their pay. A second call does the rest."""
    unsaved = examples[-MOST_EXAMPLES:][batch.ranker_examples.count() :]
    for some in chunks(unsaved, EXAMPLES_AT_ONCE):
        with study_lock(batch.study_id):
            _require(batch, Batch.State.DRAFT, otherwise="The draft was deleted or published.")
            batch.ranker_examples.bulk_create(
                RankerExample(batch=batch, text=text, label=label) for text, label in some
            )
    if batch.discovery:
        rounds.begin(batch, size, attempt)
    else:
        _draw(batch, None if size is None else size - batch.size)
    if not batch.size:
        raise UserError(EXHAUSTED)
    set_terms(batch, terms | {"drawing": False})
    audit(batch, "created", by, f"{counted(batch.size, 'review')} from {batch.mining}")


def delete_draft(batch: Batch) -> None:
    """Delete a draft a chunk at a time. If this is interrupted, a smaller draft remains."""
    refusal = "Only a draft can be deleted. Close the batch instead."
    for ids in chunks(list(batch.reviews.values_list("pk", flat=True))):
        with study_lock(batch.study_id):
            _require(batch, Batch.State.DRAFT, otherwise=refusal)
            gone = Review.objects.filter(pk__in=ids)
            Batch.objects.filter(pk=batch.pk).update(size=F("size") - gone.count())
            gone.only("pk").delete()
    for ids in chunks(list(batch.ranker_examples.values_list("pk", flat=True)), EXAMPLES_AT_ONCE):
        with study_lock(batch.study_id):
            _require(batch, Batch.State.DRAFT, otherwise=refusal)
            RankerExample.objects.filter(pk__in=ids).delete()
    with study_lock(batch.study_id):
        _require(batch, Batch.State.DRAFT, otherwise=refusal)
        batch.delete()
    release_withheld_labels(batch.study_id)


def discard_draft(batch: Batch) -> None:
    """Remove a draft together with the mining that was made only for it."""
    mining = batch.mining
    delete_draft(batch)
    # Unless someone has drawn another batch from it since.
    with suppress(UserError):
        delete_unused(mining)


def _require(batch: Batch, *states: Batch.State, otherwise: str) -> None:
    if not Batch.objects.filter(pk=batch.pk, state__in=states).exists():
        raise UserError(otherwise)


def extend_batch(batch: Batch, size: int | None, *, by: Any) -> int:
    """Draw more of the mining's candidates. Returns how many."""
    terms, this = chosen_terms(batch), Batch.objects.filter(pk=batch.pk)
    with study_lock(batch.study_id):
        require_unclosed(batch)
        require_drawn(batch)
        this.filter(state=Batch.State.DRAFT).update(drawing=True)
    try:
        added = rounds.grow(batch, size) if batch.discovery else _draw(batch, size)
        if this.filter(state=Batch.State.DRAFT).exists():
            set_terms(batch, terms)
    finally:
        this.update(drawing=False)
    if not added:
        raise UserError(EXHAUSTED)
    audit(batch, "extended", by, counted(added, "more review"))
    return added


def _draw(batch: Batch, size: int | None) -> int:
    """Add up to `size` texts a chunk at a time, so that the batch is whole after each chunk."""
    release_withheld_labels(batch.study_id)
    taken = taken_texts(batch, Review.objects.all())
    if batch.exclusive:
        taken.update(labelled_texts(batch.study_id))
    rows = batch.mining.candidates.order_by("-row").values_list("text_hash", "pk", "keywords")
    found = {text: Drawn(pk, keywords) for text, pk, keywords in rows if text not in taken}
    keywords = {text: drawn.keywords for text, drawn in found.items()}
    order = draw_order(keywords, batch.seed, per_keyword=batch.per_keyword)

    added, wanted = 0, len(order) if size is None else size
    for texts in chunks(order):
        if added >= wanted:
            break
        with study_lock(batch.study_id):
            require_unclosed(batch)
            batch.refresh_from_db(fields=["simulated", "size"])
            # Another draw may have taken some of them meanwhile.
            taken = taken_texts(batch, Review.objects.filter(text_hash__in=texts))
            free = [text for text in texts if text not in taken][: wanted - added]
            add_reviews(batch, {text: found[text] for text in free})
            batch.size += len(free)
            batch.save(update_fields=["size"])
        added += len(free)
    if connection.vendor == "postgresql":
        # Or the first workers' claims would be planned for an empty table.
        sql.execute(f"ANALYZE {Review._meta.db_table}")
    return added
