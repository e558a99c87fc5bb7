"""BERT4Rec (Sun et al., CIKM 2019): fill in masked items, with sampled softmax."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling.core.data.catalogue import Catalogue
from modeling.core.recommenders.sasrec import SASRec, SequenceNetwork, SequenceSettings
from modeling.core.training.neural import sampled_softmax


@dataclass(frozen=True)
class ClozeSettings(SequenceSettings):
    masked: float = 0.3
    dropout: float = 0.1
    batch: int = 2048
    epochs: int = 100
    patience: int = 6


class ClozeNetwork(SequenceNetwork):
    causal = False

    def __init__(self, catalogue: Catalogue, settings: ClozeSettings) -> None:
        super().__init__(catalogue, settings)
        self.mask = nn.Parameter(torch.randn(settings.width) * 0.02)

    def encode(self, histories: Tensor) -> Tensor:
        asked = torch.cat([self.items(histories), self.mask.expand(len(histories), 1, -1)], dim=1)
        return self.states(asked, F.pad(histories >= 0, (0, 1), value=True))[:, -1]


class BERT4Rec(SASRec):
    network_class = ClozeNetwork
    defaults = ClozeSettings()
    tuning = ({"width": 128, "hidden": 128}, {"dropout": 0.3}, {"masked": 0.5})

    def window_loss(
        self, window: np.ndarray, embedded: Tensor, negatives: Tensor, rng: np.random.Generator
    ) -> Tensor:
        masked = (rng.random(window.shape) < self.settings.masked) & (window >= 0)
        # A window that drew no mask practises what is asked at test time: its last item.
        masked[:, -1] |= ~masked.any(axis=1)
        inputs = torch.where(self.tensor(masked)[..., None], self.network.mask, embedded)
        states = self.network.states(inputs, self.tensor(window >= 0))
        return sampled_softmax(self.pick(states, masked), self.pick(embedded, masked), negatives)
