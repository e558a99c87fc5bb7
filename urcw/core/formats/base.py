"""What every file format gives: its column names, and its rows in chunks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from jobs.errors import UserError
from urcw.core import limits

HEAD_BYTES = 256_000
CHUNK_BYTES = 4_000_000

# A stretch of a file in bytes. It owns the lines that start inside it.
Span = tuple[int, int]


class Problem(NamedTuple):
    """A malformed row."""

    line: int
    reason: str


@dataclass
class Chunk:
    table: pa.Table
    lines: Sequence[int] | np.ndarray
    """The line on which each row starts, counted from the start of the span."""
    problems: list[Problem] = field(default_factory=list)
    last_line: int = 0
    disk_bytes: int = 0


class Format(Protocol):
    kind: str
    unit: str
    """What `Chunk.lines` counts: "line" or "row"."""
    names: list[str]
    splittable: bool

    def chunks(
        self, columns: Mapping[str, str], span: Span | None = None, size: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        """Rows with one column for each key of `columns`, whose values are the file's names."""


def line_too_long(name: str) -> UserError:
    return UserError(
        f"{name} has a line of over {limits.LINE_BYTES // limits.MB} MB. "
        "It should hold one review on each line."
    )
