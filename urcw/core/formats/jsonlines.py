"""JSON lines, and a single JSON array of objects.

Arrow parses each block of lines. A block that it cannot take whole is read again line by line,
which finds the malformed lines and copes with values whose type varies.
"""

import ast
import json
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from jobs.errors import UserError
from urcw.core import limits
from urcw.core.formats.base import CHUNK_BYTES, HEAD_BYTES, Chunk, Problem, Span, line_too_long
from urcw.core.sources import Source
from urcw.core.threads import map_ahead
from urcw.core.values import LIST_SEPARATOR

SURROGATE = re.compile("[\ud800-\udfff]")
UNPARSABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), list: pa.list_(pa.string())}

Record = dict[str, Any]


class JsonLines:
    kind = "JSON lines"
    unit = "line"

    def __init__(self, source: Source) -> None:
        self.source = source
        self.splittable = not source.packed
        with closing(self._blocks(None, HEAD_BYTES)) as blocks:
            head = next(blocks)[0]
        records = [r for r in map(_parse, head.splitlines()) if isinstance(r, dict)]
        if not records:
            raise UserError(f"{source.name} should hold one JSON object on each line, in UTF-8.")
        self.names = _names(records)
        self._records = records

    def chunks(
        self, columns: Mapping[str, str], span: Span | None = None, size: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        schema = pa.schema({name: self._type(role, name) for role, name in columns.items()})

        def parse(given: tuple[bytes, int]) -> Chunk:
            block, disk_bytes = given
            chunk = _parse_block(block, schema, columns) or _parse_lines(block, columns)
            chunk.disk_bytes = disk_bytes
            return chunk

        before = 0
        for chunk in map_ahead(parse, self._blocks(span, size)):
            chunk.lines = np.add(chunk.lines, before)
            chunk.problems = [Problem(line + before, why) for line, why in chunk.problems]
            before = chunk.last_line = before + chunk.last_line
            yield chunk

    def _type(self, role: str, name: str) -> pa.DataType:
        kinds = {type(record.get(name)) for record in self._records} - {type(None)}
        if kinds == {int, float} or (kinds == {int} and role == "rating"):
            return pa.float64()
        return TYPES.get(kinds.pop(), pa.string()) if len(kinds) == 1 else pa.string()

    def _blocks(self, span: Span | None, size: int) -> Generator[tuple[bytes, int], None, None]:
        start, end = span or (0, None)
        with self.source.open() as stream:
            file = stream.file
            if start:
                file.seek(start - 1)
                file.readline(limits.LINE_BYTES)
                stream.advance()
            while block := file.read(size if end is None else max(min(size, end - file.tell()), 0)):
                rest = b"" if block.endswith(b"\n") else file.readline(limits.LINE_BYTES)
                if len(rest) == limits.LINE_BYTES:
                    raise line_too_long(self.source.name)
                yield block + rest, stream.advance()


class JsonArray:
    kind = "JSON"
    unit = "row"
    splittable = False

    def __init__(self, source: Source) -> None:
        self.source = source
        data = source.head(limits.JSON_ARRAY_BYTES + 1)
        # Tiny values swell most when parsed, so their number is capped as well as the size.
        values = data.count(b"{") + data.count(b"[")
        if max(len(data), values * 50) > limits.JSON_ARRAY_BYTES:
            raise UserError(
                f"{source.name} is too large for one JSON array (the limit is "
                f"{limits.JSON_ARRAY_BYTES // limits.MB} MB). Save it as JSON lines."
            )
        try:
            self._values = json.loads(data, strict=False)
        except UNPARSABLE as error:
            raise UserError(f"{source.name} is not valid JSON: {error}.") from error
        self.names = _names(value for value in self._values if isinstance(value, dict))

    def chunks(
        self, columns: Mapping[str, str], span: Span | None = None, size: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        values, step = self._values, size // 500 + 1
        for start in range(0, len(values), step):
            some = values[start : start + step]
            chunk = _gather(enumerate(some, start + 1), columns)
            chunk.disk_bytes = self.source.size * len(some) // len(values)
            yield chunk


def _names(records: Iterable[Record]) -> list[str]:
    return list({name: None for record in records for name in record if isinstance(name, str)})


def _parse_block(block: bytes, schema: pa.Schema, columns: Mapping[str, str]) -> Chunk | None:
    """Arrow's reading of the block, if that is exactly one valid row for each line."""
    if not block.startswith(b"{"):
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    lines = int(np.count_nonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n"))) + 1
    if table.num_rows != lines:
        return None
    named = pa.table({role: table[name] for role, name in columns.items()})
    return Chunk(named, np.arange(1, lines + 1), last_line=lines)


def _parse_lines(block: bytes, columns: Mapping[str, str]) -> Chunk:
    lines = block.splitlines()
    chunk = _gather(((n, _parse(line)) for n, line in enumerate(lines, 1) if line.strip()), columns)
    chunk.last_line = len(lines)
    return chunk


def _parse(line: bytes) -> object:
    try:
        return json.loads(line.rstrip().removesuffix(b","), strict=False)
    except UNPARSABLE:
        pass
    # Amazon's 2014 metadata is written as Python literals, which take much memory to parse.
    if line.startswith(b"{'") and len(line) < limits.REVIEW_BYTES:
        try:
            return ast.literal_eval(line.decode())
        except UNPARSABLE:
            pass
    return None


def _gather(values: Iterable[tuple[int, object]], columns: Mapping[str, str]) -> Chunk:
    cells: dict[str, list[str | None]] = {role: [] for role in columns}
    lines, problems = [], []
    for number, record in values:
        if not isinstance(record, dict):
            problems.append(Problem(number, "it is not a valid JSON object in UTF-8"))
        elif nested := [name for name in columns.values() if isinstance(record.get(name), dict)]:
            problems.append(Problem(number, f"“{nested[0]}” holds an object, not a value"))
        else:
            lines.append(number)
            for role, name in columns.items():
                cells[role].append(_text(record.get(name)))
    table = pa.table({role: pa.array(texts, pa.string()) for role, texts in cells.items()})
    return Chunk(table, np.array(lines, np.int64), problems)


def _text(value: object) -> str | None:
    if value is None or value != value:  # pandas writes NaN for an absent value
        return None
    if isinstance(value, list):
        return LIST_SEPARATOR.join(filter(None, map(_text, value)))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    # Half an emoji, left by a site that cut its reviews short, has no UTF-8 form.
    return SURROGATE.sub("\ufffd", str(value))
