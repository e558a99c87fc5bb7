"""The evidence that a batch's workers are people. It is worked out on demand, and only read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from labeling.core.activity import Activity
from labeling.core.flags import Flag, Kind, activity_flags, likeness_flags
from labeling.core.wording import is_concept_check, missed
from labeling.models import Batch, Enrolment, Hit, Judgement, Source, Study


@dataclass(frozen=True)
class Flagged:
    enrolment: Enrolment
    flags: list[tuple[Flag, list[Enrolment]]]
    """Each flag, with the workers whom it names."""


def _done(batches: Sequence[Batch]) -> QuerySet[Hit]:
    return Hit.objects.filter(batch__in=batches, state=Hit.State.DONE)


def _model_labels(study: Study, judgements: QuerySet[Judgement]) -> dict[str, QuerySet[Any]]:
    """For each model of the study, its labels of the texts that these judge."""
    texts = judgements.values("review__text_hash")
    return {
        source.name: source.reviews.filter(label__isnull=False, text_hash__in=texts)
        for source in study.sources.filter(kind=Source.Kind.MODEL)
    }


def flagged_in(batches: Sequence[Batch], worker_id: int | None = None) -> list[Flagged]:
    """Who has a flag among the workers of one study's batches, or whether this one has.

    All their real work in the study is evidence. A simulated batch stands alone.
    """
    study = batches[0].study
    groups = [([batch], [batch]) for batch in batches if batch.simulated]
    if real := [batch for batch in batches if not batch.simulated]:
        groups.append((real, list(study.batches.filter(simulated=False).only("pk"))))
    found: dict[int, list[Flag]] = {}
    for shown, evidence in groups:
        flags = _flags(study, evidence, worker_id)
        workers = {worker_id} if worker_id else set(_done(shown).values_list("worker", flat=True))
        found |= {worker: flags[worker] for worker in sorted(workers) if flags[worker]}
    return _named(study, found)


def _flags(study: Study, batches: Sequence[Batch], worker_id: int | None) -> dict[int, list[Flag]]:
    """Given a worker, it reads only the texts that they judged, and holds only for them."""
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
    models = {
        name: dict(labels.values_list("text_hash", "label"))
        for name, labels in _model_labels(study, cast).items()
    }
    flags = defaultdict(list, likeness_flags(votes, models))

    recorded: dict[int, list[Activity]] = defaultdict(list)
    for worker, activity in hits.values_list("worker", "activity"):
        if activity:
            recorded[worker].append(activity)
    for worker, activities in recorded.items():
        flags[worker] += activity_flags(activities, study.min_seconds)
    return flags


def _named(study: Study, flags: dict[int, list[Flag]]) -> list[Flagged]:
    if not flags:
        return []
    enrolments = study.enrolments.filter(provisional=False)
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
    """Counts that name no worker, for a page or a manifest."""
    hits, concepts = _done(batches), list(map(_concept_checks, batches))
    kinds = {(each.enrolment.worker_id, flag.kind) for each in flagged for flag, _ in each.flags}
    workers, by_kind = {worker for worker, _ in kinds}, Counter(kind for _, kind in kinds)
    judgements = Judgement.objects.filter(review__batch__in=batches)
    by_worker = Counter(judgements.filter(counted=True).values_list("worker", flat=True))
    labels = _model_labels(batches[0].study, judgements)
    models = [name for name in labels if labels[name].exists()]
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
