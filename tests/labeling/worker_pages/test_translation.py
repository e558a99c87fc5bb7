"""A fully translated study shows its workers no English."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from labeling.core.page_words import ENGLISH
from labeling.engine.stops import Stop
from labeling.models import Batch
from labeling.providers.base import Exit
from labeling.providers.registry import PROVIDERS
from labeling.studies import services as studies
from labeling.worker_pages import screens
from labeling.worker_pages.outcomes import Saved
from labeling.workers import invitations
from tests.labeling.crowd import fresh, make_batch, ready
from tests.labeling.translation import translate, translated_study

pytestmark = pytest.mark.django_db

TEXTS = [translate(f"I stumbled upon book {number}.") for number in range(2)]
TEMPLATES = Path(__file__).parents[3] / "templates" / "worker_pages"
SPOKEN = {"aria-label", "title", "alt", "placeholder"}


def english_in(html):
    """The words in Latin letters that a page shows or reads out."""
    texts = []

    class Reader(HTMLParser):
        handle_data = texts.append

        def handle_starttag(self, tag, attributes):
            texts.extend(value for name, value in attributes if name in SPOKEN)

    Reader().feed(html)
    return re.findall("[A-Za-z]+", " ".join(texts))


@pytest.mark.parametrize("reward", [0, 60])
def test_no_screen_has_english(reward):
    batch = make_batch(TEXTS, study=translated_study(), reward_cents=reward)
    late = dict.fromkeys(["late_undecided", "late_accepted", "late_declined"], 2)
    more = {"home": "/1/", "earnings": {"earned": 9, "paid": reward, **late}, "incomplete": True}
    more["removed"] = timezone.now()
    shown = [screens.ending(batch, stop, Exit()) for stop in Stop]
    shown += [screens.start([batch, batch]), screens.withdrawal(batch, verified=False)]
    shown.append(screens.consent(batch, [batch, batch], quiz_passed=False))
    for provider in PROVIDERS:
        batch.provider = provider
        shown += screens.samples(batch).values()
    batch.provider = "pool"
    for screen in shown:
        for saved in Saved:
            page = screen.response(saved=saved, **more).text
            assert english_in(page) == [], screen.name
            assert '<html lang="he" dir="rtl">' in page


def test_no_template_has_a_word_of_its_own_in_any_branch():
    paths = list(TEMPLATES.rglob("*.html"))
    assert len(paths) > 10
    for path in paths:
        # Only the researcher sees the preview's bar.
        html = re.sub(r'<nav class="preview".*?</nav>', "", path.read_text(), flags=re.S)
        assert english_in(re.sub(r"\{[{%#].*?[}%#]\}", "", html)) == [], path.name


@pytest.mark.parametrize("provider", ["mturk", "prolific"])
def test_the_way_back_to_a_marketplace_is_translated(provider):
    batch = make_batch(TEXTS, study=translated_study())
    visit = ready(batch)
    notes = set()
    for visit.revoked in (False, True):
        way_back = PROVIDERS[provider].exit(batch, visit, Stop.RETURNED)
        notes.add(way_back.note)
        assert english_in(way_back.note) == []
    assert len(notes) == 2


def test_an_invitation_speaks_the_language_before_any_batch_is_published(client):
    (visit,) = invitations.invite(translated_study(), ["Ada"]).values()
    for path in ("", "withdraw/"):
        page = client.get(f"/work/{visit.token}/{path}").text
        assert translate("Withdraw from the study") in page
        assert english_in(page) == []


def test_a_batch_keeps_the_words_that_it_was_published_with(client):
    study = studies.find_study()
    studies.update_study(study, {"words": {"start_button": "Los <b>"}, "language": "de"}, by=None)
    visit = ready(make_batch(study=fresh(study)))
    studies.update_study(study, {"words": {"start_button": "Allez"}, "language": "fr"}, by=None)
    page = client.get(f"/work/{visit.token}/").text
    assert "Los &lt;b&gt;" in page
    assert 'lang="de"' in page
    assert ENGLISH["start_title"] in page


def test_a_batch_of_the_first_release_is_in_english_with_one_reason_to_skip():
    batch = make_batch()
    first_release = ["title", "question", "instructions", "examples", "consent", "consent_version"]
    first_release += ["contact", "protocol", "quiz", "quiz_pass_percent", "checks"]
    Batch.objects.update(wording={name: batch.wording[name] for name in first_release})
    page = screens.samples(fresh(batch))["HIT"].response().text
    assert '<html lang="en" dir="ltr">' in page
    assert "Skip: it is upsetting (same pay)" in page
    assert "can’t tell" not in page


def test_the_script_speaks_the_language_and_takes_its_keys(chromium, live_server):
    visit = ready(make_batch(TEXTS, study=translated_study()))
    page = chromium.new_page(viewport={"width": 340, "height": 700})
    page.clock.install()
    page.goto(f"{live_server.url}/work/{visit.token}/")
    page.get_by_role("button").click()

    def shows(name, **values):
        phrase = translate(ENGLISH[name]).format(**values)
        expect(page.get_by_text(phrase, exact=True)).to_be_visible()
        assert english_in(page.content()) == []

    def press(*names):
        for name in names:
            page.dispatch_event("body", "keydown", {"key": translate(ENGLISH[f"key_{name}"])})

    shows("hit_time_left", count=30)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    press("instructions")
    shows("close")
    page.keyboard.press("Escape")
    press("skip", "cant_tell")
    page.keyboard.type("11")
    page.context.set_offline(True)
    page.keyboard.press("Enter")
    shows("no_connection")
    page.locator(".flag input").first.check()
    shows("not_sent")
    page.clock.fast_forward("31:00")
    shows("hit_expired")
