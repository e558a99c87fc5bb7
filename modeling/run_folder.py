"""Keep a working folder in storage, so that another machine can take the work over."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from django.core.files.storage import default_storage

from jobs import files


class RunFolder:
    """`stored` maps each file's name within `local` to its place in storage, under `folder`."""

    def __init__(self, local: Path, folder: str, stored: dict[str, str]) -> None:
        self.local, self.folder, self.stored = local, folder, dict(stored)
        local.mkdir(parents=True, exist_ok=True)
        for name, place in stored.items():
            (local / name).parent.mkdir(exist_ok=True, parents=True)
            with default_storage.open(place) as source, (local / name).open("wb") as target:
                shutil.copyfileobj(source, target)
        self._stamps = self._look()

    def store_changes(self, record: Callable[[dict[str, str]], None]) -> None:
        """Store what changed under new names, `record` the new map, then drop what it replaced."""
        stamps, stored = self._look(), {}
        try:
            for name, stamp in stamps.items():
                if self._stamps.get(name) == stamp and name in self.stored:
                    stored[name] = self.stored[name]
                    continue
                stored[name] = f"{self.folder}/{uuid4().hex}-{Path(name).name}"
                try:
                    self._store(name, stored[name])
                except FileNotFoundError:
                    # A checkpoint of a fold that has just finished. Its results come next time.
                    del stored[name]
            record(stored)
        except OSError:
            _drop(stored, keep=self.stored)
            raise
        _drop(self.stored, keep=stored)
        self._stamps, self.stored = stamps, stored

    def _store(self, name: str, place: str) -> None:
        # The trainer may replace the file meanwhile. A link keeps this version's size and bytes.
        pinned = self.local / f".{uuid4().hex}"
        pinned.hardlink_to(self.local / name)
        try:
            files.store_file(pinned, place)
        finally:
            pinned.unlink()

    def _look(self) -> dict[str, tuple[int, int]]:
        stamps = {}
        for folder, _, names in os.walk(self.local):
            for path in (Path(folder, name) for name in names if not name.startswith(".")):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    stamps[str(path.relative_to(self.local))] = status.st_ino, status.st_mtime_ns
        return stamps


def _drop(stored: dict[str, str], keep: dict[str, str]) -> None:
    for place in set(stored.values()) - set(keep.values()):
        default_storage.delete(place)
