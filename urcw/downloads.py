"""Tables as CSV downloads, in which no cell can run as a formula."""

import io
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

if TYPE_CHECKING:
    import pyarrow as pa


def csv_download(name: str, tables: Iterable["pa.Table"]) -> StreamingHttpResponse:
    from urcw.core.spreadsheet import write_csv

    def pieces() -> Iterator[bytes]:
        for number, table in enumerate(tables):
            piece = io.BytesIO()
            write_csv(table, piece, header=not number)
            yield piece.getvalue()

    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return StreamingHttpResponse(pieces(), content_type="text/csv; charset=utf-8", headers=headers)
