"""The workers' pages in Chromium, against a real server."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from labeling.models import Hit, Judgement
from tests.labeling.browser import agree_and_pass_quiz, judge, pass_quiz
from tests.labeling.crowd import invited, make_batch, ready

TRICKY = "I stumbled upon x<y & <b>bold</b> 😀\n" + "long" * 60

# What a browser that blocks cookies does to storage.
NO_STORAGE = """
for (const name of ["localStorage", "sessionStorage"])
  Object.defineProperty(window, name, { get() { throw new DOMException("", "SecurityError"); } });
"""


def address(live_server, visit):
    return f"{live_server.url}/work/{visit.token}/"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_screen_is_accessible_and_fits_a_phone(chromium, live_server, scheme):
    page = chromium.new_page(viewport={"width": 340, "height": 700}, color_scheme=scheme)

    def check(heading):
        page.get_by_role("heading", name=heading).first.wait_for()
        found = Axe().run(page).response["violations"]
        assert [(fault["id"], fault["nodes"][0]["html"]) for fault in found] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 340

    page.goto(address(live_server, invited(make_batch([TRICKY]))))
    check("Your consent")
    page.get_by_role("button", name="I agree").click()
    check("Entry quiz")
    pass_quiz(page)
    check("Ready when you are")
    page.get_by_role("button", name="Start a HIT").click()
    check("Step 2")
    assert page.locator(".review .quote").inner_text() == TRICKY
    assert page.locator("mark").inner_text() == "stumbled upon"
    judge(page, lambda text: True)
    page.get_by_role("button", name="Submit and start the next").click()
    check("Nothing left for you")
    page.get_by_role("link", name="Withdraw").click()
    check("Withdraw from the study")


def test_keys_answer_and_answers_survive_a_reload_and_a_dropped_connection(chromium, live_server):
    page = chromium.new_page()
    page.add_init_script(NO_STORAGE)
    page.goto(address(live_server, ready(make_batch(10))))
    page.get_by_role("button", name="Start a HIT").click()
    page.get_by_text("30 min left").wait_for()
    page.keyboard.type("yni")
    expect(page.get_by_role("dialog")).to_contain_text("Answer Yes only if")
    page.keyboard.press("Escape")
    page.keyboard.type("s")
    page.reload()
    page.keyboard.type("ny")
    for check in page.locator("fieldset.item").all():
        options = [text.strip() for text in check.locator("label").all_inner_texts()]
        page.keyboard.type(str(options.index(re.search("“(.*)”", check.inner_text())[1]) + 1))

    page.context.set_offline(True)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Your answers are kept here")
    assert not Judgement.objects.exists()
    page.context.set_offline(False)
    page.get_by_text("Your answers are saved").wait_for()
    done = Hit.objects.get(state="done")
    assert (done.answers, done.checks_missed) == ([True, False, None, False, True], 0)
    assert page.locator(".review").count() == 5
    assert page.locator(":checked").count() == 0


@pytest.mark.parametrize("sandbox", ["allow-forms allow-scripts", "allow-forms"])
def test_a_hit_works_in_a_frame_with_or_without_scripts(chromium, live_server, tmp_path, sandbox):
    """Such a frame has no origin of its own, so it has no cookies and no storage."""
    page = chromium.new_page()
    source = address(live_server, invited(make_batch(5)))
    outer = tmp_path / "outer.html"
    outer.write_text(f'<iframe sandbox="{sandbox}" src="{source}" width=900 height=600></iframe>')
    page.goto(outer.as_uri())
    frame = page.frame_locator("iframe")
    agree_and_pass_quiz(frame)
    frame.get_by_role("button", name="Start a HIT").click()
    judge(frame, lambda text: False)
    frame.get_by_role("button", name="Submit and stop").click()
    frame.get_by_text("Your answers are saved").wait_for()
    assert list(Judgement.objects.values_list("answer", "counted")) == [(False, True)] * 5
    assert page.context.cookies() == []
