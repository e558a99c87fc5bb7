"""SASRec (Kang and McAuley, ICDM 2018), trained with sampled softmax in place of one negative."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from modeling.core.data.catalogue import Catalogue
from modeling.core.training.batches import windows
from modeling.core.training.layers import Dropout, Norm, Transformer
from modeling.core.training.neural import (
    Network,
    NetworkSettings,
    NextItem,
    check_heads,
    sampled_softmax,
)


@dataclass(frozen=True)
class SequenceSettings(NetworkSettings):
    """`batch` counts items, not histories."""

    layers: int = 2
    heads: int = 2
    hidden: int = 64
    batch: int = 1024
    dropout: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_heads(self.width, self.heads)


class SequenceNetwork(Network):
    causal = True

    def __init__(self, catalogue: Catalogue, settings: SequenceSettings) -> None:
        super().__init__(catalogue, settings)
        width = settings.width
        self.positions = nn.Parameter(torch.randn(settings.length + 1, width) * 0.02)
        self.entry = nn.Sequential(Norm(width), Dropout(settings.dropout))
        self.transformer = Transformer(
            settings.layers,
            width,
            settings.heads,
            settings.hidden,
            settings.dropout,
            norm_first=True,
        )
        self.exit = Norm(width)

    def states(self, embedded: Tensor, present: Tensor) -> Tensor:
        x = self.entry(embedded + self.positions[-embedded.shape[1] :])
        return self.exit(self.transformer(x, present, causal=self.causal))

    def encode(self, histories: Tensor) -> Tensor:
        return self.states(self.items(histories), histories >= 0)[:, -1]


class SASRec(NextItem):
    network_class: type[Network] = SequenceNetwork
    defaults = SequenceSettings(negatives=1024, dropout=0.5, averaging=0.995)
    tuning = (
        {"width": 128, "hidden": 128},
        {"dropout": 0.3},
        {"learning_rate": 0.001, "length": 50},
    )

    def relevance_losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        settings = self.settings
        for window in windows(self.catalogue.profiles, settings.length, settings.batch, rng):
            drawn = rng.choice(self.catalogue.seen, settings.negatives)
            # One look-up for both, since each look-up makes a gradient as large as the table.
            both = self.network.items(self.tensor(np.append(window, drawn)))
            embedded, negatives = both.split([window.size, len(drawn)])
            yield self.window_loss(window, embedded.view(*window.shape, -1), negatives, rng)

    def window_loss(
        self, window: np.ndarray, embedded: Tensor, negatives: Tensor, rng: np.random.Generator
    ) -> Tensor:
        present = window[:, :-1] >= 0
        states = self.network.states(embedded[:, :-1], self.tensor(present))
        return sampled_softmax(
            self.pick(states, present), self.pick(embedded[:, 1:], present), negatives
        )
