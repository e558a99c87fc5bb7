"""SerenEnhance-plus: the paper's three facets, each built to learn from what there is.

Relevance is pre-trained on every step of every history with sampled softmax, on whitened vectors,
and has two content-similarity paths beside it. Unexpectedness is Eq. 11 itself, not a tower that
imitates it. The labels, which are few, learn only how to weigh those signals and a small
serendipity term of their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling.core.batches import shuffled, windows
from modeling.core.catalogue import Catalogue, unit
from modeling.core.layers import BLOCKED, Dropout, masked_mean
from modeling.core.metrics import metric, place
from modeling.core.neural import NetworkSettings, Torch, sampled_softmax
from modeling.core.ragged import Ragged
from modeling.core.recommender import Faceted, Training
from modeling.core.trainer import Member, Schedule, train

# How fast each view of a history forgets, as powers of an item's age. They are learned from here.
FORGETTING = (0.0, 0.7, 1.5)
NEAREST_ITEMS = 32
NEAREST_SHARPNESS = 8.0
CHUNK_PAIRS = 2**15
# The signals: serendipity; unexpectedness, twice; learned relevance, content, nearest item.
FACET_OF_SIGNAL = (0, 1, 1, 2, 2, 2)
LABEL_SCHEDULE = Schedule(learning_rate=0.02, epochs=30, patience=10)
LABEL_BATCH = 128


@dataclass(frozen=True)
class PlusSettings(NetworkSettings):
    """The switches at the end are for ablations."""

    width: int = 256
    length: int = 100
    batch: int = 2048
    negatives: int = 512
    dropout: float = 0.1
    epochs: int = 30
    patience: int = 3
    averaging: float = 0.95
    shrinkage: float = 3.0
    whiten: bool = True
    pretrain: bool = True
    similarity: bool = True
    unexpectedness: bool = True


class Relevance(nn.Module):
    """Pools a history in several ways, each with its own memory and attention to items."""

    content: Tensor
    frequency: Tensor

    def __init__(self, catalogue: Catalogue, settings: PlusSettings) -> None:
        super().__init__()
        size, views = catalogue.dimensions, len(FORGETTING)
        raw = catalogue.vectors is not None and not settings.whiten
        content = unit(catalogue.vectors) if raw else catalogue.content
        self.register_buffer("content", torch.from_numpy(content), persistent=False)
        frequency = torch.from_numpy(np.log1p(catalogue.counts, dtype=np.float32))
        self.register_buffer("frequency", frequency, persistent=False)
        self.drop = Dropout(settings.dropout)
        self.linear = _zeroed(nn.Linear(size, size))
        self.up = nn.Linear(size + 1, settings.width)
        self.down = _zeroed(nn.Linear(settings.width, size + views))
        self.forgetting = nn.Parameter(torch.tensor(FORGETTING))
        self.scales = nn.Parameter(torch.full((views, 1, 1), 1.5))
        self.query = _zeroed(nn.Linear(size, size))

    def embed(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """Each item's vector, and how much each view attends to it."""
        x = self.drop(self.content[items])
        inputs = torch.cat([x * x.shape[-1] ** 0.5, self.frequency[items][..., None]], dim=-1)
        change, attention = self.down(self.up(inputs).relu()).split(
            [x.shape[-1], len(FORGETTING)], -1
        )
        return F.normalize(x + self.linear(x) + 0.1 * change, dim=-1), attention

    def queries(self, embedded: Tensor, attention: Tensor, present: Tensor, last: int) -> Tensor:
        """A vector for each of the `last` steps of each history, from the items up to it."""
        steps = torch.arange(embedded.shape[1], device=embedded.device)
        ages = steps[-last:, None] - steps
        memory = -self.forgetting[:, None, None] * ages.clamp(0).log1p() + (ages < 0) * BLOCKED
        weights = (memory + (attention.mT + ~present[:, None] * BLOCKED)[:, :, None]).softmax(-1)
        views = (weights.flatten(1, 2) @ embedded).unflatten(1, (len(FORGETTING), last))
        # Halfway to unit length: a history that agrees with itself may speak more firmly.
        lengths = views.square().sum(-1, keepdim=True).add(1e-6).pow(-0.25)
        pooled = (views * (lengths * self.scales.exp())).sum(1)
        return pooled + self.query(pooled)


class Head(nn.Module):
    """All that the labels train: a weight for each signal, and the serendipity facet."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([1.0, 0, 0, 1, 0, 0]))
        self.stretch = nn.Parameter(torch.zeros(size))
        self.shift = nn.Parameter(torch.zeros(size))

    def taste(self, queries: Tensor) -> Tensor:
        return 0.1 * queries * self.stretch + self.shift


class SerenEnhancePlus(Torch, Faceted):
    defaults = PlusSettings()
    tuning = ({"dropout": 0.3}, {"learning_rate": 0.001}, {"length": 50})

    def build(self) -> nn.Module:
        relevance = Relevance(self.catalogue, self.settings)
        return nn.ModuleDict({"relevance": relevance, "head": Head(self.catalogue.dimensions)})

    def fit(self, training: Training) -> None:
        if self.settings.pretrain:
            train(
                self.network.relevance,
                [Member("relevance", self.seed, training.journal)],
                lambda rngs: self._relevance_losses(rngs[0]),
                lambda: [training.validate(self._relevance, labels=False)],
                self.settings,
                training.epochs,
            )
        if training.has_labels:
            self._fit_head(training)

    def _relevance_losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        network, profiles, settings = self.network.relevance, self.catalogue.profiles, self.settings
        for window in windows(profiles, settings.length, settings.batch, rng):
            embedded, attention = network.embed(self.tensor(window))
            present = window[:, :-1] >= 0
            queries = network.queries(
                embedded[:, :-1], attention[:, :-1], self.tensor(present), present.shape[1]
            )
            negatives = network.embed(self.tensor(rng.choice(profiles.values, settings.negatives)))[
                0
            ]
            yield sampled_softmax(
                self.pick(queries, present), self.pick(embedded[:, 1:], present), negatives
            )

    def _fit_head(self, training: Training) -> None:
        rankings = training.sampler.training(), training.validation(labels=True)
        if any(ranking.candidates is None for ranking in rankings):
            return
        head, settings = self.network.head, self.settings
        with torch.no_grad():
            items = self.network.relevance.embed(self.tensor(np.arange(len(self.catalogue))))[0]
            taught, checked = (
                (
                    self._queries(each.cases.histories)[0],
                    self.tensor(each.candidates),
                    self.tensor(each.candidate_scores(self._signals)),
                )
                for each in rankings
            )

        def scores(queries: Tensor, candidates: Tensor, signals: Tensor) -> Tensor:
            own = (head.taste(queries)[:, None] @ items[candidates].mT)[:, 0]
            return own + torch.tensordot(head.weights, signals, 1)

        def losses(rngs: list[np.random.Generator]) -> Iterator[Tensor]:
            queries, candidates, signals = taught
            for rows in map(self.tensor, shuffled(len(queries), LABEL_BATCH, rngs[0])):
                batch = scores(queries[rows], candidates[rows], signals[:, rows])
                size = head.stretch.square().sum() + head.shift.square().sum()
                yield settings.shrinkage * size / len(queries) - batch.log_softmax(1)[:, 0].mean()

        @torch.no_grad()
        def validate() -> list[float]:
            batch = scores(*checked).cpu().numpy()
            return [metric("ndcg", *place(batch, batch[:, 0])).mean()]

        member = Member("serendipity", self.seed, training.journal)
        train(head, [member], losses, validate, LABEL_SCHEDULE, training.epochs)

    def _queries(self, histories: Ragged) -> tuple[Tensor, Tensor, Tensor]:
        recent = self.tensor(histories.last(self.settings.length))
        embedded, attention = self.network.relevance.embed(recent)
        queries = self.network.relevance.queries(embedded, attention, recent >= 0, 1)[:, 0]
        return queries, embedded, recent

    @torch.no_grad()
    def _relevance(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        embedded = self.network.relevance.embed(self.tensor(items))[0]
        return (self._queries(histories)[0] @ embedded.T).cpu().numpy()

    @torch.no_grad()
    def _signals(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        """By signal, history and item. Each is scaled to about the size of a logit."""
        network, wanted = self.network.relevance, self.tensor(items)
        (queries, past, recent), embedded = self._queries(histories), network.embed(wanted)[0]
        signals = np.zeros((len(FACET_OF_SIGNAL), len(histories), len(items)), np.float32)
        signals[0] = (self.network.head.taste(queries) @ embedded.T).cpu().numpy()
        signals[3] = (queries @ embedded.T).cpu().numpy()
        if self.settings.unexpectedness:
            eq11 = self.catalogue.unexpectedness
            together, smoothing = eq11.parts(histories, items)
            rows, columns = (together := together.tocoo()).coords
            # Eq. 11 less what it gives any item as rare that co-occurs with nothing.
            lift = np.log1p(together.data.clip(0) / (smoothing[rows] * eq11.prior[items[columns]]))
            signals[1, rows, columns] = -lift / 5
            signals[2, rows, columns] = -((lift / 5) ** 2)
        if self.settings.similarity:
            mean = F.normalize(masked_mean(network.content[recent], recent >= 0), dim=-1)
            signals[4] = (5 * mean @ network.content[wanted].T).cpu().numpy()
            signals[5] = _nearest(
                past[:, -NEAREST_ITEMS:], recent[:, -NEAREST_ITEMS:] >= 0, embedded
            )
        return signals

    def facets(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        weights = np.eye(3, dtype=np.float32)[:, FACET_OF_SIGNAL] * self._weights()
        return np.tensordot(weights, self._signals(histories, items), 1)

    def score(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        weights = self._weights()
        if np.count_nonzero(weights) == 2:
            return self._relevance(histories, items)
        return np.tensordot(weights, self._signals(histories, items), 1)

    def _weights(self) -> np.ndarray:
        return self.network.head.weights.detach().cpu().numpy()

    def ablations(self) -> dict[str, np.ndarray]:
        kept = {
            "Full model": (1, 1, 1),
            "w/o Unexp": (1, 0, 1),
            "w/o Rel": (1, 1, 0),
            "w/o Seren": (0, 1, 1),
        }
        return {name: np.array(weights, np.float32) for name, weights in kept.items()}


def _nearest(past: Tensor, present: Tensor, items: Tensor) -> np.ndarray:
    """A soft maximum of the cosines between each item and the history's items."""
    parts = [
        masked_mean((past @ part.T).mul_(NEAREST_SHARPNESS).exp_(), present).log_()
        for part in items.split(CHUNK_PAIRS // len(past) + 1)
    ]
    return torch.cat(parts, dim=1).cpu().numpy()


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
