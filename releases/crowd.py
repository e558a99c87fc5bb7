"""What the crowd did in some batches, as tables and facts that name no worker."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pyarrow as pa

from jobs.database import snapshot
from labeling.batches.estimates import NoEstimate, estimate_corpus, keyword_sets
from labeling.batches.further import further_answers, summaries
from labeling.batches.reports import Report, batch_report
from labeling.core.found import how_found
from labeling.core.shares import Yield
from labeling.learning.integrity import figures, flagged_in
from labeling.models import Batch, Hit, Judgement, Review
from releases.core import rows
from releases.further import with_answers, with_verdicts
from urcw.models import Candidate
from urcw.selectors import KEYWORD_SEPARATOR

LABELS = pa.schema(
    {
        "review_id": pa.int64(),
        "user_id": pa.string(),
        "item_id": pa.string(),
        "label": pa.int8(),
        "origin": pa.string(),
        "timestamp": pa.int64(),
        "text_sha256": pa.string(),
        "votes": pa.int64(),
        "yes_votes": pa.int64(),
        "probability": pa.float64(),
        "chosen": pa.string(),
        "score": pa.float64(),
        "keywords": pa.string(),
        "batch": pa.string(),
        "simulated": pa.int8(),
        "found": pa.string(),
        "round": pa.int64(),
        "chance": pa.float64(),
        "model_vote": pa.int8(),
    }
)
JUDGEMENTS = pa.schema(
    {
        "review_id": pa.int64(),
        "worker": pa.string(),
        "answer": pa.int8(),
        "counted": pa.int8(),
        "reason": pa.string(),
        "hit": pa.int64(),
        "hit_seconds": pa.int64(),
        "text_sha256": pa.string(),
        "batch": pa.string(),
        "simulated": pa.int8(),
    }
)
# Publishing these answers would spoil them for the study's later batches.
SECRET_WORDING = ("quiz", "second_quiz", "checks")

Part = Review.ModelPart
MODEL_VOTE = {Part.YES: 1, Part.NO: 0, Part.SCREENED_OUT: 0, Part.CHECKED: 0}

Row = dict[str, Any]


@dataclass(frozen=True)
class CrowdWork:
    labels: pa.Table
    judgements: pa.Table
    statuses: dict[str, str]
    """The status of each text that was drawn."""
    facts: dict[str, Any]
    simulated: bool


def read_crowd_work(batch_ids: Sequence[int]) -> CrowdWork:
    # In one snapshot, labels, judgements and figures agree even while workers are submitting.
    with snapshot():
        found = Batch.objects.filter(pk__in=batch_ids).select_related("mining", "study")
        batches = {batch.pk: batch for batch in found.order_by("pk")}
        drawn = Review.objects.filter(batch__in=batches)
        reviews: dict[int, Row] = {row["id"]: dict(row) for row in drawn.values()}
        votes = list(
            Judgement.objects.filter(review__batch__in=batches, answer__isnull=False)
            .order_by("pk")
            .values_list(
                *("review_id", "worker__pseudonym", "answer", "counted", "eligibility"),
                *("discarded", "hit_id", "hit__seconds"),
            )
        )
        listed = list(batches.values())
        report, further = batch_report(listed), further_answers(listed)
        estimates = {pk: _estimate(batch) for pk, batch in batches.items()}
        integrity = figures(listed, flagged_in(listed))
        too_fast = Hit.objects.filter(
            batch__in=batches, state=Hit.State.DONE, too_fast=True
        ).count()

    sources = Candidate.objects.filter(pk__in=drawn.values("candidate"))
    fields = ("id", "user_id", "item_id", "timestamp", "text", "keywords")
    candidates = {row["id"]: row for row in sources.values(*fields)}
    for review in reviews.values():
        review["batch"] = batches[review["batch_id"]]
        review["candidate"] = candidates[review["candidate_id"]]
    final = {row["text_hash"]: row for row in sorted(reviews.values(), key=_authority)}
    labelled = [row for row in final.values() if row["label"] is not None]
    labelled.sort(key=lambda row: row["id"])
    times_judged = Counter(row["text_hash"] for row in reviews.values() if row["votes"])
    labels = pa.Table.from_pylist(list(map(_label, labelled)), LABELS)
    judgements = pa.Table.from_pylist([_vote(reviews, *vote) for vote in votes], JUDGEMENTS)
    return CrowdWork(
        labels=with_verdicts(labels, listed, further),
        judgements=with_answers(judgements, listed, further),
        statuses={row["candidate"]["text"]: _status(row) for row in final.values()},
        facts={
            "study": next(iter(batches.values())).study.name,
            "batches": [
                _describe(batch, list(reviews.values())) | {"estimate": estimates[pk]}
                for pk, batch in batches.items()
            ],
            "origins": dict(Counter(row["origin"] for row in labelled)),
            "workers": len({vote[1] for vote in votes}),
            "hits_too_fast": too_fast,
            "integrity": integrity,
            "further": summaries(listed, further),
            "cant_tell": further.cant_tell.total(),
            "shared_texts": sum(times > 1 for times in times_judged.values()),
            **_figures(_by_text(report, final, list(reviews.values()))),
        },
        simulated=any(batch.simulated for batch in batches.values()),
    )


def _authority(review: Row) -> tuple[int, ...]:
    """Of several reviews with one text, the last in this order gives the label."""
    labelled = review["label"] is not None
    real, overridden = not review["batch"].simulated, review["override"] is not None
    by_people = review["origin"] != Review.Origin.MODEL
    return labelled, labelled or review["seen"] > 0, real, by_people, overridden, review["id"]


def _status(review: Row) -> str:
    if review["label"] is None:
        return rows.UNFINISHED if review["seen"] else rows.UNJUDGED
    return rows.POSITIVE if review["label"] else rows.NEGATIVE


def _source(review: Row) -> Row:
    batch = review["batch"]
    return {
        "review_id": review["id"],
        "text_sha256": review["text_hash"],
        "batch": batch.name,
        "simulated": int(batch.simulated),
    }


def _label(review: Row) -> Row:
    return {
        **review,
        **review["candidate"],
        **_source(review),
        "label": int(review["label"]),
        "yes_votes": review["yeses"],
        "model_vote": MODEL_VOTE.get(review["model_part"]),
        "found": how_found(review["batch"].mining.kind, review["chosen"]).name,
        "keywords": KEYWORD_SEPARATOR.join(review["candidate"]["keywords"]),
    }


def _vote(
    reviews: dict[int, Row],
    review_id: int,
    worker: str,
    answer: bool | None,
    counted: bool,
    eligibility: str,
    discarded: bool,
    hit: int,
    seconds: int | None,
) -> Row:
    return _source(reviews[review_id]) | {
        "worker": worker,
        "answer": int(bool(answer)),
        "counted": int(counted),
        "reason": Judgement(counted=counted, eligibility=eligibility, discarded=discarded).reason,
        "hit": hit,
        "hit_seconds": seconds,
    }


def _describe(batch: Batch, reviews: list[Row]) -> dict[str, Any]:
    own = [row for row in reviews if row["batch_id"] == batch.pk and row["label"] is not None]
    sample = [row["label"] for row in own if row["chosen"] == Review.Chosen.RANDOM]
    settings = (
        *("name", "simulated", "provider", "reward_cents", "currency", "reviews_per_hit"),
        *("quiz", "gold", "rule", "certainty", "max_votes", "ranked", "random_share"),
        *("wanted_positives", "per_keyword", "size", "labelled", "positive"),
    )
    return {name: getattr(batch, name) for name in settings} | {
        "published": batch.published_at and batch.published_at.date().isoformat(),
        "keywords": batch.mining.keywords,
        "query": batch.mining.query,
        "source": batch.mining.kind,
        "file": batch.mining.file,
        "candidates": batch.mining.matches,
        "judge": _judge(batch, own),
        "random_labelled": len(sample),
        "random_positive": sum(sample),
        "wording": {k: v for k, v in batch.wording.items() if k not in SECRET_WORDING},
    }


def _judge(batch: Batch, labelled: list[Row]) -> dict[str, Any] | None:
    if batch.judge is None:
        return None
    source, origins = (
        batch.judge.source,
        Counter(row["origin"] for row in labelled if row["override"] is None),
    )
    calls = batch.judge.calls.filter(text_hash__in=batch.reviews.values("text_hash"))
    days = calls.dates("sent_at", "day")
    return {
        "name": source.name,
        "model": source.model_name,
        "served_by": sorted(set(calls.values_list("served_by", flat=True)) - {""}),
        "asked_on": [day.isoformat() for day in days],
        "prompt": source.prompt,
        "screened_out": origins[Review.Origin.MODEL],
        "stood_in": origins[Review.Origin.ASSISTED],
    }


def _estimate(batch: Batch) -> dict[str, Any] | None:
    try:
        return estimate_corpus(batch, keyword_sets(batch)).to_json() if batch.discovery else None
    except NoEstimate:
        return None


def _by_text(report: Report, final: dict[str, Row], reviews: list[Row]) -> Report:
    """A report adds up its batches. A text that several of them share must count once."""
    texts_of: dict[str, set[str]] = defaultdict(set)
    for review in reviews:
        by_a_model = final[review["text_hash"]]["origin"] in Review.BY_A_MODEL
        if review["chosen"] != Review.Chosen.RANDOM or by_a_model:
            continue
        for place in filter(None, review["found_by"].split(",")):
            texts_of[review["batch"].mining.keywords[int(place)]].add(review["text_hash"])

    def yield_of(texts: Collection[str]) -> Yield:
        labels = Counter(final[text]["label"] for text in texts)
        return Yield(len(texts), labelled=labels[True] + labels[False], positive=labels[True])

    return replace(
        report,
        total=yield_of(final),
        judged_reviews=len({review["text_hash"] for review in reviews if review["votes"]}),
        keywords={keyword: yield_of(texts_of[keyword]) for keyword in report.keywords},
    )


def _figures(report: Report) -> dict[str, Any]:
    return {
        "hits": report.hits_done,
        "table3": report.table3(),
        "keywords": {keyword: asdict(found) for keyword, found in report.keywords.items()},
        "keywords_from": "random",
        "pairs": report.pairs.total,
        "agreement": report.pairs.raw,
        "alpha": report.pairs.alpha,
        "median_seconds": report.median_seconds,
        "hourly_cents": report.hourly_cents,
    }
