"""Models as a researcher would write them."""

import numpy as np

from modeling.api import Recommender


class Neighbours(Recommender):
    """Items that the same users reviewed."""

    def score(self, histories, items):
        print("Anything printed must not disturb the run.")
        users = self.catalogue.profiles.matrix(len(self.catalogue))
        return (histories.matrix(len(self.catalogue)) @ users.T @ users[:, items]).toarray()


class NotNumbers(Recommender):
    def score(self, histories, items):
        return np.full((len(histories), len(items)), np.nan)


class Greedy(Recommender):
    def fit(self, training):
        np.empty(2**60, np.uint8)
