"""Reads item metadata: titles and categories."""

import html
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from jobs.errors import UserError
from urcw.core.columns import ITEM_COLUMNS, keys_of, map_columns, missing_column
from urcw.core.formats import open_format
from urcw.core.formats.base import Format
from urcw.core.sources import Source, find_sources
from urcw.core.store import ITEM_SCHEMA, first_of_each
from urcw.core.values import LIST_SEPARATOR, as_id

# Amazon's 2018 metadata has pieces of page source in place of some titles.
PAGE_SOURCE = r"^<span |^var aPageStart|getTime\(\)"


def read_items(path: Path | str) -> pa.Table:
    """`item_id`, `title` and `categories` (joined by "|"), with each item once."""
    return first_of_each(pa.Table.from_batches(item_batches(path, _refuse), ITEM_SCHEMA))


def item_batches(path: Path | str, skip: Callable[[str], None]) -> Iterator[pa.RecordBatch]:
    """Streams the file, repeats included. `skip` is told of each malformed row."""
    for source in find_sources([path]):
        file, columns = open_items(source)
        for chunk in file.chunks(columns):
            for line, reason in chunk.problems:
                skip(f"{source.name}, {file.unit} {line}: {reason}")
            cells = {role: as_id(chunk.table[role].combine_chunks()) for role in columns}
            absent = pa.nulls(len(chunk.table), pa.string())
            title = _unescape(cells.get("title", absent))
            title = pc.if_else(pc.match_substring_regex(title, PAGE_SOURCE), None, title)
            categories = _unescape(cells.get("categories", absent))
            if "businessid" in keys_of({}, file.names):
                categories = pc.replace_substring(categories, ", ", LIST_SEPARATOR)
            batch = pa.record_batch([cells["item_id"], title, categories], ITEM_SCHEMA)
            yield batch.filter(cells["item_id"].is_valid())


def open_items(source: Source) -> tuple[Format, dict[str, str]]:
    file = open_format(source, keys_of(ITEM_COLUMNS))
    columns = map_columns(source.name, file.names, ITEM_COLUMNS, {})
    if "item_id" not in columns or len(columns) == 1:
        what = "item_id column with a title or categories column beside it"
        raise missing_column(source.name, file.names, what)
    return file, columns


def _unescape(column: pa.Array) -> pa.Array:
    escaped = pc.match_substring_regex(column, r"&#?\w+;").fill_null(False)
    plain = [html.unescape(text) for text in column.filter(escaped).to_pylist()]
    return pc.replace_with_mask(column, escaped, pa.array(plain, pa.string()))


def _refuse(problem: str) -> None:
    raise UserError(f"{problem}.")
