"""An approximation of PURS (Li et al., RecSys 2020), from the SerenLens paper's description.

Relevance is an MLP over the item and a self-attentive GRU's reading of the history. To it is
added a learned factor per user times d·exp(−d), where d is the size-weighted distance to the
history's mean-shift clusters. It ranks with softmax, where the original predicts clicks.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling.core.data.catalogue import Catalogue
from modeling.core.training.layers import Dropout, blocked, masked_mean
from modeling.core.training.neural import Network, NetworkSettings, NextItem

HIDDEN = 16
BANDWIDTH = 0.5
SHIFTS = 3


class PURSNetwork(Network):
    wide = True

    def __init__(self, catalogue: Catalogue, settings: NetworkSettings) -> None:
        super().__init__(catalogue, settings)
        width = settings.width
        self.entry = nn.Sequential(nn.LayerNorm(width), Dropout(settings.dropout))
        self.gru = nn.GRU(width, width, batch_first=True)
        self.attention = nn.Linear(width, 1, bias=False)
        self.user_side, self.item_side = nn.Linear(width, HIDDEN), nn.Linear(width, HIDDEN)
        self.top = nn.Linear(HIDDEN, 1, bias=False)
        self.factor = nn.Linear(width, 1)

    def encode(self, histories: Tensor) -> tuple[Tensor, ...]:
        # The GRU starts at the first item, so the padding must follow the items.
        order = (histories < 0).to(torch.uint8).argsort(dim=1, stable=True)
        histories = histories.gather(1, order)
        present, embedded = histories >= 0, self.items(histories)
        inputs = self.entry(embedded)
        states = self.gru(inputs)[0] + inputs
        weights = (self.attention(states) + blocked(~present[..., None])).softmax(1)
        return (weights * states).sum(1), _modes(embedded.detach(), present), present

    def match(self, state: tuple[Tensor, ...], items: Tensor) -> Tensor:
        users, modes, present = state
        embedded = self.items(items)
        hidden = (self.user_side(users)[:, None] + self.item_side(embedded)).relu()
        relevance = users @ embedded.T + self.top(hidden)[..., 0]
        # Each item of the history stands at its cluster's mode, so the mean weighs by size.
        cosines = modes @ F.normalize(embedded.detach(), dim=-1).T
        distance = masked_mean(cosines.mul_(-2).add_(2).clamp_(0).sqrt_(), present)
        return relevance + F.softplus(self.factor(users)) * distance * torch.exp(-distance)


def _modes(embedded: Tensor, present: Tensor) -> Tensor:
    points = modes = F.normalize(embedded, dim=-1)
    for _ in range(SHIFTS):
        closeness = modes @ points.mT / BANDWIDTH**2 + blocked(~present[:, None])
        modes = F.normalize(closeness.softmax(-1) @ points, dim=-1)
    return modes


class PURS(NextItem):
    network_class = PURSNetwork
    defaults = NetworkSettings()
    tuning = ({"width": 128}, {"dropout": 0.4}, {"learning_rate": 0.001})
