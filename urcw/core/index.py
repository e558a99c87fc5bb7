"""A shard's index: the rows on which each word, and each pair of neighbouring words, may stand.

Words and pairs are hashed into buckets, so the index keeps no vocabulary and no positions. It
can offer a row too many but never one too few; the keyword's regex then decides.

A file is the magic, the start of every bucket (uint32), then the buckets (uint16 row numbers).
A word's bucket with BITMAP or more rows is stored as one bit a row, which takes BITMAP places.
A pair as common as "of the" would narrow little and take much room, so it is stored as EVERY_ROW.
"""

import io
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from itertools import pairwise
from operator import and_, or_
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
COMMON_PAIR = SHARD_ROWS // 64
EVERY_ROW = bytes(4)  # Row 0 twice, which no real bucket holds.
FULL = np.full(SHARD_ROWS // 8, 255, np.uint8)
BOUNDS = struct.Struct("<II")
ROWS_AT = len(MAGIC) + 4 * (2 * BUCKETS + 1)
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
AllOf = tuple[AnyOf, ...]
# A row needs every part of a keyword, and a part needs one of its phrases.
Needs = tuple[tuple[AllOf, ...], ...]


def write_index(texts: pa.Array, file: IO[bytes]) -> None:
    word_keys, pair_keys = [np.empty(0, np.uint32)], [np.empty(0, np.uint32)]
    for rows, hashes in _words(texts):
        word_keys.append(hashes & HIGH | rows)
        pair_keys.append(_pairs(hashes[:-1], hashes[1:]) & HIGH | rows[1:])
    word_sizes, words = _buckets(word_keys, BITMAP, lambda rows: _bitmap(rows).tobytes())
    pair_sizes, pairs = _buckets(pair_keys, COMMON_PAIR, lambda rows: EVERY_ROW)
    starts = np.cumsum(np.concatenate([[0], word_sizes, pair_sizes])).astype("<u4")
    file.writelines([MAGIC, starts.tobytes(), words, pairs])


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

    def phrase_needs(phrase: Phrase) -> AllOf:
        if not all(form in known for word in phrase.words for form in word):
            return ()
        words = [np.array([known[form] for form in word]) for word in phrase.words]
        pairs = [_pairs(first[:, None], second).ravel() for first, second in pairwise(words)]
        buckets = [(pair >> 16) + BUCKETS for pair in pairs] + [word >> 16 for word in words]
        return tuple(tuple(group.tolist()) for group in buckets)

    return [tuple(tuple(map(phrase_needs, part)) for part in each.parts) for each in keywords]


def narrow(path: str, needs: Sequence[Needs]) -> np.ndarray | None:
    """For each keyword, True on the rows that may match. None if there is no usable index."""
    try:
        file = io.FileIO(path)
    except FileNotFoundError:
        return None
    with file:
        handle = file.fileno()
        end = int.from_bytes(os.pread(handle, 4, ROWS_AT - 4), "little")
        if file.read(len(MAGIC)) != MAGIC or os.fstat(handle).st_size != ROWS_AT + 2 * end:
            return None

        @cache
        def any_of(buckets: AnyOf) -> np.ndarray:
            return _read_buckets(handle, buckets)

        @cache
        def one_of(phrases: tuple[AllOf, ...]) -> np.ndarray:
            return reduce(or_, (_all(map(any_of, phrase)) for phrase in phrases))

        bits = np.concatenate([_all(map(one_of, parts)) for parts in needs])
    return np.unpackbits(bits).view(bool).reshape(len(needs), SHARD_ROWS)


def _all(bitmaps: Iterator[np.ndarray]) -> np.ndarray:
    return reduce(and_, bitmaps, next(bitmaps, FULL))


def _read_buckets(handle: int, buckets: AnyOf) -> np.ndarray:
    """A bitmap of the rows that are in any of the buckets."""
    listed, bitmaps = [], []
    for bucket in buckets:
        start, end = BOUNDS.unpack(os.pread(handle, BOUNDS.size, len(MAGIC) + 4 * bucket))
        rows = os.pread(handle, 2 * (end - start), ROWS_AT + 2 * start)
        if rows == EVERY_ROW:
            return FULL
        if end - start == BITMAP:
            bitmaps.append(np.frombuffer(rows, np.uint8))
        else:
            listed.append(rows)
    if listed:
        bitmaps.append(_bitmap(np.frombuffer(b"".join(listed), "<u2")))
    return reduce(or_, bitmaps)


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


def _bitmap(rows: np.ndarray) -> np.ndarray:
    bits = np.zeros(SHARD_ROWS, bool)
    bits.put(rows, True)
    return np.packbits(bits)


def _buckets(
    pieces: list[np.ndarray], common: int, shorten: Callable[[np.ndarray], bytes]
) -> tuple[np.ndarray, bytes]:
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
    for bucket in np.flatnonzero(sizes >= common):
        short = shorten(rows[starts[bucket] : starts[bucket + 1]])
        stored += [rows[done : starts[bucket]].tobytes(), short]
        sizes[bucket], done = len(short) // 2, starts[bucket + 1]
    return sizes, b"".join([*stored, rows[done:].tobytes()])
