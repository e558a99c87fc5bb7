"""What a worker does on a Playwright page or frame."""

import re

from labeling.studies.shipped import serendipity


def agree_and_pass_quiz(page):
    page.get_by_role("button", name="I agree").click()
    pass_quiz(page)


def pass_quiz(page):
    for asked in serendipity()["quiz"]:
        prompt, right = asked["prompt"], asked["right"]
        page.get_by_role("group", name=prompt).get_by_label(right, exact=True).check()
    page.get_by_role("button", name="Check my answers").click()


def right_option(check):
    """The answer to a ready-made check, which quotes either that or a made-up review."""
    quoted = re.search("“(.*)”", check)[1]
    for made_up in serendipity()["concept_checks"]:
        if made_up["text"] == quoted:
            return "Yes" if made_up["answer"] == "true" else "No"
    return quoted


def pass_checks(page):
    for check in page.locator("fieldset.item").all():
        check.get_by_label(right_option(check.inner_text())).check()


def judge(page, answer):
    """Answer each review of the HIT with `answer(text)`, and the checks rightly."""
    page.locator(".review").last.wait_for()
    for review in page.locator(".review").all():
        yes = answer(review.locator(".quote").inner_text())
        review.get_by_label("Yes" if yes else "No", exact=True).check()
    pass_checks(page)
