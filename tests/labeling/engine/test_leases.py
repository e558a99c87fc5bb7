import pytest

from labeling.batches import services as batches
from labeling.engine import batch_state, budget, entry, leases, overrides, standing, submissions
from labeling.engine.demand import people_needed, places_wanted
from labeling.engine.stops import Stop, Stopped
from labeling.models import AuditEntry, Enrolment, Judgement, Payment, Study
from labeling.studies import services as studies
from tests.labeling.crowd import (
    enter,
    fresh,
    invited,
    later,
    make_batch,
    ready,
    send,
    state,
    work,
    wrong_picks,
)

pytestmark = pytest.mark.django_db


def stop_of(visit, batch):
    with pytest.raises(Stopped) as caught:
        leases.claim(visit, batch.pk)
    return caught.value.stop


def test_two_agreeing_workers_settle_and_a_third_breaks_the_ties():
    batch = make_batch(5)
    work(batch, [True, True, False, False, True])
    work(batch, [True, False, False, True, True])
    third = leases.claim(ready(batch), batch.pk)
    assert len(third.items) == 2
    send(third, [False, True])
    assert state(batch, "label") == [True, False, False, True, True]
    assert state(batch, "origin") == ["agreement", "tiebreak"] * 2 + ["agreement"]
    assert (fresh(batch).labelled, fresh(batch).positive) == (5, 3)
    assert Payment.objects.filter(cents=batch.reward_cents, state="owed").count() == 3


def test_ties_come_first_and_fill_a_hit_with_other_reviews():
    batch = make_batch(20)
    first = work(batch, True)
    work(batch, [True, True, True, False, False])
    third = leases.claim(ready(batch), batch.pk)
    assert third.items[:2] == first.items[3:]
    assert len(third.items) == 5


def test_a_review_is_not_leased_beyond_its_open_slots():
    batch = make_batch(5)
    first = leases.claim(ready(batch), batch.pk)
    leases.claim(ready(batch), batch.pk)
    assert stop_of(ready(batch), batch) == Stop.NOTHING_LEFT
    assert leases.claim(first.visit, batch.pk) == first


def test_a_worker_who_has_answered_everything_is_told_so_and_others_go_on():
    batch = make_batch(5)
    hit = work(batch)
    assert stop_of(hit.visit, batch) == Stop.NOTHING_LEFT
    assert leases.claim(ready(batch), batch.pk).items == hit.items


def test_failed_work_is_paid_does_not_count_and_is_replaced_by_someone_else():
    batch = make_batch(5)
    failed = work(batch, passing=False)
    assert {j.reason for j in Judgement.objects.all()} == {"failed_checks"}
    assert state(batch, "wanted", "held") == [(2, 0)] * 5
    assert failed.payments.get().state == "owed"
    assert stop_of(failed.visit, batch) == Stop.NOTHING_LEFT


def test_eight_failures_on_the_same_reviews_do_not_end_recruitment():
    batch = make_batch(5)
    for _ in range(8):
        work(batch, passing=False)
    assert places_wanted(batch) == 2
    work(batch), work(batch)
    assert fresh(batch).complete
    assert fresh(batch).committed_cents == 10 * batch.reward_cents


def test_a_repeated_submit_changes_nothing():
    batch = make_batch(5)
    hit = work(batch, True)
    again = send(hit, False)
    assert again.answers == [True] * 5
    assert (Judgement.objects.count(), Payment.objects.count()) == (5, 1)
    assert fresh(hit.visit.enrolment).hits == 1


def test_a_claim_reclaims_expired_leases_itself():
    batch = make_batch(5)
    leases.claim(ready(batch), batch.pk), leases.claim(ready(batch), batch.pk)
    later(minutes=31)
    assert len(leases.claim(ready(batch), batch.pk).items) == 5
    assert state(batch, "held") == [1] * 5


def test_a_worker_whose_hit_expired_may_get_its_reviews_again_but_votes_once():
    batch = make_batch(5)
    old = leases.claim(ready(batch), batch.pk)
    later(minutes=31)
    assert leases.claim(old.visit, batch.pk) == old
    later(hours=2)
    new = leases.claim(old.visit, batch.pk)
    send(new, True), send(old, False)
    assert list(Judgement.objects.values_list("answer", flat=True)) == [True] * 5
    assert fresh(old).answers == [False] * 5
    assert old.payments.get().state == "undecided"


def test_late_work_counts_if_it_is_needed_and_is_surplus_if_not():
    batch = make_batch(5)
    late = leases.claim(ready(batch), batch.pk)
    later(minutes=31)
    work(batch, True)
    work(batch, [True, True, True, True, False])
    send(late, False)
    reasons = [j.reason for j in late.judgements.order_by("pk")]
    assert reasons == ["surplus"] * 4 + ["counted"]
    assert late.payments.get().state == "owed"


def test_money_stays_reserved_through_the_grace_period_and_then_a_person_decides():
    batch = make_batch(5, reward_cents=50)
    hit = leases.claim(ready(batch), batch.pk)
    later(minutes=40)
    leases.end_overdue()
    assert fresh(batch.study).committed_cents == 50
    later(hours=2)
    leases.end_overdue()
    assert fresh(batch.study).committed_cents == 0
    assert send(hit).payments.get().state == "undecided"
    assert fresh(batch.study).committed_cents == 0
    assert state(batch, "votes") == [1] * 5


def test_a_returned_hit_frees_its_slots_and_money_once():
    batch = make_batch(5)
    leases.claim(ready(batch), batch.pk)
    hit = leases.claim(ready(batch), batch.pk)
    leases.give_back(hit.visit), leases.give_back(hit.visit)
    assert state(batch, "held") == [1] * 5
    assert fresh(batch).committed_cents == batch.reward_cents


@pytest.mark.parametrize("capped", ["study", "batch"])
def test_no_hit_is_leased_beyond_the_budget(capped):
    batch = make_batch(50, reward_cents=60, budget_cents=130 if capped == "batch" else None)
    studies.set_budget(batch.study, 130 if capped == "study" else 1000, by=None)
    work(batch), leases.claim(ready(batch), batch.pk)
    waiting = ready(batch)
    assert stop_of(waiting, batch) == Stop.PAUSED
    assert (fresh(batch).committed_cents, fresh(batch.study).committed_cents) == (120, 120)
    studies.set_budget(batch.study, 180, by=None)
    batches.set_batch_budget(batch, None, by=None)
    assert leases.claim(waiting, batch.pk).reserved_cents == 60


def test_an_imposed_charge_is_recorded_beyond_the_budget_and_pauses_the_batch():
    batch = make_batch(5)
    budget.impose(batch, 100_01, "The marketplace paid for late work.")
    assert fresh(batch.study).committed_cents == 100_01
    assert fresh(batch).state == "paused"


def test_a_skipped_review_goes_to_someone_else_at_no_cost_to_the_worker():
    batch = make_batch(5)
    hit = work(batch, [None, True, True, True, True])
    assert state(batch, "wanted") == [2, 1, 1, 1, 1]
    assert hit.payments.get().cents == batch.reward_cents
    assert fresh(hit.visit.enrolment).failed == 0
    assert stop_of(hit.visit, batch) == Stop.NOTHING_LEFT


def test_skipping_nearly_everything_is_paid_but_ends_the_work():
    batch = make_batch(40)
    visit = ready(batch)
    hits = [work(batch, None, visit=visit) for _ in range(3)]
    assert stop_of(visit, batch) == Stop.BLOCKED
    assert [(hit.too_fast, hit.payments.get().state) for hit in hits] == [(True, "owed")] * 3


def test_blocking_in_mid_task_hands_the_slots_on_once_and_still_pays():
    batch = make_batch(5)
    work(batch)
    hit = leases.claim(ready(batch), batch.pk)
    standing.block(hit.visit.enrolment, "why", by="owner")
    standing.block(hit.visit.enrolment, "why", by="owner")
    assert state(batch, "wanted", "held") == [(1, 0)] * 5
    send(hit)
    assert {j.reason for j in hit.judgements.all()} == {"blocked"}
    assert hit.payments.get().state == "owed"
    assert AuditEntry.objects.filter(action="blocked").count() == 1


def test_repeated_failures_block_but_a_rare_slip_does_not():
    batch = make_batch(60, reward_cents=1)
    careless, careful = ready(batch), ready(batch)
    for passing in (False, False):
        work(batch, visit=careless, passing=passing)
    for passing in [False] + [True] * 6 + [False]:
        work(batch, visit=careful, passing=passing)
    assert stop_of(careless, batch) == Stop.BLOCKED
    assert not fresh(careful.enrolment).blocked


def test_the_cap_per_worker_spans_the_studys_batches():
    one, two = make_batch(10), make_batch(10)
    Study.objects.update(max_hits=2)
    visit = ready(one, "Ada")
    elsewhere = make_batch(5, study=studies.create_study("other"))
    leases.claim(ready(elsewhere, "Ada"), elsewhere.pk)
    work(one, visit=visit), work(two, visit=visit)
    assert stop_of(visit, one) == Stop.CAPPED


def test_a_quick_hit_is_flagged_and_still_counts():
    batch = make_batch(5)
    slow = leases.claim(ready(batch), batch.pk)
    later(seconds=25)
    assert (send(slow).too_fast, work(batch).too_fast) == (False, True)
    assert fresh(batch).complete


def test_gold_is_hidden_never_repeats_and_blocks_who_keeps_missing_it():
    study = studies.find_study()
    for number in range(4):
        studies.add_gold(study, f"gold {number}", True, [], by=None)
    batch = make_batch(40, gold=True)
    visit = ready(batch)
    hits = [work(batch, False, visit=visit) for _ in range(3)]
    assert [len(hit.items) for hit in hits] == [6] * 3
    assert len({hit.gold_id for hit in hits}) == 3
    assert Judgement.objects.count() == 15
    assert fresh(visit.enrolment).blocked_reason == "Missed 3 of 3 gold reviews."


def test_discarding_reopens_reviews_and_undoing_restores_the_first_labels():
    batch = make_batch(5)
    doubtful = work(batch, True).visit.enrolment
    work(batch, True)
    assert standing.set_discarded(doubtful, True, by="owner") == 5
    assert state(batch, "label", "wanted") == [(None, 1)] * 5
    work(batch, False), work(batch, False)
    assert state(batch, "label") == [False] * 5
    standing.set_discarded(doubtful, False, by="owner")
    assert state(batch, "label", "origin") == [(True, "agreement")] * 5
    assert Judgement.objects.filter(counted=True).count() == 10
    assert Payment.objects.filter(state="owed").count() == 4


def test_a_researchers_label_overrides_the_crowd_and_can_be_taken_back():
    batch = make_batch(1)
    work(batch, True)
    overrides.override(batch.reviews.get(), False, by="owner")
    assert state(batch, "label", "origin", "wanted") == [(False, "researcher", 0)]
    overrides.override(batch.reviews.get(), None, by="owner")
    assert state(batch, "label", "wanted") == [(None, 1)]


def test_withdrawing_can_remove_the_answers_and_keeps_the_pay():
    batch = make_batch(10)
    done = work(batch, comment="about me")
    work(batch)
    in_hand = leases.claim(done.visit, batch.pk)
    standing.withdraw(done.visit, remove_answers=True)
    assert send(in_hand, comment="late").comment == ""
    assert not Judgement.objects.filter(worker=done.worker).exists()
    assert (fresh(done).answers, fresh(done).comment) == ([], "")
    assert state(batch, "label", "held") == [(None, 0)] * 10
    assert done.payments.get().state == "owed"
    assert stop_of(done.visit, batch) == Stop.WITHDRAWN


def test_nobody_works_before_consent_and_the_quiz():
    batch = make_batch(5)
    visit = invited(batch)
    assert stop_of(visit, batch) == Stop.NO_CONSENT
    entry.give_consent(visit.enrolment, 1)
    assert stop_of(visit, batch) == Stop.NO_CONSENT


def test_the_same_quiz_try_sent_twice_uses_one_try():
    batch = make_batch(5)
    first = invited(batch).enrolment
    second = fresh(first)
    picks = wrong_picks(entry.quiz_questions(first, batch.wording))
    entry.take_quiz(first, batch.wording, picks), entry.take_quiz(second, batch.wording, picks)
    assert fresh(first).quiz_tries == 1


def test_places_wanted_covers_the_free_slots_and_the_neediest_review():
    batch = make_batch(11)
    assert places_wanted(batch) == 5
    leases.claim(ready(batch), batch.pk)
    assert places_wanted(batch) == 4
    assert places_wanted(make_batch(1)) == 2
    batch_state.pause_batch(batch, by=None)
    assert places_wanted(batch) == 0


def test_people_needed_counts_those_who_could_still_vote():
    batch = make_batch(5)
    assert people_needed(batch) == 2
    first, second = ready(batch), ready(batch)
    assert people_needed(batch) == 0
    work(batch, True, visit=first), work(batch, False, visit=second)
    assert people_needed(batch) == 1
    third = ready(batch)
    assert people_needed(batch) == 0
    standing.block(third.enrolment, "why", by=None)
    assert people_needed(batch) == 1


def test_people_needed_allows_for_the_cap():
    batch = make_batch(100)
    Study.objects.update(max_hits=4)
    ready(batch)
    assert people_needed(fresh(batch)) == 9


def unverified(batch, ref, assignment):
    return entry.admit(batch, ref, assignment=assignment, verified=False)


def test_unconfirmed_work_holds_its_slots_for_a_while_and_casts_no_vote():
    batch = make_batch(5)
    hit = work(batch, visit=enter(unverified(batch, "A1", "X"), batch))
    assert state(batch, "held", "votes") == [(1, 0)] * 5
    later(minutes=31)
    leases.end_overdue()
    assert state(batch, "held", "votes") == [(0, 0)] * 5
    submissions.confirm(hit), submissions.confirm(hit)
    assert state(batch, "held", "votes") == [(0, 1)] * 5
    own = Enrolment.objects.get()
    assert (own.provisional, own.quiz_passed, own.hits, len(own.consents)) == (False, True, 1, 1)


def test_an_impostor_cannot_lock_out_or_vote_for_the_owner_of_an_id():
    batch = make_batch(5)
    quizzed = unverified(batch, "A1", "forged 1").enrolment
    for _ in range(2):
        picks = wrong_picks(entry.quiz_questions(quizzed, batch.wording))
        entry.take_quiz(quizzed, batch.wording, picks)
    forged = work(batch, False, visit=enter(unverified(batch, "A1", "forged 2"), batch))
    submissions.void(forged)
    standing.withdraw(forged.visit, remove_answers=True)

    real = unverified(batch, "A1", "real")
    assert real.enrolment.consent_version == 0
    submissions.confirm(work(batch, True, visit=enter(real, batch)))
    assert list(Judgement.objects.values_list("answer", "counted")) == [(True, True)] * 5
    assert not Payment.objects.exists()
