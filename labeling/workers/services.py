"""Revoke and renew workers' links, and erase what identifies them."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from jobs.errors import UserError
from jobs.files import local_copy
from labeling.core.dataset_files import JUDGEMENTS
from labeling.engine.audit import audit
from labeling.engine.leases import expire, forget_unsubmitted
from labeling.engine.lock import study_lock
from labeling.models import Batch, Dataset, Enrolment, Hit, Payment, Study, Worker
from labeling.workers.invitations import invite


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
