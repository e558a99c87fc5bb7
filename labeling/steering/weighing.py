"""Refit the workers' reliability, and bring blocks and labels into line with it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from django.db.models import Count, Q, QuerySet

from labeling.core.learning import Lesson, learn
from labeling.core.reliability import Ballots, Record
from labeling.core.voting import Vote
from labeling.engine.audit import AUTOMATIC
from labeling.engine.lock import study_lock
from labeling.engine.settle import settle
from labeling.engine.standing import block
from labeling.models import Batch, Enrolment, Hit, Judgement
from labeling.steering import rule_for
from labeling.steering.snapshot import in_turns, remember, stored_lesson

# Reviews settled under one hold of the lock, so that no worker waits long for it.
CHUNK = 100
# A stored probability may lag the rule's by this much.
DRIFT = 0.005


def weigh(batch: Batch) -> None:
    counted = Judgement.objects.filter(review__batch=batch, counted=True).order_by("pk")
    votes = list(counted.values_list("review_id", "worker_id", "answer"))
    if not votes:
        return
    reviews, workers, answers = np.array(votes, np.int64).T
    names, numbers = np.unique(workers, return_inverse=True)
    ballots = Ballots(reviews - reviews.min(), numbers, answers)

    crowd = Enrolment.objects.filter(
        study_id=batch.study_id, provisional=False, worker__in=batch.hits.values("worker")
    )
    gone = set(
        crowd.filter(Q(blocked=True) | ~Q(withdrawn_at=None)).values_list("worker", flat=True)
    )
    starved = batch.reviews.filter(wanted__gt=0, seen__gte=max(crowd.count() - len(gone), 1))
    lesson, unreliable = learn(
        ballots,
        names.tolist(),
        Lesson(**earlier) if (earlier := stored_lesson(batch)) else None,
        gone,
        starved.count() / len(np.unique(reviews)),
        _records(crowd),
    )
    weights = {str(worker): pair for worker, pair in lesson.weights.items()}
    remember(batch, lesson=lesson._asdict() | {"weights": weights})
    if batch.study.block_after:
        _block(batch, crowd, unreliable)
    _settle_changed(batch, votes)


def _records(crowd: QuerySet[Enrolment]) -> dict[Hashable, Record]:
    """Checks and gold from the whole study. A passed quiz is worth one gold yes and one no."""
    shown = Hit.objects.filter(visit__enrolment__in=crowd, state=Hit.State.DONE)
    results = shown.exclude(gold_right=None).values_list("worker", "gold__answer", "gold_right")
    gold = Counter({tuple(result): count for *result, count in results.annotate(Count("pk"))})
    for worker in crowd.filter(quiz_passed=True).values_list("worker", flat=True):
        gold.update([(worker, True, True), (worker, False, True)])
    return {
        worker: Record(
            gold_yes_right=gold[worker, True, True],
            gold_yes_wrong=gold[worker, True, False],
            gold_no_right=gold[worker, False, True],
            gold_no_wrong=gold[worker, False, False],
            hits_passed=hits - failed,
            hits_failed=failed,
        )
        for worker, hits, failed in crowd.values_list("worker", "hits", "failed")
    }


def _block(batch: Batch, crowd: QuerySet[Enrolment], unreliable: Mapping[Hashable, float]) -> None:
    """Each worker at most once, so that a researcher's decision to let them back in stands."""
    before = batch.steering.get("blocked", [])
    for enrolment in crowd.filter(worker__in=unreliable.keys() - before):
        accuracy = unreliable[enrolment.worker_id]
        reason = f"The adaptive rule of “{batch}” puts their accuracy at about {accuracy:.0%}."
        before = [*before, enrolment.worker_id]
        with study_lock(batch.study_id):
            block(enrolment, reason, by=AUTOMATIC)
            remember(batch, blocked=before)


def _settle_changed(batch: Batch, votes: list[tuple[int, int, Any]]) -> None:
    """Only the engine writes labels. This finds the reviews on which it would now differ."""
    rule, on_review = rule_for(batch), defaultdict(list)
    for review, worker, answer in votes:
        on_review[review].append(Vote(worker, answer))
    stale = []
    stored = batch.reviews.filter(votes__gt=0, override=None)
    for review, label, probability in stored.values_list("pk", "label", "probability"):
        verdict = rule(on_review[review])
        if verdict.label != label or abs((verdict.probability or 0) - (probability or 0)) > DRIFT:
            stale.append(review)

    def rerun(reviews: Sequence[int]) -> None:
        batch.refresh_from_db(fields=["steering"])
        settle(batch, reviews)

    in_turns(batch, stale, CHUNK, rerun)
