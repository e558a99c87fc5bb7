"""Keeps a stray quote in a CSV file from swallowing the rows below it, as Arrow would let it."""

import re
from typing import IO

from urcw.core import limits

INSIDE_QUOTES = '[^"]*+(?:""[^"]*+)*+'
# Unicode keeps this for a program's own use. It marks a fault until its row is known.
BAD_QUOTE = "\ufdef"


def close_quotes(text: str, rest: IO[str], separator: str, *, spaced: bool) -> str:
    """Whole lines with every quoted cell closed, by reading on in `rest` if their end cuts one.

    A cell that is never closed is marked. Between tabs, where programs often leave quotes
    unescaped, its quote counts as text. If `spaced`, spaces before a cell are dropped.
    """
    edge = re.escape(separator) + r"\r\n"
    # Before Python 3.11.5, a possessive group needs the last branch to keep its place on failing.
    sound = f'(?:[^"]++|(?<![^{edge}])"{INSIDE_QUOTES}"(?![^{edge}])|(?<=[^{edge}])"|(?!))*+'
    stretch = re.compile(f"{sound}([^{edge}]*)" if separator == "\t" else f"{sound}([^\r\n]*)")
    open_cell = re.compile(f'"{INSIDE_QUOTES}')

    def trimmed(text: str) -> str:
        return re.sub(f'(^|[{edge}]) *({open_cell.pattern}"?)?', r"\1\2", text) if spaced else text

    text, pieces, start, allowance = trimmed(text), [], 0, limits.LINE_BYTES
    while (found := stretch.match(text, start)) and found[1]:
        quote = found.start(1)
        pieces.append(text[start:quote])
        if open_cell.fullmatch(text, quote) and (more := _up_to_a_quote(rest, allowance)):
            text, start = trimmed(text[quote:] + more), 0
            allowance -= len(more)
        else:
            literal = '"{}"'.format(found[1].replace('"', '""'))
            pieces.append(literal if separator == "\t" else BAD_QUOTE)
            start = found.end()
    return "".join([*pieces, text[start:]])


def _up_to_a_quote(file: IO[str], most: int) -> str:
    """The lines up to the first that could end a quoted cell."""
    lines = []
    while most > 0 and (line := file.readline(limits.LINE_BYTES)):
        lines.append(line)
        most -= len(line)
        if not re.fullmatch(INSIDE_QUOTES, line):
            break
    return "".join(lines)
