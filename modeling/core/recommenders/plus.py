"""SerenEnhance-plus: the paper's three facets, each built to learn from what there is.

Relevance is pre-trained on every step of every history with sampled softmax, on whitened vectors.
Unexpectedness is Eq. 11 itself, not a tower that imitates it. The labels, which are few, teach
only how to weigh these signals, and a small serendipity term of their own.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling.core.data.ragged import Ragged
from modeling.core.evaluation.metrics import above_and_tied, metric
from modeling.core.evaluation.protocols import Ranking
from modeling.core.recommender import Faceted, Training
from modeling.core.recommenders.plus_network import Head, PlusSettings, Relevance, nearest
from modeling.core.training.batches import shuffled, windows
from modeling.core.training.neural import TorchRecommender, log_sum_exp
from modeling.core.training.trainer import Member, Schedule, train

# For each signal, its facet and the weight that it has before the labels are seen.
SIGNALS = {
    "serendipity": (0, 1.0),
    "surprise": (1, 0.0),
    "surprise squared": (1, 0.0),
    "learned relevance": (2, 1.0),
    "mean content": (2, 0.0),
    "nearest content": (2, 0.0),
}
SIGNAL_FACETS, START_WEIGHTS = zip(*SIGNALS.values(), strict=True)
ABLATIONS = {
    "Full model": (1, 1, 1),
    "w/o Unexp": (1, 0, 1),
    "w/o Rel": (1, 1, 0),
    "w/o Seren": (0, 1, 1),
}
LABEL_SCHEDULE = Schedule(learning_rate=0.02, epochs=30, patience=10)
LABEL_BATCH = 128


class SerenEnhancePlus(TorchRecommender, Faceted):
    defaults = PlusSettings()
    tuning = ({"dropout": 0.3}, {"learning_rate": 0.001}, {"length": 50})

    def build(self) -> nn.Module:
        relevance = Relevance(self.catalogue, self.settings)
        head = Head(self.catalogue.dimensions, START_WEIGHTS)
        return nn.ModuleDict({"relevance": relevance, "head": head})

    def fit(self, training: Training) -> None:
        if self.settings.pretrain:
            train(
                self.network.relevance,
                [Member("relevance", self.seed, training.journal)],
                lambda rngs: self._relevance_losses(rngs[0]),
                lambda: [training.validate(self.score, labels=False)],
                self.settings,
                training.epochs,
            )
        if training.has_labels:
            rankings = training.sampler.training(), training.validation(labels=True)
            # A catalogue too small to draw negatives from leaves the weights as they start.
            if all(each.candidates is not None for each in rankings):
                self._fit_head(training, *rankings)

    def _relevance_losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        profiles, settings = self.catalogue.profiles, self.settings
        for window in windows(profiles, settings.length, settings.batch, rng):
            # Drawn by popularity, so that the network learns taste and not counts.
            negatives = self.tensor(rng.choice(profiles.values, settings.negatives))
            right, wrong = self.network.relevance.step_scores(self.tensor(window), negatives)
            if settings.softmax:
                losses = F.softplus(log_sum_exp(wrong) - right)
            else:
                losses = F.softplus(wrong - right[..., None]).mean(-1)
            yield self.pick(losses, window[:, :-1] >= 0).mean()

    def _fit_head(self, training: Training, taught: Ranking, checked: Ranking) -> None:
        head = self.network.head
        with torch.no_grad():
            items = self.network.relevance.embed(self.tensor(np.arange(len(self.catalogue))))[0]
        queries, candidates, signals = self._head_inputs(taught)
        validation = self._head_inputs(checked)

        def scores(queries: Tensor, candidates: Tensor, signals: Tensor) -> Tensor:
            own = (head.taste(queries)[:, None] @ items[candidates].mT)[:, 0]
            return own + torch.tensordot(head.weights, signals, 1)

        def losses(rngs: list[np.random.Generator]) -> Iterator[Tensor]:
            for rows in map(self.tensor, shuffled(len(queries), LABEL_BATCH, rngs[0])):
                batch = scores(queries[rows], candidates[rows], signals[:, rows])
                size = head.stretch.square().sum() + head.shift.square().sum()
                penalty = self.settings.shrinkage * size / len(queries)
                yield penalty - batch.log_softmax(1)[:, 0].mean()

        @torch.no_grad()
        def validate() -> list[float]:
            batch = scores(*validation).cpu().numpy()
            return [metric("ndcg", *above_and_tied(batch, batch[:, 0])).mean()]

        member = Member("serendipity", self.seed, training.journal)
        train(head, [member], losses, validate, LABEL_SCHEDULE, training.epochs)

    @torch.no_grad()
    def _head_inputs(self, ranking: Ranking) -> tuple[Tensor, Tensor, Tensor]:
        """Each case's query, its candidates, and their signals."""
        queries = self._read(ranking.cases.histories)[0]
        candidates = self.tensor(np.asarray(ranking.candidates))
        return queries, candidates, self.tensor(ranking.candidate_scores(self._signals))

    def _read(self, histories: Ragged) -> tuple[Tensor, ...]:
        recent = self.tensor(histories.last(self.settings.length))
        past, attention = self.network.relevance.embed(recent)
        queries, weights = self.network.relevance.read(past, attention, recent >= 0, 1)
        return queries[:, 0], weights[:, 0], past, recent

    @torch.no_grad()
    def _signals(
        self, histories: Ragged, items: np.ndarray, *, only_learned: bool = False
    ) -> np.ndarray:
        """By signal, history and item. Each is scaled to about the size of a logit."""
        network, wanted = self.network.relevance, self.tensor(items)
        queries, weights, past, recent = self._read(histories)
        embedded = network.embed(wanted)[0]
        learned = queries @ embedded.T
        if self.settings.similarity:
            learned += network.nearness * nearest(past, weights, embedded)
        if only_learned:
            return learned.cpu().numpy()
        signals = np.zeros((len(SIGNALS), len(histories), len(items)), np.float32)
        signals[0] = (self.network.head.taste(queries) @ embedded.T).cpu()
        signals[1] = self._surprise(histories, items)
        signals[2] = -(signals[1] ** 2)
        signals[3] = learned.cpu()
        if self.settings.similarity:
            content, own = network.content[wanted], network.content[recent]
            evenly = F.normalize((recent >= 0).float(), p=1)
            signals[4] = (5 * F.normalize((evenly[:, None] @ own)[:, 0]) @ content.T).cpu()
            signals[5] = nearest(own, weights, content).cpu()
        return signals

    def _surprise(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        """Eq. 11, less what it gives an item as rare that co-occurs with nothing."""
        together, smoothing = self.catalogue.unexpectedness.parts(histories, items)
        return np.log1p(together / smoothing) / -5

    def facets(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        weights = np.eye(3, dtype=np.float32)[:, SIGNAL_FACETS] * self._weights()
        return np.tensordot(weights, self._signals(histories, items), 1)

    def score(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        weights = self._weights()
        if tuple(weights) == START_WEIGHTS:
            return self._signals(histories, items, only_learned=True)
        return np.tensordot(weights, self._signals(histories, items), 1)

    def _weights(self) -> np.ndarray:
        return self.network.head.weights.detach().cpu().numpy()

    def ablations(self) -> dict[str, np.ndarray]:
        return {name: np.array(weights, np.float32) for name, weights in ABLATIONS.items()}

    def choices(self) -> dict[str, float]:
        weights = zip(SIGNALS, self._weights().tolist(), strict=True)
        return {name: round(weight, 2) for name, weight in weights if name != "serendipity"}
