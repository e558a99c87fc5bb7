"""Prevalence by prediction-powered inference (Angelopoulos et al., 2023), with PPI++'s weight.

The model has voted on every review, and people have labelled a random sample of them. The sample
measures the model's error, so a poor model widens the interval and does not bias the estimate.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from labeling.core.shares import wilson

# Half a review of each kind (label, vote) is added in measuring the spread. Otherwise a small
# sample that happens to hold none of the model's errors would claim that there are none.
PADDING = 0.5


class Estimate(NamedTuple):
    share: float
    low: float
    high: float


def prediction_powered(sample: Sequence[tuple[bool, bool]], votes: Sequence[bool]) -> Estimate:
    """`sample` has (people's label, model's vote) for a random part of what `votes` covers.

    The 95% interval is Wilson's, at the size of a plain sample with the same variance.
    """
    size = len(sample)
    cells = {
        (label, vote): (sample.count((label, vote)) + PADDING) / (size + 4 * PADDING)
        for label in (False, True)
        for vote in (False, True)
    }
    labels = cells[True, True] + cells[True, False]
    yeses = cells[True, True] + cells[False, True]
    covariance = cells[True, True] - labels * yeses
    weight = min(max(covariance / (yeses * (1 - yeses)), 0.0), 1.0)

    share = weight * fmean(votes) + fmean(label - weight * vote for label, vote in sample)
    share = min(max(share, 0.0), 1.0)
    explained = 2 * weight * covariance - weight**2 * yeses * (1 - yeses)
    # The sample is part of the whole, so the votes help only as far as there are more of them.
    left = 1 - explained * (1 - size / len(votes)) / (labels * (1 - labels))
    return Estimate(share, *wilson(share, size / left))
