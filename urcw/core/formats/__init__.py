"""File formats, told apart by their content and never by their extension."""

import re
from collections.abc import Collection

from jobs.errors import UserError
from urcw.core import limits
from urcw.core.formats.base import HEAD_BYTES, Format
from urcw.core.formats.delimited import Delimited
from urcw.core.formats.jsonlines import JsonArray, JsonLines
from urcw.core.formats.parquet import Parquet
from urcw.core.memory import keep_freed_memory
from urcw.core.sources import Source

BOM = rb"(?:\xef\xbb\xbf)?"
JSON_ARRAY = re.compile(BOM + rb"\s*\[\s*[{\]]")
# A comment, a code fence or a torn first line must not hide the objects below it.
JSON_LINES = re.compile(BOM + rb"(?:[^\n]*\n){0,3}?[ \t]*\{\s*[\"']")
BINARY = {
    b"PK\x03\x04": "a zip inside an archive. Unpack it first",
    b"\xfd7zXZ": "an xz archive. Unpack it, or pack it with gzip or zstd",
    b"7z\xbc\xaf": "a 7z archive. Unpack it first",
    b"Rar!": "a RAR archive. Unpack it first",
    b"\xd0\xcf\x11\xe0": "an office document. Save it as CSV",
    b"%PDF": "a PDF, not a table",
    b"\x1f\x8b": "compressed twice. Unpack it first",
}


def open_format(source: Source, known: Collection[str], encoding: str | None = None) -> Format:
    """`known` holds the keys of column names that mark a header row."""
    keep_freed_memory()
    head = source.head(HEAD_BYTES)
    if not head.strip():
        raise UserError(f"{source.name} is empty, or starts with nothing but blanks.")
    for magic, what in BINARY.items():
        if head.startswith(magic):
            raise UserError(f"{source.name} is {what}.")
    if head[257:262] == b"ustar":
        raise UserError(f"{source.name} is a tar archive. Unpack it first.")
    found: Format
    if head.startswith(b"PAR1"):
        found = Parquet(source)
    elif JSON_ARRAY.match(head):
        found = JsonArray(source)
    elif JSON_LINES.match(head):
        found = JsonLines(source)
    else:
        found = Delimited(source, head, known, encoding)
    if len(found.names) > limits.COLUMNS:
        raise UserError(f"{source.name} has more than {limits.COLUMNS:,} columns.")
    return found
