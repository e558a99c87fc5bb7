"""Log lines that say which job or batch they concern, and never hold a secret. No Django here."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_subjects: ContextVar[tuple[str, ...]] = ContextVar("log_subjects", default=())

_WORKER_PATH = re.compile(r"/work/[^\s\"']+", re.IGNORECASE)
_TOKEN = re.compile(r"(?<=/)(?![^/]*\.(?:py|html)\b)[^/]{16,}")
_QUERY = re.compile(r"(/[^\s\"'?/]*)\?[^\s\"']+")
_PASSWORD = re.compile(r"(://[^\s/:@]*):[^\s/@]+@")


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Name a subject, such as "batch 12", in every line that is logged inside this block."""
    token = _subjects.set(tuple(dict.fromkeys((*_subjects.get(), subject))))
    try:
        yield
    finally:
        _subjects.reset(token)


def redact(text: str) -> str:
    """Hide query strings, passwords in URLs, and the tokens in workers' links."""
    text = _PASSWORD.sub(r"\1:[hidden]@", _QUERY.sub(r"\1?[hidden]", text))
    return _WORKER_PATH.sub(lambda path: _TOKEN.sub("[hidden]", path[0]), text)


class Formatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(subjects)s%(message)s")

    def format(self, record: logging.LogRecord) -> str:
        record.subjects = "".join(f"[{subject}] " for subject in _subjects.get())
        return redact(super().format(record))
