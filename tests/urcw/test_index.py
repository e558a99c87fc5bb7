import random
import sys
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.urcw.helpers import index, make_store, matches
from urcw.core import lookup, search, shard_search
from urcw.core.index import open_index
from urcw.core.keywords import Query, compile_keyword
from urcw.core.matching import mark_texts
from urcw.core.text import readable
from urcw.core.words import keys_of

WORDS = [
    *["find", "found", "by", "chance", "a", "don't", "don’t", "well-read", "snake_case", "42"],
    *["café", "cafe\u0301", "résumé", "sum", "Straße", "İz", "ΟΔΟΣ", "οδος", "книга", "偶然"],
    *["\u212aing", "king", "ſun", "sun", "x" * 300, "x" * 299 + "y", "interesting", "interested"],
    *["strasse", "ﬁnd", "fınd", "m²", "m", "a‿a", "don", "t"],
]
BETWEEN = [" ", " ", " ", "", "\n", "\r\n", "\t", "-", "‑", "'", "’", ". ", ", ", "\xa0", "—", "😀"]
BETWEEN += ["&#39;", "&nbsp;", "&amp;"]
words = st.builds(
    lambda word, case: case(word),
    st.sampled_from(WORDS),
    st.sampled_from([str, str, str.upper, str.title]),
)
markup = st.sampled_from(["<br />", "<i>", "&eacute;", "&amp;#39;"])
between = st.sampled_from(BETWEEN) | markup | st.characters(codec="utf-8", min_codepoint=1)
pieces = st.tuples(words, between)
reviews = st.lists(st.lists(pieces, max_size=6), min_size=1, max_size=6)


@settings(max_examples=80, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(reviews=reviews, joiners=st.lists(st.sampled_from(" */"), min_size=2, max_size=2))
@example(reviews=[[("by", " "), ("chance", "")], [("find", "")]], joiners=[" ", "*"])
def test_the_index_and_a_scan_agree_with_each_text_alone(tmp_path, monkeypatch, reviews, joiners):
    monkeypatch.setattr(shard_search, "DENSE", 1)
    texts = ["".join(word + after for word, after in review) for review in reviews]
    # Keywords are cut from the corpus as one run of words, so some straddle two reviews.
    cut = [piece for review in reviews for piece in review if len(piece[0]) < 150]
    run = [word for word, _ in cut] or ["a"]
    keywords = {*run, "x" * 300}
    for (first, between), (second, _) in pairwise(cut):
        keywords |= {first + readable(between) + second} if between in BETWEEN else set()
    for first, second, third in zip(run, run[1:], [*run[2:], "a"], strict=False):
        keywords |= {
            f"{first} {second}".swapcase(),
            first + joiners[0] + second + joiners[1] + third,
        }
    query = Query(sorted(keywords))
    alone = [mark.keywords for mark in mark_texts(query.keywords, texts)]
    expected = [[k in found for found in alone if found] for k in query.keywords]

    store = make_store(tmp_path, texts)
    Path(store.shards[0].index_path).unlink(missing_ok=True)
    for _ in ("scanned", "indexed"):
        [hits] = search.find(store.shards, query)
        assert hits.rows.tolist() == [row for row, found in enumerate(alone) if found]
        assert hits.found.tolist() == expected
        index(store)


def test_letters_that_the_regex_equates_are_one_letter_to_the_index():
    everything = (chr(code) for code in range(sys.maxunicode) if not 0xD800 <= code < 0xE000)
    cased = pl.Series([c for c in everything if c.lower() != c or c.upper() != c])
    cased = cased.filter(cased.str.contains(r"\w"))
    plain = dict(zip(cased, keys_of(cased), strict=True))
    table = pl.DataFrame({"all": cased.str.join(), "letters": [cased]}).explode("letters")
    equal = table.select(pl.col("all").str.extract_all("(?i)" + pl.col("letters")))["all"]
    assert len(equal) > 2500
    assert [group for group in equal.to_list() if len({plain[c] for c in group}) != 1] == []
    like_ascii = set(cased.filter(cased.str.contains("(?i)[a-z]")))
    assert {c for c in cased if plain[c].isalpha() and plain[c].isascii()} == like_ascii


def offered(store, keyword):
    plan = lookup.plan_of(compile_keyword(keyword))
    with open_index(store.shards[0].index_path) as opened:
        return plan.exact, sorted(set(lookup.Lookup(opened).rows(plan).tolist()))


@pytest.mark.parametrize("search_cost", [0, 1000])
def test_the_index_alone_finds_what_the_regex_finds(tmp_path, monkeypatch, search_cost):
    """Few words and long sentences, so that near misses abound."""
    monkeypatch.setattr(lookup, "SEARCH_COST", search_cost)
    rng = random.Random(search_cost)
    vocabulary = ["find", "Found", "it", "s", "gem", "by", "rare", "café", "so"]
    often = [8, 4, 20, 10, 4, 6, 0.3, 1, 150]

    def join(count, words, joints, weights):
        between = rng.choices(joints, weights, k=count)
        return "".join(word + joint for word, joint in zip(words, between, strict=True))

    def review():
        count = rng.choice([0, 1, 5, 30, 100])
        joints = [" ", "\n ", "-", "'", "’", ", ", "' ", " - ", ". ", "。", "!"]
        words = rng.choices(vocabulary, often, k=count)
        return rng.choice(["", "“"]) + join(
            count, words, joints, [60, 3, 3, 6, 3, 6, 2, 2, 1, 1, 1]
        )

    def keyword():
        count = rng.randint(1, 6)
        joints = [" ", "'", "*", "/", ", ", ". "]
        words = rng.choices(vocabulary, [3, 1, 3, 2, 3, 3, 1, 0.5, 3], k=count)
        unless = rng.choice(["", "", "", " !so", " !it", " !s", " !café"])
        return join(count, words, joints, [5, 2, 6, 3, 1, 0.5]).rstrip("".join(joints)) + unless

    texts = pl.Series([review() for _ in range(4000)])
    store = index(make_store(tmp_path, texts))
    outcomes = []
    for text in {keyword() for _ in range(400)}:
        expected = texts.str.contains(compile_keyword(text).regex).arg_true().to_list()
        exact, rows = offered(store, text)
        assert rows == expected if exact else set(rows) >= set(expected), text
        outcomes.append((exact, bool(expected)))
    assert outcomes.count((True, True)) > 100
    assert outcomes.count((False, True)) > 30


def test_a_word_may_fill_whole_blocks(tmp_path):
    store = index(make_store(tmp_path, ["b", "a " * 200_000 + "b", None, "a. b", "a"]))
    assert offered(store, "a") == (True, [1, 3, 4])
    assert offered(store, "a a b") == offered(store, "a*b") == (True, [1])


def test_a_full_shard_with_few_texts(tmp_path):
    store = index(make_store(tmp_path, [None if n % 10_000 else "a gem" for n in range(65_536)]))
    assert offered(store, "gem") == (True, list(range(0, 65_536, 10_000)))


@pytest.mark.parametrize("texts", [[None], [None, "?!", None]])
def test_reviews_without_words_can_be_indexed(tmp_path, texts):
    assert offered(index(make_store(tmp_path, texts)), "a") == (True, [])


def test_punctuation_and_accents_still_narrow_the_rows(tmp_path):
    texts = ["well, I", "well; I", "well I", "3.5 stars", "5 stars", "3 stars", "Café", "cafe"]
    store = index(make_store(tmp_path, texts))
    assert offered(store, "well, I") == (False, [0, 1])
    assert offered(store, "3.5 stars") == (False, [3])
    assert offered(store, "3.5 stars/cafe") == (False, [3, 4, 7])
    assert offered(store, "café") == (False, [6])


def test_a_full_stop_that_is_typed_does_not_end_the_match(tmp_path):
    store = index(make_store(tmp_path, ["I gave it 3.5 stars", "I gave it. 3.5 stars"]))
    assert matches(store, Query(["gave*3.5 stars"])) == [0]


def test_a_plain_keyword_reads_no_review(tmp_path):
    store = index(make_store(tmp_path, ["Didn’t expect to love it", "I didn't. Expect to love it"]))
    Path(f"{store.shards[0].stem}.arrow").unlink()
    assert matches(store, Query(["didn't expect*love"], exclude=["hate"])) == [0]
