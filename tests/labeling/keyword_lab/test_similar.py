import pytest
from django.urls import reverse
from playwright.sync_api import expect

from labeling.keyword_lab import similar
from labeling.keyword_lab.marks import mark_snippet
from labeling.keyword_lab.similar import find_similar
from labeling.models import SnippetMark
from labeling.studies.services import find_study
from tests.conftest import PASSWORD
from tests.urcw.helpers import write_lines
from urcw.core import ingest
from urcw.core.keywords import Query
from urcw.models import Corpus

TEXTS = [
    "I stumbled upon it and loved it.",
    *(f"Volume {n} has a {'zebra' if n % 4 == 0 else 'quartz'} in it." for n in range(1, 60)),
    "A fine tale. I fished it out of the bargain bin. I loved it.",
]


@pytest.fixture
def corpus(command, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "SHARD_ROWS", 32)
    command("import_corpus", "books", write_lines(tmp_path / "books.json", TEXTS))
    return Corpus.objects.get()


def test_it_finds_what_the_keywords_miss_and_follows_the_marks(corpus):
    study = find_study()
    found = find_similar(corpus, Query(), study)
    assert "<mark>I fished it out of the bargain bin.</mark>" in found.snippets[0].html
    assert (sorted(found.shortlist), found.searched) == (list(range(1, 61)), 61)
    for zebras in (True, False):
        for row, answer in (
            (4, zebras),
            (8, zebras),
            (5, not zebras),
            (6, not zebras),
            (60, False),
        ):
            mark_snippet(study, corpus, row, answer, None)
        marked, *new = find_similar(corpus, Query(), study, found.shortlist, [4]).snippets
        assert (marked.row, marked.answer) == (4, zebras)
        assert ["zebra" in each.html for each in new] == [zebras] * 5
        assert not {each.row for each in new} & {4, 8, 5, 6}


def test_a_long_search_says_how_far_it_came(corpus, client_as, monkeypatch):
    monkeypatch.setattr(similar, "PATIENCE_SECONDS", 0)
    viewer, address = client_as("viewer"), reverse("admin:urcw_keywordset_similar")
    form = {"corpus": corpus.pk, "keywords": "gem"}
    assert "the first 32 of 61 reviews" in viewer.post(address, form).text
    assert "not in this corpus" in viewer.post(address, form | {"shortlist": "3 61"}).text
    assert "No other review" in viewer.post(address, form | {"min_length": 999}).text


def test_a_mark_in_the_browser_brings_the_next_review(live_server, corpus, client_as, chromium):
    client_as("researcher")
    page = chromium.new_page()
    page.goto(f"{live_server}{reverse('admin:urcw_keywordset_lab')}")
    page.fill("[name=username]", "researcher")
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    page.get_by_role("button", name="Find more like these").click()
    yes = page.locator("#similar li").first.get_by_role("button", name="Yes")
    yes.click()
    expect(page.locator("#similar li")).to_have_count(6, timeout=30_000)
    expect(yes).to_have_attribute("aria-pressed", "true")
    assert SnippetMark.objects.values_list("text", "answer").get() == (TEXTS[60], True)
