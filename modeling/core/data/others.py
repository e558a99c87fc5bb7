"""Histories of the corpus's other users, from which models may learn what goes with what."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labeling.core import dataset_files as names
from modeling.core.data.interactions import Interactions
from modeling.core.data.ragged import Histories, Ragged
from releases.core.others import read_other_histories


@dataclass(frozen=True)
class Others:
    """These users are numbered on from the dataset's own. They are never tested."""

    user_ids: list[str]
    histories: Histories


def load_others(files: dict[str, Path], data: Interactions) -> Others:
    """A row by one of the dataset's users could be a held-out one, so any such is left out."""
    ids, users, items = [], np.empty(0, np.int64), np.empty(0, np.int64)
    if names.OTHER_HISTORIES in files:
        table = read_other_histories(files[names.OTHER_HISTORIES])
        own = pc.is_in(table["user_id"], pa.array(data.user_ids, pa.string())).to_numpy()
        items = data.item_numbers(table["item_id"])
        kept = ~own & (items >= 0)
        found, users = np.unique(table["user_id"].to_numpy()[kept], return_inverse=True)
        ids, items = found.tolist(), items[kept]
    histories = Ragged.from_lengths(np.bincount(users), items[np.argsort(users, kind="stable")])
    return Others(ids, Histories.unrated(histories, len(data.user_ids) + np.arange(len(ids))))
