"""Times and counts are recorded only with consent, and go with the answers."""

from urllib.parse import parse_qs

import pytest

from labeling.core.page_words import ENGLISH
from labeling.engine import leases, standing
from labeling.models import Hit
from labeling.studies import services as studies
from tests.labeling.browser import pass_checks
from tests.labeling.crowd import fresh, invited, make_batch, ready, right_picks, send

pytestmark = pytest.mark.django_db

SENT = {"seconds": "12,7", "copies": "1", "leaves": "3"}
KEPT = {"seconds": [12, 7], "copies": 1, "leaves": 3}


def batch_that_records(records):
    study = studies.find_study()
    studies.update_study(study, {"records_activity": records}, by=None)
    return make_batch(2, study=fresh(study))


def post(client, hit, report):
    picks = {f"q{at}": pick for at, pick in enumerate(right_picks(hit.checks))}
    form = {"r0": "yes", "r1": "no", **picks, **report}
    return client.post(f"/work/{hit.visit.token}/{hit.pk}/", form)["Location"]


def page_records(client, hit):
    return "data-recorded" in client.get(f"/work/{hit.visit.token}/{hit.pk}/").text


@pytest.mark.parametrize("records", [True, False])
def test_they_are_kept_only_where_the_frozen_consent_names_them(client, records):
    batch = batch_that_records(records)
    studies.update_study(batch.study, {"records_activity": not records}, by=None)
    consent = client.get(f"/work/{invited(batch).token}/").text
    assert "do not use AI" in consent
    assert (ENGLISH["consent_activity"] in consent) == records
    hit = leases.claim(ready(batch), batch.pk)
    assert page_records(client, hit) == records
    post(client, hit, SENT)
    assert fresh(hit).activity == (KEPT if records else None)


def test_agreeing_to_a_later_text_that_names_nothing_is_no_consent(client):
    older, newer = batch_that_records(True), batch_that_records(False)
    hit = leases.claim(ready(newer), older.pk)
    assert not page_records(client, hit)
    post(client, hit, SENT)
    assert (fresh(hit).state, fresh(hit).activity) == ("done", None)


def test_rewording_the_paragraph_makes_a_new_version_of_the_consent():
    study = studies.find_study()
    studies.update_study(study, {"words": {"close": "Shut"}}, by=None)
    assert fresh(study).consent_version == 1
    studies.update_study(study, {"words": {"consent_activity": "We time you."}}, by=None)
    assert fresh(study).consent_version == 2


@pytest.mark.parametrize(
    "fault",
    [
        {"seconds": "12"},
        {"seconds": "1,x"},
        {"copies": "-1"},
        {"leaves": "9" * 5000},
        {"copies": ""},
    ],
)
def test_a_faulty_report_is_dropped_and_the_answers_are_kept(client, fault):
    batch = make_batch(2)
    hit = leases.claim(ready(batch), batch.pk)
    post(client, hit, SENT | fault)
    assert (fresh(hit).answers, fresh(hit).activity) == ([True, False], None)


def test_a_repeat_with_other_counts_is_the_same_submission(client):
    batch = make_batch(2)
    hit = leases.claim(ready(batch), batch.pk)
    post(client, hit, SENT)
    assert post(client, hit, SENT | {"leaves": "4"}).endswith("saved=yes")
    assert fresh(hit).activity == KEPT


def test_removing_answers_removes_them_even_from_work_that_arrives_later():
    first, second = make_batch(2), make_batch(2)
    visit = ready(first)
    assert send(leases.claim(visit, first.pk), activity=KEPT).activity == KEPT
    late = leases.claim(visit, second.pk)
    standing.delete_answers(visit.enrolment, by=None)
    send(late, activity=KEPT)
    assert list(Hit.objects.values_list("activity", flat=True)) == [None, None]


@pytest.mark.parametrize("records", [True, False])
def test_the_browser_sends_times_and_counts_and_nothing_else(chromium, live_server, records):
    batch = batch_that_records(records)
    hit = leases.claim(ready(batch), batch.pk)
    page = chromium.new_page()
    page.clock.install()
    page.goto(f"{live_server.url}/work/{hit.visit.token}/{hit.pk}/")
    page.locator(".review .quote").first.select_text()
    page.keyboard.press("Control+c")
    for event in ("blur", "blur", "focus", "blur", "focus"):
        page.evaluate("name => dispatchEvent(new Event(name))", event)
    page.clock.fast_forward(1000_000)
    page.locator("[name=r0][value=yes]").check()
    page.reload()
    page.clock.fast_forward(200_000)
    page.keyboard.type("nn")
    assert page.locator("[name=q0][value='1']").is_checked()
    pass_checks(page)
    with page.expect_request(lambda request: request.method == "POST") as sent:
        page.get_by_role("button", name="Submit and stop").click()
    page.get_by_text("Your answers are saved").first.wait_for()

    more = set(parse_qs(sent.value.post_data)) - {"r0", "r1", "q0", "q1"}
    assert more == (set(SENT) if records else set())
    if records:
        kept = fresh(hit).activity
        assert [seconds // 100 for seconds in kept.pop("seconds")] == [10, 2]
        assert kept == {"copies": 1, "leaves": 2}
