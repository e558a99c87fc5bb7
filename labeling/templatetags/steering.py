from typing import Any

from django import template
from django.db.models import Count, Q

from labeling.core.shares import prevalence
from labeling.models import Batch, Review

register = template.Library()


@register.simple_tag
def steering_figures(batch: Batch) -> dict[str, Any]:
    """Counts among the judged reviews, for the ranker's picks and for the random share."""
    groups = batch.reviews.filter(seen__gt=0).values("chosen")
    counts = groups.annotate(
        judged=Count("pk"),
        labelled=Count("label"),
        positive=Count("pk", filter=Q(label=True)),
        waiting=Count("pk", filter=Q(tier=Review.Tier.LATER, label=None)),
    )
    figures: dict[str, Any] = {group["chosen"]: group for group in counts}
    sample = figures.get(Review.Chosen.RANDOM, {"positive": 0, "labelled": 0})
    return figures | {"prevalence": prevalence(sample["positive"], sample["labelled"])}
