from django import template
from django.db.models import Count, Q

from labeling.models import Batch, Review

register = template.Library()


@register.filter
def not_by_workers(batch: Batch) -> dict[str, int]:
    """How many of a batch's labels a model had a part in, and how many other sources gave."""
    return batch.reviews.aggregate(
        model=Count("pk", filter=Q(origin__in=Review.BY_A_MODEL)),
        source=Count("pk", filter=Q(origin=Review.Origin.SOURCE)),
    )
