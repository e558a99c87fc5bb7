"""Send a dataset's files to a browser."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from labeling.datasets.services import published_files
from labeling.models import Dataset

BLOCK = 1 << 20


def _stem(dataset: Dataset) -> str:
    name = slugify(dataset.name, allow_unicode=True)
    return f"{name}-v{dataset.version}{'-simulated' * dataset.simulated}"


def one_file(dataset: Dataset, name: str) -> FileResponse:
    if name not in dataset.files:
        raise Http404
    file = default_storage.open(f"{dataset.folder}/{name}")
    response = FileResponse(file, as_attachment=True, filename=f"{_stem(dataset)}-{name}")
    response.block_size = BLOCK
    return response


def whole_folder(dataset: Dataset) -> StreamingHttpResponse:
    disposition = content_disposition_header(True, f"{_stem(dataset)}.zip")
    headers = {"Content-Type": "application/zip", "Content-Disposition": disposition}
    return StreamingHttpResponse(_zipped(dataset), headers=headers)


class _Outbox(io.RawIOBase):
    """Holds what the zip writer has written until the response takes it."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self.parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self.parts = self.parts, []
        return b"".join(parts)


def _zipped(dataset: Dataset) -> Iterator[bytes]:
    outbox: Any = _Outbox()
    with zipfile.ZipFile(outbox, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in published_files(dataset):
            source = default_storage.open(f"{dataset.folder}/{name}")
            large = source.size > zipfile.ZIP64_LIMIT // 2
            with source, archive.open(name, "w", force_zip64=large) as target:
                for block in source.chunks(BLOCK):
                    target.write(block)
                    yield outbox.take()
    yield outbox.take()
