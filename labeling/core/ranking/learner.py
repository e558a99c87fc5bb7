"""Makes a ranker: first from cues and keywords alone, then again whenever there are new labels.

The first ranker is a logistic regression that tells the sentences that say what is sought from
those that only seem to, and from the corpus's ordinary sentences. Labels belong to whole reviews,
so they then move all weights at once, under a normal prior centred on the first ranker's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from jobs.errors import UserError
from labeling.core.ranking.cues import Cues
from labeling.core.ranking.features import COLUMNS, Features
from labeling.core.ranking.ranker import SHARPNESS, Ranker
from urcw.core.matching import mark_texts
from urcw.core.sentences import read_sentences, sentence_spans
from urcw.core.text import readable

ORDINARY_SENTENCES = 20_000
# What one sentence of each kind weighs, against 1 for a cue that says what is sought.
SEEMS_WEIGHT, ORDINARY_WEIGHT = 2.0, 0.05
# The keywords' matches together weigh as much as this many cues, since many are no positives.
MATCHES_WEIGHT = 10
FIRST_C = 1.0
# The first ranker's sentence values are surer than a review's label bears out.
FIRST_GAIN, TONE_WEIGHT = 0.7, 1.5
# Until labels say otherwise, a sentence counts a little less the later it stands.
LATENESS_WEIGHT = -0.25
# Standard deviations of the prior: how far labels may move each kind of weight.
TERM_SD, PLACE_SD, GAIN_SD, TEXT_SD, SUMMARY_SD, BIAS_SD = 1.5, 0.25, 0.25, 1.5, 0.25, 5.0
# Of the tone. In a corpus of texts that are all alike, the least difference would look extreme.
LEAST_SPREAD = 0.4
ITERATIONS = 60
RAREST, RARITY_POWER = 8, 1.75


class Learner:
    """Keep one for as long as its arguments hold: making it costs more than most rounds do.

    `background` is a random sample of the texts to be ranked, which shows what is ordinary.
    `matches` are sentences in which keywords matched, as `matching_sentences` gives them.
    """

    def __init__(self, cues: Cues, background: Sequence[str], matches: Sequence[str] = ()) -> None:
        ordinary = Features(read_sentences(background or [""]))
        terms = ordinary.terms()
        # Rare terms tell more, so the prior lets their weights go further.
        self._term_rarity = (_rarity(terms).clip(max=RAREST) / 6) ** RARITY_POWER
        self._word_rarity = _rarity(ordinary.text_words)
        self.prepared = bool(cues.says or matches)
        term_weights, bias = self._first_weights(cues, matches, terms)
        tone_weights = self._tone_weights(cues)
        tones = ordinary.text_words @ tone_weights * ordinary.text_scale
        spread = max(float(tones.std()), LEAST_SPREAD)
        self._first = Ranker(
            term_weights=FIRST_GAIN * term_weights,
            place_weights=np.array([LATENESS_WEIGHT, 0, 0], np.float32),
            tone_weights=tone_weights / spread,
            text_weights=np.zeros(COLUMNS, np.float32),
            summary_weights=np.array([TONE_WEIGHT, 0, 0]),
            usual_tone=float(tones.mean()) / spread,
            bias=FIRST_GAIN * bias,
        )

    def can_learn(self, labels: Mapping[str, bool]) -> bool:
        return self.prepared or len(set(labels.values())) == 2

    def learn(self, labels: Mapping[str, bool]) -> Ranker:
        """`labels` has the answer for each of some stored texts. It may be empty."""
        if not self.can_learn(labels):
            raise UserError(
                "The ranker has nothing to start from. Give the study sentences that say what it "
                "looks for, or give keywords that match, or one positive and one negative example."
            )
        if not labels:
            return self._first
        first, features = self._first, Features(read_sentences(list(labels)))
        terms, term_columns = _used(features.terms(), TERM_SD * self._term_rarity)
        words, word_columns = _used(features.text_words, TEXT_SD * self._word_rarity)
        values, summary = first.values(features), features.summary(first.tone(features))
        # The gain scales all that the cues have taught at once.
        taught = values - features.places @ first.place_weights
        of_sentences = [terms, PLACE_SD * features.places, GAIN_SD * taught[:, None]]
        of_texts = [
            words * features.text_scale[:, None],
            SUMMARY_SD * summary,
            np.full((len(labels), 1), BIAS_SD),
        ]
        offsets = summary @ first.summary_weights + first.bias
        answers = np.fromiter(labels.values(), float)
        term, place, gain, word, whole, bias = _fit(
            features, values, offsets, of_sentences, of_texts, answers
        )
        term_weights = first.term_weights * np.float32(1 + GAIN_SD * gain[0])
        term_weights[term_columns] += TERM_SD * self._term_rarity[term_columns] * term
        text_weights = np.zeros(COLUMNS, np.float32)
        text_weights[word_columns] = TEXT_SD * self._word_rarity[word_columns] * word
        return replace(
            first,
            term_weights=term_weights,
            place_weights=(first.place_weights + PLACE_SD * place).astype(np.float32),
            text_weights=text_weights,
            summary_weights=first.summary_weights + SUMMARY_SD * whole,
            bias=first.bias + BIAS_SD * bias[0],
        )

    def _first_weights(
        self, cues: Cues, matches: Sequence[str], ordinary: sparse.csr_array
    ) -> tuple[np.ndarray, float]:
        weights = np.zeros(COLUMNS, np.float32)
        if not self.prepared:
            return weights, 0.0
        known = Features(read_sentences([*cues.says, *matches, *cues.seems]))
        kinds = np.repeat([0, 1, 2], [len(cues.says), len(matches), len(cues.seems)])[known.owners]
        drawn = np.random.default_rng(0).permutation(ordinary.shape[0])[:ORDINARY_SENTENCES]
        kinds = np.append(kinds, np.full(len(drawn), 3))
        match_weight = min(MATCHES_WEIGHT / max(len(matches), 1), 1)
        importance = np.array([1, match_weight, SEEMS_WEIGHT, ORDINARY_WEIGHT])[kinds]
        # Terms that only ordinary sentences have say nothing, and keep a weight of 0.
        columns = np.unique(known.terms().indices)
        table = sparse.vstack([known.terms(), ordinary[drawn]], "csr")[:, columns]
        model = LogisticRegression(
            C=FIRST_C, solver="liblinear", intercept_scaling=5, tol=1e-3, random_state=0
        )
        model.fit(table * self._term_rarity[columns], kinds < 2, importance)
        weights[columns] = model.coef_[0] * self._term_rarity[columns]
        return weights, float(model.intercept_[0])

    def _tone_weights(self, cues: Cues) -> np.ndarray:
        """A word weighs by how one-sidedly the cues use it, and less if it is common."""
        favours, opposes = (
            Features(read_sentences([" ".join(each)])).text_words.sum(axis=0)
            for each in (cues.favours, cues.opposes)
        )
        return (favours - opposes) / (favours + opposes + 0.5) * self._word_rarity.clip(max=2.5)


def matching_sentences(keywords: Sequence[str], texts: Sequence[str]) -> list[str]:
    """Of each text that has a keyword, the sentence in which the first match starts."""
    found = []
    marks = mark_texts(keywords, texts)
    for text, mark, spans in zip(texts, marks, sentence_spans(texts), strict=True):
        if mark.spans:
            start, end = next((span for span in spans if span[1] > mark.spans[0][0]), spans[-1])
            found.append(readable(text)[start:end])
    return found


def _rarity(counts: sparse.csr_array) -> np.ndarray:
    """Each column's inverse document frequency."""
    counts = counts.copy()
    counts.sum_duplicates()
    having = np.bincount(counts.indices, minlength=COLUMNS).astype(np.float32)
    return np.log((counts.shape[0] + 2) / (having + 1))


def _used(counts: sparse.csr_array, scales: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """The columns that are not empty, each multiplied by its scale, and which those are."""
    used = np.bincount(counts.indices, minlength=COLUMNS) > 0
    places = (used.cumsum(dtype=np.int32) - 1)[counts.indices]
    cells = (counts.data * scales[counts.indices], places, counts.indptr)
    return sparse.csr_array(cells, shape=(counts.shape[0], used.sum())), np.flatnonzero(used)


def _fit(
    features: Features,
    values: np.ndarray,
    offsets: np.ndarray,
    of_sentences: list[sparse.csr_array],
    of_texts: list[sparse.csr_array],
    answers: np.ndarray,
) -> list[np.ndarray]:
    """The likeliest weights of each block of columns, under a standard normal prior.

    The first blocks add to the sentences' `values`, and the others to the texts' `offsets`.
    """
    by_sentence, by_text = (
        sparse.hstack(list(map(sparse.csr_array, blocks)), "csr", float)
        for blocks in (of_sentences, of_texts)
    )
    split = by_sentence.shape[1]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        best, shares = features.pool(values + by_sentence @ weights[:split], SHARPNESS)
        odds = best + offsets + by_text @ weights[split:]
        errors = expit(odds) - answers
        slopes = [(errors[features.owners] * shares) @ by_sentence, errors @ by_text]
        surprise = np.logaddexp(0, odds).sum() - odds @ answers
        return surprise + weights @ weights / 2, np.concatenate(slopes) + weights

    *ends, size = accumulate(block.shape[1] for block in [*of_sentences, *of_texts])
    options = {"maxiter": ITERATIONS, "ftol": 1e-4, "maxcor": 5}
    found = minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options=options)
    return np.split(found.x, ends)
