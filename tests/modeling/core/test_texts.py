"""Texts are read in pieces, and encoded as scikit-learn would."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from modeling.core.data import texts, words
from modeling.core.data.encoders import encode
from modeling.core.data.texts import Texts

ODD = [
    "It's a fox—the FOX’s den; snake_case 42 x é été İstanbul Straße",
    "",
    "  ",
    "tab\tand\nline\x1cbreak 書評 ½ e\u0301e 🙂fox🙂",
    "the a of",
]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(texts, "CHUNK_ROWS", 2)
    monkeypatch.setattr(words, "CHUNK_TEXTS", 2)


@pytest.fixture
def stored(tmp_path_factory):
    def store(**columns):
        path = tmp_path_factory.mktemp("texts") / "texts.parquet"
        pd.DataFrame(columns).to_parquet(path)
        return Texts.read(path, list(columns))

    return store


def test_words_are_counted_as_scikit_learn_counts_them():
    theirs = CountVectorizer(stop_words="english").fit(ODD)
    vocabulary = words.commonest_words(ODD, 100, ENGLISH_STOP_WORDS)
    assert vocabulary.to_pylist() == theirs.get_feature_names_out().tolist()
    counts = words.count_words(ODD, vocabulary)
    assert counts.has_canonical_format
    np.testing.assert_array_equal(counts.toarray(), theirs.transform(ODD).toarray())


def test_a_text_without_a_known_word_counts_nothing():
    assert words.count_words(["", "zebra"], pa.array(["fox"], pa.large_string())).nnz == 0


def test_texts_come_back_in_the_order_asked_for(stored):
    read = stored(review=["a", None, "b", "a", "c"])
    assert read.take(np.array([4, 0, 1, 2])).to_list() == ["c", "a", "", "b"]
    assert read.written.tolist() == [True, False, True, True, True]
    assert read.digests[0] == read.digests[3] != read.digests[2]


def test_columns_are_joined_without_their_gaps(stored):
    read = stored(title=["Emma", None, "Dune", None], categories=[["A", "B"], ["C"], None, None])
    assert read.to_list() == ["Emma A|B", "C", "Dune", ""]


def test_each_vector_belongs_to_its_own_text(stored):
    first = stored(review=["red fox", "blue whale", "red whale"]).take(np.array([2, 0, 1]))
    second = stored(review=["blue whale", "red whale", "red fox"])
    vectors = encode([first, second], [second], "tfidf", 8, None, lambda *_: None)
    np.testing.assert_array_equal(vectors[:3], vectors[[4, 5, 3]])
    assert len(np.unique(vectors, axis=0)) == 3


def test_encoded_texts_are_cached_by_their_content(stored, tmp_path):
    reviews, steps = ["red fox", "blue whale", "red whale"], []

    def vectors(reviews):
        steps.clear()
        parts = [stored(review=reviews)]
        return encode(parts, parts, "tfidf", 8, tmp_path, lambda *step: steps.append(step))

    first = vectors(reviews)
    assert (vectors(reviews) == first).all()
    assert not steps
    vectors([*reviews[:2], "green fox"])
    assert steps
