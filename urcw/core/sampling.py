"""Seeded random samples of rows that do not depend on how the rows were split up or ordered."""

import numpy as np


def priorities(rows: np.ndarray, seed: int = 0) -> np.ndarray:
    """A fixed random number for each row: SplitMix64, which never gives two rows the same."""
    mixed = rows.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    mixed = (mixed ^ mixed >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> 27) * np.uint64(0x94D049BB133111EB)
    return mixed ^ mixed >> 31


class Sample:
    """Keeps the `size` rows of lowest priority among all that it is given."""

    def __init__(self, size: int, seed: int = 0) -> None:
        self._size, self._seed = size, seed
        self._pieces = [np.empty(0, np.int64)]
        self._held = 0

    def add(self, rows: np.ndarray) -> None:
        if self._size:
            self._pieces.append(rows)
            self._held += len(rows)
            if self._held > 2 * self._size:
                self._shrink()

    @property
    def rows(self) -> np.ndarray:
        """In random order, so that any first few are a random sample too."""
        rows = self._shrink()
        return rows[np.argsort(priorities(rows, self._seed))]

    def _shrink(self) -> np.ndarray:
        rows = np.concatenate(self._pieces)
        if len(rows) > self._size:
            rows = rows[np.argpartition(priorities(rows, self._seed), self._size)[: self._size]]
        self._pieces, self._held = [rows], len(rows)
        return rows
