"""The fast forms of the papers' formulas against slow, literal ones."""

import itertools
import math

import numpy as np
import pytest
import torch

from modeling.core.data.catalogue import Catalogue
from modeling.core.data.folds import Cases
from modeling.core.data.ragged import Ragged
from modeling.core.data.unexpectedness import Unexpectedness
from modeling.core.evaluation import survey
from modeling.core.evaluation.metrics import above_and_tied, metric
from modeling.core.training.batches import windows
from modeling.core.training.layers import Transformer
from modeling.core.training.neural import sampled_softmax

ITEMS = 30
RNG = np.random.default_rng(0)
# The last three items are in no profile, and some profiles repeat an item.
PROFILES = [RNG.integers(ITEMS - 3, size=RNG.integers(1, 9)).tolist() for _ in range(15)]
HISTORIES = [*PROFILES[:4], [1, ITEMS - 1]]
VECTORS = RNG.normal(size=(ITEMS, 8)).astype(np.float32)
CATALOGUE = Catalogue(np.arange(ITEMS), Ragged.of(PROFILES), VECTORS, np.full(ITEMS, -1), 8)


def reviewers(*items):
    return sum(set(items) <= set(profile) for profile in PROFILES)


def naive_eq11(history, item):
    def together(a, b):
        return reviewers(a, b) * (a != b)

    counts = [reviewers(each) for each in range(ITEMS)]
    prior = (counts[item] + 1) / sum(count + 1 for count in counts if count)
    terms = [
        (together(item, past) + prior) / (sum(together(i, past) for i in range(ITEMS)) + 1)
        for past in set(history)
    ]
    return -math.log(sum(terms) / len(terms))


def test_eq11_agrees_with_the_literal_sum():
    fast = Unexpectedness(Ragged.of(PROFILES), ITEMS).scores(Ragged.of(HISTORIES), np.arange(ITEMS))
    slow = [[naive_eq11(history, item) for item in range(ITEMS)] for history in HISTORIES]
    np.testing.assert_allclose(fast, slow, rtol=1e-4)


def test_unexpected_positives_outscore_the_negatives():
    top, bottom = CATALOGUE.unexpectedness.extremes(Ragged.of(HISTORIES), np.random.default_rng(0))
    for row, history in enumerate(HISTORIES):
        high, low = ([naive_eq11(history, item) for item in each[row]] for each in (top, bottom))
        assert len(high) == int(0.3 * len(CATALOGUE.seen))
        assert min(high) > max(low)


@pytest.mark.parametrize("k", [1, 3, 5])
def test_metrics_are_the_mean_over_every_order_of_the_ties(k):
    scores = np.random.default_rng(k).integers(3, size=(12, 6))
    for row, above, tied in zip(scores, *above_and_tied(scores, scores[:, 0]), strict=True):
        ranks = [
            sorted(order, key=lambda item: -row[item]).index(0) + 1
            for order in itertools.permutations(range(6))
        ]
        assert metric(f"hr@{k}", above, tied) == pytest.approx(np.mean([r <= k for r in ranks]))
        gains = [(rank <= k) / math.log2(rank + 1) for rank in ranks]
        assert metric(f"ndcg@{k}", above, tied) == pytest.approx(np.mean(gains))


def test_survey_unexpectedness_agrees_with_the_literal_sums():
    lists = np.random.default_rng(1).integers(ITEMS, size=(len(HISTORIES), 4))

    def npmi(a, b):
        both, first, second = (reviewers(*each) / len(PROFILES) for each in ((a, b), [a], [b]))
        return -math.log2(both / (first * second)) / math.log2(both) if both else -1

    def distance(a, b):
        return 1 - CATALOGUE.content[a] @ CATALOGUE.content[b]

    for fast, pair in ((survey.cooccurrence, npmi), (survey.content_unexpectedness, distance)):
        slow = [
            np.mean([pair(a, b) for a in items for b in set(history)])
            for items, history in zip(lists, HISTORIES, strict=True)
        ]
        np.testing.assert_allclose(fast(CATALOGUE, Ragged.of(HISTORIES), lists), slow, atol=1e-5)


def test_survey_serendipity_counts_only_hits_that_are_neither_popular_nor_near():
    nearness = CATALOGUE.content @ CATALOGUE.content[ITEMS - 1]
    targets = np.array([CATALOGUE.counts.argmax(), nearness.argsort()[-2], 0, 0])
    targets[2:] = next(i for i in nearness.argsort() if CATALOGUE.counts[i] <= 1)
    lists = np.stack([targets, targets + 100], axis=1)
    lists[3] = 99
    histories = Ragged.of([[ITEMS - 1]] * 4)
    cases = Cases(np.arange(4), np.arange(4), targets, histories, histories)
    assert survey.serendipity(CATALOGUE, cases, lists).tolist() == [0, 0, 0.5, 0]


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_transformer_computes_what_torchs_does(norm_first):
    torch.manual_seed(0)
    ours = Transformer(1, 8, 2, 12, 0.2, norm_first=norm_first).eval()
    theirs = torch.nn.TransformerEncoderLayer(8, 2, 12, 0, batch_first=True, norm_first=norm_first)
    for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        other.data.normal_(0, 0.5)
        mine.data = other.data.t().reshape(mine.shape)
    x, present = torch.randn(3, 5, 8), torch.arange(5) >= torch.tensor([[0], [2], [4]])
    expected = theirs(x, src_key_padding_mask=~present)
    torch.testing.assert_close(ours(x, present)[present], expected[present])


def test_a_causal_transformer_ignores_later_items():
    network = Transformer(2, 8, 2, 12, 0, norm_first=True)
    x, present = torch.randn(1, 5, 8), torch.ones(1, 5, dtype=torch.bool)
    changed = torch.cat([x[:, :3], torch.randn(1, 2, 8)], dim=1)
    before, after = (network(each, present, causal=True) for each in (x, changed))
    torch.testing.assert_close(before[:, :3], after[:, :3])
    assert not torch.allclose(before[:, 3:], after[:, 3:])


def test_sampled_softmax_has_the_value_and_gradient_of_cross_entropy():
    inputs = [torch.randn(n, 4, requires_grad=True) for n in (6, 6, 9)]
    queries, positives, negatives = inputs
    logits = torch.cat([(queries * positives).sum(1, keepdim=True), queries @ negatives.T], dim=1)
    ours, theirs = sampled_softmax(*inputs), -logits.log_softmax(1)[:, 0].mean()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs), torch.autograd.grad(theirs, inputs)
    )


def test_windows_hold_every_step_of_every_history_once():
    batches = windows(Ragged.of(PROFILES), 3, 10, np.random.default_rng(0))
    steps = [
        pair for batch in batches for row in batch.tolist() for pair in itertools.pairwise(row)
    ]
    expected = [pair for profile in PROFILES for pair in itertools.pairwise(profile)]
    assert sorted(pair for pair in steps if pair[0] >= 0) == sorted(expected)
