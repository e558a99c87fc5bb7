"""Where one fit keeps its checkpoints and reports its epochs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Epoch:
    """One point of a curve. `score` is measured on validation users. `repeat` counts seeds."""

    fold: int
    stage: str
    number: int
    loss: float
    score: float
    repeat: int = 1


Listener = Callable[[Epoch], None]


def unheard(epoch: Epoch) -> None:
    """The Listener for callers who do not watch."""


@dataclass(frozen=True)
class Journal:
    folder: Path
    fold: int
    trial: int = 1
    listener: Listener = unheard
    repeat: int = 1

    def checkpoint(self, stage: str) -> Path:
        return self.folder / f"trial{self.trial}-{stage}.safetensors"

    def report(self, stage: str, number: int, loss: float, score: float) -> None:
        name = stage if self.trial == 1 else f"{stage}, trial {self.trial}"
        self.listener(Epoch(self.fold, name, number, round(loss, 4), round(score, 4), self.repeat))
