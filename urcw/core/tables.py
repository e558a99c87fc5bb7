"""Reads small side files, such as true labels, examples and votes."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from jobs.errors import UserError
from urcw.core import limits
from urcw.core.columns import REVIEW_COLUMNS, keys_of, map_columns, missing_column
from urcw.core.formats import open_format
from urcw.core.sources import find_sources
from urcw.core.values import as_text


def read_table(path: Path | str, required: Sequence[str], optional: Sequence[str] = ()) -> pa.Table:
    """The named columns as text, with "" for an empty cell. An absent optional one is left out.

    `review` keeps its exact text; other values lose the spaces around them.
    """
    source, *others = find_sources([path])
    if others:
        raise UserError(f"{Path(path).name} holds several files. It should hold one.")
    aliases = {name: [name, *REVIEW_COLUMNS.get(name, ())] for name in (*required, *optional)}
    file = open_format(source, keys_of(aliases))
    columns = map_columns(source.name, file.names, aliases, {})
    for name in required:
        if name not in columns:
            raise missing_column(source.name, file.names, f"column “{name}”")
    tables, size = [pa.schema(dict.fromkeys(columns, pa.string())).empty_table()], 0
    for chunk in file.chunks(columns):
        for line, reason in chunk.problems:
            raise UserError(f"{source.name}, {file.unit} {line} is malformed: {reason}.")
        tables.append(pa.table({name: _cells(name, chunk.table[name]) for name in columns}))
        size += tables[-1].nbytes
        if size > limits.SIDE_FILE_BYTES:
            raise UserError(f"{source.name} is over {limits.SIDE_FILE_BYTES // limits.MB} MB.")
    return pa.concat_tables(tables)


def _cells(name: str, column: pa.ChunkedArray) -> pa.Array:
    text = as_text(column.combine_chunks()).fill_null("")
    return text if name == "review" else pc.utf8_trim_whitespace(text)
