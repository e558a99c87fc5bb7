import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from jobs.errors import UserError
from tests.urcw.helpers import amazon, index, make_store, matches
from urcw.core import ingest, search
from urcw.core.index import _plain, narrow, needs_of
from urcw.core.keywords import Query, compile_keyword
from urcw.core.matching import mark_texts
from urcw.core.search import overlap, tally
from urcw.core.store import Store

WORDS = [
    *["find", "found", "by", "chance", "a", "don't", "don’t", "well-read", "snake_case", "42"],
    *["café", "cafe\u0301", "résumé", "sum", "Straße", "İz", "ΟΔΟΣ", "οδος", "книга", "偶然"],
    *["\u212aing", "king", "ſun", "sun", "x" * 300, "x" * 299 + "y", "interesting", "interested"],
]
BETWEEN = [" ", " ", " ", "", "\n", "\r\n", "\t", "-", "‑", "'", "’", ". ", ", ", "\xa0", "—", "😀"]
words = st.builds(
    lambda word, case: case(word),
    st.sampled_from(WORDS),
    st.sampled_from([str, str, str.upper, str.title]),
)
pieces = st.tuples(words, st.sampled_from(BETWEEN) | st.characters(codec="utf-8", min_codepoint=1))
reviews = st.lists(st.lists(pieces, max_size=6), min_size=1, max_size=6)


@settings(max_examples=80, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(reviews=reviews, joiners=st.lists(st.sampled_from(" */"), min_size=2, max_size=2))
@example(reviews=[[("by", " "), ("chance", "")], [("find", "")]], joiners=[" ", "*"])
def test_the_index_and_a_scan_agree_with_each_text_alone(tmp_path, monkeypatch, reviews, joiners):
    monkeypatch.setattr(search, "DENSE", 1)
    texts = ["".join(word + after for word, after in review) for review in reviews]
    # Keywords are cut from the corpus as one run of words, so some straddle two reviews.
    run = [word for review in reviews for word, _ in review if len(word) < 150] or ["a"]
    keywords = {*run, "x" * 300}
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
    plain = dict(zip(cased, _plain(cased), strict=True))
    table = pl.DataFrame({"all": cased.str.join(), "letters": [cased]}).explode("letters")
    equal = table.select(pl.col("all").str.extract_all("(?i)" + pl.col("letters")))["all"]
    assert len(equal) > 2500
    assert [group for group in equal.to_list() if len({plain[c] for c in group}) != 1] == []


@pytest.mark.parametrize(
    "regex",
    [r"\bgem\b", r"\Bem", "^gem", "m$", r"[^a]gem\z", r"\\b", r"\b{start}g", "m.?g", "^$", ""],
)
def test_a_scan_finds_what_a_regex_finds_in_each_text_alone(tmp_path, monkeypatch, regex):
    monkeypatch.setattr(search, "RUN_BYTES", 12)
    texts = ["gem", "gem", None, "a gem", "stratagem", "é" * 20, r"a\b", *["dull"] * 60, None]
    keyword = f"re:(?:{regex})"
    alone = pl.Series(texts).str.contains(regex).arg_true().to_list()
    assert matches(make_store(tmp_path, texts), Query([keyword])) == alone


def test_no_match_spans_two_reviews(tmp_path):
    store = make_store(tmp_path, ["I stumbled", " upon it, and found", " by chance"])
    for query in (Query(), Query([r"re:(?s)stumbled.*upon"])):
        assert matches(store, query) == matches(index(store), query) == []


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Two shards, in which "the" fills a bitmap and "of the" is too common a pair to store."""
    texts = [
        ("one of the best" if n % 2 else "fine") + (" gem" if n % 1000 == 0 else "")
        for n in range(70_000)
    ]
    return index(make_store(tmp_path_factory.mktemp("large"), texts))


def test_the_index_offers_only_the_rows_with_the_word(large):
    needs = needs_of([compile_keyword(k) for k in ("gem", "the", "of the", "gem fine", "re:x")])
    maybe = narrow(large.shards[0].index_path, needs)
    assert maybe.sum(axis=1).tolist() == [66, 32_768, 32_768, 0, 65_536]


def test_counts_of_common_and_rare_keywords(large):
    found = tally(large.shards, Query(["of the", "gem", "fine gem", "best"]))
    assert (found.matches, found.searched) == (35_070, 70_000)
    assert found.counts == [35_000, 70, 70, 35_000]
    assert tally(large.shards, Query(["gem", "fine"])).alone == [0, 34_930]
    assert overlap(large.shards, Query(["gem"]), Query(["fine"])) == 70


def test_a_sample_is_seeded_spread_evenly_and_nested(large):
    def sample(size, seed):
        return tally(large.shards, Query(["the"]), per_keyword=size, seed=seed).samples[0]

    rows = sample(1000, 0)
    assert len(set(rows)) == 1000
    assert (rows % 2 == 1).all()
    assert np.histogram(rows, 5, (0, 70_000))[0].min() > 160
    assert sample(10, 0).tolist() == rows[:10].tolist() != sample(10, 1).tolist()


def test_a_search_out_of_patience_says_how_far_it_came(large):
    assert tally(large.shards, Query(["the"]), patience=0).searched == 65_536


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, [0, 1, 2, 3]),
        ({"exclude": ['"Serendipity 3"']}, [0, 2, 3]),
        ({"min_rating": 2}, [1, 2]),
        ({"max_rating": 1}, [0]),
        ({"since": "2014-05-14", "until": "2014-05-15"}, [1, 2]),
        ({"max_length": 13}, [0, 2, 3]),
        ({"min_length": 13}, [1, 2]),
    ],
)
def test_exclusions_and_filters(tmp_path, options, rows):
    texts = ["serendipity", "At Serendipity 3", "é serendipity"]
    store = make_store(tmp_path, [*texts, amazon("serendipity", 3, overall=None), None])
    query = Query(**options)
    assert matches(store, query) == matches(index(store), query) == rows


def test_a_damaged_index_is_passed_over_and_a_damaged_shard_is_named(tmp_path):
    store = index(make_store(tmp_path, ["dull"] * 50 + ["a gem"]))
    [shard] = store.shards
    path = Path(shard.index_path)
    path.write_bytes(path.read_bytes()[:-2])
    assert matches(store, Query(["gem"])) == [50]
    index(store)
    Path(f"{shard.stem}.arrow").write_bytes(b"ARROW1")
    for keyword in ("gem", "re:gem"):
        with pytest.raises(UserError, match="missing or damaged"):
            matches(store, Query([keyword]))


def test_a_corpus_of_a_later_format_is_refused(tmp_path):
    make_store(tmp_path, ["a"])
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="has format 2"):
        Store(tmp_path)


def test_histories_and_item_reviews_cross_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "SHARD_ROWS", 8)
    store = make_store(tmp_path, [None if n == 7 else f"text {n}" for n in range(30)])
    assert len(store.shards) == 4
    history = store.histories(["U0", "nobody"])
    assert history["row"].to_pylist() == [0, 7, 14, 21, 28]
    assert history["review"].to_pylist() == ["text 0", None, "text 14", "text 21", "text 28"]
    assert len(store.histories([])) == 0
    assert store.take([29, 3, 29])["review"].to_pylist() == ["text 29", "text 3", "text 29"]

    others = store.item_reviews(["0000000002"], without_users=["U2"])
    assert others["row"].to_pylist() == [12, 17, 22, 27]
    some = store.item_reviews(["0000000001", "0000000002"], 2)
    assert sorted(some["item_id"].to_pylist()) == ["0000000001"] * 2 + ["0000000002"] * 2


def test_distinct_ids_are_counted_in_several_passes(large, monkeypatch):
    monkeypatch.setattr(ingest, "DISTINCT_ROWS", 20_000)
    assert ingest.count_distinct(large.shards, "user_id") == 7
