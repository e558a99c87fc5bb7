"""What every provider must do, through the workers' real pages."""

from collections import Counter

import pytest

from labeling.batches import services as batches
from labeling.engine import batch_state, standing
from labeling.models import Judgement, Payment, Study
from labeling.providers.registry import PROVIDERS
from labeling.studies import payouts
from labeling.workers import invitations
from tests.labeling import crowd
from tests.labeling.providers.harness import Person, Stand


class Invited(Person):
    """A pool worker: the way in is a link and a button, and there is no way back."""

    def __init__(self, stand, name):
        self.stand, self.id = stand, name

    def accept(self):
        self.address = invitations.link(crowd.invited(self.stand.batch, self.id))
        self.go(self.address).consent().quiz().post(f"start/{self.stand.batch.pk}", {})
        return self.has_hit

    def finish(self):
        return self

    def give_back(self):
        return self.post(f"{self.hit.pk}/return", {})


class Pool(Stand):
    """The researcher is the marketplace, and pays from a payout sheet."""

    provider = "pool"

    def __init__(self):
        self.names = (f"worker {number}" for number in range(1000))

    def person(self, name=None):
        return Invited(self, name or next(self.names))

    def sync(self, times=1):
        if self.batch.payments.filter(state="owed").exists():
            payouts.mark_paid(
                self.batch.study, payouts.start_payout(self.batch.study, by=None), by=None
            )
        self.batch.refresh_from_db()

    def later(self, **delay):
        crowd.later(**delay)

    def paid(self, person=None):
        rows = Payment.objects.filter(state="paid", **{"worker__ref": person.id} if person else {})
        return list(rows.values_list("kind", "cents"))


@pytest.fixture(params=PROVIDERS)
def any_provider(request, open_stand):
    return Pool() if request.param == "pool" else open_stand(request.param)


def gets_a_hit(person):
    return person.accept() and person.consent().quiz().has_hit


def test_two_who_agree_label_the_batch_and_are_paid_once(any_provider):
    batch = any_provider.publish()
    people = [any_provider.work(True) for _ in range(2)]
    any_provider.sync(times=3)

    assert crowd.state(batch, "label", "origin") == [(True, "agreement")] * 5
    assert [any_provider.paid(person) for person in people] == [[("reward", 60)]] * 2
    assert batch.committed_cents == Study.objects.get().committed_cents == 2 * batch.hit_cents
    assert not gets_a_hit(any_provider.person())


def test_every_vote_on_a_review_is_another_persons_and_a_failure_is_replaced(any_provider):
    batch = any_provider.publish(options={"hold_hours": 0})
    first = any_provider.work(True)
    any_provider.work(True, passing=False)
    for answer in (False, False):
        any_provider.sync()
        assert not gets_a_hit(first)
        any_provider.work(answer)
    any_provider.sync()

    assert crowd.state(batch, "label", "origin") == [(False, "tiebreak")] * 5
    assert Counter(j.reason for j in Judgement.objects.all()) == {"counted": 15, "failed_checks": 5}
    # Neither the one who was outvoted nor the one who failed the checks goes unpaid.
    assert any_provider.paid() == [("reward", 60)] * 4


def test_a_repeated_submit_changes_nothing(any_provider):
    any_provider.publish()
    person = any_provider.person().start()
    task = person.path
    person.answer(True)
    person.path = task
    person.answer(False).finish()
    any_provider.sync(times=2)

    assert list(Judgement.objects.values_list("answer", flat=True)) == [True] * 5
    assert any_provider.paid() == [("reward", 60)]


@pytest.mark.parametrize("leaving", ["returns", "vanishes"])
def test_a_dropout_is_replaced_and_costs_nothing(any_provider, leaving):
    batch = any_provider.publish()
    any_provider.work()
    dropout = any_provider.person().start()
    if leaving == "returns":
        dropout.give_back()
    else:
        any_provider.later(hours=3)
    any_provider.sync()
    any_provider.work()
    any_provider.sync(times=2)

    assert batch.complete
    assert any_provider.paid(dropout) == []
    assert batch.committed_cents == 2 * batch.hit_cents


def test_a_worker_blocked_mid_task_gives_up_the_slots_once(any_provider):
    batch = any_provider.publish()
    any_provider.work()
    blocked = any_provider.person().start()
    enrolment = blocked.visit.enrolment
    standing.block(enrolment, "Careless.", by=None)
    standing.block(enrolment, "Careless.", by=None)
    any_provider.sync()
    if any_provider.provider != "pool":
        blocked.give_back()
    any_provider.sync()

    assert crowd.state(batch, "wanted", "held") == [(1, 0)] * 5
    any_provider.work()
    any_provider.sync()
    assert batch.complete


def test_the_budget_stops_the_work_until_it_is_topped_up(any_provider):
    batch = any_provider.publish(10, budget_cents=170)
    done = 0
    while gets_a_hit(person := any_provider.person()):
        person.answer().finish()
        any_provider.sync()
        done += 1
    assert done == 2
    assert batch.committed_cents == 2 * batch.hit_cents <= 170

    batches.set_batch_budget(batch, 1000, by=None)
    any_provider.sync()
    any_provider.work(), any_provider.work()
    any_provider.sync()
    assert batch.complete


@pytest.mark.parametrize("halt", [batch_state.pause_batch, batch_state.close_batch])
def test_halting_stops_new_work_but_the_hit_in_hand_counts_and_is_paid(any_provider, halt):
    batch = any_provider.publish(10)
    person = any_provider.person().start()
    halt(batch, by=None)
    any_provider.sync()
    assert not gets_a_hit(any_provider.person())

    person.answer().finish()
    any_provider.sync()
    assert any_provider.paid() == [("reward", 60)]
    assert Judgement.objects.filter(counted=True).count() == 5

    batch_state.resume_batch(batch, by=None)
    any_provider.sync(times=2)
    assert gets_a_hit(any_provider.person()) == (halt is batch_state.pause_batch)
    if halt is batch_state.close_batch:
        assert batch.committed_cents == batch.hit_cents


def test_discarding_a_worker_reopens_a_finished_batch(any_provider):
    batch = any_provider.publish()
    careless = any_provider.work(False)
    any_provider.work(False)
    any_provider.sync(times=2)
    assert batch.complete

    standing.set_discarded(careless.visit.enrolment, True, by=None)
    any_provider.sync()
    any_provider.work(False)
    any_provider.sync(times=2)
    assert batch.complete
    assert len(any_provider.paid()) == 3
    assert batch.committed_cents == 3 * batch.hit_cents


def test_review_text_reaches_the_worker_as_typed(any_provider):
    text = "x<y & <blink>bold</blink> ]]> 😀"
    Study.objects.filter(pk=crowd.studies.find_study().pk).update(title="Books & <fun> 😀")
    any_provider.publish([f"I stumbled upon {text}"])
    person = any_provider.person().start()
    assert text in person.page
    assert "<blink>" not in person.html
