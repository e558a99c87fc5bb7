"""Reads files of reviews into the five columns that the rest of SerenLab uses."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jobs.errors import UserError
from urcw.core import limits
from urcw.core.columns import (
    REVIEW_COLUMNS,
    key,
    keys_of,
    layout_of,
    map_columns,
    missing_column,
    parse_mapping,
)
from urcw.core.formats import open_format
from urcw.core.formats.base import CHUNK_BYTES, HEAD_BYTES, Chunk, Problem, Span
from urcw.core.sources import Source, find_sources
from urcw.core.store import SCHEMA
from urcw.core.text import text_hash
from urcw.core.times import Clock, find_clock
from urcw.core.values import as_id, as_ratings, as_text, blank_to_null


@dataclass(frozen=True)
class Reading:
    """What a person may have to say about a file. Nothing is needed for the known collections."""

    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    date_order: str | None = None


class ReviewFile:
    """One source, with its columns mapped to roles. `extra` names further columns of text."""

    def __init__(self, source: Source, reading: Reading, extra: Sequence[str] = ()) -> None:
        self.source, self.reading = source, reading
        chosen = parse_mapping(reading.columns)
        aliases = {**REVIEW_COLUMNS, **{name: [name] for name in extra}}
        self.format = open_format(source, keys_of(aliases, chosen.values()), reading.encoding)
        self.layout = layout_of(self.format.names)
        self.columns = map_columns(source.name, self.format.names, aliases, chosen)
        self.extra = [name for name in extra if name in self.columns]

    @property
    def description(self) -> str:
        return f"{self.layout}, {self.format.kind}" if self.layout else self.format.kind

    def check(self) -> None:
        """Raises if the file cannot give reviews."""
        if "review" not in self.columns and not {"user_id", "item_id"} <= self.columns.keys():
            raise self._no_text()
        if "timestamp" in self.columns:
            _ = self.clock

    def check_for_corpus(self) -> None:
        """Also raises if the text may be in a column of unknown name, and so would be lost."""
        unread = set(filter(None, self.format.names)) - set(self.columns.values())
        if unread and "review" not in {*self.columns, *parse_mapping(self.reading.columns)}:
            raise self._no_text()
        self.check()

    def _no_text(self) -> UserError:
        advice = "Choose the one that holds it (in a command: --column text=NAME)."
        return missing_column(self.source.name, self.format.names, "review text", advice)

    @cached_property
    def clock(self) -> Clock:
        times = {"timestamp": self.columns["timestamp"]}
        chunks = self.format.chunks(times, size=HEAD_BYTES)
        columns = (chunk.table["timestamp"].combine_chunks() for chunk in chunks)
        return find_clock(self.source.name, columns, self.reading.date_order)

    def chunks(
        self, span: Span | None = None, size: int = CHUNK_BYTES
    ) -> Generator[Chunk, None, None]:
        """Good rows in the five columns and the extra ones; malformed rows as problems."""
        self.check()
        for chunk in self.format.chunks(self.columns, span, size):
            yield self._normalise(chunk)

    def where(self, problem: Problem) -> str:
        return f"{self.source.name}, {self.format.unit} {problem.line}: {problem.reason}"

    def _normalise(self, chunk: Chunk) -> Chunk:
        raw = {role: _whole(chunk.table[role]) for role in self.columns}
        cells = {column.name: pa.nulls(len(chunk.table), column.type) for column in SCHEMA}
        keep = np.ones(len(chunk.table), bool)

        def drop(bad: np.ndarray, reason: str, shown: pa.Array | None = None) -> None:
            for row in np.flatnonzero(bad & keep).tolist():
                value = "" if shown is None else str(shown[row].as_py())[:40]
                chunk.problems.append(Problem(int(chunk.lines[row]), reason.format(value)))
            keep[bad] = False

        ids: list[str] = [role for role in ("user_id", "item_id") if role in raw]
        for role in ids:
            cells[role] = as_id(raw[role])
            drop(_longer(cells[role], limits.ID_BYTES), f"an id is over {limits.ID_BYTES} bytes")
        if key(self.columns.get("user_id", "")).endswith(("name", "author", "reviewer")):
            cells["user_id"] = _pseudonyms(cells["user_id"])
        if "review" in raw:
            cells["review"] = blank_to_null(as_text(raw["review"]))
            too_long = _longer(cells["review"], limits.REVIEW_BYTES)
            drop(too_long, f"its text is over {limits.REVIEW_BYTES // limits.MB} MB")
        if "timestamp" in raw:
            cells["timestamp"], bad = self.clock.read(raw["timestamp"])
            drop(bad, "“{}” is not a time", raw["timestamp"])
        if "rating" in raw:
            ratings, bad = as_ratings(raw["rating"])
            drop(bad, "“{}” is not a rating", raw["rating"])
            # Goodreads writes 0 for a review without stars.
            unrated = pc.equal(ratings, 0) if self.layout == "Goodreads" else False
            cells["rating"] = pc.if_else(unrated, None, ratings)
        nameless = np.any([_null(cells[role]) for role in ids or ["review"]], axis=0)
        drop(_null(cells["review"]) & nameless, "it has neither a text nor a user and an item")
        table = pa.table(cells | {name: as_id(raw[name]) for name in self.extra})
        chunk.table = table if keep.all() else table.filter(keep)
        chunk.problems.sort()
        return chunk


def read_reviews(
    path: Path | str,
    *,
    extra: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
) -> pa.Table:
    """A whole file in memory, with those of the `extra` columns that it has.

    Unlike a corpus import, which reports and skips a malformed row, this raises.
    """
    tables = []
    for source in find_sources([path]):
        file = ReviewFile(source, Reading(columns or {}, encoding, date_order), extra)
        for chunk in file.chunks():
            if chunk.problems:
                raise UserError(f"{file.where(chunk.problems[0])}.")
            tables.append(chunk.table)
    return pa.concat_tables(tables or [SCHEMA.empty_table()], promote_options="default")


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _null(column: pa.Array) -> np.ndarray:
    return column.is_null().to_numpy(zero_copy_only=False)


def _longer(column: pa.Array, limit: int) -> np.ndarray:
    return pc.binary_length(column).fill_null(0).to_numpy() > limit


def _pseudonyms(names: pa.Array) -> pa.Array:
    """Names can link a history, but are never stored."""
    return pa.array([name and text_hash(name)[:20] for name in names.to_pylist()], pa.string())
