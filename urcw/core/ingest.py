"""Writes a corpus: files become parts, parts become shards, and a manifest joins them."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from jobs.counts import counted
from jobs.errors import UserError
from jobs.progress import Progress, silent
from urcw.core import limits
from urcw.core.formats.base import Problem, Span
from urcw.core.index import open_index, write_index
from urcw.core.items import item_batches
from urcw.core.memory import keep_freed_memory
from urcw.core.reviews import ReviewFile
from urcw.core.store import (
    FORMAT,
    ITEM_SCHEMA,
    ITEMS,
    MANIFEST,
    MICROSECOND,
    SHARD_ROWS,
    TIMED,
    Shard,
    describe_shard,
)
from urcw.core.tables import TableFile
from urcw.core.threads import map_ahead

PART_BYTES = 2_000 * limits.MB
SHARD_BYTES = 48 * limits.MB
SHARDS_AT_ONCE = 4  # Indexing one takes 200 MB, or 400 MB in a script without spaces.
# Less text than this is scanned in a millisecond, and would be outweighed by its index.
WORTH_INDEXING_BYTES = 250_000
DISTINCT_ROWS = 40_000_000


@dataclass
class Part:
    """What became of one file, or of one stretch of a large file."""

    shards: dict[str, list[int]] = field(default_factory=dict)
    reviews: int = 0
    without_text: int = 0
    in_histories: int = 0
    skipped: int = 0
    lines: int = 0
    first_time: int | None = None
    last_time: int | None = None
    unread: dict[str, tuple[int, str]] = field(default_factory=dict)


def spans_of(file: ReviewFile) -> list[Span | None]:
    """The stretches in which a file can be read side by side. None is the whole file."""
    size = file.source.size
    if not file.format.splittable or size <= PART_BYTES:
        return [None]
    return list(pairwise([*range(0, size, PART_BYTES), size]))


def write_part(
    file: ReviewFile, span: Span | None, folder: Path, name: str, progress: Progress = silent
) -> Part:
    """Writes the shards `name`-N.arrow, and lists the malformed rows in `name`.skipped."""
    part, size = Part(unread=file.unread), span[1] - span[0] if span else file.source.size

    def tables(skipped: IO[bytes]) -> Iterator[pa.Table]:
        done, first = 0, None
        for chunk in file.chunks(span):
            skipped.writelines(json.dumps(problem).encode() + b"\n" for problem in chunk.problems)
            first = first or next(iter(chunk.problems), None)
            part.skipped += len(chunk.problems)
            part.lines = chunk.last_line
            _count(part, chunk.table)
            if first and part.skipped > max(limits.SKIPPED_BEFORE_GIVING_UP, part.reviews):
                where = f"{file.source.name}: {first.reason}" if span else file.where(first)
                raise UserError(f"Most rows are malformed. The first: {where}.")
            done += chunk.disk_bytes
            progress(min(done, size), size, f"Reading {file.source.name}")
            yield chunk.table

    def write(numbered: tuple[int, pa.Table]) -> tuple[str, list[int]]:
        path = folder / f"{name}-{numbered[0]:05}.arrow"
        table = numbered[1].combine_chunks()
        if not pc.max(table[MICROSECOND]).as_py():
            table = table.drop_columns(MICROSECOND)
        with _durable(path) as out, pa.ipc.new_file(out, table.schema) as writer:
            writer.write(table)
        return path.stem, describe_shard(path)

    with _durable(folder / f"{name}.skipped") as skipped:
        part.shards.update(map_ahead(write, enumerate(_shards(tables(skipped))), SHARDS_AT_ONCE))
    return part


def read_skipped(folder: Path, name: str, lines_before: int) -> Iterator[Problem]:
    """A part's malformed rows, numbered from the start of their file."""
    with (folder / f"{name}.skipped").open() as file:
        for line, reason in map(json.loads, file):
            yield Problem(line + lines_before, reason)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with _durable(path) as file:
        file.writelines(f"{line}\n".encode(errors="replace") for line in lines)


def write_items(
    files: Sequence[TableFile], folder: Path, progress: Progress = silent
) -> dict[str, Any]:
    """Stores item metadata. Returns its rows, and the number and the first few of the malformed."""
    report: dict[str, Any] = {"rows": 0, "skipped": 0, "problems": []}

    def skip(problem: str) -> None:
        report["skipped"] += 1
        if report["skipped"] <= limits.PROBLEMS_SHOWN:
            report["problems"].append(problem)

    with _durable(folder / ITEMS) as file, pa.ipc.new_file(file, ITEM_SCHEMA) as writer:
        for batch in (batch for source in files for batch in item_batches(source, skip)):
            writer.write(batch)
            report["rows"] += len(batch)
            progress(0, None, f"Reading item metadata ({counted(report['rows'], 'row')})")
    return report


def write_manifest(folder: Path, parts: Iterable[Part]) -> None:
    shards = dict(sorted(entry for part in parts for entry in part.shards.items()))
    with _durable(folder / MANIFEST) as file:
        file.write(json.dumps({"format": FORMAT, "shards": shards}).encode())


def count_distinct(shards: Sequence[Shard], column: str, progress: Progress = silent) -> int:
    """Counts 64-bit hashes, a share of them at a time, so that memory stays bounded."""
    passes = sum(shard.rows for shard in shards) // DISTINCT_ROWS + 1
    count = 0
    for share in range(passes):

        def hashes(shard: Shard, share: int = share) -> np.ndarray:
            progress(share, passes, "Counting users and items")
            found = pl.Series(shard.read()[column]).drop_nulls().hash().to_numpy()
            return found[found % np.uint64(passes) == share]

        found = np.concatenate(list(map_ahead(hashes, shards)))
        found.sort()
        count += int(np.count_nonzero(found[1:] != found[:-1])) + bool(len(found))
    return count


def describes_an_item(folder: Path, shards: Sequence[Shard]) -> bool:
    """Whether the metadata in `folder` has any of the reviews' items."""
    with pa.memory_map(str(folder / ITEMS)) as file:
        ids = pl.Series(pa.ipc.open_file(file).read_all()["item_id"])
    described = np.sort(ids.hash().to_numpy())
    for shard in shards:
        found = pl.Series(shard.read()["item_id"]).drop_nulls().hash().to_numpy()
        if np.any(described.searchsorted(found) != described.searchsorted(found, "right")):
            return True
    return False


def lacks_index(shard: Shard) -> bool:
    """Whether the shard would gain by an index, and has none that can be used."""
    with open_index(shard.index_path) as index:
        return index is None and shard.read()["review"].nbytes >= WORTH_INDEXING_BYTES


def write_indexes(shards: Sequence[Shard], folder: Path, progress: Progress = silent) -> None:
    """Writes into `folder` the index of each shard that lacks one."""

    def write(shard: Shard) -> None:
        if lacks_index(shard):
            with _durable(folder / Path(shard.index_path).name) as file:
                write_index(shard.read()["review"], file)

    keep_freed_memory()
    for done, _ in enumerate(map_ahead(write, shards, SHARDS_AT_ONCE), 1):
        progress(done, len(shards), "Indexing")


def publish(draft: Path, folder: Path) -> None:
    """Moves whole files into the corpus, each by one rename."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in draft.iterdir():
        path.replace(folder / path.name)
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _count(part: Part, table: pa.Table) -> None:
    part.reviews += len(table)
    part.without_text += table["review"].null_count
    linked = pc.and_(table["user_id"].is_valid(), table["item_id"].is_valid())
    part.in_histories += pc.sum(linked, min_count=0).as_py()
    times = [part.first_time, part.last_time, *pc.min_max(table["timestamp"]).as_py().values()]
    if known := [time for time in times if time is not None]:
        part.first_time, part.last_time = min(known), max(known)


def _shards(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held = TIMED.empty_table()
    for table in tables:
        held = pa.concat_tables([held, table])
        while len(held) >= SHARD_ROWS or held.nbytes >= SHARD_BYTES:
            ends = np.cumsum(pc.binary_length(held["review"]).fill_null(0))
            rows = min(int(ends.searchsorted(SHARD_BYTES)) + 1, SHARD_ROWS, len(held))
            yield held.slice(0, rows)
            held = held.slice(rows)
    if len(held):
        yield held


@contextmanager
def _durable(path: Path) -> Iterator[IO[bytes]]:
    """A file that is on the disk before the database says so."""
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
