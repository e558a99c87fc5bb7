"""Datasets and models, kept through Django's storage API: the data folder, or S3.

Give each stored folder a fresh name (`new_folder`), and let a row point to it only once it is
whole. Nothing half-written is then ever served, on a storage without renames too.
"""

import re
import shutil
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage
from django.core.files.uploadedfile import UploadedFile

from jobs.errors import UserError


def new_folder(kind: str) -> str:
    return f"{kind}/{uuid.uuid4().hex}"


def store_folder(local: Path, folder: str) -> list[str]:
    """Copy a local folder's files into storage. Returns their names within it."""
    names = sorted(str(path.relative_to(local)) for path in local.rglob("*") if path.is_file())
    for name in names:
        with (local / name).open("rb") as file:
            default_storage.save(f"{folder}/{name}", File(file))
    return names


def local_copy(name: str) -> Path:
    """A path from which to read a stored file. Stored files never change, so copies are kept."""
    if isinstance(default_storage, FileSystemStorage):
        return Path(default_storage.path(name))
    path: Path = settings.SERENLAB_HOME / "cache" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            draft = Path(drafts) / path.name
            with default_storage.open(name) as source, draft.open("wb") as target:
                shutil.copyfileobj(source, target)
            draft.replace(path)
    return path


def delete_folder(folder: str) -> None:
    if not folder:
        return
    with suppress(FileNotFoundError):
        folders, files = default_storage.listdir(folder)
        for name in folders:
            delete_folder(f"{folder}/{name}")
        for name in files:
            default_storage.delete(f"{folder}/{name}")
        default_storage.delete(folder)
    shutil.rmtree(settings.SERENLAB_HOME / "cache" / folder, ignore_errors=True)


def keep_upload(upload: UploadedFile) -> Path:
    """Save an uploaded file where a worker can read it. Pass the path to `drop_upload` after."""
    path: Path = settings.SERENLAB_HOME / new_folder("uploads")
    path.mkdir(parents=True)
    path /= re.sub(r"[^-\w.]+", "_", upload.name or "")[-60:].strip("._") or "upload"
    try:
        with path.open("wb") as file:
            file.writelines(upload.chunks())
    except OSError as error:
        drop_upload(path)
        raise UserError(f"The upload could not be saved: {error.strerror}.") from None
    return path


def drop_upload(path: Path | str) -> None:
    """Remove a file that `keep_upload` saved. Any other file is the user's, and stays."""
    folder = Path(path).parent
    if folder.parent == settings.SERENLAB_HOME / "uploads":
        shutil.rmtree(folder, ignore_errors=True)
