import numpy as np
import pandas as pd
import pytest

from jobs.runner import run_here
from labeling.datasets.services import start_dataset_import


def histories(users=60, items=240, topics=6, length=14, seed=0):
    """Users who keep to one topic. Targets sit in mid-history, and every fifth user has two."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        topic = user % topics
        own = rng.choice(np.arange(topic, items, topics), length, replace=False)
        for step, item in enumerate(own):
            label = step == length - 5 or (user % 5 == 0 and step == length - 2)
            words = " ".join(f"topic{topic}word{n}" for n in rng.integers(8, size=5))
            text = f"{'I stumbled upon it. ' * label}{words} note{user}x{step}"
            rows.append((f"u{user:03}", f"i{item:04}", 10**9 + step * 86400, text, 5, int(label)))
    return pd.DataFrame(
        rows, columns=["user_id", "item_id", "timestamp", "review", "rating", "label"]
    )


@pytest.fixture
def rows():
    return histories()


@pytest.fixture
def folder(tmp_path_factory):
    """Writes rows as a dataset's folder, for the API."""

    def write(rows):
        path = tmp_path_factory.mktemp("dataset")
        rows.to_parquet(path / "serenlens.parquet")
        return path

    return write


@pytest.fixture
def imported(tmp_path):
    """Imports rows as a Dataset. With vectors, training needs no text encoder and starts sooner."""

    def make(rows, name="toy"):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        ids = np.unique(rows["item_id"].to_numpy(str))
        topics = np.eye(16)[[int(each[1:]) % 6 for each in ids]]
        vectors = topics + np.random.default_rng(0).normal(0, 0.1, topics.shape)
        np.savez(tmp_path / "vectors.npz", item_ids=ids, vectors=vectors)
        items = pd.DataFrame({"item_id": ids, "title": [f"<b>Book</b> {each}" for each in ids]})
        items.to_csv(tmp_path / "items.csv", index=False)
        job = start_dataset_import(
            name,
            tmp_path / "rows.csv",
            item_vectors=tmp_path / "vectors.npz",
            items=tmp_path / "items.csv",
        )
        run_here(job)
        job.subject.refresh_from_db()
        return job.subject

    return make
