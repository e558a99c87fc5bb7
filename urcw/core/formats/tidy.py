"""Reads a block of CSV with Arrow, where that is sure to give what the strict parser would.

Arrow is several times quicker, but lets an unclosed quote swallow the next row, and cannot say
on which line a row starts. So the quotes are checked and the lines counted here.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

QUOTE, RETURN, NEWLINE = b'"\r\n'
# Matches every cell that Python would strip to nothing.
BLANK = r"^[\x00-\x20\x85\p{Z}]*$"


class Tidy(NamedTuple):
    columns: list[pa.Array]
    starts: np.ndarray
    """The line on which each row starts, counted from 0."""
    lines: int
    rest: str
    """The end of the block, where it holds only the start of a row."""


def read_tidy(
    block: str, separator: str, quoted: bool, width: int, places: Sequence[int]
) -> Tidy | None:
    """The columns at `places`. None if any row is blank, malformed or oddly quoted."""
    try:
        content = block.encode()
    except UnicodeEncodeError:
        return None
    data = np.frombuffer(content, np.uint8)
    newlines = np.flatnonzero(data == NEWLINE)
    quotes = np.flatnonzero(data == QUOTE) if quoted else newlines[:0]
    ends = np.flatnonzero(quotes.searchsorted(newlines) % 2 == 0)
    # Arrow would drop a byte-order mark, and count a lone carriage return as no line.
    lone_return = b"\r" in content and content.count(b"\r") != content.count(b"\r\n")
    if not len(ends) or lone_return or block.startswith("\ufeff"):
        return None
    size = int(newlines[ends[-1]]) + 1
    quotes = quotes[quotes < size]
    # Before the block's first byte comes its last, which is a newline.
    beside = data[:size][np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    if not np.isin(beside, [QUOTE, RETURN, NEWLINE, ord(separator)]).all():
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content)[:size],
            pyarrow.csv.ReadOptions(use_threads=False, block_size=size + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char='"' if quoted else False, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[place] for place in set(places)],
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [table[names[place]].combine_chunks() for place in places]
    blank = reduce(pc.and_, (pc.match_substring_regex(column, BLANK) for column in columns))
    if len(table) != len(ends) or pc.any(blank).as_py():
        return None
    return Tidy(columns, np.append(0, ends[:-1] + 1), int(ends[-1]) + 1, content[size:].decode())
