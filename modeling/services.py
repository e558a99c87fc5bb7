"""Start, resume, delete and use runs."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import transaction

from jobs import files
from jobs.errors import UserError
from jobs.models import Job
from jobs.services import cancel_job, create_job, jobs_for
from labeling.core import dataset_files as names
from labeling.models import Dataset
from modeling import vector_cache
from modeling.core.config import (
    CATALOGUE_FILE,
    MODELS,
    RESULTS_FILE,
    RunConfig,
    is_plugin,
    model_file,
)
from modeling.core.runs.checks import needs_check
from modeling.core.runs.supervisor import supervise
from modeling.models import Fit, GpuWorker, Run
from releases.services import lock_ready, require_ready, stored_path

if TYPE_CHECKING:
    from modeling.core.runs.saved import Recommendation


def start_run(dataset: Dataset, *, by: Any = None, here: bool = False, **options: Any) -> Job:
    """`options` are the fields of `RunConfig`. Data or options that cannot work make no run.

    `here` says that the caller will do the job itself, and not hand it to a worker.
    """
    from modeling.core.data.folds import split
    from modeling.core.data.interactions import Interactions
    from modeling.core.evaluation.protocols import check_catalogue

    config = RunConfig(**options)
    data = Interactions.read(stored_path(require_ready(dataset), names.PARQUET), text=False)
    check_catalogue(split(data, config).folds)
    _check_options(config, here=here)
    with transaction.atomic():
        run = Run.objects.create(
            dataset=lock_ready(dataset),
            checksum=dataset.checksum,
            config=asdict(config),
            folder=files.new_folder("runs"),
            created_by=by,
        )
        Fit.objects.bulk_create(Fit(run=run, model=name) for name in config.models)
        return _create_job(run, by)


def _check_options(config: RunConfig, *, here: bool) -> None:
    """A child process checks them, because that takes torch."""
    worker = None
    if not here:
        # A researcher's own model may be installed on the worker alone.
        built_in = tuple(name for name in config.models if not is_plugin(name)) or tuple(MODELS)
        changes = {name: each for name, each in config.settings.items() if not is_plugin(name)}
        config = replace(config, models=built_in, settings=changes)
        if settings.REDIS_URL:
            worker = GpuWorker.objects.values_list("abilities", flat=True).first()
    if needs_check(config):
        list(supervise({"do": "check", "config": asdict(config), "worker": worker}))


def describe_worker() -> None:
    """Record what this gpu worker can do. Without Redis, the site is on the same machine."""
    if settings.REDIS_URL:
        (found,) = filter(None, supervise({"do": "describe"}))
        GpuWorker.objects.update_or_create(pk=1, defaults=found)


@transaction.atomic
def resume_run(run: Run, *, by: Any = None) -> Job:
    """Go on with a cancelled or failed run from its checkpoints."""
    lock_ready(run.dataset)
    run = _lock_idle(run)
    if run.finished_at:
        raise UserError(f"{run} has finished. Clone it to train again.")
    return _create_job(run, by)


def delete_run(run: Run) -> None:
    with transaction.atomic():
        _lock_idle(run).delete()
    files.delete_folder(run.folder)
    vector_cache.drop_unused()


def close_runs(dataset: Dataset) -> None:
    """Stop a withdrawn dataset's runs. Only their figures stay: all else holds some of its data."""
    for pk in dataset.runs.values_list("pk", flat=True):
        for job in jobs_for(Run(pk=pk)).filter(state__in=Job.ACTIVE):
            cancel_job(job)
        # Read only now, since a run may finish up to the moment that it is cancelled.
        run = Run.objects.get(pk=pk)
        run.files = {name: place for name, place in run.files.items() if name == RESULTS_FILE}
        run.save(update_fields=["files"])
        run.fits.update(files={})
        transaction.on_commit(partial(drop_stray_files, run))
    transaction.on_commit(vector_cache.drop_unused)


def drop_stray_files(run: Run) -> None:
    """Delete from the run's folder all that its row does not list."""
    for place in set(files.stored_names(f"{run.folder}/")) - set(run.files.values()):
        default_storage.delete(place)
    files.drop_local_copies(run.folder)


def _lock_idle(run: Run) -> Run:
    run = Run.objects.select_for_update().get(pk=run.pk)
    if jobs_for(run).filter(state__in=Job.ACTIVE).exists():
        raise UserError(f"{run} is still training. Cancel it first.")
    return run


def _create_job(run: Run, by: Any) -> Job:
    title = f"Train run {run.pk} on {run.dataset}"
    return create_job("train", title=title, args={"run": run.pk}, subject=run, by=by)


def find_run(number: int) -> Run:
    if run := Run.objects.filter(pk=number).first():
        return run
    known = ", ".join(map(str, Run.objects.values_list("pk", flat=True)[:10]))
    raise UserError(
        f"There is no run {number}. " + (f"There is: {known}." if known else "Use train.")
    )


def require_finished(run: Run) -> Run:
    if not run.finished_at:
        raise UserError(f"{run} has not finished.")
    return run


def require_models(run: Run) -> Run:
    if require_finished(run).dataset.withdrawn:
        raise UserError(
            f"{run.dataset} was withdrawn, so run {run.pk} keeps its tables, but has no models, "
            "recommendations or case studies."
        )
    return run


def dataset_files(dataset: Dataset) -> dict[str, Path]:
    stored = require_ready(dataset).files
    return {name: stored_path(dataset, name) for name in names.FOR_TRAINING if name in stored}


def model_names(run: Run) -> list[str]:
    """The rows of a finished run's tables, each of which has a model file."""
    return list(dict.fromkeys(row["model"] for row in require_finished(run).results["rows"]))


def recommend(run: Run, user_id: str, k: int, model: str) -> "list[Recommendation]":
    """Loads torch, so the web process must not call it."""
    from modeling.core.runs.saved import load

    if model not in model_names(require_models(run)):
        raise UserError(f"{run} has no model {model!r}. It has: {', '.join(model_names(run))}.")
    with TemporaryDirectory() as folder:
        for name in (model_file(model), CATALOGUE_FILE):
            Path(folder, name).symlink_to(files.local_copy(run.files[name]).absolute())
        saved = load(Path(folder, model_file(model)), plugins=run.config["models"])
    return saved.recommend(user_id, k)


def export_splits(dataset: Dataset, out: Path, **options: Any) -> None:
    from modeling.core.runs import splits
    from modeling.core.runs.experiment import Experiment

    config = RunConfig(**options)
    _check_options(config, here=True)
    cache = vector_cache.folder_for(dataset.checksum, config)
    experiment = Experiment(dataset_files(dataset), config, out, cache)
    splits.export_splits(experiment, out)


def summary(run: Run) -> dict[str, Any]:
    results = run.results
    return {
        "run": run.pk,
        "dataset": str(run.dataset),
        "simulated": run.simulated,
        "notes": results["notes"],
        "results": results["rows"],
    }
