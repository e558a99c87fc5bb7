"""A researcher labels a sample, unpaid, without seeing any vote, label or score."""

import random
from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet

from jobs.database import chunks
from jobs.errors import UserError
from labeling.engine.lock import study_lock
from labeling.models import Batch, Source, SourceReview, SourceVote, Study
from labeling.sources.services import open_source
from labeling.sources.uses import apply_uses, uses_of
from labeling.sources.votes import Cast, Subject, add_reviews, record_votes, relabel
from urcw.models import Corpus, Mining
from urcw.services import open_store

MOST_REVIEWS = 5_000
TEXTS_AT_ONCE = 100

Population = Batch | Mining | Corpus | Source


def start_blind(
    study: Study, name: str, among: Population, size: int, *, seed: int = 0, by: Any
) -> Source:
    """A new expert source, which holds a random sample in random order, and no vote yet.

    The same texts, size and seed give another expert the same sample.
    """
    if not 1 <= size <= MOST_REVIEWS:
        raise UserError(f"A sample has 1 to {MOST_REVIEWS:,} reviews.")
    if not (texts := _sample(among, size, random.Random(seed))):
        raise UserError(f"“{among}” has no text to label.")
    with study_lock(study.pk):
        if study.sources.filter(name=name.strip()).exists():
            raise UserError(f"There is already a source named “{name}”. Choose another name.")
        source = open_source(study, name, Source.Kind.EXPERT, by=by)
    for some in chunks(texts, TEXTS_AT_ONCE):
        with study_lock(study.pk):
            add_reviews(source, [Subject(text) for text in some])
    return source


def _sample(among: Population, size: int, rng: random.Random) -> list[str]:
    if isinstance(among, Corpus):
        store = open_store(among)
        # Some rows are repeats, or have no text.
        rows = rng.sample(range(store.rows), min(store.rows, 2 * size + 100))
        found = store.texts(rows)
        return list(dict.fromkeys(found[row] for row in rows if found[row].strip()))[:size]
    reviews: QuerySet[Any]
    if isinstance(among, Batch):
        reviews, field = among.reviews.all(), "candidate__text"
    elif isinstance(among, Mining):
        reviews, field = among.candidates.all(), "text"
    else:
        reviews, field = among.reviews.exclude(text=""), "text"
    hashes = sorted(set(reviews.values_list("text_hash", flat=True)))
    chosen: Sequence[str] = rng.sample(hashes, min(size, len(hashes)))
    texts = dict(reviews.filter(text_hash__in=chosen).values_list("text_hash", field))
    return [texts[key] for key in chosen]


def is_blind(source: Source) -> bool:
    return source.kind == Source.Kind.EXPERT and not source.files and source.reviews.exists()


def require_labeller(source: Source, user: Any) -> None:
    if not is_blind(source):
        raise UserError(f"“{source}” is no sample to label. Draw one from it with “Label blind”.")
    if source.created_by != user:
        raise UserError(
            f"“{source}” holds someone else's answers. Draw your own sample from it with "
            "“Label blind”."
        )


def waiting(source: Source) -> QuerySet[SourceReview]:
    return source.reviews.filter(cast=None).order_by("pk")


def last_answer(source: Source) -> SourceVote | None:
    return SourceVote.objects.filter(review__source=source).order_by("-pk").first()


def answer(review: SourceReview, given: bool | None, *, by: Any) -> None:
    """None skips the review. An answer that is sent again, as from a second tab, replaces it."""
    require_labeller(review.source, by)
    record_votes(review.source, [Cast(Subject(review.text), given)])
    _keep_uses(review.source, by)


def take_back(review: SourceReview, *, by: Any) -> None:
    require_labeller(review.source, by)
    with study_lock(review.source.study_id):
        review.cast.all().delete()
        relabel([review.pk])
    _keep_uses(review.source, by)


def _keep_uses(source: Source, by: Any) -> None:
    if uses_of(source):
        apply_uses(source, by=by)
