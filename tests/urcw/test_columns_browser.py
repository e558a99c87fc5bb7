"""The columns page, in a browser."""

from django.urls import reverse
from playwright.sync_api import expect

from tests.conftest import PASSWORD


def test_each_change_is_previewed_and_keeps_the_focus(live_server, client_as, chromium, tmp_path):
    (tmp_path / "a.csv").write_text("who~what~said\nu1~i1~A gem\nu2~i2~Dull\n")
    client_as("researcher")
    page = chromium.new_page()
    page.goto(f"{live_server}{reverse('admin:urcw_corpus_add')}")
    page.fill("[name=username]", "researcher")
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    page.fill("[name=name]", "own")
    page.set_input_files("[name=files]", tmp_path / "a.csv")
    page.get_by_role("button", name="Import").click()

    page.get_by_label("Separator").fill("~")
    page.keyboard.press("Tab")
    text = page.get_by_label("Text", exact=True)
    expect(text.get_by_role("option", name="said", exact=True)).to_be_attached(timeout=30_000)
    expect(page.get_by_label("Header row")).to_be_focused()
    text.focus()
    text.select_option("said")
    expect(page.get_by_role("region", name="Reviews")).to_contain_text("A gem", timeout=30_000)
    expect(text).to_be_focused()
    expect(text).to_have_value("said")
