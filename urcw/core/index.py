"""A shard's index: the rows on which each word, and each pair of neighbouring words, may stand.

Words and pairs are hashed into buckets, so the index keeps no vocabulary and no positions. It
can offer a row too many but never one too few; the keyword's regex then decides.

A file is the magic, the start of every bucket (uint32), then the buckets (uint16 row numbers).
A bucket with BITMAP or more rows is stored as one bit a row instead, which takes BITMAP places.
"""

import mmap
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from urcw.core.keywords import Keyword, Phrase
from urcw.core.store import SHARD_ROWS

MAGIC = b"urcwidx1"
BUCKETS = 1 << 16  # for words, and as many again for pairs
BITMAP = SHARD_ROWS // 16
PIECE_BYTES = 500_000  # Hashed at once: the arrays then stay in the processor's cache.

# Upper case for the bytes of a word, and 0 for the others. Only words hold non-ASCII by then.
FOLD = bytes(
    byte if byte > 127 else ord(chr(byte).upper()) * (chr(byte).isalnum() or byte == ord("_"))
    for byte in range(256)
)
FIRST_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
WORD_MIXER, PAIR_MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint32(0x85EBCA6B)
HIGH = np.uint32(0xFFFF0000)

# Buckets of which a row must be in at least one.
AnyOf = tuple[int, ...]
# A row needs every part, a part needs one of its phrases, and a phrase needs all of its AnyOf.
Needs = list[list[list[AnyOf]]]


def write_index(texts: pa.Array, file: IO[bytes]) -> None:
    word_keys, pair_keys = [np.empty(0, np.uint32)], [np.empty(0, np.uint32)]
    for rows, hashes in _words(texts):
        word_keys.append(hashes & HIGH | rows)
        pair_keys.append(_pairs(hashes[:-1], hashes[1:]) & HIGH | rows[1:])
    (word_sizes, words), (pair_sizes, pairs) = _buckets(word_keys), _buckets(pair_keys)
    file.write(MAGIC)
    file.write(np.cumsum(np.concatenate([[0], word_sizes, pair_sizes])).astype("<u4").data)
    file.writelines(piece.data for piece in words + pairs)


def needs_of(keywords: Sequence[Keyword]) -> list[Needs]:
    """What a row must have to match each keyword. Empty where the index cannot tell."""
    phrases = [phrase for keyword in keywords for part in keyword.parts for phrase in part]
    forms = list({form for phrase in phrases for word in phrase.words for form in word})
    # The index's own tokenizer reads the keyword, so that the two cannot disagree.
    foreign = [form for form in forms if not form.isascii()]
    plain = {form: form for form in forms}
    if foreign:
        plain.update(zip(foreign, _plain(pl.Series(foreign)), strict=True))
    whole = [form for form in forms if " " not in plain[form]]
    hashes = _hash_words(" ".join(plain[form] for form in whole).encode())[1]
    known = dict(zip(whole, hashes, strict=True))

    def phrase_needs(phrase: Phrase) -> list[AnyOf]:
        if not all(form in known for word in phrase.words for form in word):
            return []
        words = [np.array([known[form] for form in word]) for word in phrase.words]
        pairs = [_pairs(first[:, None], second).ravel() for first, second in pairwise(words)]
        buckets = [(pair >> 16) + BUCKETS for pair in pairs] + [word >> 16 for word in words]
        return [tuple(sorted(group.tolist())) for group in buckets]

    return [[list(map(phrase_needs, part)) for part in keyword.parts] for keyword in keywords]


class Index:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        rows_at = len(MAGIC) + 4 * (2 * BUCKETS + 1)
        self._starts = content[len(MAGIC) : rows_at].cast("I")
        self._rows = np.frombuffer(content, "<u2", offset=rows_at)
        self._seen: dict[AnyOf, np.ndarray] = {}

    def narrow(self, needs: Needs) -> np.ndarray:
        """True on each row that may match."""
        rows = np.ones(SHARD_ROWS, bool)
        for part in reversed(needs):
            in_part = np.zeros(SHARD_ROWS, bool)
            for phrase in part:
                in_phrase = rows
                for buckets in phrase:
                    in_phrase = in_phrase & self._any_of(buckets)
                in_part |= in_phrase
            rows = in_part
        return rows

    def _any_of(self, buckets: AnyOf) -> np.ndarray:
        if buckets not in self._seen:
            found = self._seen[buckets] = np.zeros(SHARD_ROWS, bool)
            for bucket in buckets:
                rows = self._rows[self._starts[bucket] : self._starts[bucket + 1]]
                if len(rows) == BITMAP:
                    found |= np.unpackbits(rows.view(np.uint8)).view(bool)
                else:
                    found.put(rows, True)
        return self._seen[buckets]


def _plain(texts: pl.Series) -> pl.Series:
    """Texts in one case, without the non-ASCII characters that are no part of a word."""
    # Either step alone would keep apart letters that the regex equates: K and K, or σ and ς.
    return texts.str.replace_all(r"[\W--\x00-\x7f]", " ").str.to_lowercase().str.to_uppercase()


def _words(texts: pa.Array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The row and the hash of every word, in pieces."""
    texts = texts.fill_null("")
    simple = pc.string_is_ascii(texts).to_numpy(zero_copy_only=False)
    numbers = np.arange(len(texts), dtype=np.uint32)
    foreign = _plain(pl.Series(texts.filter(~simple))).to_arrow().cast(pa.string())
    for rows, group in ((numbers[simple], texts.filter(simple)), (numbers[~simple], foreign)):
        if not len(rows):
            continue
        spaced = pc.binary_join_element_wise(group, "", " ")
        offsets = np.frombuffer(spaced.buffers()[1], np.int32, len(rows) + 1)
        cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], PIECE_BYTES))
        for first, last in pairwise(sorted({*cuts.tolist(), len(rows)})):
            starts, hashes = _hash_words(
                spaced.buffers()[2][offsets[first] : offsets[last]].to_pybytes()
            )
            sizes = np.diff(np.searchsorted(starts, offsets[first : last + 1] - offsets[first]))
            yield np.repeat(rows[first:last], sizes), hashes


def _hash_words(text: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Where each word starts, and a hash of its length and its first eight bytes."""
    padded = b"\0" + text.translate(FOLD) + bytes(8)
    inside = np.frombuffer(padded, np.uint8) != 0
    edges = np.flatnonzero(inside[1:] != inside[:-1])
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    hashes = np.ndarray(len(text), "<u8", padded, offset=1, strides=1)[starts]
    hashes &= FIRST_BYTES.take(lengths, mode="clip")
    hashes *= WORD_MIXER
    hashes ^= (hashes >> 32) + lengths.view(np.uint64)
    hashes *= WORD_MIXER
    return starts, (hashes >> 32).astype(np.uint32)


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * PAIR_MIXER + second


def _buckets(pieces: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each bucket's size, and the stored rows, from keys of (bucket, row). Empties `pieces`."""
    keys = np.concatenate(pieces)
    pieces.clear()
    keys.sort()
    fresh = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=fresh[1:])
    keys = keys[fresh]
    starts = np.append(np.searchsorted(keys, np.arange(BUCKETS, dtype=np.uint32) << 16), len(keys))
    rows, sizes = keys.astype("<u2"), np.diff(starts)
    stored, done = [], 0
    for bucket in np.flatnonzero(sizes >= BITMAP):
        bits = np.zeros(SHARD_ROWS, bool)
        bits[rows[starts[bucket] : starts[bucket + 1]]] = True
        stored += [rows[done : starts[bucket]], np.packbits(bits)]
        done = starts[bucket + 1]
    return np.minimum(sizes, BITMAP), [*stored, rows[done:]]
