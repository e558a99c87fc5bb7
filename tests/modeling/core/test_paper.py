"""The paper's model is the paper's, and learns with the paper's own settings."""

import numpy as np
import pandas as pd
import pytest
import torch

from modeling import api
from modeling.core.training.layers import Dropout
from modeling.core.training.towers import Tower, TowerSettings, pair_losses
from tests.modeling.core.test_formulas import CATALOGUE, VECTORS

TOPICS, ITEMS, USERS, LENGTH = 6, 1200, 180, 4


@pytest.fixture
def planted(folder):
    """Each user keeps to one topic, and finds serendipity in the next. Likeness cannot tell it."""
    rng, rows = np.random.default_rng(0), []
    for user in range(USERS):
        own = rng.choice(np.arange(user % TOPICS, ITEMS, TOPICS), LENGTH + 1, replace=False)
        own[-1] = (own[-1] + 1) % ITEMS
        rows += [(f"u{user}", f"i{n}", step, int(step == LENGTH)) for step, n in enumerate(own)]
    data = folder(pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "label"]))
    centres = rng.normal(size=(TOPICS, 128))
    vectors = centres[np.arange(ITEMS) % TOPICS] + rng.normal(size=(ITEMS, 128))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    np.savez(data / "item_vectors.npz", item_ids=[f"i{n}" for n in range(ITEMS)], vectors=vectors)
    return data


def test_with_no_setting_changed_it_learns_a_signal_that_content_misses(planted, tmp_path):
    results = api.train(planted, tmp_path, models=["serenenhance", "content"], folds=1)
    used = results["fits"]["serenenhance"][0]["trials"][0]["settings"]
    paper = {"learning_rate": 0.0001, "decay": 0.001, "dropout": 0.2, "layers": 3, "heads": 2}
    assert used.items() >= paper.items()
    rows = pd.DataFrame(results["rows"]).query("target == 'serendipity' and protocol == 'uniform'")
    hits = rows.set_index("model")["hr@10"]
    # One in six of the 99 negatives has the planted topic, so knowing it gives about 0.57.
    assert hits["serenenhance"] > 0.4
    assert hits["content"] < 0.05


def test_a_towers_loss_is_eqs_2_to_4_for_each_history_alone():
    torch.manual_seed(0)
    settings = TowerSettings(length=4, pairs=2)
    tower, table = Tower(CATALOGUE, settings).eval(), torch.tensor(VECTORS, dtype=torch.float32)
    rows = torch.tensor([[-1, -1, 3, 1, 5, 5, 2, 7], [4, 0, 6, 2, 1, 1, 3, 5]])
    for row, losses in zip(rows, pair_losses(tower, rows, table, settings), strict=True):
        history = row[:4][row[:4] >= 0]
        x = table[history] * 8**0.5 + tower.positions[-len(history) :]
        z = tower.transformer(x[None], torch.ones(1, len(history), dtype=torch.bool))[0].mean(0)
        h = (z @ tower.dense.weight[0] + tower.dense.bias[0, 0]).relu()
        y = (table[row[4:]] @ h).sigmoid()
        torch.testing.assert_close(losses, -(y[:2] - y[2:]).sigmoid().log())


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    layer, ones = Dropout(rate), torch.ones(401, 251)
    first, second = layer(ones), layer(ones)
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert first.mean() == pytest.approx(1, abs=0.01)
    for both in (first + second, first[:, 1:] + first[:, :-1]):
        assert (both == 0).float().mean() == pytest.approx(rate**2, abs=0.005)
    assert layer.eval()(ones).equal(ones)
