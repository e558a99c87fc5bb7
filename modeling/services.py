"""Start, resume, delete and use runs."""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import transaction

from jobs import files
from jobs.errors import UserError
from jobs.models import Job
from jobs.services import create_job, jobs_for
from labeling.datasets.services import require_ready, stored_path
from labeling.models import Dataset
from modeling.core.config import CATALOGUE_FILE, DATASET_FILES, ROWS_FILE, RunConfig, model_file
from modeling.models import Fit, Run

if TYPE_CHECKING:
    from modeling.core.saved import Recommendation


def start_run(dataset: Dataset, *, by: Any = None, **options: Any) -> Job:
    """`options` are the fields of `RunConfig`. Data that cannot be trained on makes no run."""
    from modeling.core.folds import split
    from modeling.core.interactions import Interactions
    from modeling.core.protocols import check_catalogue

    config = RunConfig(**options)
    data = Interactions.read(stored_path(require_ready(dataset), ROWS_FILE), text=False)
    check_catalogue(split(data, config).folds)
    with transaction.atomic():
        run = Run.objects.create(
            dataset=dataset,
            checksum=dataset.checksum,
            config=asdict(config),
            folder=files.new_folder("runs"),
            created_by=by,
        )
        Fit.objects.bulk_create(Fit(run=run, model=name) for name in config.models)
        return _create_job(run, by)


@transaction.atomic
def resume_run(run: Run, *, by: Any = None) -> Job:
    """Go on with a cancelled or failed run from its checkpoints."""
    run = _lock_idle(run)
    if run.finished_at:
        raise UserError(f"{run} has finished. Clone it to train again.")
    require_ready(run.dataset)
    return _create_job(run, by)


def delete_run(run: Run) -> None:
    with transaction.atomic():
        _lock_idle(run).delete()
    files.delete_folder(run.folder)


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


def dataset_files(dataset: Dataset) -> dict[str, Path]:
    names = require_ready(dataset).files
    return {name: stored_path(dataset, name) for name in DATASET_FILES if name in names}


def vector_cache() -> Path:
    return settings.SERENLAB_HOME / "cache" / "vectors"


def model_names(run: Run) -> list[str]:
    """The rows of a finished run's tables, each of which has a model file."""
    return list(dict.fromkeys(row["model"] for row in require_finished(run).results["rows"]))


def recommend(run: Run, user_id: str, k: int, model: str) -> "list[Recommendation]":
    """Loads torch, so the web process must not call it."""
    from modeling.core.saved import load

    if model not in model_names(run):
        raise UserError(f"{run} has no model {model!r}. It has: {', '.join(model_names(run))}.")
    with TemporaryDirectory() as folder:
        for name in (model_file(model), CATALOGUE_FILE):
            Path(folder, name).symlink_to(files.local_copy(run.files[name]).absolute())
        saved = load(Path(folder, model_file(model)), plugins=run.config["models"])
    return saved.recommend(user_id, k)


def export_splits(dataset: Dataset, out: Path, **options: Any) -> None:
    from modeling.core import splits
    from modeling.core.experiment import Experiment

    experiment = Experiment(dataset_files(dataset), RunConfig(**options), out, vector_cache())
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
