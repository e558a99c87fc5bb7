"""Learns from labelled reviews which candidates are likeliest to be positive.

Logistic regression on two views of a review: the keyword with the words around it, which count
for less the further off they stand, and the whole text as TF-IDF with its tone. The score only
orders reviews. It is no label and no calibrated probability.
"""

import string
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from jobs.errors import UserError
from jobs.progress import Progress, silent
from urcw.core.keywords import Query
from urcw.core.matching import mark_texts
from urcw.core.text import readable

COLUMNS = 2**18  # Words are hashed, so that scoring needs no vocabulary.
STEM = 6  # Letters kept of a word: "stumbled" and "stumbling" become one feature.
REACH = 250  # Characters read on each side of a keyword.
FADE = 0.5  # The word n places from the keyword weighs 1 / (1 + FADE * n).
MATCH_WEIGHTS = (1.0, 0.3)  # The first match usually tells how the item was found.
SIDE_WEIGHT = 0.4  # Of a word's second feature, which says on which side it stands.
PLACE_WEIGHT = 0.7  # Of how early in the review the first match comes.
TEXT_WEIGHT = 0.7  # Of the whole text, against 1 for the keyword and its surroundings.
TONE_WEIGHT = 0.5
CHUNK = 5_000  # Reviews scored at once; it bounds the memory.

# Where a review says how its item was found. These are read first, whichever keywords found it.
CUES = (
    "stumble/serendipity/serendipitous/accidentally/unexpectedly/surprisingly",
    "by chance/by accident/by mistake/on a whim/take a chance",
    "come across/run across/happen upon/chance upon",
    "not my usual/not something I normally/not something I would normally",
    "pleasant surprise/pleasantly surprised",
)
PRAISE = """amazing awesome beautiful best brilliant delighted enjoy enjoyed excellent fantastic
    fascinating favorite fun gem glad good great happy highly hooked impressed like liked likes
    love loved lovely loving nice outstanding perfect pleasant pleased recommend superb surprise
    terrific thank thanks thrilled treasure wonderful wow"""
BLAME = """annoying awful bad boring broke cheap confusing deleted didn't disappointed don't dull
    hate hated horrible junk lacking mediocre never no not nothing poor refund return sorry stupid
    terrible unfortunately useless waste wasted worst wrong"""


class Passage(NamedTuple):
    """A review, with the start and end of each keyword match in code points."""

    text: str
    spans: Sequence[Sequence[int]]


@dataclass(frozen=True)
class Ranker:
    tfidf: TfidfTransformer
    model: LogisticRegression

    def score(self, passages: Sequence[Passage], progress: Progress = silent) -> np.ndarray:
        """A number between 0 and 1 for each passage; the higher, the likelier a positive."""
        scores = np.empty(len(passages))
        for start in range(0, len(passages), CHUNK):
            progress(start, len(passages), "Ranking")
            features = _features(passages[start : start + CHUNK], self.tfidf)
            scores[start : start + CHUNK] = self.model.predict_proba(features)[:, 1]
        return scores


def fit_ranker(passages: Sequence[Passage], labels: Sequence[bool]) -> Ranker:
    if len(set(labels)) < 2:
        raise UserError("Ranking needs at least one positive and one negative example.")
    tfidf = TfidfTransformer(sublinear_tf=True).fit(_word_counts(passages))
    # Words that no example has would only dilute the rest.
    tfidf.idf_ = np.where(tfidf.idf_ < np.log(len(passages) + 1) + 0.99, tfidf.idf_, 0)
    model = LogisticRegression(C=10, solver="liblinear", dual=True, random_state=0)
    return Ranker(tfidf, model.fit(_features(passages, tfidf), labels))


def passages_for(query: Query, texts: Sequence[str]) -> list[Passage]:
    marks = mark_texts(query.keywords, texts)
    return [Passage(text, mark.spans) for text, mark in zip(texts, marks, strict=True)]


def interleave(
    ranked: Sequence[int], sample: Sequence[int], share: float, sent: int = 0, sampled: int = 0
) -> Iterator[int]:
    """Merge two queues so that the sample keeps its share, counting those already sent.

    >>> list(interleave([1, 2, 3, 4, 5, 6], [91, 92, 93], share=0.25))
    [1, 2, 3, 91, 4, 5, 6, 92, 93]
    """
    taken = 0
    for review in ranked:
        while taken < len(sample) and sampled + taken + 1 <= share * (sent + 1):
            yield sample[taken]
            taken, sent = taken + 1, sent + 1
        yield review
        sent += 1
    yield from sample[taken:]


def _features(passages: Sequence[Passage], tfidf: TfidfTransformer) -> sparse.csr_matrix:
    cued = [Passage(readable(text), spans) for text, spans in _cues_first(passages)]
    counts = _word_counts(cued)
    praise, blame = (counts @ _word_counts([Passage(t, ())]).sign().T for t in (PRAISE, BLAME))
    tone = (praise - blame).toarray() / ((praise + blame).toarray() + 2)
    excitement = np.tanh([[text.count("!") / 2] for text, _ in passages])
    views = [
        normalize(_surroundings(cued)),
        TEXT_WEIGHT * tfidf.transform(counts),
        sparse.csr_matrix(TONE_WEIGHT * np.hstack([tone, excitement])),
    ]
    return sparse.hstack(views, format="csr")


def _cues_first(passages: Sequence[Passage]) -> list[Passage]:
    marks = mark_texts(CUES, [passage.text for passage in passages])
    return [
        Passage(text, [*cues, *(span for span in spans if _apart(span, cues))])
        for (text, spans), (_, cues) in zip(passages, marks, strict=True)
    ]


def _apart(span: Sequence[int], others: Sequence[Sequence[int]]) -> bool:
    return all(span[1] <= start or end <= span[0] for start, end in others)


def _word_counts(passages: Sequence[Passage]) -> sparse.csr_matrix:
    rows, _, words = _words([passage.text for passage in passages])
    return _matrix(len(passages), [(rows, words, np.ones(len(rows)))])


def _surroundings(passages: Sequence[Passage]) -> sparse.csr_matrix:
    """Each keyword match, the words and word pairs on both sides of it, and where it stands."""
    matches = [
        (row, weight, text[max(0, start - REACH) : start], text[start:end], text[end : end + REACH])
        for row, (text, spans) in enumerate(passages)
        for (start, end), weight in zip(spans or [(0, 0)], MATCH_WEIGHTS, strict=False)
    ]
    owners, weights, lefts, keywords, rights = zip(*matches, strict=True)
    owner, weight = np.array(owners), np.array(weights)

    match, _, words = _words(keywords)
    phrases = np.bincount(match, words, len(matches)).astype(np.int64)
    parts = [(owner[match], words + 1, weight[match]), (owner, phrases + 2, weight)]

    for side, texts in ((3, lefts), (4, rights)):
        match, place, words = _words(texts)
        distance = np.bincount(match)[match] - 1 - place if texts is lefts else place
        rows, near = owner[match], weight[match] / (1 + FADE * distance)
        second = np.flatnonzero(place)
        parts += [
            (rows, words, near),
            (rows, words + side, near * SIDE_WEIGHT),
            (rows[second], words[second - 1] * 31 + words[second], near[second]),
        ]

    first = np.array([spans[0][0] if spans else len(text) for text, spans in passages])
    length = np.array([len(text) + 1 for text, _ in passages])
    for column, early in enumerate([first < 100, first < 300, 1 - first / length]):
        parts.append((np.arange(len(first)), np.full(len(first), column), PLACE_WEIGHT * early))
    return _matrix(len(passages), parts).minimum(1)


def _words(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every word: the text it is in, its place there, and its hash."""
    lists = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pa.array(texts, pa.large_string())))
    encoded = lists.flatten().dictionary_encode()
    stems = (w.strip(string.punctuation).lower()[:STEM] for w in encoded.dictionary.to_pylist())
    hashes = np.fromiter((zlib.crc32(stem.encode()) for stem in stems), np.int64)
    rows = pc.list_parent_indices(lists).to_numpy()
    places = np.arange(len(rows)) - lists.offsets.to_numpy()[rows]
    return rows, places, hashes[encoded.indices.to_numpy()]


def _matrix(height: int, parts: Sequence[tuple[np.ndarray, ...]]) -> sparse.csr_matrix:
    """Adds up parts of (rows, hashes, weights)."""
    rows, hashes, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    return sparse.csr_matrix((weights, (rows, hashes % COLUMNS)), shape=(height, COLUMNS))
