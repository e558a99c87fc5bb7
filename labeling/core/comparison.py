"""How well one set of yes-or-no labels agrees with another."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from labeling.core.shares import wilson

K = TypeVar("K")
Interval = tuple[float, float]
DRAWS = 20_000


class Confusion(NamedTuple):
    """Reviews by A's label and then B's. A figure that they do not define is None.

    >>> found = Confusion(yes_yes=20, yes_no=5, no_yes=10, no_no=15)
    >>> found.agreement, round(found.kappa, 3), found.precision, round(found.recall, 3)
    (0.7, 0.4, 0.8, 0.667)
    """

    yes_yes: int
    yes_no: int
    no_yes: int
    no_no: int

    @property
    def reviews(self) -> int:
        return sum(self)

    @property
    def kappa(self) -> float | None:
        """Cohen's (1960). None if both gave one and the same answer throughout."""
        beyond_chance, at_most = _kappa_fraction(*self)
        return beyond_chance / at_most if at_most else None

    @property
    def agreement(self) -> float | None:
        return (self.yes_yes + self.no_no) / self.reviews if self.reviews else None

    @property
    def precision(self) -> float | None:
        """Of A's yeses, the share that B confirms."""
        return self.yes_yes / (self.yes_yes + self.yes_no) if self.yes_yes or self.yes_no else None

    @property
    def recall(self) -> float | None:
        """Of B's yeses, the share that A finds."""
        return self.yes_yes / (self.yes_yes + self.no_yes) if self.yes_yes or self.no_yes else None

    def intervals(self) -> dict[str, Interval | None]:
        """95% intervals: Wilson's for the shares."""
        shares = {
            "agreement": (self.agreement, self.reviews),
            "precision": (self.precision, self.yes_yes + self.yes_no),
            "recall": (self.recall, self.yes_yes + self.no_yes),
        }
        return {"kappa": self._kappa_interval()} | {
            name: None if share is None else wilson(share, size)
            for name, (share, size) in shares.items()
        }

    def _kappa_interval(self) -> Interval | None:
        """From the four cells' posterior under Jeffreys' prior.

        The usual standard error is zero at perfect agreement, however few the reviews.
        """
        import numpy as np

        if (kappa := self.kappa) is None:
            return None
        cells = np.random.default_rng(0).dirichlet(np.add(self, 0.5), DRAWS)
        low, high = np.quantile(np.divide(*_kappa_fraction(*cells.T)), [0.025, 0.975])
        return min(float(low), kappa), max(float(high), kappa)


def _kappa_fraction(
    both: float, only_a: float, only_b: float, neither: float
) -> tuple[float, float]:
    return (
        2 * (both * neither - only_a * only_b),
        (both + only_a) * (only_a + neither) + (both + only_b) * (only_b + neither),
    )


def confusion(a: Mapping[K, bool], b: Mapping[K, bool]) -> Confusion:
    """Over the reviews that both have labelled."""
    pairs = Counter((label, b[key]) for key, label in a.items() if key in b)
    return Confusion(pairs[True, True], pairs[True, False], pairs[False, True], pairs[False, False])
