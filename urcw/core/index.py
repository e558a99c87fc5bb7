"""A shard's index file: for every word, the positions at which it stands.

    header     the magic, the file's size, the number of blocks, and where each bucket starts
    entries    a word's 64-bit hash and where its list starts, in the order of the hashes
    lists      each word's positions, in rising order

A short list is plain uint32. A long one is uint16: how many of its positions lie in each block,
then each one's place in its block. Its length says which it is.
"""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from urcw.core.words import read_words

MAGIC = b"urcwidx2"
BUCKETS = 256  # by the first byte of the hash
HEADER = struct.Struct(f"<8sII{BUCKETS + 1}I")
ENTRY = np.dtype([("hash", ">u8"), ("start", "<u4")])
BOUNDS = struct.Struct("<8xI8xI")  # of two neighbouring entries
BLOCK = 65_535  # Not 65,536: the count of a full block must fit in 16 bits too.


class Stretch(NamedTuple):
    """Where a list lies in the file, in bytes."""

    size: int
    start: int


def hash_of(key: str) -> bytes:
    """At 64 bits, a keyword's word is mistaken for another in under one shard in 10¹²."""
    return blake2b(key.encode(), digest_size=8).digest()


# These two lists stand under keys that no word has.
TEXT_STARTS, RUN_ONS = hash_of(" texts"), hash_of(" run-ons")


def write_index(texts: pa.Array, file: IO[bytes]) -> None:
    hashes, bounds, positions = _invert(texts)
    blocks = int(positions[bounds[1:] - 1].max()) // BLOCK + 1
    counts = np.diff(bounds)
    sizes = 2 * (counts + np.minimum(counts, blocks))
    entries = np.zeros(len(hashes) + 1, ENTRY)
    entries["hash"][:-1] = hashes
    entries["start"] = np.append(0, sizes).cumsum() + HEADER.size + entries.nbytes
    buckets = np.searchsorted(hashes >> 56, np.arange(BUCKETS + 1, dtype=np.uint64))
    buckets = buckets * ENTRY.itemsize + HEADER.size
    lists = [HEADER.pack(MAGIC, entries["start"][-1], blocks, *buckets.tolist()), entries.tobytes()]
    edges, done = np.arange(blocks + 1, dtype=np.uint32) * BLOCK, 0
    for word in np.flatnonzero(counts >= blocks).tolist():
        start, end = bounds[word : word + 2].tolist()
        long = positions[start:end]
        before = long.searchsorted(edges).astype("<u2")
        lists.append(positions[done:start].tobytes())
        lists += [(before[1:] - before[:-1]).tobytes(), (long % BLOCK).astype("<u2").tobytes()]
        done = end
    file.writelines([*lists, positions[done:].tobytes()])


def _invert(texts: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The words' hashes in order, where each one's positions start, and all those positions."""
    words = read_words(texts)
    hashes = np.frombuffer(b"".join([*map(hash_of, words.keys), TEXT_STARTS, RUN_ONS]), ">u8")
    hashes, ranks = np.unique(hashes, return_inverse=True)
    ranks = ranks.astype(np.uint64) << 32
    marks = np.concatenate([words.text_starts | ranks[-2], words.run_ons | ranks[-1]])
    ordered = ranks[np.pad(words.ids, (len(marks), 0))]
    ordered[: len(marks)] = marks
    ordered[len(marks) :] |= words.positions
    del words
    ordered.sort()
    bounds = ordered.searchsorted(np.arange(len(hashes) + 1, dtype=np.uint64) << 32)
    return hashes, bounds, ordered.astype("<u4")


class Index:
    def __init__(self, handle: int, header: bytes) -> None:
        self._handle = handle
        _, _, self._blocks, *self._buckets = HEADER.unpack(header)
        self._edges = np.arange(0, self._blocks * BLOCK, BLOCK, dtype=np.uint32)

    def locate(self, word: bytes) -> Stretch | None:
        """The list of the word with this hash, if the shard has the word."""
        first, last = self._buckets[word[0] : word[0] + 2]
        entries = os.pread(self._handle, last - first + ENTRY.itemsize, first)
        if (at := entries.find(word, 0, last - first)) < 0:
            return None
        start, end = BOUNDS.unpack_from(entries, at)
        return Stretch(end - start, start)

    def read(self, stretch: Stretch) -> np.ndarray:
        stored = os.pread(self._handle, *stretch)
        if stretch.size < 4 * self._blocks:
            return np.frombuffer(stored, "<u4")
        packed = np.frombuffer(stored, "<u2")
        positions = self._edges.repeat(packed[: self._blocks])
        positions += packed[self._blocks :]
        return positions


@contextmanager
def open_index(path: str) -> Iterator[Index | None]:
    """None if the file is absent, cut short or of another format."""
    try:
        file = io.FileIO(path)
    except FileNotFoundError:
        yield None
        return
    with file:
        header = file.read(HEADER.size)
        size = os.fstat(file.fileno()).st_size
        usable = header.startswith(MAGIC + size.to_bytes(4, "little"))
        yield Index(file.fileno(), header) if usable else None
