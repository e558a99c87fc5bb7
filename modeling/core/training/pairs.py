"""The positive and negative items that each of SerenEnhance's towers learns from."""

import numpy as np

from modeling.core.data.catalogue import Catalogue
from modeling.core.data.ragged import Ragged
from modeling.core.evaluation.protocols import Ranking
from modeling.core.recommender import Training

VALIDATION_PAIRS = 50
REDRAWS = 2


class Pairs:
    """Eq. 4's, Eq. 6's or Eq. 13's instances. Only serendipity's know a label."""

    def __init__(self, facet: str, catalogue: Catalogue, training: Training, seed: int) -> None:
        self.catalogue = catalogue
        cases = training.cases
        self.validation = training.validation(labels=facet == "serendipity")
        self.negatives: Ragged | None = None
        self.contrasts: np.ndarray | None = None
        if facet == "serendipity":
            self.histories, own = cases.histories, cases.excluded
            self.positives = Ragged.from_lengths(np.ones(len(cases), int), cases.items)
        else:
            profiles = catalogue.profiles.take(np.unique(cases.users))
            own = profiles.take(np.flatnonzero(profiles.lengths))
            self.histories = self.positives = own
        # A sorted number for each history and item of its user, which must not be its negative.
        self.own = np.sort(own.owners * len(catalogue) + own.values)
        if facet == "unexpectedness":
            rng = np.random.default_rng(seed)
            self.positives, self.negatives = catalogue.unexpectedness.extremes(self.histories, rng)
            self.contrasts = self._contrasts(self.validation, rng)

    def __len__(self) -> int:
        return len(self.histories)

    def draw(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """For each of `rows`, `count` positives and then as many negatives."""
        if self.negatives is None:
            negatives = self._unobserved(count, rng)
        else:
            negatives = self.negatives.sample(count, rng)
        return np.hstack([self.positives.sample(count, rng), negatives])[rows]

    def _unobserved(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random items for each history. One that turns out to be the user's is drawn again."""
        items = rng.choice(self.catalogue.seen, (len(self), count))
        suspects = np.arange(items.size)
        for _ in range(REDRAWS):
            keys = suspects // count * len(self.catalogue) + items.flat[suspects]
            nearest_own = self.own.take(self.own.searchsorted(keys), mode="clip")
            suspects = suspects[nearest_own == keys]
            items.flat[suspects] = rng.choice(self.catalogue.seen, len(suspects))
        return items

    def _contrasts(self, validation: Ranking, rng: np.random.Generator) -> np.ndarray:
        extremes = self.catalogue.unexpectedness.extremes(validation.cases.histories, rng)
        return np.hstack([each.sample(VALIDATION_PAIRS, rng) for each in extremes]).astype(np.int64)
