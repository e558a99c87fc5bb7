"""Real threads on the real database. CI runs these on SQLite and on PostgreSQL."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection

from jobs.errors import UserError
from labeling.batches import services as batches
from labeling.engine import leases, standing
from labeling.engine.stops import Stopped
from labeling.models import AuditEntry, Hit, Judgement, Payment, Review
from labeling.studies import payouts
from labeling.studies import services as studies
from tests.labeling.crowd import fresh, later, make_batch, make_mining, ready, send, state, work

pytestmark = [pytest.mark.race, pytest.mark.django_db(transaction=True)]


def together(calls):
    """Make the calls at the same moment. Returns the results of those that were not refused."""
    barrier = threading.Barrier(len(calls))

    def run(call):
        connection.ensure_connection()
        barrier.wait()
        try:
            return [call()]
        except (Stopped, UserError):
            return []
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as threads:
        return [result for results in threads.map(run, calls) for result in results]


def claims(batch, count):
    return [partial(leases.claim, ready(batch), batch.pk) for _ in range(count)]


def test_one_of_twenty_gets_the_last_slot():
    batch = make_batch(1)
    work(batch)
    assert len(together(claims(batch, 20))) == 1
    assert state(batch, "wanted", "held") == [(1, 1)]


def test_two_batches_cannot_both_spend_the_last_of_the_budget():
    one, two = make_batch(50, reward_cents=60), make_batch(50, reward_cents=60)
    studies.set_budget(one.study, 200, by=None)
    assert len(together(claims(one, 6) + claims(two, 6))) == 3
    assert fresh(one.study).committed_cents == 180


def test_a_double_click_on_start_gives_one_hit():
    batch = make_batch(20)
    assert len(set(together(claims(batch, 1) * 8))) == Hit.objects.count() == 1


def test_a_submit_delivered_many_times_at_once_is_paid_and_counted_once():
    batch = make_batch(5)
    work(batch, True)
    hit = leases.claim(ready(batch), batch.pk)
    together([partial(send, hit, False)] * 8)
    assert (Payment.objects.count(), Judgement.objects.count()) == (2, 10)
    assert state(batch, "wanted", "held") == [(1, 0)] * 5


def test_a_submit_that_races_its_expiry_frees_the_slots_once():
    batch = make_batch(20)
    hits = [claim() for claim in claims(batch, 8)]
    later(minutes=31)
    together([partial(send, hit) for hit in hits] + [leases.end_overdue] * 4)
    assert state(batch, "label", "held") == [(True, 0)] * 20
    assert fresh(batch).committed_cents == 8 * batch.reward_cents


def test_a_crowd_that_never_pauses_gives_each_review_exactly_its_votes():
    batch = make_batch(60, reward_cents=1)

    def keep_working(visit, rng):
        while True:
            hit = leases.claim(visit, batch.pk)
            send(hit, [rng.random() < 0.5 for _ in hit.items])

    workers = [partial(keep_working, ready(batch), random.Random(n)) for n in range(10)]
    for _ in range(3):
        together(workers)
    assert fresh(batch).labelled == 60
    ties = batch.reviews.filter(origin="tiebreak").count()
    assert Judgement.objects.count() == Judgement.objects.filter(counted=True).count() == 120 + ties


def test_a_discard_that_races_submits_leaves_no_label_resting_on_it():
    batch = make_batch(20)
    doubtful = ready(batch)
    for _ in range(4):
        work(batch, visit=doubtful)
    hits = [claim() for claim in claims(batch, 4)]
    discard = partial(standing.set_discarded, doubtful.enrolment, True, by=None)
    together([discard, *(partial(send, hit) for hit in hits)])
    assert state(batch, "label", "votes", "wanted", "held") == [(None, 1, 1, 0)] * 20


def test_a_batch_is_published_once_and_a_payment_is_on_one_sheet():
    batch = make_batch(5, publish=False)
    together([partial(batches.publish_batch, fresh(batch)) for _ in range(6)])
    assert AuditEntry.objects.filter(action="published").count() == 1
    work(fresh(batch))
    assert together([partial(payouts.start_payout, batch.study, by=None)] * 6) == [1]


def test_draws_at_the_same_moment_share_no_text():
    study, mining = studies.find_study(), make_mining(12)
    draw = partial(make_batch, study=study, mining=mining, size=5, publish=False)
    assert sorted(batch.size for batch in together([draw] * 4)) == [2, 5, 5]
    assert Review.objects.values("text_hash").distinct().count() == 12
