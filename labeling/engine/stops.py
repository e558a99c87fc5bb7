"""Why a worker cannot go on."""

from enum import StrEnum


class Stop(StrEnum):
    DONE = "done"
    """A marketplace's visit has had its one HIT."""
    NOTHING_LEFT = "nothing_left"
    PAUSED = "paused"
    CLOSED = "closed"
    CAPPED = "capped"
    BLOCKED = "blocked"
    NO_CONSENT = "no_consent"
    FAILED_QUIZ = "failed_quiz"
    WITHDRAWN = "withdrawn"
    RETURNED = "returned"
    REVOKED = "revoked"
    UNKNOWN = "unknown"
    """The link, or the marketplace's ids, name nobody."""
    UNREACHABLE = "unreachable"
    """The marketplace could not be asked just now."""


class Stopped(Exception):
    def __init__(self, stop: Stop) -> None:
        super().__init__(stop)
        self.stop = stop
