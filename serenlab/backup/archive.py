"""The backup file: a manifest, the database, and the files that its rows point to."""

import json
import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.files.storage import default_storage
from django.utils import timezone

from jobs import files
from jobs.errors import UserError
from jobs.models import QueueBeat
from jobs.progress import Progress, silent
from serenlab.backup import moving
from serenlab.backup.rows import load_rows, save_rows
from serenlab.models import LoginAttempt

FORMAT = 1
MANIFEST, DATABASE, STORED = "manifest.json", "database.sqlite3", "files"
LOCAL_FOLDERS = ("corpora", "uploads")
REHEARSALS = "rehearsals"
TRIES = 3

Manifest = dict[str, Any]


def _members(work: Path, with_corpora: bool) -> Iterator[tuple[str, Callable[[], IO[Any]]]]:
    home: Path = settings.SERENLAB_HOME
    checkpoints = moving.hold_checkpoints(work / DATABASE, work)
    for name in sorted({*checkpoints, *files.stored_names()}):
        if name in checkpoints:
            yield f"{STORED}/{name}", partial(checkpoints[name].open, "rb")
        else:
            yield f"{STORED}/{name}", partial(moving.open_stored, name)
    for folder in LOCAL_FOLDERS:
        if with_corpora or folder != "corpora":
            for path in sorted((home / folder).rglob("*")):
                if path.is_file():
                    yield str(path.relative_to(home)), partial(path.open, "rb")
    # A stand-in marketplace keeps a database of its own, which may be in use.
    for path in home.glob(f"{REHEARSALS}/*.sqlite3"):
        with closing(sqlite3.connect(path, timeout=30)) as live:
            live.execute("VACUUM INTO ?", [str(work / path.name)])
        yield f"{REHEARSALS}/{path.name}", partial((work / path.name).open, "rb")


def _workspace() -> tempfile.TemporaryDirectory[str]:
    (scratch := settings.SERENLAB_HOME / "scratch").mkdir(exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="backup-", dir=scratch)


def back_up(path: Path, *, with_corpora: bool = True, progress: Progress = silent) -> Manifest:
    """Write the backup, which appears only once it is whole and only its owner can read."""
    if path.exists():
        raise UserError(f"{path} exists. Choose another name for the backup.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} to put the backup in.")
    manifest = {
        "format": FORMAT,
        "serenlab": version("serenlab"),
        "created_at": timezone.now().isoformat(timespec="seconds"),
        "corpora": with_corpora,
    }
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as drafts:
        draft = Path(drafts, "backup.zip")
        draft.touch(mode=0o600)
        for _ in range(TRIES):
            if (copied := _write(draft, manifest, progress)) is not None:
                draft.rename(path)
                return manifest | {"files": copied, "bytes": path.stat().st_size}
    raise UserError(
        f"No backup was written: on each of {TRIES} tries, someone deleted a corpus, a dataset or "
        "a run while it was being copied. Try again when they have finished."
    )


def _write(draft: Path, manifest: Manifest, progress: Progress) -> int | None:
    """Returns the number of files, or None if something was deleted before it could be copied."""
    with _workspace() as work, draft.open("wb") as out:
        # Rows first: a row points to a file only once that is whole, and files never change.
        progress(0, None, "Copying the database")
        save_rows(database := Path(work, DATABASE))
        members = list(_members(Path(work), manifest["corpora"]))
        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr(MANIFEST, json.dumps(manifest))
            archive.write(database, DATABASE, zipfile.ZIP_DEFLATED, 1)
            for done, (name, opener) in enumerate(members):
                progress(done, len(members), "Copying files")
                try:
                    source = opener()
                except FileNotFoundError:
                    continue  # Whether it was needed is checked below.
                with source, archive.open(name, "w", force_zip64=True) as target:
                    shutil.copyfileobj(source, target, 2**20)
            copied = len(archive.namelist()) - 2
        out.flush()
        os.fsync(out.fileno())
        return None if moving.deleted_since(database) else copied


def _unpack(path: Path, folder: Path, progress: Progress) -> Manifest:
    try:
        with zipfile.ZipFile(path) as archive:
            archive.getinfo(DATABASE)
            manifest = json.loads(archive.open(MANIFEST).read(2**16))
            if manifest["format"] > FORMAT:
                raise UserError(f"A newer SerenLab made {path.name}. Upgrade to restore it.")
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if size > shutil.disk_usage(folder).free:
                raise UserError(f"{path.name} unpacks to {size / 1e9:.1f} GB, more than is free.")
            for done, member in enumerate(members):
                progress(done, len(members), "Unpacking")
                archive.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError):
        raise UserError(f"{path.name} is damaged, or is not a SerenLab backup.") from None
    return manifest | {"files": len(members) - 2}


def _is_used() -> bool:
    """Any row counts, except those that a server writes with nobody signed in."""
    own = {model for app in settings.OWN_APPS for model in apps.get_app_config(app).get_models()}
    own -= {QueueBeat, LoginAttempt}
    return User.objects.exists() or any(model._base_manager.exists() for model in own)


def restore(path: Path, *, progress: Progress = silent) -> Manifest:
    """Fill an unused installation from a backup. If that fails, the installation stays unused."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if _is_used():
        raise UserError(
            "This installation has data, which a restore would overwrite. Point SERENLAB_HOME "
            "to a new folder, and DATABASE_URL, if you set it, to an empty database."
        )
    with _workspace() as work, ExitStack() as undo:
        folder = Path(work)
        manifest = _unpack(path, folder, progress)
        progress(0, None, "Putting the files in place")
        # A bucket or a folder that outlived its database may hold the same files already.
        for kept in sorted(folder.glob(f"{STORED}/**/*")):
            name = str(kept.relative_to(folder / STORED))
            if kept.is_file() and not default_storage.exists(name):
                undo.callback(default_storage.delete, name)
                files.store_file(kept, name)
        folders = (*LOCAL_FOLDERS, REHEARSALS)
        for kept in [found for name in folders for found in folder.glob(f"{name}/*")]:
            if not (place := settings.SERENLAB_HOME / kept.relative_to(folder)).exists():
                place.parent.mkdir(exist_ok=True)
                undo.callback(shutil.rmtree if kept.is_dir() else os.unlink, place)
                shutil.move(kept, place)
        progress(0, None, "Loading the database")
        manifest["runs_without_checkpoints"] = moving.forget_lost_checkpoints(folder / DATABASE)
        load_rows(folder / DATABASE)
        undo.pop_all()
    return manifest
