"""How many positives a corpus holds, from the votes on a discovery batch.

Each random draw gives an unbiased estimate of its own (Des Raj, 1956): the positives among the
reviews taken before it, plus one over its chance if it is a positive. These are averaged.

A review enters not by its label but by its probability given its votes, since at a prevalence of
1% a crowd's few false yeses would outnumber the positives. The crowd's two error rates and each
group's prevalence are fitted to the votes by EM (Dawid and Skene, 1979). That takes errors to be
independent: a review that fools everybody counts as they say.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from labeling.core.shares import Z

# Later draws count more, because fewer positives are left for them to vary by.
TILT = 0.5
# The upper bound allows for this many positives more than the sample has met. Otherwise a sample
# that met none in the low ranks would be certain that there are none.
UNMET = 0.5
# Before any votes, a crowd is taken to be right this often, with the weight of so many votes.
RIGHT, RIGHT_VOTES = 0.85, 10
STEPS, TRIALS = 200, 4_000


class Seen(NamedTuple):
    """Arrays with an entry for each review, in the order in which the reviews were taken."""

    chance: np.ndarray
    """Of the draw that gave it. NaN if it was not drawn at random for this estimate."""
    group: np.ndarray
    """Reviews that were about equally likely to be positive share a number."""
    yeses: np.ndarray
    votes: np.ndarray
    known: np.ndarray
    """1 or 0 where a researcher has decided, and otherwise NaN."""


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def groups(chance: np.ndarray) -> np.ndarray:
    """For one batch: picks by the doubling of their place, and draws by the halving of chance."""
    drawn = ~np.isnan(chance)
    places = np.log2(np.cumsum(~drawn) / 25 + 1)
    halvings = -np.log2(np.where(drawn, chance, 1))
    return np.where(drawn, 2 * halvings.astype(int) + 1, 2 * places.astype(int))


def probabilities(seen: Seen) -> np.ndarray:
    """Each review's probability of being a positive."""
    table = np.column_stack([seen.group, seen.yeses, seen.votes, np.nan_to_num(seen.known, nan=-1)])
    kinds, kind, counts = np.unique(table, axis=0, return_inverse=True, return_counts=True)
    _, group = np.unique(kinds[:, 0], return_inverse=True)
    yeses, votes, known = kinds[:, 1:].T
    noes, judged = votes - yeses, counts * ((votes > 0) | (known >= 0))
    likely = np.where(known >= 0, known, yeses > noes)
    for _ in range(STEPS):
        finds = _right(counts * likely, yeses, votes)
        rejects = _right(counts * (1 - likely), noes, votes)
        prevalence = (np.bincount(group, judged * likely) + 0.1) / (np.bincount(group, judged) + 1)
        odds = logit(prevalence)[group]
        odds += yeses * np.log(finds / (1 - rejects)) + noes * np.log((1 - finds) / rejects)
        likely = np.where(known >= 0, known, expit(odds))
    return likely[kind.ravel()]


def _right(weights: np.ndarray, right: np.ndarray, votes: np.ndarray) -> float:
    return float((weights @ right + RIGHT * RIGHT_VOTES) / (weights @ votes + RIGHT_VOTES))


def has_draws(seen: Seen) -> bool:
    return bool(_draws(seen).any())


def _draws(seen: Seen) -> np.ndarray:
    """A draw counts from its first vote on. Waiting for its label would favour the quick noes."""
    return ~np.isnan(seen.chance) & ((seen.votes > 0) | ~np.isnan(seen.known))


@dataclass(frozen=True)
class Estimate:
    likely: np.ndarray
    """Each review's probability of being a positive."""
    read: np.ndarray
    """Whether anyone has judged it."""
    own_weight: np.ndarray
    """How much it counts for itself: the share of the draws that came after it."""
    draw_weight: np.ndarray
    """How many reviews it stands for as a draw."""
    most: int
    """The size of the corpus."""

    @classmethod
    def of(cls, seen: Seen, most: int) -> "Estimate":
        """Only if `has_draws`."""
        draws = _draws(seen)
        shares = np.where(draws, np.cumsum(draws) ** TILT, 0.0)
        shares /= shares.sum()
        return cls(
            likely=probabilities(seen),
            read=(seen.votes > 0) | ~np.isnan(seen.known),
            own_weight=(1 - np.cumsum(shares)).clip(0),
            draw_weight=np.where(draws, shares / seen.chance, 0),
            most=most,
        )

    @property
    def draws(self) -> int:
        return int(np.count_nonzero(self.draw_weight))

    def positives(self) -> Interval:
        """In the whole corpus, with a 95% interval. There are no fewer than were read."""
        everything = np.ones(len(self.likely), bool)
        value, _, high = _interval(*self._count(everything, seed=0))
        low = _interval(*self._count(everything, seed=0, unmet=0)).low
        read = self.likely[self.read]
        least = read.sum() - Z * np.sqrt(read @ (1 - read))
        return Interval(*(float(min(x, self.most)) for x in (value, max(low, least, 0), high)))

    def recall(self, found: np.ndarray) -> Interval:
        """The share of the corpus's positives that are among some judged reviews."""
        among = float(self.likely[found].sum())
        value, low, high = self.positives()
        return Interval(among / value, among / high, among / max(low, among, 1e-9))

    def share(self, having: np.ndarray) -> Interval:
        """The share of the corpus's positives that have some property, such as a keyword."""
        (part, parts), (rest, rests) = self._count(having, seed=1), self._count(~having, seed=2)
        parts = parts.clip(self.likely[having & self.read].sum() + 1e-9)
        rests = rests.clip(self.likely[~having & self.read].sum() + 1e-9)
        return _interval(part / (part + rest), parts / (parts + rests))

    def _count(
        self, which: np.ndarray, seed: int, unmet: float = UNMET
    ) -> tuple[float, np.ndarray]:
        """The positives that `which` stands for, and seeded trials of how many they might be.

        The draws' part is a weighted sum of rare events, so it gets a gamma distribution, as in
        Fay and Feuer (1997).
        """
        rng = np.random.default_rng(seed)
        likely, own, stands_for = (
            self.likely[which],
            self.own_weight[which],
            self.draw_weight[which],
        )
        trials = rng.normal(likely @ own, np.sqrt(likely * (1 - likely) @ own**2), TRIALS)
        events = likely + unmet / self.draws
        if mean := events @ stands_for:
            variance = events @ stands_for**2
            trials += rng.gamma(mean**2 / variance, variance / mean, TRIALS)
        return float(max(likely @ (own + stands_for), likely @ self.read[which])), trials


def _interval(value: float, trials: np.ndarray) -> Interval:
    low, high = np.quantile(trials, [0.025, 0.975]).tolist()
    return Interval(value, min(low, value), max(high, value))
