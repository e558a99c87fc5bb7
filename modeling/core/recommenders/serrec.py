"""An approximation of SerRec (Pandey et al., CIKM 2018): transfer from relevance to serendipity.

A feed-forward network learns relevance, and then only its last layer learns from the labels.
Test users are new, so the mean of a history stands in for the original's user embedding.
"""

from torch import Tensor, nn

from modeling.core.data.catalogue import Catalogue
from modeling.core.recommender import Training
from modeling.core.training.layers import Dropout, masked_mean
from modeling.core.training.neural import Network, NetworkSettings, NextItem


class TransferNetwork(Network):
    def __init__(self, catalogue: Catalogue, settings: NetworkSettings) -> None:
        super().__init__(catalogue, settings)
        width = settings.width
        self.norm = nn.LayerNorm(width)
        self.hidden = nn.Sequential(
            nn.Linear(width, width),
            nn.ReLU(),
            Dropout(settings.dropout),
            nn.Linear(width, width),
        )
        self.last = nn.Linear(width, width)
        nn.init.eye_(self.last.weight)

    def encode(self, histories: Tensor) -> Tensor:
        user = self.norm(masked_mean(self.items(histories), histories >= 0))
        return self.last(user + self.hidden(user))


class SerRec(NextItem):
    network_class = TransferNetwork
    defaults = NetworkSettings()
    tuning = ({"width": 128}, {"length": 50}, {"learning_rate": 0.001})
    uses_labels = True
    fine_tunes = False

    def fit(self, training: Training) -> None:
        super().fit(training)
        if training.has_labels:
            self.network.requires_grad_(False).last.requires_grad_(True)
            self.fit_labels(training)
