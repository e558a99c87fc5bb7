"""A study's cues: invented sentences from which the ranker starts."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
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


def serendipity_lists() -> dict[str, str]:
    """The ready-made cues, as `cues_from_lines` takes them."""
    content = files("labeling").joinpath("studies/serendipity_cues.toml").read_text("utf-8")
    return {name: text.strip() for name, text in tomllib.loads(content).items()}
