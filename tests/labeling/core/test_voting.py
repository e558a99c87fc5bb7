import itertools
import random
from collections import Counter

import pytest

from labeling.core.agreement import Pairs
from labeling.core.draw import draw_order
from labeling.core.forecast import PAPER_FAILURES, PAPER_TIES, Rates, hits_needed
from labeling.core.voting.rule import Vote, tiebreak
from labeling.core.wording import deal_checks


@pytest.mark.parametrize(
    ("answers", "counted", "label", "origin", "slots"),
    [
        ("", 0, None, "", 2),
        ("y", 1, None, "", 1),
        ("yy", 2, True, "agreement", 0),
        ("nny", 2, False, "agreement", 0),
        ("yn", 2, None, "", 1),
        ("ynn", 3, False, "tiebreak", 0),
        ("nyynn", 3, True, "tiebreak", 0),
    ],
)
def test_two_votes_count_and_a_third_on_a_tie(answers, counted, label, origin, slots):
    votes = [Vote(at, answer == "y") for at, answer in enumerate(answers)]
    assert tiebreak(votes)[:4] == (counted, label, origin, slots)


def naive_alpha(units):
    values = [value for unit in units for value in unit]
    observed = sum(a != b for a, b in units) / len(units)
    pairs = list(itertools.permutations(values, 2))
    return 1 - observed / (sum(a != b for a, b in pairs) / len(pairs))


@pytest.mark.parametrize("seed", range(5))
def test_alpha_is_one_less_observed_over_expected_disagreement(seed):
    rng = random.Random(seed)
    units = [(rng.random() < 0.3, rng.random() < 0.4) for _ in range(40)]
    yeses = Counter(a + b for a, b in units)
    pairs = Pairs(yeses[0], yeses[1], yeses[2])
    assert pairs.alpha == pytest.approx(naive_alpha(units))
    assert pairs.raw == pytest.approx(sum(a == b for a, b in units) / 40)


def test_agreement_is_undefined_without_votes_or_without_variety():
    assert (Pairs(0, 0, 0).raw, Pairs(0, 0, 0).alpha, Pairs(9, 0, 0).alpha) == (None, None, None)


def test_the_forecast_gives_the_papers_hits_at_the_papers_rates():
    assert hits_needed(10_000, 5, Rates(2 + PAPER_TIES, 0)) == 4396
    assert hits_needed(10_000, 5, Rates(2 + PAPER_TIES, PAPER_FAILURES)) == 8268
    assert hits_needed(1, 5, Rates(2, 0)) == 2


def test_a_draw_depends_on_the_seed_and_not_on_the_order_of_rows():
    texts = {f"text {n}": ["k"] for n in range(50)}
    order = draw_order(texts, 1, per_keyword=False)
    assert order == draw_order(dict(reversed(texts.items())), 1, per_keyword=False)
    assert order != draw_order(texts, 2, per_keyword=False)
    assert sorted(order) == sorted(texts)


def test_a_draw_per_keyword_gives_a_rare_keyword_its_share():
    texts = {f"common {n}": ["a"] for n in range(90)} | {f"rare {n}": ["b"] for n in range(10)}
    order = draw_order(texts, 0, per_keyword=True)
    assert sum(text.startswith("rare") for text in order[:20]) == 10
    assert sorted(order) == sorted(texts)


def test_checks_go_round_the_bank_with_shuffled_options():
    bank = [{"options": list("abcd")}] * 8
    rng = random.Random(0)
    dealt = [check for hit in range(4) for check in deal_checks(bank, hit, rng)]
    assert [position for position, _ in dealt] == list(range(8))
    assert len({order.index(0) for _, order in dealt}) > 1
