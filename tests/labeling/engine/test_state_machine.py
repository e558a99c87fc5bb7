"""Random sequences of events, checked against a plain model of the engine's rules."""

import random
from collections import Counter, defaultdict

import pytest

from labeling.engine import entry, leases, overrides, standing, submissions
from labeling.engine.stops import Stopped
from labeling.models import Hit, Judgement, Payment, Study
from labeling.studies import services as studies
from tests.labeling.crowd import enter, fresh, later, make_batch, ready, send

REWARD = 10


class World:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.batch = make_batch(9, reviews_per_hit=3, reward_cents=REWARD)
        Study.objects.update(block_after=0)
        studies.set_budget(self.batch.study, self.rng.choice([9, 30]) * REWARD, by=None)
        self.visits = [ready(self.batch) for _ in range(6)]
        self.reviews = list(self.batch.reviews.order_by("pk"))
        self.hits, self.sent, self.unconfirmed = [], {}, []
        # The model: each review's first answer from each worker, in order of arrival.
        self.arrived = defaultdict(dict)
        self.discarded, self.overrides = set(), {}

    def claim(self, visit=None):
        visit = visit or self.rng.choice(self.visits)
        before = {r.pk: r.wanted - r.held for r in self.batch.reviews.all()}
        overdue = Hit.objects.filter(due_at__lte=leases.timezone.now()).exists()
        try:
            hit = leases.claim(visit, self.batch.pk)
        except Stopped:
            return
        if hit not in self.hits:
            self.hits.append(hit)
            assert overdue or all(before[pk] > 0 for pk in hit.items)
            assert not any(hit.worker_id in self.arrived[pk] for pk in hit.items)

    def claim_unverified(self):
        ref, assignment = f"A{self.rng.randrange(3)}", str(self.rng.random())
        visit = entry.admit(self.batch, ref, assignment=assignment, verified=False)
        self.claim(enter(visit, self.batch))

    def submit(self):
        """Any HIT at all: live, expired, returned or already submitted."""
        if not self.hits:
            return
        hit = self.rng.choice(self.hits[-6:])
        answers = self.rng.choices([True, False, None], [5, 4, 1], k=len(hit.items))
        passing = self.rng.random() < 0.75
        send(hit, answers, passing=passing)
        if hit.pk not in self.sent:
            self.sent[hit.pk] = (answers, passing)
            (self.unconfirmed.append if hit.visit.assignment else self.count)(hit)

    def count(self, hit):
        answers, passing = self.sent[hit.pk]
        for pk, answer in zip(hit.items, answers, strict=True):
            self.arrived[pk].setdefault(hit.worker_id, answer if passing else None)

    def confirm(self):
        if self.unconfirmed:
            hit = self.unconfirmed.pop(self.rng.randrange(len(self.unconfirmed)))
            if self.rng.random() < 0.3:
                submissions.void(hit)
            else:
                submissions.confirm(hit)
                self.count(hit)

    def give_back(self):
        leases.give_back(self.rng.choice(self.visits))

    def wait(self):
        later(minutes=self.rng.choice([10, 35, 130]))
        if self.rng.random() < 0.5:
            leases.end_overdue()

    def discard_or_undo(self):
        enrolment = self.rng.choice(self.visits[:3]).enrolment
        self.discarded ^= {enrolment.worker_id}
        standing.set_discarded(enrolment, enrolment.worker_id in self.discarded, by=None)

    def override(self):
        review = self.rng.choice(self.reviews)
        self.overrides[review.pk] = self.rng.choice([True, False, None, None])
        overrides.override(review, self.overrides[review.pk], by=None)

    def expected(self, pk):
        votes = [
            (worker, answer)
            for worker, answer in self.arrived[pk].items()
            if answer is not None and worker not in self.discarded
        ]
        needed = 3 if len(votes) >= 2 and votes[0][1] != votes[1][1] else 2
        votes = votes[:needed]
        label = sum(answer for _, answer in votes) >= 2 if len(votes) == needed else None
        if self.overrides.get(pk) is not None:
            return votes, self.overrides[pk], 0
        return votes, label, needed - len(votes)

    def check(self):
        hits = list(Hit.objects.all())
        held = Counter(pk for hit in hits if hit.holding for pk in hit.items)
        counted = defaultdict(list)
        for judgement in Judgement.objects.filter(counted=True).order_by("pk"):
            counted[judgement.review_id].append((judgement.worker_id, judgement.answer))
        labels = []
        for review in self.batch.reviews.all():
            assert (counted[review.pk], review.label, review.wanted) == self.expected(review.pk)
            assert (review.held, review.seen) == (held[review.pk], len(self.arrived[review.pk]))
            labels.append(review.label)
        batch = fresh(self.batch)
        assert (batch.labelled, batch.positive) == (9 - labels.count(None), labels.count(True))

        kept = {hit.pk: hit.answers for hit in hits if hit.submitted_at}
        assert kept == {pk: answers for pk, (answers, _) in self.sent.items()}
        payments = dict(Payment.objects.values_list("hit_id", "state"))
        pool = {hit.pk for hit in self.hits if not hit.visit.assignment}
        assert payments.keys() == pool & self.sent.keys()
        waiting = sum(h.pk in pool and not h.submitted_at and bool(h.due_at) for h in hits)
        committed = REWARD * (waiting + list(payments.values()).count("owed"))
        assert committed == batch.committed_cents == batch.study.committed_cents
        assert committed <= batch.study.budget_cents


EVENTS = {
    World.claim: 10,
    World.claim_unverified: 2,
    World.submit: 10,
    World.confirm: 2,
    World.give_back: 1,
    World.wait: 2,
    World.discard_or_undo: 2,
    World.override: 1,
}


@pytest.mark.race
@pytest.mark.django_db
@pytest.mark.parametrize("seed", range(8))
def test_the_rules_hold_after_every_event(seed):
    world = World(seed)
    for event in world.rng.choices(list(EVENTS), EVENTS.values(), k=100):
        event(world)
        world.check()
    assert len(world.sent) >= 5
