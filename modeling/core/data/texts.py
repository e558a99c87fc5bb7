"""Texts that stay in their Parquet file. A dataset's reviews can outweigh all else many times."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from modeling.core.data.tensorfile import read_arrays, write_arrays
from urcw.core.values import LIST_SEPARATOR

CHUNK_ROWS = 2048
BUFFER_BYTES = 2**20


@dataclass(frozen=True)
class Texts:
    """The `columns` of some `rows` of a file, joined by spaces.

    Equal texts have equal `digests`, and an empty text has 0.
    """

    path: Path
    columns: Sequence[str]
    rows: np.ndarray
    digests: np.ndarray

    @classmethod
    def read(cls, path: Path, columns: Sequence[str], cache: Path | None = None) -> "Texts":
        """Every row of the file. Without columns, each text is empty.

        `cache` is a folder for this version of the file alone.
        """
        stored = cache / f"{path.stem}.safetensors" if cache and columns else None
        if stored and stored.exists():
            digests = read_arrays(stored)[0]["digests"]
        else:
            digests = _digests(path, columns)
            if stored:
                write_arrays(stored, {"digests": digests}, {})
        return cls(path, columns, np.arange(len(digests)), digests)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def written(self) -> np.ndarray:
        return self.digests != 0

    def take(self, index: np.ndarray) -> "Texts":
        return replace(self, rows=self.rows[index], digests=self.digests[index])

    def chunks(self) -> Iterator[tuple[np.ndarray, list[str]]]:
        """A few texts at a time, in the file's order, with their places among these."""
        if not self.written.any():
            return
        order = np.argsort(self.rows)
        rows = self.rows[order]
        for start, texts in _scan(self.path, self.columns):
            first, last = rows.searchsorted([start, start + len(texts)])
            if first < last:
                yield order[first:last], texts.take(rows[first:last] - start).to_pylist()

    def to_list(self) -> list[str]:
        texts = np.full(len(self), "", object)
        for places, chunk in self.chunks():
            texts[places] = chunk
        return texts.tolist()


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_list(column.type):
        column = pc.binary_join(column, LIST_SEPARATOR)
    return column.cast(pa.large_string()).fill_null("")


def _digests(path: Path, columns: Sequence[str]) -> np.ndarray:
    digests = np.zeros(pq.read_metadata(path).num_rows, np.uint64)
    for start, texts in _scan(path, columns):
        encoded = texts.cast(pa.large_binary()).to_pylist()
        found = (hashlib.sha256(each).digest()[:8] if each else bytes(8) for each in encoded)
        digests[start : start + len(texts)] = np.frombuffer(b"".join(found), "<u8")
    return digests


def _scan(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, pa.Array]]:
    """Chunks of the file's texts, each with the number of its first row."""
    if not columns:
        return
    start, space = 0, pa.scalar(" ", pa.large_string())
    with pq.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
        for batch in file.iter_batches(CHUNK_ROWS, columns=columns, use_threads=False):
            texts, *more = (as_text(batch[name]) for name in columns)
            if more:
                texts = pc.utf8_trim(pc.binary_join_element_wise(texts, *more, space), " ")
            yield start, texts
            start += len(texts)
