"""Crowd labels, for the parts that learn from them."""

from labeling.models import Review, Study

# The ranker learns from this many of a file's examples, and as many of the crowd's: the latest.
MOST_EXAMPLES = 20_000


def known_labels(study: Study | None = None) -> dict[str, bool]:
    """The label of each text hash in real batches that people have settled.

    A main batch's label wins over a pilot's, and a later one over an earlier one.
    """
    reviews = Review.objects.filter(batch__simulated=False, label__isnull=False)
    reviews = reviews.exclude(origin__in=Review.BY_A_MODEL)
    if study:
        reviews = reviews.filter(batch__study=study)
    rows = reviews.order_by("-batch__pilot", "batch_id").values_list("text_hash", "label")
    return {text: bool(label) for text, label in rows}
