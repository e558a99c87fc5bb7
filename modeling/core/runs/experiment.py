"""A run's computation: each model on each fold, kept as files in one folder.

    NAME/fold1.safetensors    one model's results on one fold
    NAME/fold1/               its checkpoints, until those results exist
    NAME/fold1-seed2...       the same for each further seed
    NAME.safetensors          the model fitted on the first fold, with the first seed

Work whose file exists is not done again, which is all that resuming needs.
"""

import hashlib
import shutil
import sys
import time
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from jobs.errors import UserError
from jobs.progress import Progress, silent
from labeling.core import dataset_files as names
from modeling.core.config import JUDGED, WITH_LABELS, RunConfig, file_stem, model_file
from modeling.core.data.catalogue import Catalogue
from modeling.core.data.features import Features, ItemFacts, load_features, load_item_facts
from modeling.core.data.folds import Fold, split
from modeling.core.data.interactions import Interactions
from modeling.core.data.others import Others, load_others
from modeling.core.data.tensorfile import write_arrays
from modeling.core.evaluation.protocols import Sampler, check_catalogue
from modeling.core.journal import Journal, Listener, unheard
from modeling.core.recommender import Faceted, Recommender, Training, find_model, trial_settings
from modeling.core.runs.saved import save_model
from modeling.core.runs.scoring import evaluate
from releases.core.manifest import sha256


@dataclass(frozen=True)
class Group:
    """Folds to fit together, by number. `repeat` counts the run's seeds from 1."""

    folds: list[int]
    repeat: int


class Experiment:
    """`files` gives the path of each of a dataset's files, by name."""

    def __init__(
        self,
        files: dict[str, Path],
        config: RunConfig,
        folder: Path,
        cache: Path | None = None,
        progress: Progress = silent,
    ) -> None:
        self.files, self.config, self.folder = files, config, folder
        self.progress = progress
        # Equal for two runs only if their catalogues are made from the same files and options.
        parts = [config.catalogue_key, *(sha256(files[name]) for name in sorted(files))]
        self.fingerprint = hashlib.sha256(" ".join(parts).encode()).hexdigest()
        self.cache = cache / self.fingerprint if cache else None
        self.data = Interactions.read(files[names.PARQUET], self.cache)
        self.split = split(self.data, config)
        check_catalogue(self.split.folds)

    @cached_property
    def features(self) -> Features:
        return load_features(self.files, self.split.folds, self.config, self.cache, self.progress)

    @cached_property
    def item_facts(self) -> ItemFacts:
        return load_item_facts(self.files, self.data)

    @cached_property
    def others(self) -> Others:
        return load_others(self.files, self.data)

    def catalogue(self, fold: Fold) -> Catalogue:
        return Catalogue(
            item_ids=self.data.item_ids,
            profiles=fold.histories.extended(self.others.histories),
            vectors=self.features.of_fold(fold),
            dimensions=self.config.dimensions,
            fingerprint=self.fingerprint,
            fold=fold.number,
            user_ids=[*self.data.user_ids, *self.others.user_ids],
            **vars(self.item_facts),
        )

    def sampler(self, fold: Fold, catalogue: Catalogue) -> Sampler:
        return Sampler(fold, catalogue, self.config.seed)

    def results_path(self, name: str, fold: Fold, repeat: int = 1) -> Path:
        seed = f"-seed{repeat}" if repeat > 1 else ""
        return self.folder / file_stem(name) / f"fold{fold.number}{seed}.safetensors"

    def repeats(self, name: str) -> int:
        return self.config.seeds if find_model(name).uses_seed else 1

    def pending(self, name: str, device: str) -> list[Group]:
        """What `name` has yet to be tested on."""
        groups = []
        for repeat in range(1, self.repeats(name) + 1):
            folds = [f.number for f in self.split.folds if not self._is_done(name, f, repeat)]
            if folds and device != "cpu" and find_model(name).stacks_folds:
                groups.append(Group(folds, repeat))
            else:
                groups += [Group([number], repeat) for number in folds]
        return groups

    def _is_done(self, name: str, fold: Fold, repeat: int) -> bool:
        if fold.number == repeat == 1 and not (self.folder / model_file(name)).exists():
            return False
        return self.results_path(name, fold, repeat).exists()

    def _seed(self, fold: Fold, repeat: int) -> int:
        """A fold's seeds are one stream, so asking for more leaves the earlier ones alone."""
        rng = np.random.default_rng([self.config.seed, fold.number])
        return [int(rng.integers(2**31)) for _ in range(repeat)][-1]

    def run(self, name: str, group: Group, device: str, listener: Listener = unheard) -> None:
        """Tune, fit and test one model on a group from `pending`."""
        config, kind, repeat = self.config, find_model(name), group.repeat
        folds = [self.split.folds[number - 1] for number in group.folds]
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(config.threads)
        catalogues = [self.catalogue(fold) for fold in folds]
        samplers = [self.sampler(*each) for each in zip(folds, catalogues, strict=True)]
        started = time.perf_counter()
        tried: list[list[tuple[float, Recommender, Training]]] = [[] for _ in folds]
        overrides = config.settings_of(name)
        for trial, settings in enumerate(trial_settings(name, overrides, config.trials), start=1):
            models, trainings = [], []
            for fold, catalogue, sampler in zip(folds, catalogues, samplers, strict=True):
                models.append(kind(catalogue, settings, self._seed(fold, repeat), device))
                checkpoints = self.results_path(name, fold, repeat).with_suffix("")
                journal = Journal(checkpoints, fold.number, trial, listener, repeat)
                trainings.append(Training(sampler, config.target, config.epochs, journal))
            kind.fit_together(models, trainings)
            for trials, model, training in zip(tried, models, trainings, strict=True):
                tuned = config.trials > 1
                score = training.validate(model.score, labels=kind.uses_labels) if tuned else 0.0
                trials.append((score, model, training))
        seconds = (time.perf_counter() - started) / len(folds)
        for trials in tried:
            self._test(name, trials, seconds)

    def _test(
        self, name: str, trials: list[tuple[float, Recommender, Training]], seconds: float
    ) -> None:
        _, model, training = max(trials, key=lambda trial: trial[0])
        fold, repeat = training.sampler.fold, training.journal.repeat
        arrays: dict[str, np.ndarray] = {}
        rows = [name, name + WITH_LABELS] if model.fine_tunes and training.has_labels else [name]
        for row in rows:
            if row != name:
                model.fit_labels(training)
            results = evaluate(model, training.sampler, self.config.target)
            arrays |= {f"{row}/{key}": each for key, each in results.items()}
            if fold.number == repeat == 1:
                save_model(self.folder / model_file(row), name, model)
        header: dict[str, Any] = {
            "rows": rows,
            "cases": len(fold.test[self.config.target]),
            "judged": JUDGED in fold.test,
            "uses_seed": model.uses_seed,
            "trials": [{"settings": asdict(each[1].settings), "score": each[0]} for each in trials],
            "chosen": training.journal.trial,
            "choices": model.choices(),
            "seconds": seconds,
            "device": describe_device(model.device),
            "ablations": [],
            "grid": [],
        }
        if isinstance(model, Faceted) and not model.reranker_class:
            header |= {"ablations": list(model.ablations()), "grid": list(model.grid())}
        write_arrays(self.results_path(name, fold, repeat), arrays, header)
        shutil.rmtree(training.journal.folder, ignore_errors=True)


def choose_device(wanted: str, name: str) -> str:
    """Where a model runs. One that has not imported torch cannot use a GPU, and stays light."""
    kind = find_model(name)
    if wanted == "cpu" or (wanted == "auto" and "torch" not in sys.modules):
        return "cpu"
    import torch

    if wanted == "cuda" and not torch.cuda.is_available():
        raise UserError(
            "CUDA was asked for, but this machine has no GPU that PyTorch can use. "
            "Choose the device cpu or auto."
        )
    return "cuda" if kind.uses_gpu and torch.cuda.is_available() else "cpu"


def describe_device(device: str) -> str:
    return sys.modules["torch"].cuda.get_device_name() if device == "cuda" else device
