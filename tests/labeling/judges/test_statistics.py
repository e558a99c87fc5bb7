import random
from statistics import fmean

import pytest

from labeling.core.judging.alt_test import agreements, alt_test
from labeling.core.judging.prevalence import prediction_powered
from labeling.core.shares import wilson


def panel(model_accuracy, reviews=120, people=4, seed=0):
    rng = random.Random(seed)
    truth = {f"r{number}": rng.random() < 0.3 for number in range(reviews)}
    votes = {
        text: {person: right == (rng.random() < 0.88) for person in range(people)}
        for text, right in truth.items()
    }
    return votes, {text: right == (rng.random() < model_accuracy) for text, right in truth.items()}


def test_a_good_model_passes_the_alt_test_and_a_poor_one_fails():
    assert alt_test(*panel(0.95), 0.1).passed is True
    assert alt_test(*panel(0.7), 0.1).passed is False


def test_the_alt_test_by_hand():
    """Two people agree on 40 reviews. The model differs on 4, so each leads it by 0.1."""
    votes = {f"r{number}": {"a": True, "b": True} for number in range(40)}
    model = {text: at >= 4 for at, text in enumerate(votes)}
    strict, lenient = alt_test(votes, model, 0.1), alt_test(votes, model, 0.2)
    assert (strict.people, strict.beaten, strict.advantage) == (2, 0, pytest.approx(0.9))
    # t = −2.08 gives p = 0.022, and the correction for two people multiplies that by 1.5.
    assert (lenient.beaten, lenient.passed) == (2, True)
    # p = 0.034 passes alone, but not once corrected.
    assert alt_test(votes, model, 0.19).beaten == 0


def test_a_model_that_always_matches_the_people_passes():
    votes = {f"r{number}": {"a": False, "b": False} for number in range(30)}
    assert alt_test(votes, dict.fromkeys(votes, False), 0.1).passed is True
    assert alt_test(votes, dict.fromkeys(votes, True), 0.1).passed is False


def test_too_few_reviews_give_no_verdict():
    assert alt_test(*panel(1, reviews=29), 0.1).passed is None


def test_agreement_shows_a_model_that_never_says_yes():
    votes = {"x": {"a": True, "b": False}, "y": {"a": True, "b": True}, "lone": {"a": True}}
    model, people = agreements(votes, dict.fromkeys(votes, False))
    assert (model.overall, model.on_yes, model.on_no) == (0.25, 0, 1)
    assert (people.overall, people.on_yes, people.on_no) == (0.5, pytest.approx(2 / 3), 0)


@pytest.mark.parametrize(
    ("prevalence", "finds", "spares", "size", "widest"),
    [
        (0.25, 0.85, 0.85, 100, 0.85),
        (0.25, 0.85, 0.85, 30, 0.9),
        (0.25, 0.98, 0.98, 40, 0.65),
        (0.25, 0.5, 0.5, 100, 1.01),
        (0.25, 0.95, 0.4, 100, 1.0),
        (0.03, 0.85, 0.85, 100, 1.0),
    ],
)
def test_the_interval_covers_the_truth_and_a_good_model_narrows_it(
    prevalence, finds, spares, size, widest
):
    rng, covered, ratios, errors = random.Random(0), [], [], []
    labels = [number < prevalence * 1000 for number in range(1000)]
    pairs = [(label, rng.random() < (finds if label else 1 - spares)) for label in labels]
    votes = [vote for _, vote in pairs]
    for _ in range(1000):
        sample = rng.sample(pairs, size)
        share, low, high = prediction_powered(sample, votes)
        plain = wilson(fmean(label for label, _ in sample), size)
        covered.append(low <= prevalence <= high)
        ratios.append((high - low) / (plain[1] - plain[0]))
        errors.append(share - prevalence)
    print(fmean(covered), fmean(ratios), fmean(errors))
    assert fmean(covered) >= 0.93
    assert fmean(ratios) <= widest
    assert abs(fmean(errors)) < 0.006
