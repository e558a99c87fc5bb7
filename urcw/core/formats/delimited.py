"""CSV and TSV, with any usual separator, and with or without a title above the header.

Python's strict parser says what a file means. Blocks in which nothing is odd go to Arrow's instead.
"""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import IO, NamedTuple

import charset_normalizer
import pyarrow as pa

from jobs.errors import UserError
from urcw.core import limits
from urcw.core.columns import key
from urcw.core.formats.base import CHUNK_BYTES, HEAD_BYTES, Chunk, Problem, Span, line_too_long
from urcw.core.formats.tidy import read_tidy
from urcw.core.sources import Source
from urcw.core.spreadsheet import unguard

SEPARATORS = ",\t;|"
TITLE_LINES = 30
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Amazon's AWS files never quote, so a quote in them is part of the text.
UNQUOTED = {"marketplace", "customerid", "reviewbody"}
QUOTED_CELL = re.compile('"((?:[^"]++|"")*+)"')

csv.field_size_limit(limits.LINE_BYTES)


Record = tuple[int, list[str] | str]


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


class Delimited:
    unit = "line"
    splittable = False

    def __init__(
        self, source: Source, head: bytes, known: Collection[str], encoding: str | None
    ) -> None:
        self.source = source
        self.encoding = _encoding(source.name, head, encoding)
        text = io.TextIOWrapper(io.BytesIO(head), self.encoding, "replace", newline="")
        lines = list(islice(text, TITLE_LINES))
        lines[0] = lines[0].removeprefix("\ufeff")
        self.header = _find_header(lines, known)
        self.names = self.header.names
        separator = self.header.separator
        line = lines[self.header.line - 1]
        self.spaced = f"{separator} " in line
        amazons = separator == "\t" and '"' not in line and set(map(key, self.names)) >= UNQUOTED
        self.quoted = not amazons or _saved_with_quotes(source, self.encoding, len(self.names))
        self.kind = "TSV" if separator == "\t" else "CSV"
        if self.encoding != "utf-8":
            self.kind += f" in {self.encoding}"

    def chunks(
        self, columns: Mapping[str, str], span: Span | None = None, size: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        places = [self.names.index(name) for name in columns.values()]
        layout = (self.header.separator, self.quoted, len(self.names), places)
        with self.source.open() as stream:
            file = io.TextIOWrapper(stream.file, self.encoding, "surrogateescape", newline="")
            lines = _Lines(self.source.name, file)
            for _ in islice(lines, self.header.line):
                lines.accept()
            while block := file.read(size) + file.readline(limits.LINE_BYTES):
                if tidy := None if self.spaced else read_tidy(block, *layout):
                    table = _table(columns, tidy.columns)
                    yield Chunk(table, tidy.starts + lines.number + 1, disk_bytes=stream.advance())
                    lines.pass_over(tidy.lines, len(block) - len(tidy.rest))
                    block = tidy.rest
                lines.offer(block)
                records = self._records(lines)
                # Short rows cost more as objects than as text.
                while some := list(islice(records, 50_000)):
                    yield self._chunk(columns, places, some, stream.advance())

    def _records(self, lines: "_Lines") -> Iterator[Record]:
        """Each record's first line, with its cells (none if blank) or why it is malformed.

        Stops once the lines on offer are used up.
        """
        width, separator = len(self.names), self.header.separator
        reader = csv.reader(
            lines,
            delimiter=separator,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=True,
        )
        while lines.on_offer:
            number = lines.number + 1
            try:
                cells = next(reader)
            except csv.Error:
                cells = lines.keep_first().rstrip("\r\n").split(separator)
                # Tab-separated files often leave their quotes unescaped.
                literal = separator == "\t" and len(cells) == width
                yield number, cells if literal else "a quote is left open or not doubled"
                continue
            lines.accept()
            if not any(map(str.strip, cells)):
                yield number, []
            elif len(cells) < width or any(cells[width:]):
                yield number, f"it has {len(cells)} fields where the header has {width}"
            else:
                yield number, cells

    def _chunk(
        self, columns: Mapping[str, str], places: list[int], records: list[Record], disk_bytes: int
    ) -> Chunk:
        problems = [Problem(line, why) for line, why in records if isinstance(why, str)]
        rows = {line: cells for line, cells in records if cells and not isinstance(cells, str)}
        try:
            arrays = [pa.array([row[n] for row in rows.values()], pa.string()) for n in places]
        except UnicodeEncodeError as error:
            line = next(line for line, row in rows.items() if error.object in row)
            raise UserError(
                f"{self.source.name}, line {line} is not {self.encoding} text. Save the file as "
                "UTF-8, or name its encoding (such as cp1252)."
            ) from error
        return Chunk(_table(columns, arrays), list(rows), problems, disk_bytes=disk_bytes)


def _table(columns: Mapping[str, str], arrays: Iterable[pa.Array]) -> pa.Table:
    return pa.table(dict(zip(columns, map(unguard, arrays), strict=True)))


class _Lines:
    """A file's lines, counted, with a way back when an open quote has swallowed some."""

    def __init__(self, name: str, file: IO[str]) -> None:
        self._name, self._readline = name, file.readline
        self._record: list[str] = []
        self._again: deque[str] = deque()
        self._accepted = self._repeated = 0
        self.number = 0
        self.characters = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else self._readline(limits.LINE_BYTES)
        if not line:
            raise StopIteration
        self.characters += len(line)
        if self.characters - self._accepted >= limits.LINE_BYTES:
            if not self._record:
                raise line_too_long(self._name)
            self._again.appendleft(line)
            raise csv.Error
        self._record.append(line)
        return line

    @property
    def on_offer(self) -> bool:
        return bool(self._again)

    def offer(self, block: str) -> None:
        """Lines that were taken from the file, to come before the file's next."""
        self._again.extend(io.StringIO(block, newline=""))

    def pass_over(self, lines: int, characters: int) -> None:
        self.number += lines
        self._accepted = self.characters = self.characters + characters

    def accept(self) -> None:
        self.number += len(self._record)
        self._accepted = self.characters
        self._record.clear()

    def keep_first(self) -> str:
        """Returns the record's first line, and offers the others again."""
        first = self._record[0]
        self._repeated += self.characters - self._accepted - len(first)
        if self._repeated > 4 * limits.LINE_BYTES + self.characters // 2:
            raise UserError(
                f"{self._name}, line {self.number + 1}: a quote is left open, as on many lines. "
                "Save the file again as CSV, with quotes inside a text doubled."
            )
        self._again.extendleft(reversed(self._record[1:]))
        del self._record[1:]
        self.accept()
        return first


def _encoding(name: str, head: bytes, chosen: str | None) -> str:
    if not chosen:
        # Beside a newline, and at an even place, no encoding is cut in mid-character.
        end = (head.rfind(b"\n") + 1) // 2 * 2
        whole_lines = head[:end] if len(head) == HEAD_BYTES else head
        # Reviews are messy, so odd characters must not count against an encoding.
        usable = charset_normalizer.from_bytes(whole_lines, threshold=100, cp_isolation=ENCODINGS)
        best = min(usable, key=lambda each: ENCODINGS.index(each.encoding), default=None)
        if best is None:
            raise UserError(
                f"{name} is not CSV, TSV, JSON lines or Parquet, or not in a usual encoding. "
                "Save it as UTF-8, or name its encoding."
            )
        chosen = best.encoding
    try:
        "a".encode(chosen)
    except LookupError as error:
        raise UserError(f"“{chosen}” is not an encoding. Try utf-8 or cp1252.") from error
    return codecs.lookup(chosen).name


def _saved_with_quotes(source: Source, encoding: str, width: int) -> bool:
    """Whether an AWS file has been through a spreadsheet, pandas or DuckDB.

    Then only quoting makes its rows line up, or else every cell with a quote is quoted whole and
    some hold what makes a program do that.
    """
    with source.open() as stream:
        file = io.TextIOWrapper(stream.file, encoding, "replace", newline="")
        text = file.read(CHUNK_BYTES) + file.readline(limits.LINE_BYTES)
    lines = text.removeprefix("\ufeff").rstrip("\r\n") + "\n"
    if read_tidy(lines, "\t", True, width, [0]) and not read_tidy(lines, "\t", False, width, [0]):
        return True
    needed = False
    for cell in (cell for cell in re.split("[\t\r\n]", text) if '"' in cell):
        if not (quoted := QUOTED_CELL.fullmatch(cell)):
            return False
        needed = needed or bool(re.search('^$|[",#]', quoted[1]))
    return needed


def _find_header(lines: list[str], known: Collection[str]) -> Header:
    """The line that names most known columns, or else the first line of the usual width."""
    rows = [
        Header(number, separator, _cells(line, separator))
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
        if line.strip()
    ] or [Header(1, ",", [""])]

    def recognised(row: Header) -> int:
        return len({key(name) for name in row.names}.intersection(known))

    best = max(rows, key=recognised)
    if recognised(best) > 1:
        return best
    # One known word may as well be a title or a review, so the table's shape decides.
    shapes = Counter((row.separator, len(row.names)) for row in rows if len(row.names) > 1)
    for (separator, width), count in shapes.most_common(1):
        first = next(r for r in rows if (r.separator, len(r.names)) == (separator, width))
        lone_header = best is rows[0] and len(best.names) == 1 and recognised(best)
        if recognised(first) or (count > 1 and not lone_header):
            return first
    return best


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]
