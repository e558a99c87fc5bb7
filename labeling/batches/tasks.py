"""Stage two's long work."""

from typing import Any

from jobs.errors import UserError
from jobs.files import drop_upload
from jobs.registry import Queue, Result, task
from jobs.runner import Attempt, run_here
from labeling.batches.draws import discard_draft, empty_draft, fill_draft
from labeling.batches.services import publish_batch
from labeling.batches.simulation import Crowd, read_truth, simulate
from labeling.models import Batch, Study
from urcw.core.keywords import Query
from urcw.core.reading import Reading
from urcw.models import Corpus, Mining
from urcw.services import discard, start_mining


@task(Queue.BULK)
def mine_for_batch(
    attempt: Attempt,
    name: str,
    corpus_id: int,
    query: dict[str, Any],
    study_id: int,
    terms: dict[str, Any],
    publish: bool,
    confirmed: bool,
    examples_file: str | None = None,
    reading: dict[str, Any] | None = None,
) -> Result:
    """Mine, and make a batch of the matches. If any step fails, neither is kept."""
    terms = dict(terms)
    size, examples = terms.pop("size", None), terms.pop("examples", [])
    if examples_file:
        from labeling.core.answers import read_examples

        examples = read_examples(examples_file, Reading(**reading or {}))
    batch = attempt.job.subject
    if not isinstance(batch, Batch):
        mining = _mine(attempt, corpus_id, query)
        try:
            with attempt.commit():
                batch = empty_draft(name, Study.objects.get(pk=study_id), mining, **terms)
                attempt.job.subject = batch
                attempt.job.save(update_fields=["subject_type", "subject_id"])
        except BaseException:
            discard(mining)
            raise
    if batch.state == Batch.State.DRAFT:
        try:
            fill_draft(batch, size, examples, terms)
            if publish:
                publish_batch(batch, confirmed=confirmed)
        except BaseException:
            discard_draft(batch)
            raise
    return {"batch": batch.pk}


def _mine(attempt: Attempt, corpus_id: int, query: dict[str, Any]) -> Mining:
    corpus = Corpus.objects.filter(pk=corpus_id).first()
    if corpus is None:
        raise UserError("The corpus was deleted before it could be mined.")
    job = start_mining(corpus, Query.from_json(query))
    run_here(job, attempt.progress)
    return Mining.objects.get(pk=job.subject_id or 0)


def _drop_truth(truth: str | None, **others: Any) -> None:
    if truth:
        drop_upload(truth)


@task(Queue.BULK, undo=_drop_truth)
def simulate_crowd(
    attempt: Attempt,
    batch_id: int,
    truth: str | None,
    crowd: dict[str, Any],
    reading: dict[str, Any] | None = None,
) -> Result:
    batch = Batch.objects.get(pk=batch_id)
    answers = read_truth(truth, Reading(**reading or {}))
    result = simulate(batch, answers, Crowd(**crowd), attempt.progress)
    _drop_truth(truth)
    return result
