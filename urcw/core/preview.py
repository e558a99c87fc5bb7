"""A first look at files, before they are imported."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jobs.errors import UserError
from urcw.core.formats.base import HEAD_BYTES, Format
from urcw.core.reviews import Reading, ReviewFile
from urcw.core.sources import find_sources
from urcw.core.values import as_text

ROWS = 8
COLUMNS, VALUES = 40, 3


@dataclass
class Preview:
    file: str
    description: str
    recognised: bool
    """Whether every file is from a known collection."""
    names: list[str]
    columns: dict[str, str]
    format: Format
    rows: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    error: str = ""
    """What other columns, or another date order, may mend."""

    def first_values(self) -> list[tuple[str, list[str]]]:
        """The first few in each of the file's columns."""
        names = dict.fromkeys(filter(None, self.names[:COLUMNS]))
        return [(name, _first_values(self.format, name)) for name in names]


def preview_of(paths: Sequence[Path], reading: Reading | None = None) -> Preview:
    """Shows the first file that is not from a known collection, or else the first file."""
    first = None
    for source in find_sources(paths):
        file = ReviewFile(source, reading or Reading())
        first = first or file
        if not file.layout:
            return _preview(file)
    if first is None:
        raise UserError("Give at least one file of reviews.")
    return _preview(first)


def _preview(file: ReviewFile) -> Preview:
    seen = Preview(
        file.source.name,
        file.description,
        bool(file.layout),
        file.format.names,
        file.columns,
        file.format,
    )
    try:
        file.check_for_corpus()
        with closing(file.chunks(size=HEAD_BYTES)) as chunks:
            if chunk := next(chunks, None):
                seen.rows = chunk.table.slice(0, ROWS).to_pylist()
                seen.problems = [file.where(problem) for problem in chunk.problems[:ROWS]]
    except UserError as error:
        seen.error = str(error)
    return seen


def _first_values(file: Format, name: str) -> list[str]:
    """Each column is read alone, so that one that is not text hides no other."""
    with suppress(UserError):
        for chunk in file.chunks({"review": name}, size=HEAD_BYTES // 10):
            texts = as_text(chunk.table["review"].combine_chunks()).to_pylist()
            return list(filter(None, texts))[:VALUES]
    return []
