"""Stage two's long work."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from jobs.errors import UserError
from jobs.files import drop_upload
from jobs.models import Job
from jobs.registry import Queue, Result, task
from jobs.runner import Attempt, run_here
from jobs.services import create_job
from labeling.batches.draws import check_name, discard_draft, empty_draft, fill_draft
from labeling.batches.rounds import discovery_terms
from labeling.batches.services import publish_batch
from labeling.batches.simulation import Crowd, read_truth, simulate
from labeling.models import Batch, Study
from urcw.core.keywords import Query
from urcw.core.reading import Reading
from urcw.models import Corpus, Mining
from urcw.services import check_query, discard, new_mining, start_listing, start_mining


def start_discovery(
    name: str,
    study: Study,
    corpus: Corpus,
    terms: dict[str, Any],
    examples_file: Path | None = None,
    reading: Reading | None = None,
    *,
    by: Any = None,
) -> Job:
    """The job that makes a discovery batch's draft, with no keywords or filters."""
    check_name(name)
    args = {"name": name, "corpus_id": corpus.pk, "study_id": study.pk, "discover_from": []}
    args |= {"terms": discovery_terms(terms, corpus), "query": {}}
    args |= {"publish": False, "confirmed": False}
    if examples_file:
        args |= {"examples_file": str(examples_file), "reading": asdict(reading or Reading())}
    return create_job("mine_for_batch", title=f"Make batch {name}", args=args, by=by)


def _drop_examples(examples_file: str | None = None, **others: Any) -> None:
    drop_upload(examples_file)


@task(Queue.BULK, undo=_drop_examples)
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
    discover_from: list[str] | None = None,
    listed: dict[str, Any] | None = None,
) -> Result:
    """Mine, and make a batch of the matches. If any step fails, neither is kept.

    With `discover_from`, which is keywords and may be empty, it is a discovery batch. With
    `listed`, the candidates are those of a file, given by its `path` and `reading`.
    """
    corpus = Corpus.objects.filter(pk=corpus_id).first()
    if corpus is None:
        raise UserError("The corpus was deleted before it could be mined.")
    terms = dict(terms) if discover_from is None else discovery_terms(terms, corpus)
    by, missing = attempt.job.created_by, 0
    size, examples = terms.pop("size", None), terms.pop("examples", [])
    if examples_file:
        from labeling.core.answers import read_examples

        examples = read_examples(examples_file, Reading(**reading or {}))
    batch = attempt.job.subject
    if not isinstance(batch, Batch):
        mining = None
        if discover_from is None:
            mining, missing = _mine(attempt, corpus, query, listed)
        try:
            with attempt.commit():
                drawn_from = mining or _whole_corpus(corpus, query, discover_from or [])
                study = Study.objects.get(pk=study_id)
                batch = empty_draft(name, study, drawn_from, by=by, **terms)
                attempt.job.subject = batch
                attempt.job.save(update_fields=["subject_type", "subject_id"])
        except BaseException:
            if mining:
                discard(mining)
            raise
    if batch.state == Batch.State.DRAFT:
        try:
            fill_draft(batch, size, examples, terms, by=by, attempt=attempt)
            if publish:
                publish_batch(batch, confirmed=confirmed)
        except BaseException:
            discard_draft(batch)
            raise
    drop_upload(examples_file)
    return {"batch": batch.pk, "missing": missing}


def _mine(
    attempt: Attempt, corpus: Corpus, query: dict[str, Any], listed: dict[str, Any] | None
) -> tuple[Mining, int]:
    """The mining, and how many of a file's rows the corpus lacks."""
    if listed:
        job = start_listing(corpus, Path(listed["path"]), Reading(**listed["reading"]))
    else:
        job = start_mining(corpus, Query.from_json(query))
    result = run_here(job, attempt.progress)
    return Mining.objects.get(pk=result["mining"]), result.get("missing", 0)


def _whole_corpus(corpus: Corpus, query: dict[str, Any], keywords: list[str]) -> Mining:
    check_query(corpus, Query.from_json(query))
    kind = Mining.Kind.DISCOVERY
    return new_mining(corpus, kind=kind, keywords=keywords, query=query, ready=True)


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
