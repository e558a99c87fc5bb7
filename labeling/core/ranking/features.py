"""What the ranker reads of some texts. Words are hashed, so that scoring needs no vocabulary."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import log_expit

from urcw.core.sentences import Sentences

BITS = 21
COLUMNS = 2**BITS
# Added to a text's length, so that a few words do not weigh as much as a whole review.
PADDING = 20


class Features:
    """The matrices count words, and may hold one cell in several parts."""

    def __init__(self, sentences: Sentences) -> None:
        self.sentences = sentences
        self.firsts = sentences.text_starts[:-1]
        self.owners = sentences.owners
        words, starts = sentences.words, sentences.sentence_starts
        ones = np.ones(len(words), np.float32)

        def counts(hashes: np.ndarray, rows: np.ndarray) -> sparse.csr_array:
            return sparse.csr_array((ones, hashes, rows), shape=(len(rows) - 1, COLUMNS))

        # Each word with the one before it. A sentence's first word pairs with its start.
        pairs = np.roll(words, 1)
        pairs[starts[:-1]] = 2
        pairs *= np.uint32(2654435761)
        pairs += words
        pairs >>= 32 - BITS
        singles = (words >> 32 - BITS).view(np.int32)
        self.words, self.pairs = counts(singles, starts), counts(pairs.view(np.int32), starts)
        self.text_words = counts(singles, starts[sentences.text_starts])
        self.text_scale = 1 / np.sqrt(np.diff(self.text_words.indptr) + PADDING)

    def terms(self) -> sparse.csr_array:
        """Each sentence's words and pairs."""
        return self.words + self.pairs

    @cached_property
    def places(self) -> np.ndarray:
        """For each sentence: how late it stands, whether it is the first, and its length."""
        number = (np.arange(len(self.owners)) - self.firsts[self.owners]).astype(np.float32)
        length = np.diff(self.sentences.sentence_starts).astype(np.float32)
        return np.stack([np.log1p(number), number == 0, np.log(length / 12)], axis=1)

    def summary(self, tone: np.ndarray) -> np.ndarray:
        """For each text: how far its tone speaks against it, the tone itself, and its length."""
        sentences = np.diff(self.sentences.text_starts)
        return np.stack([log_expit(2 * tone), tone, np.log(sentences)], axis=1)

    def pool(self, values: np.ndarray, sharpness: float) -> tuple[np.ndarray, np.ndarray]:
        """A soft maximum of each text's sentences, and each sentence's share in it."""
        best = np.maximum.reduceat(values, self.firsts)
        shares = np.exp(sharpness * (values - best[self.owners]))
        totals = np.add.reduceat(shares, self.firsts)
        return best + np.log(totals) / sharpness, shares / totals[self.owners]
