"""Re-rankers: their formulas, the candidates that they get, and their place in a run."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

from jobs.errors import UserError
from modeling import api
from modeling.core.config import METRICS, RunConfig
from modeling.core.data.ragged import Histories, Ragged
from modeling.core.evaluation import tables
from modeling.core.recommender import trial_settings
from modeling.core.recommenders.greedy import MMR, SOG
from tests.modeling.core.test_formulas import CATALOGUE
from tests.modeling.core.test_leaks import long_tail

OPTIONS = {"folds": 1, "epochs": 1, "dimensions": 16}


class Backwards(api.Reranker):
    given: ClassVar[list] = []

    def order(self, shortlist, weight, count):
        self.given.append(shortlist)
        return np.argsort(shortlist.scores, axis=1)[:, :count]


class Repeats(api.Reranker):
    def order(self, shortlist, weight, count):
        return np.zeros((len(shortlist.items), count), int)


def scaled(values):
    return (values - np.min(values)) / np.ptp(values)


@pytest.mark.parametrize("weight", [0.0, 0.4, 0.9])
@pytest.mark.parametrize("kind", [MMR, SOG])
def test_each_place_goes_to_the_item_with_the_highest_literal_gain(kind, weight):
    history, items = [0, 1], np.arange(2, len(CATALOGUE))
    scores = np.sort(np.random.default_rng(0).normal(size=len(items)))[::-1]
    vectors = CATALOGUE.content

    def distances(others):
        return scaled([np.mean([1 - vectors[i] @ vectors[j] for j in others]) for i in items])

    expected = []
    while len(expected) < len(items):
        gains = (1 - weight) * scaled(scores)
        if kind is SOG:
            gains += weight / 3 * (distances(history) + scaled(-CATALOGUE.counts[items]))
        if expected and kind is SOG:
            gains += weight / 3 * distances(items[expected])
        elif expected:
            gains -= weight * (vectors[items] @ vectors[items[expected]].T).max(axis=1)
        gains[expected] = -np.inf
        expected.append(gains.argmax())
    histories = Histories.unrated(Ragged.of([history]), np.array([-1]))
    shortlist = api.Shortlist(histories, items[None], scores[None])
    assert kind(CATALOGUE).order(shortlist, weight, len(items))[0].tolist() == expected
    assert (expected == sorted(expected)) == (weight == 0)


def test_a_reranker_gets_each_cases_own_candidates_in_the_models_order(folder, rows, tmp_path):
    data = folder(rows)
    Backwards.given.clear()
    results = api.train(data, tmp_path, models=[f"content+{__name__}:Backwards"], **OPTIONS)
    api.export_splits(data, tmp_path / "splits", **OPTIONS)
    ids = np.unique(rows["item_id"])
    given = {frozenset(ids[items]) for each in Backwards.given for items in each.items}
    for case in pd.read_parquet(tmp_path / "splits/fold1/test-serendipity.parquet").itertuples():
        assert frozenset([case.item_id, *case.uniform]) in given
    assert all((np.diff(each.scores) <= 0).all() for each in Backwards.given)
    assert max(row["hr@10"] for row in results["rows"] if row["protocol"] == "uniform") < 0.1


def test_the_trade_off_starts_at_the_model_and_passes_through_the_tables_row(
    folder, rows, tmp_path
):
    settings = {"sasrec": {"width": 16}, "sasrec+sog": {"rerank_weight": 0.8}}
    models = ["sasrec", "sasrec+sog"]
    results = api.train(folder(rows), tmp_path, models=models, settings=settings, **OPTIONS)
    main = pd.DataFrame(results["rows"]).query("target == 'serendipity'")
    assert set(main["model"]) == {*models, "sasrec+labels"}
    main = main.set_index(["protocol", "model"])[list(METRICS)].T
    curve = pd.DataFrame(results["trade_offs"]).set_index(["protocol", "weight"]).T
    for protocol in ("uniform", "full"):
        for weight, model in ((0.0, "sasrec"), (0.8, "sasrec+sog")):
            expected = pytest.approx(main[protocol, model].tolist())
            assert curve[protocol, weight][list(METRICS)].tolist() == expected
        distances = curve[protocol].loc["content_unexpectedness"]
        assert distances[1.0] > distances[0.0] + 0.05
    survey = results["survey"][-1]["content_unexpectedness"]
    assert curve["full", 0.8]["content_unexpectedness"] == pytest.approx(survey)
    assert "sasrec+sog, 0.8" in tables.all_tables(results, "full")["trade-off"].rows


def test_a_positive_wins_no_ties_under_a_reranker(folder, tmp_path):
    options = {"models": ["popularity+mmr"], "settings": {"popularity+mmr": {"rerank_weight": 0}}}
    results = api.train(folder(long_tail()), tmp_path, folds=1, dimensions=8, **options)
    assert results["rows"][0]["protocol"] == "matched"
    assert results["rows"][0]["hr@10"] == pytest.approx(0.1, abs=0.05)


def test_a_saved_reranker_recommends_the_models_best_in_a_new_order(folder, rows, tmp_path):
    models, settings = ["content", "content+mmr"], {"content+mmr": {"rerank_depth": 20}}
    api.train(folder(rows), tmp_path, models=models, settings=settings, **OPTIONS)
    plain, reranked = (
        [item.item_id for item in api.load(tmp_path / f"{name}.safetensors").recommend("u001", 25)]
        for name in models
    )
    assert reranked[:20] != plain[:20]
    assert (set(reranked[:20]), reranked[20:]) == (set(plain[:20]), plain[20:])


def test_a_researchers_reranker_is_loaded_only_when_named(folder, rows, tmp_path):
    own = f"{__name__}:Backwards"
    api.train(folder(rows), tmp_path, models=[f"content+{own}"], **OPTIONS)
    path = tmp_path / f"content+{own.replace(':', '-')}.safetensors"
    with pytest.raises(UserError, match="needs code"):
        api.load(path)
    first, second = api.load(path, plugins=[own]).recommend("u001", 2)
    assert first.score < second.score


def test_an_order_that_repeats_an_item_is_refused(folder, rows, tmp_path):
    with pytest.raises(UserError, match=r"Repeats\.order must return 10 different columns"):
        api.train(folder(rows), tmp_path, models=[f"content+{__name__}:Repeats"], **OPTIONS)


@pytest.mark.parametrize("name", ["content+", "sasrec+labels", "content+mmr+sog", "content+MMR"])
def test_an_unknown_reranker_is_named(name):
    with pytest.raises(UserError, match=r"no re-ranker called .* mmr, sog"):
        RunConfig(models=(name,))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"rerank_weight": 1.5}, "from 0 to 1"), ({"rerank_depth": 9}, "10 to"), ({"width": 65}, "2")],
)
def test_a_wrong_setting_of_a_reranked_model_is_named(changes, message):
    with pytest.raises(UserError, match=rf"sasrec\+sog: .*{message}"):
        trial_settings("sasrec+sog", changes, 1)


@pytest.mark.parametrize("target", ["serendipity", "next-item"])
def test_without_weight_a_reranker_changes_no_figure_under_any_protocol_or_seed(
    folder, rows, tmp_path, target
):
    rows["status"] = np.where(rows.index % 14 == 7, "negative", "unjudged")
    options = {"models": ["random", "random+sog"], "settings": {"random+sog": {"rerank_weight": 0}}}
    results = api.train(folder(rows), tmp_path, target=target, seeds=2, **options, **OPTIONS)
    found = pd.DataFrame(results["rows"]).set_index("model")[["protocol", *METRICS, "hr@10_sd"]]
    assert ("judged" in set(found["protocol"])) == (target == "serendipity")
    assert found.loc["random+sog"].to_numpy().tolist() == found.loc["random"].to_numpy().tolist()
    assert results["trade_offs"][0]["hr@10_sd"] is not None
