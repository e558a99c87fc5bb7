"""Finds a query's matches in a corpus, in bounded memory.

Each shard's index settles most keywords by itself. For the rest it picks the rows worth reading,
and the keyword's regex decides. Raw regexes, and shards without an index, have every row read.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from jobs.progress import Progress, silent
from urcw.core.index import open_index
from urcw.core.keywords import Query, compile_keyword
from urcw.core.lookup import Lookup, plan_of
from urcw.core.matching import Matcher, loosened
from urcw.core.memory import keep_freed_memory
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
    shard: Shard
    rows: np.ndarray
    maybe: np.ndarray
    """For each keyword and exclusion, whether each of the rows may have it."""
    doubtful: np.ndarray
    """For each keyword and exclusion, whether its regex must confirm that."""
    read: np.ndarray
    """For each of the rows, whether its text is needed."""
    texts: list[bytes]
    whole: bool
    """Whether all of the shard is to be read. If not, `texts` holds the texts that are needed."""


class _OutOfPatience(Exception):
    pass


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

    def watch(done: float, total: float | None = None, message: str = "") -> None:
        progress(done, total, message)
        if patience is not None and time.perf_counter() - began > patience:
            raise _OutOfPatience

    with suppress(_OutOfPatience):
        for hits in find(shards, query, watch):
            matches += len(hits.rows)
            searched += hits.searched
            single = hits.found.sum(axis=0, dtype=np.uint8) == 1
            overall.add(hits.rows)
            for place, found in enumerate(hits.found):
                counts[place] += np.count_nonzero(found)
                alone[place] += np.count_nonzero(found & single)
                samples[place].add(hits.rows[found])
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

    search = _Search(query, report)
    keep_freed_memory()
    for whole, batches in groupby(_batches(map(search.pick, shards)), lambda batch: batch[0].whole):
        # Short reads take the GIL so often that a second thread only slows them down.
        for hits in (map_ahead if whole else map)(search.confirm, batches):
            searched += hits.searched
            yield hits
            report()


def _batches(picks: Iterable[_Picked]) -> Iterator[list[_Picked]]:
    """Each batch is one whole shard, or a few rows from each of several."""
    batch: list[_Picked] = []
    size = rows = 0
    for picked in picks:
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


class _Search:
    """Its arrays have a line for each keyword, then one for each exclusion."""

    def __init__(self, query: Query, pause: Callable[[], None]) -> None:
        keywords = [compile_keyword(text) for text in (*query.keywords, *query.exclude)]
        self._bounds, self._keywords = query.bounds, len(query.keywords)
        self._plans = list(map(plan_of, keywords))
        self._inexact = np.array([not plan.exact for plan in self._plans])
        self._matchers = [Matcher(keyword, pause) for keyword in keywords]
        loose = map(loosened, keywords[: self._keywords])
        self._skimmers = [Matcher(keyword, pause) if keyword else None for keyword in loose]

    def pick(self, shard: Shard) -> _Picked:
        """Asks the index, and reads the texts of the rows that it leaves in doubt."""
        maybe, doubtful = self._look_up(shard)
        for column in self._bounds.keys() - {"length"}:
            maybe &= _within(pl.Series(shard.read()[column]).to_numpy(), self._bounds[column])
        rows = np.flatnonzero(_any(maybe[: self._keywords]))
        narrowed = maybe.take(rows, axis=1) if len(rows) < shard.rows else maybe
        read = np.ones(len(rows), bool) if "length" in self._bounds else _any(narrowed[doubtful])
        if np.count_nonzero(read) > DENSE * shard.rows:
            rows, read = np.arange(shard.rows), np.ones(shard.rows, bool)
            return _Picked(shard, rows + shard.first_row, maybe, doubtful, read, [], whole=True)
        texts = shard.texts(rows[read]) if read.any() else []
        return _Picked(shard, rows + shard.first_row, narrowed, doubtful, read, texts, whole=False)

    def _look_up(self, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        maybe = np.zeros((len(self._plans), shard.rows), bool)
        with open_index(shard.index_path) as index:
            if index is None:
                return ~maybe, np.ones(len(maybe), bool)
            lookup = Lookup(index)
            for line, plan in zip(maybe, self._plans, strict=True):
                line[lookup.rows(plan) if plan.parts else ...] = True
        return maybe, self._inexact

    def confirm(self, batch: list[_Picked]) -> Hits:
        doubtful = _any(np.array([picked.doubtful for picked in batch]))
        if batch[0].whole:
            rows, found, texts = self._skim(batch[0])
            self._decide(found, doubtful, texts)
        else:
            rows = np.concatenate([picked.rows for picked in batch])
            found = np.hstack([picked.maybe for picked in batch])
            # A review without text reads as "", and must match no regex.
            if read := [text or None for picked in batch for text in picked.texts]:
                places = np.flatnonzero(np.concatenate([picked.read for picked in batch]))
                some = found.take(places, axis=1)
                self._decide(some, doubtful, pl.Series(read, dtype=pl.Binary).cast(pl.String))
                found[:, places] = some
        found, excluded = found[: self._keywords], found[self._keywords :]
        kept = np.flatnonzero(_any(found) & ~_any(excluded))
        searched = sum(picked.shard.rows for picked in batch)
        return Hits(rows[kept], found.take(kept, axis=1), searched)

    def _decide(self, maybe: np.ndarray, doubtful: np.ndarray, texts: pl.Series) -> None:
        """Clears the places in `maybe` that the texts do not bear out."""
        if "length" in self._bounds:
            maybe &= _within(texts.str.len_chars().to_numpy(), self._bounds["length"])
        for line in np.flatnonzero(doubtful):
            if line >= self._keywords:
                maybe[line] &= _any(maybe[: self._keywords])
            maybe[line] &= _among(self._matchers[line], texts, maybe[line])

    def _skim(self, picked: _Picked) -> tuple[np.ndarray, np.ndarray, pl.Series]:
        """Narrows a whole shard where the index could not, by trying runs of reviews as one text.

        That halves the cost of a scan. A match across two reviews only leaves more to confirm.
        """
        rows, maybe, texts = picked.rows, picked.maybe, picked.shard.read()["review"]
        _, offsets, content = texts.buffers()
        # Polars would hold the GIL through every page fault. NumPy takes them without it.
        np.frombuffer(content, np.uint8)[::16_384].max(initial=0)
        lines = zip(self._skimmers, maybe, picked.doubtful, strict=False)
        if unknown := [
            (skim, each) for skim, each, doubt in lines if skim and doubt and each.all()
        ]:
            starts = np.frombuffer(offsets, np.int32, len(texts) + 1)
            cuts = np.searchsorted(starts, np.arange(0, starts[-1], RUN_BYTES, dtype=np.int32))
            cuts = np.append(cuts, len(texts))
            buffers = [None, pa.py_buffer(starts[cuts]), content]
            runs = pl.Series(pa.Array.from_buffers(pa.string(), len(cuts) - 1, buffers))
            for skim, each in unknown:
                each[cuts[0] :] = np.repeat(skim(runs), np.diff(cuts))
        kept = np.flatnonzero(_any(maybe[: self._keywords]))
        if len(kept) > SKIMMED * len(rows):
            return rows, maybe, pl.Series(texts)
        # pa.array would import pandas, which takes longer than the whole search.
        places = pa.Array.from_buffers(pa.int64(), len(kept), [None, pa.py_buffer(kept)])
        return rows[kept], maybe.take(kept, axis=1), pl.Series(texts.take(places))


def _any(lines: np.ndarray) -> np.ndarray:
    return lines[0] if len(lines) == 1 else np.logical_or.reduce(lines)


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
