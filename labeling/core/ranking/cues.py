"""A study's cues: invented sentences from which the ranker starts."""

from collections.abc import Sequence
from typing import NamedTuple


class Cues(NamedTuple):
    says: Sequence[str] = ()
    """Sentences that say what the study looks for."""
    seems: Sequence[str] = ()
    """Sentences that only seem to."""
    favours: Sequence[str] = ()
    """Sentences that make a yes likelier, wherever in the review they stand."""
    opposes: Sequence[str] = ()
    """Sentences that make a no likelier."""


def cues_from_lines(**lists: str) -> Cues:
    """From texts that have one sentence on each line."""
    lines = {name: map(str.strip, text.splitlines()) for name, text in lists.items()}
    return Cues(**{name: tuple(filter(None, each)) for name, each in lines.items()})
