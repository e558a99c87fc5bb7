"""Put a re-ranker to work on a model's scores, and measure what its weight trades."""

from dataclasses import dataclass

import numpy as np

from modeling.core.config import LIST_SIZE
from modeling.core.data.folds import Cases
from modeling.core.data.ragged import Histories
from modeling.core.evaluation.survey import content_unexpectedness
from modeling.core.recommender import Recommender
from modeling.core.reranker import Reranker, shortlists

WEIGHTS = tuple(tenths / 10 for tenths in range(11))


@dataclass(frozen=True)
class Reranking:
    """Its methods take a row of `items` and of `scores` for each case."""

    reranker: Reranker
    weight: float
    depth: int

    @classmethod
    def of(cls, model: Recommender) -> "Reranking | None":
        if model.reranker_class is None:
            return None
        reranker, settings = model.reranker_class(model.catalogue), model.settings
        return cls(reranker, settings.rerank_weight, settings.rerank_depth)

    def rescore(self, histories: Histories, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Scores that put the shortlist in its new order, above the rest in their old one."""
        new = scores.astype(float)
        for rows, columns, shortlist in shortlists(histories, items, new, self.depth):
            size = columns.shape[1]
            order = self.reranker.checked_order(shortlist, self.weight, size)
            step = np.abs(shortlist.scores[:, :1]) + 1
            new[rows[:, None], np.take_along_axis(columns, order, 1)] = step * np.arange(
                size, 0, -1
            )
        return new

    def trade_off(self, cases: Cases, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """For each of `WEIGHTS`, two values by case.

        They are the number of items above the positive, up to the list's size, and the list's
        distance to the history.
        """
        found = np.empty((len(WEIGHTS), 2, len(cases)), np.float32)
        catalogue = self.reranker.catalogue
        for rows, _, shortlist in shortlists(
            cases.histories, items, scores.astype(float), self.depth
        ):
            for (above, distance), weight in zip(found, WEIGHTS, strict=True):
                order = self.reranker.checked_order(shortlist, weight, LIST_SIZE)
                lists = np.take_along_axis(shortlist.items, order, 1)
                hits = lists == cases.items[rows, None]
                above[rows] = np.where(hits.any(axis=1), hits.argmax(axis=1), LIST_SIZE)
                distance[rows] = content_unexpectedness(catalogue, shortlist.histories, lists)
        return found
