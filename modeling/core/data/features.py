"""Item vectors for each fold, from the user's file or from text that gives no label away."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from jobs.progress import Progress, silent
from labeling.core import dataset_files as names
from modeling.core.config import RunConfig
from modeling.core.data.catalogue import unit
from modeling.core.data.encoders import encode
from modeling.core.data.folds import Fold
from modeling.core.data.interactions import Interactions
from releases.core.vectors import read_vectors

# With fewer texts than this for each item, most vectors would be empty.
MIN_TEXTS_PER_ITEM = 0.1


@dataclass(frozen=True)
class Features:
    """Vectors to average by item. `rows` names the dataset row behind each one, or −1."""

    source: str
    vectors: np.ndarray
    items: np.ndarray
    rows: np.ndarray
    dimensions: int

    def of_fold(self, fold: Fold) -> np.ndarray | None:
        """One vector per item, zero where nothing describes it; None for data without text."""
        if not len(self.items):
            return None
        used = np.flatnonzero((self.rows < 0) | _usable_rows(fold)[self.rows])
        ones = np.ones(len(used), np.float32)
        shape = (len(fold.counts), len(self.items))
        vectors = sparse.csr_array((ones, (self.items[used], used)), shape=shape) @ self.vectors
        if self.source != "file":
            # A mean's length would tell how many reviews it came from.
            vectors = unit(vectors)
        if vectors.shape[1] > self.dimensions:
            seen = vectors[fold.counts > 0]
            return vectors @ np.linalg.eigh(seen.T @ seen)[1][:, -self.dimensions :]
        return np.pad(vectors, [(0, 0), (0, self.dimensions - vectors.shape[1])])


def load_features(
    files: dict[str, Path],
    folds: list[Fold],
    config: RunConfig,
    cache: Path | None = None,
    progress: Progress = silent,
) -> Features:
    data = folds[0].data
    if names.VECTORS in files:
        ids, vectors = read_vectors(files[names.VECTORS], pa.array(data.item_ids, pa.string()))
        items, no_rows = _index(data, pa.array(ids.tolist())), np.full(len(ids), -1)
        return Features("file", vectors.astype(np.float32), items, no_rows, config.dimensions)

    # The encoder is fitted once, so it may see only rows that are visible in every fold.
    written = pc.not_equal(data.texts, "").to_numpy(zero_copy_only=False) & ~data.revealing
    rows = np.flatnonzero(written & np.any([fold.visible for fold in folds], axis=0))
    safe = np.all([fold.visible[rows] for fold in folds], axis=0)
    outside_items, outside_texts = _outside_texts(files, data)
    if safe.sum() + len(outside_texts) < MIN_TEXTS_PER_ITEM * len(data.item_ids):
        return Features("ids", np.empty((0, 0)), rows[:0], rows[:0], config.dimensions)
    texts = data.texts.take(rows).to_pylist() + outside_texts
    fit_on = np.flatnonzero(np.concatenate([safe, np.ones(len(outside_texts), bool)]))
    return Features(
        config.encoder,
        encode(texts, fit_on, config.encoder, config.dimensions, cache, progress, config.device),
        np.concatenate([data.items[rows], outside_items]),
        np.concatenate([rows, np.full(len(outside_texts), -1)]),
        config.dimensions,
    )


def load_categories(files: dict[str, Path], data: Interactions) -> np.ndarray:
    """A number for each item's set of categories, or −1 where it has none."""
    codes = np.full(len(data.item_ids), -1)
    if names.ITEMS in files:
        table = pq.read_table(files[names.ITEMS])
        items, texts = _index(data, table["item_id"]), _as_text(table["categories"])
        known = (items >= 0) & (texts != "")
        codes[items[known]] = np.unique(texts[known], return_inverse=True)[1]
    return codes


def load_titles(files: dict[str, Path], data: Interactions) -> np.ndarray:
    """Each item's title, or its id where it has none."""
    titles = data.item_ids.copy()
    if names.ITEMS in files:
        table = pq.read_table(files[names.ITEMS])
        items, texts = _index(data, table["item_id"]), _as_text(table["title"])
        known = (items >= 0) & (texts != "")
        titles[items[known]] = texts[known]
    return titles


def _usable_rows(fold: Fold) -> np.ndarray:
    """The visible rows, less one review of every item.

    A target's item has lost that review, and often has no other. Unless every item loses one,
    having no text marks an item as a target. A training target counts as its item's loss.
    """
    visible = np.flatnonzero(fold.visible)
    items, first = np.unique(fold.data.items[visible], return_index=True)
    usable = fold.visible.copy()
    already_lost = np.isin(items, fold.train.items[~fold.visible[fold.train.rows]])
    usable[visible[first[~already_lost]]] = False
    return usable


def _outside_texts(files: dict[str, Path], data: Interactions) -> tuple[np.ndarray, list[str]]:
    """Titles with their categories, and reviews by users who are not in the dataset."""
    ids: list[str] = []
    texts: list[str] = []
    for name, columns in ((names.ITEMS, ["title", "categories"]), (names.ITEM_REVIEWS, ["review"])):
        if name in files:
            table = pq.read_table(files[name])
            ids += table["item_id"].to_pylist()
            parts = zip(*(_as_text(table[column]) for column in columns), strict=True)
            texts += [" ".join(filter(None, each)) for each in parts]
    items, array = _index(data, pa.array(ids, pa.string())), pa.array(texts, pa.large_string())
    written = pc.not_equal(array, "").to_numpy(zero_copy_only=False)
    keep = (items >= 0) & written & ~data.copies_a_target(array)
    return items[keep], array.filter(keep).to_pylist()


def _as_text(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_list(column.type):
        column = pc.binary_join(column, ", ")
    return column.cast(pa.large_string()).fill_null("").to_numpy()


def _index(data: Interactions, ids: pa.Array) -> np.ndarray:
    known = pa.array(data.item_ids, pa.string())
    return np.asarray(pc.index_in(ids.cast(pa.string()), known).fill_null(-1), np.int64)
