"""The steps of benchmarks.crowd that work on the site's database directly."""

import json
import os
import random
import sys
from datetime import timedelta

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "serenlab.settings"
django.setup()

from django.db import connection, transaction  # noqa: E402
from django.utils import timezone  # noqa: E402

from labeling.engine.settle import settle  # noqa: E402
from labeling.models import Batch, Hit, Judgement, Payment, Review, Study  # noqa: E402
from labeling.workers.invitations import invite  # noqa: E402


def lift_limits():
    Study.objects.update(budget_cents=10**9, max_hits=0)


def fill(left):
    """Label all but `left` reviews by 400 workers over a week. Returns the votes added."""
    rng, before = random.Random(0), Judgement.objects.count()
    batch = Batch.objects.filter(state=Batch.State.OPEN).latest("published_at")
    visits = list(invite(batch.study, [f"Earlier {number}" for number in range(400)]).values())
    ids = list(batch.reviews.filter(seen=0).order_by("priority").values_list("pk", flat=True))
    ids = ids[: -int(left)]
    for start in range(0, len(ids), 500):
        chunk, voters = ids[start : start + 500], rng.sample(visits, 3)
        moment = timezone.now() - timedelta(days=7) * (1 - start / len(ids))
        truth = {pk: rng.random() < 0.256 for pk in chunk}
        with transaction.atomic():
            for visit in voters:
                open_ids = Review.objects.filter(pk__in=chunk, label=None).values_list("pk")
                answers = {pk: truth[pk] == (rng.random() < 0.889) for (pk,) in open_ids}
                add_hits(batch, visit, answers, moment, rng)
            for pk in chunk[::25]:
                minute = moment.timestamp() // 60 + rng.randrange(50)
                Review.objects.filter(pk__in=chunk[chunk.index(pk) :][:25]).update(
                    labelled_minute=minute
                )
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
    return Judgement.objects.count() - before


def add_hits(batch, visit, answers, moment, rng):
    ids, worker_id = list(answers), visit.enrolment.worker_id
    shared = {"batch": batch, "worker_id": worker_id}
    times = {"leased_at": moment, "expires_at": moment, "submitted_at": moment}
    hits = Hit.objects.bulk_create(
        Hit(
            **shared | times,
            visit=visit,
            state="done",
            holding=False,
            items=(items := ids[at : at + 5]),
            answers=[answers[pk] for pk in items],
            checks=[[0, [0, 1, 2, 3]], [1, [0, 1, 2, 3]]],
            judged=len(items),
            seconds=round(160 * rng.lognormvariate(0, 0.4)),
        )
        for at in range(0, len(ids), 5)
    )
    Payment.objects.bulk_create(
        Payment(**shared, hit=hit, cents=batch.reward_cents) for hit in hits
    )
    arriving = [
        Judgement(
            review_id=pk, worker_id=worker_id, hit=hit, answer=answers[pk], eligibility="eligible"
        )
        for hit in hits
        for pk in hit.items
    ]
    settle(batch, ids, arriving=arriving)


def count():
    return {
        "labelled": Review.objects.exclude(label=None).count(),
        "ties": Review.objects.filter(origin="tiebreak").count(),
        "judgements": Judgement.objects.count(),
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
