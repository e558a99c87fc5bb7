"""Finds a query's matches in a corpus, in bounded memory.

Each shard's index picks the rows worth reading, and the keyword's regex decides on them. Raw
regexes, and shards without an index, have every row read.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from jobs.progress import Progress, silent
from urcw.core.index import Needs, narrow, needs_of
from urcw.core.keywords import Query, compile_keyword
from urcw.core.matching import Matcher, loosened
from urcw.core.sampling import Sample
from urcw.core.store import SHARD_ROWS, Shard
from urcw.core.threads import map_ahead

# Rows from several shards go to the regex together, since each call has a fixed cost.
BATCH_BYTES = 8_000_000
BATCH_SHARDS = 64
# Beyond this share of a shard's rows, reading them one by one costs more than mapping them all.
DENSE = 0.05
# Up to this share, copying the rows out costs less than handing Polars the whole shard.
SKIMMED = 0.15
RUN_BYTES = 4_096


class Hits(NamedTuple):
    """The matches in some neighbouring shards."""

    rows: np.ndarray
    found: np.ndarray
    """For each keyword, whether each of the rows has it."""
    searched: int
    """How many reviews these shards hold."""


class _Picked(NamedTuple):
    rows: np.ndarray
    maybe: np.ndarray
    shard: Shard
    texts: list[bytes]
    whole: bool
    """Whether all of the shard is to be read. If not, `texts` holds the texts of `rows`."""


@dataclass
class Tally:
    """`counts`, `alone` and `samples` have one entry for each keyword."""

    matches: int
    counts: list[int]
    alone: list[int]
    sample: np.ndarray
    samples: list[np.ndarray]
    searched: int
    seconds: float


def tally(
    shards: Sequence[Shard],
    query: Query,
    *,
    sample: int = 0,
    per_keyword: int = 0,
    seed: int = 0,
    patience: float | None = None,
    progress: Progress = silent,
) -> Tally:
    """Counts the matches, and draws random samples of all of them and of each keyword's.

    After `patience` seconds it stops, and `searched` says how far it came.
    """
    began = time.perf_counter()
    counts, alone = np.zeros((2, len(query.keywords)), np.int64)
    overall, samples = Sample(sample, seed), [Sample(per_keyword, seed) for _ in query.keywords]
    matches = searched = 0
    for hits in find(shards, query, progress):
        matches += len(hits.rows)
        searched += hits.searched
        single = hits.found.sum(axis=0, dtype=np.uint8) == 1
        overall.add(hits.rows)
        for place, found in enumerate(hits.found):
            counts[place] += np.count_nonzero(found)
            alone[place] += np.count_nonzero(found & single)
            samples[place].add(hits.rows[found])
        if patience is not None and time.perf_counter() - began > patience:
            break
    seconds = time.perf_counter() - began
    drawn = [each.rows for each in samples]
    return Tally(matches, counts.tolist(), alone.tolist(), overall.rows, drawn, searched, seconds)


def overlap(shards: Sequence[Shard], first: Query, second: Query) -> int:
    """How many reviews match both queries."""
    shared = 0
    for start in range(0, len(shards), BATCH_SHARDS):
        some = shards[start : start + BATCH_SHARDS]
        one, other = (np.hstack([hits.rows for hits in find(some, q)]) for q in (first, second))
        shared += len(np.intersect1d(one, other, assume_unique=True))
    return shared


def find(shards: Sequence[Shard], query: Query, progress: Progress = silent) -> Iterator[Hits]:
    """Every match, in the corpus's order."""
    searched, total = 0, sum(shard.rows for shard in shards)

    def report() -> None:
        progress(searched, total, "Searching")

    keywords = [Matcher(compile_keyword(text), report) for text in query.keywords]
    exclusions = [Matcher(compile_keyword(text), report) for text in query.exclude]
    needs = needs_of([matcher.keyword for matcher in keywords])

    loose = (loosened(matcher.keyword) for matcher in keywords)
    skimmers = [Matcher(keyword, report) if keyword else None for keyword in loose]

    def confirm(batch: list[_Picked]) -> Hits:
        if batch[0].whole:
            rows, found, texts = _skim(batch[0], skimmers)
        else:
            rows = np.concatenate([picked.rows for picked in batch])
            found = np.hstack([picked.maybe for picked in batch])
            # A review without text reads as "", and must match no regex.
            read = [text or None for picked in batch for text in picked.texts]
            texts = pl.Series(read, dtype=pl.Binary).cast(pl.String)
        if "length" in query.bounds:
            found &= _within(texts.str.len_chars().to_numpy(), query.bounds["length"])
        for matcher, maybe in zip(keywords, found, strict=True):
            maybe &= _among(matcher, texts, maybe)
        matched: np.ndarray = found.sum(axis=0, dtype=bool)
        for matcher in exclusions:
            matched &= ~_among(matcher, texts, matched)
        kept = np.flatnonzero(matched)
        return Hits(
            rows[kept], found.take(kept, axis=1), sum(picked.shard.rows for picked in batch)
        )

    for whole, batches in groupby(_batches(shards, query, needs), lambda batch: batch[0].whole):
        # Reading single rows takes the GIL so often that a second thread only slows it down.
        for hits in map_ahead(confirm, batches) if whole else map(confirm, batches):
            searched += hits.searched
            report()
            yield hits


def _batches(shards: Sequence[Shard], query: Query, needs: list[Needs]) -> Iterator[list[_Picked]]:
    """Each batch is one whole shard, or a few rows from each of several."""
    batch: list[_Picked] = []
    size = rows = 0
    for shard in shards:
        picked = _pick(shard, query, needs)
        if not picked.whole:
            batch.append(picked)
            size, rows = size + sum(map(len, picked.texts)), rows + len(picked.rows)
            if size < BATCH_BYTES and rows < SHARD_ROWS and len(batch) < BATCH_SHARDS:
                continue
        if batch:
            yield batch
        if picked.whole:
            yield [picked]
        batch, size, rows = [], 0, 0
    if batch:
        yield batch


def _pick(shard: Shard, query: Query, needs: list[Needs]) -> _Picked:
    maybe = narrow(shard.index_path, needs) if any(needs) else None
    maybe = np.ones((len(needs), shard.rows), bool) if maybe is None else maybe[:, : shard.rows]
    for column in query.bounds.keys() - {"length"}:
        maybe &= _within(pl.Series(shard.read()[column]).to_numpy(), query.bounds[column])
    any_keyword = maybe[0] if len(maybe) == 1 else maybe.any(axis=0)
    if np.count_nonzero(any_keyword) > DENSE * shard.rows:
        rows = np.arange(shard.first_row, shard.first_row + shard.rows)
        return _Picked(rows, maybe, shard, [], whole=True)
    rows = np.flatnonzero(any_keyword)
    texts = shard.texts(rows) if len(rows) else []
    return _Picked(rows + shard.first_row, maybe.take(rows, axis=1), shard, texts, whole=False)


def _skim(
    picked: _Picked, skimmers: Sequence[Matcher | None]
) -> tuple[np.ndarray, np.ndarray, pl.Series]:
    """Narrows a whole shard where the index could not, by trying runs of reviews as one text.

    That halves the cost of a scan. A match across two reviews only leaves more rows to confirm.
    """
    rows, maybe, texts = picked.rows, picked.maybe, picked.shard.read()["review"]
    _, offsets, content = texts.buffers()
    # Polars would hold the GIL through every page fault. NumPy takes them without it.
    np.frombuffer(content, np.uint8)[::16_384].max(initial=0)
    unknown = [
        (skim, each) for skim, each in zip(skimmers, maybe, strict=True) if skim and each.all()
    ]
    if unknown:
        starts = np.frombuffer(offsets, np.int32, len(texts) + 1)
        cuts = np.searchsorted(starts, np.arange(0, starts[-1], RUN_BYTES, dtype=np.int32))
        cuts = np.append(cuts, len(texts))
        buffers = [None, pa.py_buffer(starts[cuts]), content]
        runs = pl.Series(pa.Array.from_buffers(pa.string(), len(cuts) - 1, buffers))
        for skim, each in unknown:
            each[cuts[0] :] = np.repeat(skim(runs), np.diff(cuts))
    kept = np.flatnonzero(maybe.any(axis=0))
    if len(kept) > SKIMMED * len(rows):
        return rows, maybe, pl.Series(texts)
    # pa.array would import pandas, which takes longer than the whole search.
    places = pa.Array.from_buffers(pa.int64(), len(kept), [None, pa.py_buffer(kept)])
    return rows[kept], maybe.take(kept, axis=1), pl.Series(texts.take(places))


def _among(matcher: Matcher, texts: pl.Series, maybe: np.ndarray) -> np.ndarray:
    if maybe.all():
        return matcher(texts)
    found = np.zeros(len(maybe), bool)
    if len(rows := np.flatnonzero(maybe)):
        found[rows] = matcher(texts.gather(rows))
    return found


def _within(values: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    """A missing value is NaN, and so passes no filter."""
    return (values >= bounds[0]) & (values <= bounds[1])
