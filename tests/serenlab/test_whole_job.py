"""A researcher goes from upload to a finished run in Chromium, against `serenlab serve`."""

import csv
import re
from collections import Counter

from playwright.sync_api import expect

from labeling.models import Batch, Dataset
from modeling.models import Run
from serenlab.sample import write_sample
from tests.labeling.browser import agree_and_pass_quiz, judge

PATIENCE_MS = 180_000


def click(page, name):
    main = page.locator("#content")
    main.get_by_role("button", name=name, exact=True).or_(
        main.get_by_role("link", name=name, exact=True)
    ).first.click()


def do_next(page, site, name):
    """Follow the home page's advice."""
    page.goto(site.url)
    click(page, name)


def test_from_upload_through_a_tie_break_to_a_finished_run(chromium, site, tmp_path):
    sample = write_sample(tmp_path, readers=70)
    with sample.truth.open(encoding="utf-8") as file:
        truth = {row["review"]: row["label"] == "1" for row in csv.DictReader(file)}
    page = chromium.new_page()
    page.set_default_timeout(PATIENCE_MS)
    site.sign_in(page, "researcher")

    click(page, "Import a corpus")
    page.fill("#id_name", "books")
    page.set_input_files("input[name=files]", sample.reviews)
    click(page, "Import")
    click(page, "Mine candidates")
    click(page, "Mine")
    click(page, "Create a batch")
    page.fill("#id_name", "first")
    page.get_by_text("More options").click()
    page.fill("#id_reviews_per_hit", "45")
    page.fill("#id_size", "45")
    click(page, "Create the draft")
    click(page, "Publish")
    do_next(page, site, "Invite workers")
    click(page, "Make links")
    page.get_by_text("Send each person their link").last.wait_for()
    links = page.locator("td code").all_inner_texts()
    assert len(links) == 3

    # The second worker is wrong about every review that mentions serendipity by name.
    disputed = re.compile("serendipity").search
    opinions = [truth.get, lambda text: truth[text] != bool(disputed(text)), truth.get]
    seen = []
    for link, opinion in zip(links, opinions, strict=True):
        worker = chromium.new_page()
        worker.goto(link)
        agree_and_pass_quiz(worker)
        worker.get_by_role("button", name="Start a HIT").click()
        judge(worker, opinion)
        seen.append(worker.locator(".review .quote").all_inner_texts())
        worker.get_by_role("button", name="Submit and start the next").click()
        worker.get_by_text("Nothing left for you").wait_for()
        worker.close()
    assert seen[2] == list(filter(disputed, seen[0])) != []
    reviews = Batch.objects.get().reviews
    assert dict(reviews.values_list("candidate__text", "label")) == {t: truth[t] for t in seen[0]}
    origins = Counter(reviews.values_list("origin", flat=True))
    assert origins == {"tiebreak": len(seen[2]), "agreement": 45 - len(seen[2])}

    do_next(page, site, "Export a dataset")
    page.fill("#id_name", "lens")
    click(page, "Export")
    click(page, "Train models")
    for box in page.locator("[name=models]").all():
        box.set_checked(box.get_attribute("value") in ("base", "serenenhance"))
    page.get_by_text("More options").click()
    page.fill("#id_folds", "1")
    page.fill("#id_epochs", "2")
    click(page, "Train")
    page.get_by_text("All models").first.wait_for()
    expect(page.locator("#content")).to_contain_text("NDCG@10")
    expect(page.locator("canvas").first).to_be_attached()
    assert not Dataset.objects.get().simulated
    assert {row["model"] for row in Run.objects.get().results["rows"]} >= {"base", "serenenhance"}
