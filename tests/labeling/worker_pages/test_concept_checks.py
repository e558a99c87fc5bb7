"""A HIT tests that its worker understood the question, and the quiz cannot be learnt by failing."""

import html
import json
from collections import Counter

import pytest

from labeling.core.wording import is_concept_check
from labeling.engine import entry, leases
from labeling.engine.submissions import Answers, submit
from labeling.models import Judgement
from labeling.studies import services as studies
from labeling.studies.shipped import serendipity
from releases.crowd import read_crowd_work
from tests.labeling.crowd import fresh, invited, make_batch, ready, right_picks, work, wrong_picks

pytestmark = pytest.mark.django_db


def test_a_worker_meets_the_whole_bank_before_any_check_comes_again():
    batch = make_batch(24, reviews_per_hit=1)
    visit, bank = ready(batch), batch.wording["checks"]
    dealt = [work(batch, visit=visit).checks for _ in range(24)]
    kinds = {tuple(is_concept_check(bank[at]) for at, _ in checks) for checks in dealt}
    assert kinds == {(True, False)}
    answers = {at: bank[at]["answer"] for (at, _), _ in dealt}
    assert Counter(answers.values()) == {True: 12, False: 12}
    assert len({at for _, (at, _) in dealt}) == 8


def test_the_page_does_not_betray_the_answer(client):
    batch = make_batch(40, reviews_per_hit=1)
    visit, seen = ready(batch), {}
    while len(seen) < 2:
        hit = leases.claim(visit, batch.pk)
        check = batch.wording["checks"][hit.checks[0][0]]
        page = html.unescape(client.get(f"/work/{visit.token}/{hit.pk}/").text)
        seen[check["answer"]] = page.split(check["prompt"])[1].split("</fieldset>")[0]
        work(batch, visit=visit)
    assert seen[True] == seen[False]
    assert seen[True].index("> Yes<") < seen[True].index("> No<")


def test_solving_only_the_attention_check_does_not_count_but_is_paid():
    batch = make_batch()
    hit = leases.claim(ready(batch), batch.pk)
    picks = wrong_picks(hit.checks[:1]) + right_picks(hit.checks[1:])
    hit = submit(hit.visit, hit.pk, Answers([True] * 5, picks))
    assert {each.reason for each in Judgement.objects.all()} == {"failed_checks"}
    assert hit.payments.get().state == "owed"


@pytest.mark.parametrize("has_second", [True, False])
def test_the_second_try_asks_other_questions_if_the_study_has_them(client, has_second):
    if not has_second:
        studies.find_study().questions.filter(kind="retry").delete()
    batch = make_batch()
    visit = invited(batch)
    enrolment = visit.enrolment
    entry.give_consent(enrolment, 1)
    entry.take_quiz(
        enrolment, batch.wording, wrong_picks(entry.quiz_questions(enrolment, batch.wording))
    )
    told, asked = html.unescape(client.get(f"/work/{visit.token}/").text).split("<form", 1)
    first, second = serendipity()["quiz"], serendipity()["second_quiz"]
    assert all(each["explanation"] in told for each in first)
    assert {each["prompt"] in asked for each in second} == {has_second}
    assert {each["prompt"] in asked for each in first} == {not has_second}


def test_another_question_drops_the_concept_checks_and_the_second_try():
    study = studies.find_study()
    studies.update_study(study, {"question": "Is it funny?"}, by=None)
    assert "quiz and concept checks" in studies.serendipity_leftovers(fresh(study))
    studies.update_study(study, {}, drop_answer_keys=True, by=None)
    hit = work(batch := make_batch(study=fresh(study)))
    assert (batch.wording["second_quiz"], len(batch.wording["checks"])) == ([], 8)
    assert len({at for at, _ in hit.checks}) == 2


def test_a_small_or_lopsided_bank_is_remarked_on():
    study = studies.find_study()
    assert studies.remarks_on(study) == []
    study.concept_checks.update(answer=True)
    assert "24 yes and 0 no" in studies.guessable_checks(study)
    study.concept_checks.all().delete()
    assert studies.guessable_checks(study) == ""
    for answer in (True, False):
        study.concept_checks.create(text=str(answer), answer=answer)
    assert "1 yes and 1 no" in studies.guessable_checks(study)


def test_an_export_gives_no_answer_away():
    batch = make_batch()
    work(batch)
    facts = json.dumps(read_crowd_work([batch.pk]).facts, ensure_ascii=False)
    secrets = [each["text"] for each in serendipity()["concept_checks"]]
    secrets += [each["right"] for each in serendipity()["second_quiz"]]
    assert [secret for secret in secrets if secret in facts] == []
