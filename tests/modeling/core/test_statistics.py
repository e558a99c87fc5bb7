"""Stars and intervals hold their level, and a table carries its warnings wherever it goes."""

import numpy as np
import pytest
from scipy import stats

from modeling import api
from modeling.core.evaluation import tables
from modeling.core.evaluation.metrics import metric
from modeling.core.evaluation.statistics import interval, paired_test
from modeling.core.runs import scoring as evaluation
from tests.modeling.toy import histories


def false_alarms(kind, users, cases, candidates, *, tied, repeats=1000):
    """How often one of two models at chance gets a star. With `tied`, it scores all items alike."""
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(users), cases)

    def at_random():
        return metric(kind, rng.integers(candidates, size=users)[owners], np.zeros_like(owners))

    level = metric(kind, np.zeros_like(owners), np.full_like(owners, candidates - 1))
    tests = [
        paired_test(level if tied else at_random(), at_random(), owners) for _ in range(repeats)
    ]
    return np.mean(np.array(tests) < 0.05)


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("kind", ["hr@1", "hr@10", "ndcg@10"])
@pytest.mark.parametrize(
    ("users", "cases", "candidates"), [(20, 1, 100), (41, 1, 667), (41, 3, 100), (200, 1, 100)]
)
def test_equal_models_get_a_star_one_time_in_twenty_at_most(kind, users, cases, candidates, tied):
    # 0.064 is 0.05 and twice the simulation's own standard error.
    assert false_alarms(kind, users, cases, candidates, tied=tied) < 0.064


def test_a_clear_lead_on_few_cases_gets_its_star():
    users = np.arange(41)
    assert paired_test((users < 14) * 1.0, np.full(41, 0.1), users) < 0.05


def test_with_many_users_of_one_case_each_the_statistics_are_the_textbook_ones():
    first, second = np.random.default_rng(0).random((2, 400)) < [[0.5], [0.4]]
    users, first, second = np.arange(400), first * 1.0, second * 1.0
    textbook = stats.ttest_rel(first, second).pvalue
    assert paired_test(first, second, users) == pytest.approx(textbook, abs=0.005)
    wilson = stats.binomtest(int(first.sum()), 400).proportion_ci(method="wilson")
    assert interval(first, users) == pytest.approx(list(wilson), abs=1e-3)
    assert interval(first * 0, users)[1] > 0.005


def test_repeating_each_users_case_adds_no_certainty():
    first, second = np.random.default_rng(0).integers(2, size=(2, 50)) * 1.0
    once = first, second, np.arange(50)
    repeated = [np.tile(each, 4) for each in once]
    assert interval(*repeated[::2]) == pytest.approx(interval(*once[::2]))
    assert paired_test(*repeated) == pytest.approx(paired_test(*once))


def test_nearly_constant_tie_values_leave_room_for_the_hits_that_the_sample_missed():
    values = np.random.default_rng(0).normal(0.0015, 0.0001, 41)
    assert interval(values, np.arange(41))[1] > 0.05


@pytest.fixture
def results(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_ITEMS_FOR_FULL_MIXES", 100)
    options = {"models": ["serenenhance", "rarity"], "folds": 1, "epochs": 1, "dimensions": 16}
    return api.train(folder(histories()), tmp_path, **options)


def test_every_table_warns_of_a_small_sample_in_every_form(results):
    for table in tables.all_tables(results, "uniform").values():
        for text in (table.latex(), table.text(), table.records()[0]["notes"]):
            assert "Only 12 users were tested" in text


def test_a_protocol_without_table5_says_where_it_is(results):
    assert "table5-serenenhance" not in tables.all_tables(results, "full")
    assert tables.missing_tables(results, "full").endswith("uniform.")
    assert not tables.missing_tables(results, "uniform")
