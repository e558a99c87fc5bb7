"""Fitted models on disk. A run's models share one catalogue file, which lies beside them."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from jobs.errors import UserError
from modeling.core.config import CATALOGUE_FILE, MODELS
from modeling.core.data.catalogue import Catalogue
from modeling.core.data.interactions import Interactions
from modeling.core.data.ragged import Ragged
from modeling.core.data.tensorfile import read_arrays, write_arrays
from modeling.core.recommender import Recommender, find_model
from modeling.core.runs.scoring import best_items


@dataclass(frozen=True)
class Recommendation:
    item_id: str
    title: str
    score: float


@dataclass(frozen=True)
class SavedModel:
    """A model from a run's first fold, with every user's whole history."""

    model: Recommender
    titles: list[str]
    user_ids: list[str]
    histories: Ragged

    def recommend(self, user_id: str, k: int = 10) -> list[Recommendation]:
        """The best `k` items that a user of the dataset has not reviewed."""
        if user_id not in self.user_ids:
            raise UserError(
                f"The run's dataset has no user {user_id!r}. Its first is {self.user_ids[0]!r}."
            )
        return self._best(self.histories[self.user_ids.index(user_id)], k)

    def recommend_after(self, item_ids: list[str], k: int = 10) -> list[Recommendation]:
        """The same for anyone's history, oldest first. Unknown items are passed over."""
        numbers = {item: number for number, item in enumerate(self.model.catalogue.item_ids)}
        history = [numbers[item] for item in item_ids if item in numbers]
        if not history:
            raise UserError("None of these items is in the run's dataset.")
        return self._best(np.array(history), k)

    def _best(self, history: np.ndarray, k: int) -> list[Recommendation]:
        if k < 1:
            raise UserError(f"Ask for at least one item, not {k}.")
        ids = self.model.catalogue.item_ids
        items = np.setdiff1d(np.arange(len(ids)), history)
        if not len(items):
            return []
        scores = self.model.score(Ragged.of([history.tolist()]), items)
        return [
            Recommendation(ids[items[best]], self.titles[items[best]], float(scores[0, best]))
            for best in best_items(scores, min(k, len(items)))[0]
        ]


def save_model(path: Path, name: str, model: Recommender) -> None:
    header = {"model": name, "settings": asdict(model.settings), "seed": model.seed}
    header["catalogue"] = model.catalogue.fingerprint
    write_arrays(path, model.state(), header)


def save_catalogue(
    path: Path, catalogue: Catalogue, data: Interactions, titles: np.ndarray
) -> None:
    names = {"items": data.item_ids, "users": data.user_ids, "titles": titles}
    # The header of a safetensors file is limited in size, so the names travel as an array.
    text = json.dumps({name: each.tolist() for name, each in names.items()})
    arrays = {"names": np.frombuffer(text.encode(), np.uint8), "categories": catalogue.categories}
    for name, each in (("profiles", catalogue.profiles), ("histories", data.histories)):
        arrays |= {f"{name}/offsets": each.offsets, f"{name}/values": each.values}
    if catalogue.vectors is not None:
        arrays["vectors"] = catalogue.vectors
    write_arrays(
        path, arrays, {"dimensions": catalogue.dimensions, "fingerprint": catalogue.fingerprint}
    )


def load(path: Path | str, *, plugins: Collection[str] = ()) -> SavedModel:
    """Open a model file. A researcher's own class is imported only if `plugins` names it."""
    state, header = read_arrays(Path(path))
    name = header.get("model")
    if name is None:
        raise UserError(f"{Path(path).name} is not a model. Open the file named after one.")
    if name not in MODELS and name not in plugins:
        raise UserError(f"This model needs code from {name}. To allow it, pass plugins=[{name!r}].")
    arrays, about = read_arrays(Path(path).with_name(CATALOGUE_FILE))
    # A model saved by SerenLab 0.1 does not name its catalogue.
    if "catalogue" in header and header["catalogue"] != about.get("fingerprint"):
        raise UserError(
            f"{Path(path).name} and the {CATALOGUE_FILE} beside it come from different runs. "
            "Keep each run's files in a folder of their own, as its download has them."
        )
    names = json.loads(arrays["names"].tobytes())
    profiles, histories = (
        Ragged(arrays[f"{each}/offsets"], arrays[f"{each}/values"])
        for each in ("profiles", "histories")
    )
    ids = np.array(names["items"], object)
    catalogue = Catalogue(
        ids, profiles, arrays.get("vectors"), arrays["categories"], about["dimensions"]
    )
    kind = find_model(name)
    model = kind(catalogue, kind.defaults.changed(header["settings"]), header["seed"], "cpu")
    model.restore(state)
    return SavedModel(model, names["titles"], names["users"], histories)
