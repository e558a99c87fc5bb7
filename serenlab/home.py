"""The data folder, which settings need before Django starts."""

import os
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
