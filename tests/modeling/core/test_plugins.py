"""What a researcher's own model is shown, and what it is not."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

from modeling import api
from tests.modeling.core.test_leaks import long_tail


class Witness(api.Recommender):
    """Notes all that it is shown."""

    asked: ClassVar[list] = []

    def score(self, histories, items):
        self.asked.append((self.catalogue, histories))
        return np.zeros((len(histories), len(items)))


class OutsideCounts(api.Recommender):
    """The items that other users reviewed most, or in `OwnCounts` the dataset's users least."""

    sign, others = 1, True

    def score(self, histories, items):
        profiles = self.catalogue.profiles
        is_other = np.array([name.startswith("x") for name in self.catalogue.user_ids])
        chosen = profiles.values[is_other[profiles.owners] == self.others]
        counts = np.bincount(chosen, minlength=len(self.catalogue))
        return np.tile(self.sign * counts[items], (len(histories), 1))


class OwnCounts(OutsideCounts):
    sign, others = -1, False


WITNESS = f"{__name__}:Witness"


@pytest.fixture
def witnessed(folder, rows, tmp_path):
    # Each rating is unique, and so tells which row it came from.
    rows["rating"] = rows.index
    data = folder(rows.sample(frac=1, random_state=0))
    items = {"item_id": ["i0001", "i0002"], "title": ["Emma", None], "categories": ["A|B, C", None]}
    pd.DataFrame(items).to_parquet(data / "items.parquet")
    Witness.asked.clear()
    api.train(data, tmp_path, models=[WITNESS], folds=2, dimensions=16)
    return data


def shown(catalogue, histories):
    users = np.array(catalogue.user_ids)[histories.users[histories.owners]]
    items = catalogue.item_ids[histories.values]
    return pd.DataFrame({"user_id": users, "item_id": items, "rating": histories.ratings})


def test_a_model_sees_the_user_the_fold_titles_categories_and_ratings(witnessed, rows):
    assert {catalogue.fold for catalogue, _ in Witness.asked} == {1, 2}
    for catalogue, histories in Witness.asked:
        for each in (shown(catalogue, histories), shown(catalogue, catalogue.profiles)):
            assert len(each.merge(rows.astype({"rating": "float32"}))) == len(each) > 0
        first = catalogue.item_ids.tolist().index("i0001")
        assert catalogue.titles[first : first + 2] == ["Emma", "i0002"]
        assert catalogue.category_names[first : first + 2] == [("A", "B, C"), ()]


def test_a_model_sees_no_rating_of_a_target_or_of_a_row_after_its_case(witnessed, rows):
    catalogue, histories = Witness.asked[0]
    assert not rows["label"][catalogue.profiles.ratings.astype(int)].any()
    for case, user in enumerate(histories.users):
        following = int(histories.ratings_of(case)[-1]) + 1
        assert rows["label"][following] == 1
        assert catalogue.profiles.ratings_of(user).max() < following


def test_a_saved_model_sees_the_same_and_no_user_in_a_typed_history(witnessed, rows, tmp_path):
    trained = Witness.asked[0][0]
    saved = api.load(tmp_path / f"{WITNESS.replace(':', '-')}.safetensors", plugins=[WITNESS])
    saved.recommend("u001")
    catalogue, histories = Witness.asked[-1]
    for name in ("fold", "user_ids", "titles", "category_names"):
        assert getattr(catalogue, name) == getattr(trained, name)
    np.testing.assert_array_equal(catalogue.profiles.ratings, trained.profiles.ratings)
    assert (histories.users.tolist(), histories.ratings.tolist()) == ([1], list(range(14, 28)))
    saved.recommend_after(["i0001"])
    assert Witness.asked[-1][1].users.tolist() == [-1]
    assert np.isnan(Witness.asked[-1][1].ratings).all()


def test_other_users_are_learned_from_but_bring_no_item_and_no_row_of_the_dataset(
    witnessed, rows, tmp_path
):
    before = Witness.asked[0][0]
    others = pd.DataFrame({"user_id": ["x2", "x1", "x2", "x2"]})
    others["item_id"] = ["i0009", "i0001", "elsewhere", "i0002"]
    pd.concat([others, rows[list(others)]]).to_csv(witnessed / "other_histories.csv", index=False)
    Witness.asked.clear()
    results = api.train(witnessed, tmp_path / "more", models=[WITNESS], folds=2, dimensions=16)
    catalogue = Witness.asked[0][0]
    added = shown(catalogue, catalogue.profiles)[len(before.profiles.values) :]
    assert added[list(others)].to_numpy().tolist() == others.loc[[1, 0, 3]].to_numpy().tolist()
    assert (results["other_users"], len(catalogue)) == (2, len(before))
    api.export_splits(witnessed, tmp_path / "splits", folds=1, dimensions=16)
    assert len(pd.read_parquet(tmp_path / "splits/fold1/other-users.parquet")) == 3


def test_matched_follows_the_other_users_counts_too_and_says_how_far(folder, tmp_path):
    rows = long_tail()
    data, rng = folder(rows), np.random.default_rng(1)
    # Half of the positives, and a tenth of all items, have one review by an outsider.
    liked = [rows["item_id"][rows["label"] == 1].sample(frac=0.5, random_state=0)]
    liked = pd.concat([*liked, rows["item_id"].drop_duplicates().sample(frac=0.1, random_state=0)])
    others = pd.DataFrame({"item_id": liked.unique()})
    others["user_id"] = [f"x{n}" for n in rng.integers(300, size=len(others))]
    others.to_csv(data / "other_histories.csv", index=False)
    models = [f"{__name__}:OutsideCounts", f"{__name__}:OwnCounts"]
    results = api.train(data, tmp_path, models=models, dimensions=8)
    rows = pd.DataFrame(results["rows"]).query("target == 'serendipity'")
    hits = rows.set_index(["protocol", "model"])["hr@10"]
    assert hits["uniform", models[0]] > 0.2
    assert hits["matched", models[1]] == pytest.approx(0.1, abs=0.03)
    # The commonest items are too few to match in both ways. The run says what that leaves.
    left = hits["matched", models[0]]
    assert left < hits["uniform", models[0]] - 0.05
    assert any(f"Counting that alone scores HR@10 {left:.3f}" in note for note in results["notes"])
