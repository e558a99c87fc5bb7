import csv

import pytest
from django.core.management import CommandError

from tests.urcw.helpers import write_lines
from urcw.core import limits
from urcw.core.keywords import PAPER, Query
from urcw.models import Mining
from urcw.services import save_keyword_set

TEXTS = [
    "The plot stumbles on and on, dull",
    "Nothing here",
    "=I stumbled upon this and loved it, serendipity",
    "Bought on a whim",
    "The plot stumbles on and on, dull",
]


@pytest.fixture
def mine(command, tmp_path):
    """Runs `mine`, and returns its result and the rows that it wrote."""
    command("import_corpus", "books", write_lines(tmp_path / "books.json", TEXTS))

    def run(*options):
        result = command("mine", "books", "--out", tmp_path / "out.csv", *options)
        with (tmp_path / "out.csv").open(newline="") as file:
            return result, list(csv.DictReader(file))

    return run


def test_the_papers_keywords_are_the_default(mine):
    result, rows = mine()
    assert (result["matches"], result["texts"]) == (3, 2)
    assert result["keywords"] == dict(zip(PAPER, [3, 0, 0, 1, 0, 0, 0], strict=True))
    assert rows[1] == {
        "user_id": "U2",
        "item_id": "0000000002",
        "timestamp": "1400172800",
        "review": f"'{TEXTS[2]}",
        "rating": "3.0",
        "keywords": f"{PAPER[0]}; {PAPER[3]}",
    }


def test_presets_sets_regexes_and_filters_combine(mine):
    assert mine("--preset", "extended")[0]["matches"] == 4
    assert mine("--preset", "paper", "--regex", "^noth", "--exclude", "dull")[0]["matches"] == 2
    save_keyword_set("mine", Query(["whim", "plot"], min_rating=4))
    assert mine("--keyword-set", "mine")[0]["keywords"] == {"whim": 1, "plot": 1}
    assert mine("--keyword-set", "mine", "--min-rating", 0)[0]["matches"] == 3


def test_every_match_is_written_even_past_the_limit_on_candidates(mine, monkeypatch):
    _, expected = mine()
    monkeypatch.setattr(limits, "CANDIDATES", 2)
    result, rows = mine()
    assert (result["matches"], result["candidates"], rows) == (3, 2, expected)


def test_no_match_gives_zero_and_keeps_no_mining(mine):
    result, rows = mine("--keyword", "zebra")
    assert (result["matches"], rows, Mining.objects.count()) == (0, [], 0)


def test_examples_rank_the_matches(mine, tmp_path):
    examples = tmp_path / "examples.csv"
    examples.write_text("review,label\nI stumbled upon it and loved it,1\nThe plot stumbles on,0\n")
    _, rows = mine("--examples", examples)
    assert rows[0]["user_id"] == "U2"
    assert float(rows[0]["score"]) > 0.5 > float(rows[1]["score"])
    assert mine("--examples", examples, "--keyword", "zebra")[1] == []


def test_a_mistake_is_named_before_anything_is_mined(mine, command, tmp_path):
    (tmp_path / "one.csv").write_text("review,label\nfine,1\nfine,0\n")
    for options, message in [
        (["books", "--examples", tmp_path / "one.csv"], "row 2 below the header"),
        (["books", "--out", tmp_path / "absent" / "a.csv"], "Cannot write"),
        (["books", "--keyword-set", "x"], "no keyword set named"),
        (["films"], "There are: books"),
    ]:
        with pytest.raises(CommandError, match=message):
            command("mine", *options)
    assert not Mining.objects.exists()
