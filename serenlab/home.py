"""The data folder, which settings need before Django starts."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def open_home() -> Path:
    home = Path(os.environ.get("SERENLAB_HOME") or "~/.serenlab").expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SystemExit(f"Cannot use {home} as SERENLAB_HOME: {error.strerror}.") from None
    return home


def secret_key(home: Path) -> str:
    """The folder's secret, made on first use. Processes that start together get the same one."""
    path = home / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text()


def remember_url(home: Path, url: str) -> None:
    """Note where the site is served, for the links that commands in other terminals print."""
    with suppress(OSError):
        (home / "url").write_text(url)


def site_url(home: Path) -> str:
    note = home / "url"
    url = os.environ.get("SERENLAB_URL") or (note.exists() and note.read_text())
    url = (url or "http://127.0.0.1:8000").rstrip("/")
    if not re.fullmatch(r"https?://[^/\s]+", url):
        raise SystemExit(f"SERENLAB_URL must look like https://lab.example.org, not {url!r}.")
    return url
