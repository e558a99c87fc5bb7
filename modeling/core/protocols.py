"""Which items a case's positive is ranked against.

`uniform` draws 99 items at random, as the paper does. Held-out items are far more often unseen
than random ones, so rarity alone scores well there. `matched` draws 99 items that training
cannot tell from the positive by how often they occur. `full` takes the whole catalogue.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from jobs.errors import UserError
from modeling.core.config import NEXT_ITEM
from modeling.core.folds import Cases, Fold
from modeling.core.metrics import metric, place
from modeling.core.ragged import Ragged

NEGATIVES = 99
# Chance is 0.10. Past twice that, the negatives are not matched in any useful sense.
MAX_SHORTCUT_HIT_RATE = 0.2
MIN_FULL_CANDIDATES = 20
CHUNK_SCORES = 2**24
CHUNK_CASES = 32

Scorer = Callable[[Ragged, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Ranking:
    """Cases with their candidates: the positive in column 0, or None for every allowed item.

    `pools` counts the items that each case's negatives could be drawn from.
    """

    cases: Cases
    allowed: np.ndarray
    candidates: np.ndarray | None
    pools: np.ndarray

    def permitted(self, rows: np.ndarray) -> np.ndarray:
        """For some cases, which items may be ranked: the allowed ones that are not the user's."""
        cases = self.cases.take(rows)
        permitted = np.tile(self.allowed, (len(rows), 1))
        permitted[cases.excluded.owners, cases.excluded.values] = False
        permitted[np.arange(len(rows)), cases.items] = True
        return permitted

    def chunks(self) -> Iterator[np.ndarray]:
        """The cases in groups small enough to score against every item at once."""
        return chunks(len(self.cases), min(1024, CHUNK_SCORES // len(self.allowed) + 1))

    def places(self, score: Scorer) -> tuple[np.ndarray, np.ndarray]:
        """For each case, how many candidates `score` puts above the positive, and level with it."""
        above, tied = self.mixed_places(lambda *args: score(*args)[None], np.ones((1, 1)))[0]
        return above, tied

    def mixed_places(self, facets: Scorer, weights: np.ndarray) -> np.ndarray:
        """The same for each row of `weights`, which mixes scores that `facets` computes once."""
        weights = weights.astype(np.float32)
        if self.candidates is not None:
            mixes = np.tensordot(weights, self.candidate_scores(facets), 1)
            return np.array([place(scores, scores[:, 0]) for scores in mixes])
        parts = []
        for rows in self.chunks():
            scores = facets(self.cases.histories.take(rows), np.arange(len(self.allowed)))
            parts.append([self.place(rows, np.einsum("f,fhi->hi", row, scores)) for row in weights])
        return np.concatenate(parts, axis=-1)

    def place(self, rows: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for some cases, given their scores for every item."""
        return place(
            self.restrict(rows, scores), scores[np.arange(len(rows)), self.cases.items[rows]]
        )

    def restrict(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if self.candidates is None:
            return np.where(self.permitted(rows), scores, -np.inf)
        return np.take_along_axis(scores, self.candidates[rows], axis=1)

    def candidate_scores(self, score: Scorer) -> np.ndarray:
        """Scores by case and candidate, with any leading axes that `score` adds."""
        assert self.candidates is not None
        parts = []
        for rows in chunks(len(self.cases), CHUNK_CASES):
            items, columns = np.unique(self.candidates[rows], return_inverse=True)
            scores = score(self.cases.histories.take(rows), items)
            parts.append(scores[..., np.arange(len(rows))[:, None], columns.reshape(len(rows), -1)])
        return np.concatenate(parts, axis=-2)


class Sampler:
    """Draws one fold's negatives. `described` marks the items that have a vector."""

    def __init__(self, fold: Fold, described: np.ndarray, seed: int) -> None:
        self.fold = fold
        self.seed = seed
        self.alike = fold.counts * 2 + described
        self.strata = fold.targets * (self.alike.max() + 1) + self.alike

    def test(self, target: str) -> dict[str, Ranking]:
        """A ranking for each protocol that the catalogue is large enough for."""
        cases, everything = self.fold.test[target], np.ones(len(self.strata), bool)
        full = _full(cases, everything)
        rankings = {}
        if full.pools.min(initial=NEGATIVES) >= NEGATIVES:
            rankings["matched"] = self._draw(cases, everything, self.strata)
            rankings["uniform"] = self._draw(cases, everything, np.zeros_like(self.strata))
        return rankings | {"full": full}

    def validation(self, target: str) -> Ranking:
        cases, allowed = self.fold.validation[target], self.fold.validation_items
        if target == NEXT_ITEM:
            return _full(cases, allowed)
        return self._practice(cases, allowed, self.strata)

    def training(self) -> Ranking:
        """The training cases among seen items that occur as often as their targets."""
        return self._practice(self.fold.train, self.fold.seen, self.alike)

    def _practice(self, cases: Cases, allowed: np.ndarray, strata: np.ndarray) -> Ranking:
        full = _full(cases, allowed)
        enough = full.pools.min(initial=NEGATIVES) >= NEGATIVES
        return self._draw(cases, allowed, strata) if enough else full

    def shortcuts(self, ranking: Ranking) -> np.ndarray:
        """HR@10 per case of four scorers that know nothing of the user, one in each column."""
        candidates = ranking.candidates
        counts, targets = self.fold.counts[candidates], self.fold.targets[candidates] * 1
        scorers = (counts, -counts, targets, -targets)
        return np.stack([metric("hr@10", *place(each, each[:, 0])) for each in scorers], axis=1)

    def _draw(self, cases: Cases, allowed: np.ndarray, strata: np.ndarray) -> Ranking:
        rng = np.random.default_rng([self.seed, self.fold.number, int(cases.users.sum())])
        order = rng.permutation(np.flatnonzero(allowed))
        order = order[np.argsort(strata[order], kind="stable")]
        lows = np.searchsorted(strata[order], strata[cases.items], "left")
        highs = np.searchsorted(strata[order], strata[cases.items], "right")
        spots = np.full(len(allowed), -1)
        spots[order] = np.arange(len(order))
        candidates = np.empty((len(cases), 1 + NEGATIVES), np.int64)
        candidates[:, 0] = cases.items
        pools = np.empty(len(cases), np.int64)
        for case, item in enumerate(cases.items):
            taken = np.unique(spots[np.append(cases.excluded[case], item)])
            taken = taken[taken >= 0]
            # From here on, places are counted in the order with the user's own items taken out.
            low = lows[case] - taken.searchsorted(lows[case])
            high = highs[case] - taken.searchsorted(highs[case])
            pools[case] = high - low
            if high - low >= NEGATIVES:
                picks = low + rng.choice(high - low, NEGATIVES, replace=False)
            else:
                # The nearest items fill up. A random offset keeps the positive's place among
                # them uniform; a centred window would push every count scorer below chance.
                start = rng.integers(high - NEGATIVES, low + 1)
                start = min(max(start, 0), len(order) - len(taken) - NEGATIVES)
                picks = start + np.arange(NEGATIVES)
            skipped = (taken - np.arange(len(taken))).searchsorted(picks, "right")
            candidates[case, 1:] = order[picks + skipped]
        return Ranking(cases, allowed, candidates, pools)


def _full(cases: Cases, allowed: np.ndarray) -> Ranking:
    own = cases.excluded.keep(cases.excluded.values != cases.items[cases.excluded.owners])
    blocked = own.matrix(len(allowed)) @ allowed.astype(np.float32)
    return Ranking(cases, allowed, None, allowed.sum() - 1 - blocked.astype(np.int64))


def chunks(count: int, size: int) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def check_catalogue(folds: list[Fold]) -> None:
    """Refuse data on which no protocol would mean anything."""
    everything = np.ones(len(folds[0].counts), bool)
    fewest = min(
        _full(cases, everything).pools.min(initial=len(everything))
        for fold in folds
        for cases in fold.test.values()
    )
    if fewest < MIN_FULL_CANDIDATES:
        raise UserError(
            f"Too few items to rank: some user has only {fewest} items left that they have not "
            f"reviewed, and {MIN_FULL_CANDIDATES} are needed."
        )
