from collections import Counter
from typing import Any

from django import template
from django.db.models import Count

from jobs.services import jobs_for
from labeling.models import Batch, Review

register = template.Library()


@register.simple_tag
def model_figures(batch: Batch) -> dict[str, Any]:
    """What a batch's model judge has done in it, and the job that it has not finished."""
    parts = Counter(dict(batch.reviews.values_list("model_part").annotate(Count("pk"))))
    # An override is another source's doing.
    own = batch.reviews.filter(override=None)
    origins = Counter(dict(own.values_list("origin").annotate(Count("pk"))))
    job = batch.judge and jobs_for(batch.judge).first()
    return {
        "waiting": parts[Review.ModelPart.WAITING],
        "labelled": origins[Review.Origin.MODEL],
        "assisted": origins[Review.Origin.ASSISTED],
        "job": job if job and job.state != job.State.DONE else None,
    }
