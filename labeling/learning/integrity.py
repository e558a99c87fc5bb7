"""The evidence that a batch's workers are people. It is worked out on demand, and only read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from labeling.core.activity import Activity
from labeling.core.flags import Flag, Kind, activity_flags, likeness_flags
from labeling.core.wording import is_concept_check, missed
from labeling.models import Batch, Enrolment, Hit, Judgement, Source
from labeling.sources.services import source_labels


@dataclass(frozen=True)
class Flagged:
    enrolment: Enrolment
    flags: list[tuple[Flag, list[Enrolment]]]
    """Each flag, with the workers whom it names."""


def _done(batches: Sequence[Batch] | QuerySet[Batch]) -> QuerySet[Hit]:
    return Hit.objects.filter(batch__in=batches, state=Hit.State.DONE)


def _models(batch: Batch) -> QuerySet[Source]:
    return Source.objects.filter(study_id=batch.study_id, kind=Source.Kind.MODEL)


def flagged_in(batch: Batch, worker_id: int | None = None) -> list[Flagged]:
    """The batch's workers who have a flag, or just this one, by all their work in the study.

    A simulated batch stands alone.
    """
    real = Batch.objects.filter(study_id=batch.study_id, simulated=False)
    batches = [batch] if batch.simulated else list(real.only("pk"))
    workers = {worker_id} if worker_id else set(_done([batch]).values_list("worker", flat=True))
    # Discarded answers stay in, so that a discard does not hide its own reason.
    eligible = Judgement.objects.filter(eligibility=Judgement.Eligibility.ELIGIBLE)
    hits = _done(batches)
    if worker_id:
        hits = hits.filter(worker_id=worker_id)
        theirs = Judgement.objects.filter(worker_id=worker_id).values("review__text_hash")
        eligible = eligible.filter(review__text_hash__in=theirs)

    votes: dict[str, dict[int, bool]] = defaultdict(dict)
    cast = eligible.filter(review__batch__in=batches).order_by("pk")
    for text, worker, answer in cast.values_list("review__text_hash", "worker", "answer"):
        votes[text][worker] = bool(answer)
    models = {source.name: source_labels(source) for source in _models(batch)}
    flags = defaultdict(list, likeness_flags(votes, models))

    recorded: dict[int, list[Activity]] = defaultdict(list)
    for worker, activity in hits.filter(activity__isnull=False).values_list("worker", "activity"):
        recorded[worker].append(activity)
    for worker, activities in recorded.items():
        flags[worker] += activity_flags(activities, batch.study.min_seconds)
    return _named(batch, {worker: flags[worker] for worker in sorted(workers) if flags[worker]})


def _named(batch: Batch, flags: dict[int, list[Flag]]) -> list[Flagged]:
    if not flags:
        return []
    enrolments = Enrolment.objects.filter(study_id=batch.study_id, provisional=False)
    of = {enrolment.worker_id: enrolment for enrolment in enrolments.select_related("worker")}
    return [
        Flagged(of[worker], [(flag, [of[other] for other in flag.alike]) for flag in own])
        for worker, own in flags.items()
    ]


def _concept_checks(batch: Batch) -> tuple[int, int]:
    """How many were answered, and how many of those wrongly."""
    bank, hits = batch.wording.get("checks", []), _done([batch])
    if not any(map(is_concept_check, bank)):
        return 0, 0
    failed = hits.filter(checks_missed__gt=0).values_list("checks", "picks")
    return hits.count(), sum(is_concept_check(bank[at]) for hit in failed for at in missed(*hit))


def figures(batches: Sequence[Batch], flagged: Sequence[Flagged]) -> dict[str, Any]:
    """Counts that name no worker, for a page or a manifest. `flagged` may repeat a worker."""
    hits, concepts = _done(batches), list(map(_concept_checks, batches))
    kinds = {(each.enrolment.worker_id, flag.kind) for each in flagged for flag, _ in each.flags}
    workers, by_kind = {worker for worker, _ in kinds}, Counter(kind for _, kind in kinds)
    counted = Judgement.objects.filter(review__batch__in=batches, counted=True)
    by_worker = Counter(counted.values_list("worker", flat=True))
    judged = Judgement.objects.filter(review__batch__in=batches).values("review__text_hash")
    models = [
        source.name
        for source in _models(batches[0])
        if source.reviews.filter(label__isnull=False, text_hash__in=judged).exists()
    ]
    recorded = hits.filter(activity__isnull=False).count()
    looked_for = [Kind.LIKE_WORKER]
    if models:
        looked_for.append(Kind.LIKE_MODEL)
    if recorded:
        looked_for += [Kind.COPYING, Kind.LEAVING, Kind.RUSHING]
    return {
        "hits": hits.count(),
        "hits_recorded": recorded,
        "concept_checks": sum(answered for answered, _ in concepts),
        "concept_checks_missed": sum(wrong for _, wrong in concepts),
        "models": models,
        "workers": hits.values("worker").distinct().count(),
        "workers_flagged": len(workers),
        "counted": by_worker.total(),
        "counted_of_flagged": sum(by_worker[worker] for worker in workers),
        # Null where there was nothing to look at, which is not the same as finding nobody.
        "flags": [
            [kind.value, by_kind[kind] if by_kind[kind] or kind in looked_for else None]
            for kind in Kind
        ],
    }
