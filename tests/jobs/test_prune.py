from datetime import timedelta

from django.contrib.auth.models import Group
from django.contrib.sessions.models import Session
from django.utils import timezone

from jobs.models import Job
from jobs.services import create_job, prune
from tests.jobs import tasks


def job(title, days_ago, subject=None, **fields):
    made = create_job(tasks.square, title=title, args={}, subject=subject)
    if days_ago is not None:
        fields |= {"state": "done", "finished_at": timezone.now() - timedelta(days=days_ago)}
    Job.objects.filter(pk=made.pk).update(**fields)
    return made


def test_old_jobs_go_unless_a_page_or_a_running_job_needs_them(db):
    kept, deleted = (Group.objects.create(name=name) for name in "ab")
    job("old", 31)
    job("of a deleted row", 31, deleted)
    deleted.delete()
    job("superseded", 40, kept)
    job("old part", 31, parent=job("newest of its row", 31, kept))
    job("recent", 29)
    job("needed part", 31, parent=job("running", None))
    prune()
    left = set(Job.objects.values_list("title", flat=True))
    assert left == {"newest of its row", "recent", "running", "needed part"}


def test_only_ended_sign_ins_go(client_as):
    client_as("viewer")
    Session.objects.update(expire_date=timezone.now())
    owner = client_as("owner")
    prune()
    assert Session.objects.get().pk == owner.session.session_key
