"""How long work reports progress. No Django here, so the computation can take a callback."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, done: float, total: float | None = None, message: str = "") -> None:
        """Note how far the work is. Cheap to call often; raises Cancelled when it should stop."""


def silent(done: float, total: float | None = None, message: str = "") -> None:
    """The Progress for callers who do not watch."""
