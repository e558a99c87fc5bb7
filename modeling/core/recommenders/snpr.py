"""An approximation of SNPR (Zhang et al., CIKM 2021), from the SerenLens paper's description.

One causal Transformer serves two tasks. Relevance is the next item. Unexpectedness is an item's
mean cosine distance to the history plus the share of the history in other categories,
standardised per history. The score adds the two with the fixed weight `mix`.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling.core.data.catalogue import Catalogue
from modeling.core.recommenders.sasrec import SASRec, SequenceNetwork, SequenceSettings
from modeling.core.training.layers import masked_mean
from modeling.core.training.neural import sampled_softmax

SAMPLED_ITEMS = 64


@dataclass(frozen=True)
class SNPRSettings(SequenceSettings):
    mix: float = 0.1


class TwoTaskNetwork(SequenceNetwork):
    def __init__(self, catalogue: Catalogue, settings: SNPRSettings) -> None:
        super().__init__(catalogue, settings)
        self.mix = settings.mix
        self.unexpectedness = nn.Linear(settings.width, settings.width)

    def encode(self, histories: Tensor) -> Tensor:
        states = self.states(self.items(histories), histories >= 0)
        unexpected = self.unexpectedness(masked_mean(states, histories >= 0))
        return torch.lerp(states[:, -1], unexpected, self.mix)


class SNPR(SASRec):
    network_class = TwoTaskNetwork
    defaults = SNPRSettings()
    tuning = ({"width": 128, "hidden": 128}, {"dropout": 0.5}, {"mix": 0.3})

    def window_loss(
        self, window: np.ndarray, embedded: Tensor, negatives: Tensor, rng: np.random.Generator
    ) -> Tensor:
        histories = window[:, :-1]
        present = histories >= 0
        states = self.network.states(embedded[:, :-1], self.tensor(present))
        following = self.pick(embedded[:, 1:], present)
        items = rng.choice(self.catalogue.seen, SAMPLED_ITEMS)
        users = self.network.unexpectedness(masked_mean(states, self.tensor(present)))
        predicted = users @ self.network.items(self.tensor(items)).T
        surprise = F.mse_loss(predicted, self.tensor(self._differences(histories, items)))
        return sampled_softmax(self.pick(states, present), following, negatives) + surprise

    def _differences(self, histories: np.ndarray, items: np.ndarray) -> np.ndarray:
        content, categories = self.catalogue.content, self.catalogue.categories
        same = (categories[histories][..., None] == categories[items]) & (categories[items] >= 0)
        alike = content[histories] @ content[items].T + same
        differences = -np.mean(alike, axis=1, where=histories[..., None] >= 0)
        differences -= differences.mean(axis=1, keepdims=True)
        return differences / differences.std(axis=1, keepdims=True).clip(1e-6)
