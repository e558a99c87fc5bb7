"""An approximation of HAES (Li et al., CIKM 2019), from its authors' code but not their paper.

HAES wants the right genre and a moderate link to the user. A GRU predicts the next genres. An
item's link is the mean of its relevance and of elasticity: how widely the user ranges, and how
widely the item appeals. The closer that link is to the average link, the better.

The original keeps a few predicted genres and orders their items by the link. This adds the two,
with the weight `mix`. Its genres are an item's categories and its nearest clusters of content,
so it needs no categories. Relevance takes one step from the history, where the original takes
the strongest path of any length, and it does not weigh ratings.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from modeling.core.data.catalogue import Catalogue, unit
from modeling.core.data.ragged import Ragged
from modeling.core.recommender import Training
from modeling.core.training.layers import Dropout, masked_mean
from modeling.core.training.neural import NetworkSettings, NextItem

CLUSTERS = 64
CLUSTERS_PER_ITEM = 3
MAX_CATEGORIES = 64
SAMPLED_ITEMS = 10_000
SAMPLED_USERS = 100
START_LOGIT = 20.0


@dataclass(frozen=True)
class HAESSettings(NetworkSettings):
    mix: float = 1.0


class GenreNetwork(nn.Module):
    """Reads the genres of a history, and gives each genre a logit."""

    wide = False
    centres: Tensor
    genres: Tensor

    def __init__(self, catalogue: Catalogue, settings: HAESSettings) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(CLUSTERS, catalogue.dimensions))
        self.register_buffer("genres", torch.empty(0), persistent=False)
        size = CLUSTERS + len(_common_categories(catalogue))
        self.gru = nn.GRU(size, settings.width, batch_first=True)
        self.drop = Dropout(settings.dropout)
        self.out = nn.Linear(settings.width, size)
        # Untrained, it expects the genres that the history has most of.
        self.habit = nn.Parameter(torch.eye(size))

    def encode(self, histories: Tensor) -> Tensor:
        # The GRU starts at the first item, so the padding must follow the items.
        histories = histories.gather(1, (histories < 0).to(torch.uint8).argsort(dim=1, stable=True))
        present, genres = histories >= 0, self.genres[histories]
        last = (present.cumsum(1) == present.sum(1, keepdim=True)) & present
        state = masked_mean(self.gru(genres)[0], last)
        return self.out(self.drop(state)) + START_LOGIT * masked_mean(genres, present) @ self.habit

    def match(self, state: Tensor, items: Tensor) -> Tensor:
        return state @ self.genres[items].T


class HAES(NextItem):
    defaults = HAESSettings()
    tuning = ({"width": 128}, {"length": 50}, {"mix": 5.0})

    def build(self) -> nn.Module:
        return GenreNetwork(self.catalogue, self.settings)

    def fit(self, training: Training) -> None:
        self._set_genres(_cluster_centres(self.catalogue))
        super().fit(training)

    def restore(self, state: dict[str, np.ndarray]) -> None:
        super().restore(state)
        self._set_genres(state["centres"])

    def _set_genres(self, centres: np.ndarray) -> None:
        self.genres = _genres(self.catalogue, centres)
        shares = self.genres / self.genres.sum(axis=1, keepdims=True).clip(1)
        self.network.centres.copy_(self.tensor(centres))
        self.network.genres = self.tensor(shares.astype(np.float32))

    def score(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        closeness = 1 - np.abs(self._links(histories, items) - self._average_link)
        return super().score(histories, items) + self.settings.mix * closeness

    def _links(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        ranges = self._ranges(histories) / self._profile_ranges.max(initial=1)
        elasticity = (ranges[:, None] + self._appeal[items]) / 2
        return ((elasticity + self._relevance(histories, items)) / 2).astype(np.float32)

    def _ranges(self, histories: Ragged) -> np.ndarray:
        """How many genres each history has."""
        return np.array([self.genres[histories[n]].any(0).sum() for n in range(len(histories))])

    def _relevance(self, histories: Ragged, items: np.ndarray) -> np.ndarray:
        """The largest share of any recent item's reviewers who also reviewed the item."""
        counted = self.catalogue.unexpectedness
        wanted = counted.by_item[items].T.tocsr()
        relevance = np.zeros((len(histories), len(items)), np.float32)
        for row, strongest in enumerate(relevance):
            recent = histories[row][-self.settings.length :]
            shared = sparse.coo_array(counted.by_item[recent] @ wanted)
            np.maximum.at(strongest, shared.col, shared.data / counted.counts[recent[shared.row]])
        return relevance

    @cached_property
    def _profile_ranges(self) -> np.ndarray:
        return self._ranges(self.catalogue.profiles)

    @cached_property
    def _appeal(self) -> np.ndarray:
        """From an item's number of genres, and from how widely its reviewers range."""
        audience = self.catalogue.unexpectedness.by_item @ self._profile_ranges
        parts = self.genres.sum(axis=1), audience
        return np.mean([each / each[self.catalogue.seen].max(initial=1) for each in parts], axis=0)

    @cached_property
    def _average_link(self) -> float:
        profiles = self.catalogue.profiles
        users = np.random.default_rng(0).permutation(np.flatnonzero(profiles.lengths))
        return float(self._links(profiles.take(users[:SAMPLED_USERS]), self.catalogue.seen).mean())


def _common_categories(catalogue: Catalogue) -> list[str]:
    counts = Counter(name for item in catalogue.seen for name in catalogue.category_names[item])
    return [name for name, _ in counts.most_common(MAX_CATEGORIES)]


def _cluster_centres(catalogue: Catalogue) -> np.ndarray:
    """Rows beyond the number of distinct vectors stay zero."""
    from sklearn.cluster import KMeans

    items = np.random.default_rng(0).permutation(catalogue.seen)[:SAMPLED_ITEMS]
    vectors = catalogue.content[items[catalogue.described[items]]]
    centres = np.zeros((CLUSTERS, catalogue.dimensions), np.float32)
    if count := min(CLUSTERS, len(np.unique(vectors.round(3), axis=0))):
        clusters = KMeans(count, max_iter=20, random_state=0).fit(vectors)
        centres[:count] = unit(clusters.cluster_centers_)
    return centres


def _genres(catalogue: Catalogue, centres: np.ndarray) -> np.ndarray:
    """By item and genre, whether the item has it."""
    columns = {name: number for number, name in enumerate(_common_categories(catalogue))}
    listed = [[columns[n] for n in names if n in columns] for names in catalogue.category_names]
    nearness = catalogue.content @ centres.T
    least = np.partition(nearness, -CLUSTERS_PER_ITEM, axis=1)[:, -CLUSTERS_PER_ITEM, None]
    by_category = Ragged.of(listed).matrix(len(columns)).astype(bool).toarray()
    return np.hstack([(nearness >= least) & (nearness > 0), by_category])
