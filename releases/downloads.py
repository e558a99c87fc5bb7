"""Send stored files to a browser."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from labeling.models import Dataset
from releases.services import published_files

BLOCK = 1 << 20


def dataset_marks(dataset: Dataset) -> list[str]:
    """What must be said wherever it goes. A CSV has room for that only in its name."""
    marks = {
        "simulated": dataset.simulated,
        "model-labelled": dataset.manifest.get("model_labelled"),
    }
    return [mark for mark, applies in marks.items() if applies]


def download_name(dataset: Dataset) -> str:
    name = f"{slugify(dataset.name, allow_unicode=True)}-v{dataset.version}"
    return "-".join([name, *dataset_marks(dataset)])


def one_file(dataset: Dataset, name: str) -> FileResponse:
    if name not in dataset.files:
        raise Http404
    file = default_storage.open(f"{dataset.folder}/{name}")
    response = FileResponse(file, as_attachment=True, filename=f"{download_name(dataset)}-{name}")
    response.block_size = BLOCK
    return response


def whole_folder(dataset: Dataset) -> StreamingHttpResponse:
    places = {name: f"{dataset.folder}/{name}" for name in published_files(dataset)}
    return zip_of(places, f"{download_name(dataset)}.zip")


def zip_of(places: Mapping[str, str], filename: str) -> StreamingHttpResponse:
    """`places` gives each file's place in storage, by its name in the zip."""
    disposition = content_disposition_header(True, filename)
    headers = {"Content-Type": "application/zip", "Content-Disposition": disposition}
    return StreamingHttpResponse(_zipped(places), headers=headers)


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


def _zipped(places: Mapping[str, str]) -> Iterator[bytes]:
    outbox: Any = _Outbox()
    with zipfile.ZipFile(outbox, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, place in places.items():
            source = default_storage.open(place)
            large = source.size > zipfile.ZIP64_LIMIT // 2
            with source, archive.open(name, "w", force_zip64=large) as target:
                for block in source.chunks(BLOCK):
                    target.write(block)
                    yield outbox.take()
    yield outbox.take()
