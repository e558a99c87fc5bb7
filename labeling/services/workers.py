"""Invite workers to the built-in pool, revoke their links, and erase what identifies them."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from jobs.errors import UserError
from jobs.files import local_copy
from labeling.core.release.names import JUDGEMENTS
from labeling.engine.audit import audit
from labeling.engine.leases import expire, forget_unsubmitted
from labeling.engine.lock import study_lock
from labeling.models import Batch, Dataset, Enrolment, Hit, Payment, Study, Visit, Worker

MAX_INVITATIONS = 5000


def link(visit: Visit) -> str:
    return settings.SERENLAB_URL + reverse("work:home", args=[visit.token])


def invitation(enrolment: Enrolment) -> Visit | None:
    return enrolment.visits.filter(batch=None, revoked=False).first()


def _spelling(name: str) -> str:
    """One person under two spellings could vote twice."""
    return unicodedata.normalize("NFKC", name).casefold()


def invite(study: Study, names: Sequence[str], *, by: Any = None) -> dict[str, Visit]:
    """One personal link for each name. Someone invited before keeps their link and their record."""
    names = list(dict.fromkeys(filter(None, map(str.strip, names))))
    if not 0 < len(names) <= MAX_INVITATIONS:
        raise UserError(f"Give between 1 and {MAX_INVITATIONS:,} names.")
    if long := next((name for name in names if len(name) > 200), None):
        raise UserError(f"A name may have 200 characters. This one has more: {long[:40]}…")
    visits = {}
    with study_lock(study.pk):
        pool = Worker.objects.filter(provider="pool", simulated=False)
        known = {_spelling(worker.ref): worker for worker in pool}
        for name in names:
            if _spelling(name) not in known:
                known[_spelling(name)] = pool.create(provider="pool", ref=name)
            worker = known[_spelling(name)]
            enrolment, _ = Enrolment.objects.get_or_create(worker=worker, study=study)
            visits[worker.ref] = invitation(enrolment) or enrolment.visits.create()
        audit(study, "invited", by, f"{len(visits)} workers")
    return visits


def numbered_names(count: int) -> list[str]:
    """Names for people whom the researcher does not want to name."""
    if not 0 < count <= MAX_INVITATIONS:
        raise UserError(f"Invite between 1 and {MAX_INVITATIONS:,} workers at a time.")
    used = Worker.objects.filter(ref__iregex=r"^worker [0-9]+$").values_list("ref", flat=True)
    last = max((int(name.split()[1]) for name in used), default=0)
    return [f"Worker {last + number}" for number in range(1, count + 1)]


def revoke(enrolment: Enrolment, *, by: Any) -> None:
    """Make a worker's links stop working. Inviting them again gives a new one."""
    with study_lock(enrolment.study_id):
        expire(Hit.objects.filter(visit__enrolment=enrolment, state=Hit.State.LEASED))
        enrolment.visits.update(revoked=True)
        audit(enrolment, "revoked the link", by)


def renew(enrolment: Enrolment, *, by: Any) -> None:
    worker = enrolment.worker
    if worker.provider != "pool" or worker.simulated or worker.erased:
        raise UserError("Only a worker in the built-in pool has a link.")
    invite(enrolment.study, [worker.ref], by=by)


def erase(worker: Worker, *, by: Any) -> None:
    """Remove a worker's name, ids and comments from every study. Their judgements stay."""
    unsettled = [*Payment.UNPAID, Payment.State.UNDECIDED]
    with transaction.atomic():
        for enrolment in worker.enrolments.order_by("study_id"):
            revoke(enrolment, by=by)
            audit(enrolment, "erased personal data", by)
        if worker.payments.filter(state__in=unsettled).exists():
            raise UserError("This worker is still owed money. Pay first: erasing removes their id.")
        if worker.hits.filter(due_at__gt=timezone.now()).exists():
            raise UserError(
                "This worker may still submit a HIT and be owed for it. Block them, and erase "
                "after its two hours of grace."
            )
        forget_unsubmitted(worker.hits.all())
        anonymous = f"erased {worker.pseudonym}"
        worker.hits.exclude(comment="").update(comment="")
        worker.payments.exclude(note="").update(note="")
        worker.assignments.update(message="")
        Worker.objects.filter(pk=worker.pk).update(ref=anonymous, erased=True)


def other_studies(enrolment: Enrolment) -> list[str]:
    """The names of the other studies in which erasing this worker ends their part."""
    theirs = Study.objects.filter(enrolments__worker_id=enrolment.worker_id).distinct()
    return list(theirs.exclude(pk=enrolment.study_id).values_list("name", flat=True))


def datasets_with_answers(enrolment: Enrolment) -> list[Dataset]:
    """The dataset versions whose files hold answers that the worker gave in this study."""
    worked_in = Batch.objects.filter(hits__visit__enrolment=enrolment)
    batches = set(worked_in.values_list("name", flat=True))
    found = []
    for dataset in Dataset.objects.filter(ready=True).order_by("name", "version"):
        exported = {batch["name"] for batch in dataset.manifest.get("crowd", {}).get("batches", [])}
        if JUDGEMENTS not in dataset.files or not batches & exported:
            continue
        with local_copy(f"{dataset.folder}/{JUDGEMENTS}").open("rb") as lines:
            pseudonym = enrolment.worker.pseudonym.encode()
            if any(pseudonym in line for line in lines):
                found.append(dataset)
    return found
