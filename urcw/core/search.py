"""Finds a query's matches in a corpus, in bounded memory.

Each shard's index picks the rows worth reading, and the keyword's regex decides on them. Raw
regexes, and shards without an index, have every row read.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from jobs.progress import Progress, silent
from urcw.core.index import Index, Needs, needs_of
from urcw.core.keywords import Query, compile_keyword
from urcw.core.matching import Matcher
from urcw.core.sampling import Sample
from urcw.core.store import SHARD_ROWS, Shard
from urcw.core.threads import map_ahead

# Rows from several shards go to the regex together, since each call has a fixed cost.
BATCH_BYTES = 4_000_000
# Beyond this share of a shard's rows, copying them out costs more than pointing at them all.
DENSE = 0.2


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
    texts: pa.Array
    searched: int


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


def find(shards: Sequence[Shard], query: Query, progress: Progress = silent) -> Iterator[Hits]:
    """Every match, in the corpus's order."""
    searched, total = 0, sum(shard.rows for shard in shards)

    def report() -> None:
        progress(searched, total, "Searching")

    keywords = [Matcher(compile_keyword(text), report) for text in query.keywords]
    exclusions = [Matcher(compile_keyword(text), report) for text in query.exclude]
    needs = needs_of([matcher.keyword for matcher in keywords])

    def confirm(batch: list[_Picked]) -> Hits:
        rows = np.concatenate([picked.rows for picked in batch])
        found = np.hstack([picked.maybe for picked in batch])
        arrays = [picked.texts for picked in batch]
        texts = pl.Series(arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays))
        if "length" in query.bounds:
            found &= _within(texts.str.len_chars().to_numpy(), query.bounds["length"])
        for matcher, maybe in zip(keywords, found, strict=True):
            maybe &= _among(matcher, texts, maybe)
        matched = found.any(axis=0)
        for matcher in exclusions:
            matched &= ~_among(matcher, texts, matched)
        return Hits(rows[matched], found[:, matched], sum(picked.searched for picked in batch))

    for hits in map_ahead(confirm, _batches(shards, query, needs)):
        searched += hits.searched
        report()
        yield hits


def _batches(shards: Sequence[Shard], query: Query, needs: list[Needs]) -> Iterator[list[_Picked]]:
    batch: list[_Picked] = []
    size = rows = 0
    for shard in shards:
        picked = _pick(shard, query, needs)
        batch.append(picked)
        size, rows = size + picked.texts.nbytes, rows + len(picked.rows)
        if size >= BATCH_BYTES or rows >= SHARD_ROWS or len(batch) == 64:
            yield batch
            batch, size, rows = [], 0, 0
    if batch:
        yield batch


def _pick(shard: Shard, query: Query, needs: list[Needs]) -> _Picked:
    if any(needs) and shard.index_path.exists():
        index = Index(shard.index_path)
        maybe = np.stack([index.narrow(each)[: shard.rows] for each in needs])
    else:
        maybe = np.ones((len(needs), shard.rows), bool)
    reviews = shard.read()
    for column in query.bounds.keys() - {"length"}:
        maybe &= _within(pl.Series(reviews[column]).to_numpy(), query.bounds[column])
    rows = np.flatnonzero(maybe.any(axis=0))
    if len(rows) > DENSE * shard.rows:
        return _Picked(
            np.arange(shard.rows) + shard.first_row, maybe, reviews["review"], shard.rows
        )
    # pa.array would import pandas, which takes longer than the whole search.
    places = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
    texts = reviews["review"].take(places)
    return _Picked(rows + shard.first_row, maybe[:, rows], texts, shard.rows)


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
