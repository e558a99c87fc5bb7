"""Figures about batches, for their pages and for datasheets."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_high, median_low

from django.db.models import Count, Q, Sum

from labeling.core.agreement import Pairs
from labeling.core.money import hourly_cents
from labeling.core.shares import Yield
from labeling.models import Batch, Hit, Review
from urcw.models import Candidate


@dataclass
class Report:
    total: Yield = field(default_factory=Yield)
    keywords: dict[str, Yield] = field(default_factory=lambda: defaultdict(Yield))
    """Of the reviews chosen at random, without a model's labels. Picks would overstate a yield."""
    pairs: Pairs = field(default_factory=lambda: Pairs(0, 0, 0))
    by_model: Counter[str] = field(default_factory=Counter)
    """How many labels are model-labelled, and how many model-assisted."""
    judged_reviews: int = 0
    judgements_counted: int = 0
    judgements_collected: int = 0
    hits_done: int = 0
    hits_passed: int = 0
    seconds: Counter[int] = field(default_factory=Counter)
    """How many HITs took each number of seconds."""
    wages: Counter[int] = field(default_factory=Counter)
    """How many HITs earned each hourly wage, in cents."""

    @property
    def median_seconds(self) -> int | None:
        """Of two middle HITs the slower, which is also the one with the lower wage."""
        return median_high(self.seconds.elements()) if self.seconds else None

    @property
    def hourly_cents(self) -> int | None:
        """The wage of the median HIT, by reward alone."""
        return median_low(self.wages.elements()) if self.wages else None

    @property
    def judgements_per_positive(self) -> float | None:
        return self.judgements_collected / self.total.positive if self.total.positive else None

    def table3(self) -> list[tuple[str, int]]:
        """The rows of the paper's Table 3 that concern the crowd."""
        by_model = sorted(self.by_model.items())
        return [
            ("HITs done", self.hits_done),
            ("HITs that passed their checks", self.hits_passed),
            ("Judgements collected", self.judgements_collected),
            ("Judgements counted", self.judgements_counted),
            ("Judgements with initial agreement", 2 * (self.pairs.total - self.pairs.split)),
            ("Judgements that needed a third opinion", 2 * self.pairs.split),
            ("Reviews with judgements", self.judged_reviews),
            ("Reviews labelled yes", self.total.positive),
            ("Reviews labelled no", self.total.labelled - self.total.positive),
            *((f"Of these labels, {origin}", count) for origin, count in by_model),
        ]


def batch_report(batches: Sequence[Batch]) -> Report:
    report, first = Report(), Counter[int | None]()
    for batch in batches:
        keywords = batch.mining.keywords
        fields = ("found_by", "chosen", "label", "origin", "first_yeses", "votes")
        groups = batch.reviews.values_list(*fields).annotate(Count("pk"))
        for found_by, chosen, label, origin, first_yeses, votes, count in groups:
            report.total.add(label, count)
            if origin in Review.BY_A_MODEL:
                report.by_model[origin] += count
            elif chosen == Review.Chosen.RANDOM:
                for position in filter(None, found_by.split(",")):
                    report.keywords[keywords[int(position)]].add(label, count)
            first[first_yeses] += count
            if votes:
                report.judged_reviews += count
            report.judgements_counted += count * votes

        hits = batch.hits.filter(state=Hit.State.DONE).values_list("seconds")
        passed = Count("pk", filter=Q(checks_missed=0))
        for seconds, done, good, judged in hits.annotate(
            done=Count("pk"), good=passed, answers=Sum("judged")
        ):
            report.seconds[seconds or 0] += done
            report.wages[hourly_cents(batch.reward_cents, seconds or 0)] += done
            report.hits_done += done
            report.hits_passed += good
            report.judgements_collected += judged
    report.pairs = Pairs(first[0], first[1], first[2])
    report.keywords = dict(sorted(report.keywords.items(), key=lambda item: -item[1].reviews))
    return report


def labels_by_minute(batch: Batch) -> Counter[int]:
    """How many reviews were labelled in each minute of Unix time."""
    labelled = batch.reviews.exclude(labelled_minute=None).values_list("labelled_minute")
    return Counter({minute or 0: count for minute, count in labelled.annotate(Count("pk"))})


def people_and_items(batch: Batch) -> dict[str, int]:
    """How many reviewers and items have a review that the batch labelled yes."""
    positive = batch.reviews.filter(label=True).values("text_hash")
    rows = Candidate.objects.filter(mining_id=batch.mining_id, text_hash__in=positive)
    return rows.aggregate(
        users=Count("user_id", distinct=True), items=Count("item_id", distinct=True)
    )
