"""The process that does a run's work, so that a worker never holds torch or a GPU.

It reads an order as one JSON line and prints events as JSON lines. An order's `do` is `work`,
`check` (a run's options), `describe` (this machine), `recommend` or `export splits`. It ends the
moment that its standard input closes, which happens however its parent dies.
"""

import errno
import json
import multiprocessing
import os
import sys
import threading
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jobs.errors import UserError
from modeling.core.config import RunConfig
from modeling.core.data.features import Features
from modeling.core.runs.checks import abilities, check_config
from modeling.core.runs.experiment import Experiment, Group, choose_device
from modeling.core.runs.outside import evaluate_outside
from modeling.core.runs.saved import load
from modeling.core.runs.splits import export_splits

MAX_ERROR_LENGTH = 600
OUT_OF_MEMORY = (
    "Training ran out of memory on the {}. Lower the model's batch or width, or use a larger "
    "machine. On a CPU, SERENLAB_TRAIN_CORES=1 trains one fold at a time."
)
# Both are inherited by the forks that train folds side by side.
_events = 1
_task: tuple[Experiment, str, str]


def main() -> None:
    global _events
    # What libraries and plug-ins print must not mix with the events.
    _events = os.dup(1)
    os.dup2(2, 1)
    order = json.loads(sys.stdin.readline())
    try:
        _exit_with_parent()
        if order["do"] == "describe":
            _emit(abilities=abilities())
        elif order["do"] == "check":
            check_config(RunConfig(**order["config"]), order["worker"])
        elif order["do"] == "recommend":
            saved = load(order["path"], plugins=order["plugins"])
            _emit(answer=asdict(saved.answer(order["user"], order["history"], order["k"])))
        elif order["do"] == "export splits":
            export_splits(_experiment(order), Path(order["folder"]))
        else:
            _work(order)
    except Exception as error:
        _emit(error=_explain(error)[:MAX_ERROR_LENGTH])
        os._exit(1)
    os._exit(0)


def _experiment(order: dict[str, Any]) -> Experiment:
    return Experiment(
        {each: Path(path) for each, path in order["files"].items()},
        RunConfig(**order["config"]),
        Path(order["folder"]),
        Path(order["cache"]),
        lambda done, total=None, message="": _emit(message=f"{message} ({done:,} of {total:,})"),
    )


def _work(order: dict[str, Any]) -> None:
    config, name = RunConfig(**order["config"]), order.get("model", "")
    device = choose_device(config.device, name) if name in config.models else "cpu"
    experiment = _experiment(order)
    if name in config.outside:
        evaluate_outside(experiment, name)
    elif name:
        _train(experiment, name, device, order["cores"] // config.threads)
    else:
        from modeling.core.runs.summary import summarise

        summarise(experiment)


def _train(experiment: Experiment, name: str, device: str, processes: int) -> None:
    global _task
    _task = experiment, name, device
    groups = experiment.pending(name, device)
    fits = experiment.config.folds * experiment.repeats(name)
    _emit(fits=fits, tested=fits - sum(len(group.folds) for group in groups))
    processes = min(processes, len(groups))
    if processes < 2 or device != "cpu" or sys.platform != "linux":
        for group in groups:
            _fit(group)
        return
    # A fork hangs if its parent's torch has started threads, as a pretrained encoder makes it.
    # So the text is encoded in a fork too, and this process computes nothing.
    with _forks(1) as encoder:
        experiment.features = encoder.submit(_features).result()
    if torch := sys.modules.get("torch"):
        # The first optimiser imports much more of torch, which the forks can then share.
        torch.optim.Adam([torch.zeros(1)])
    pool = _forks(processes)
    for future in as_completed([pool.submit(_fit, group) for group in groups]):
        future.result()
    pool.shutdown()


def _forks(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _exit_with_parent)


def _features() -> Features:
    return _task[0].features


def _fit(group: Group) -> None:
    experiment, name, device = _task
    experiment.run(name, group, device, lambda epoch: _emit(epoch=asdict(epoch)))
    _emit(tested=len(group.folds))


def _exit_with_parent() -> None:
    def wait() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _emit(**event: Any) -> None:
    # One short write is atomic on a pipe, so the forks' lines never interleave.
    line = json.dumps(event).encode() + b"\n"
    while line:
        line = line[os.write(_events, line) :]


def _explain(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if type(error).__name__ == "OutOfMemoryError":
        return OUT_OF_MEMORY.format("GPU")
    if isinstance(error, MemoryError | BrokenProcessPool) or "can't allocate memory" in str(error):
        return OUT_OF_MEMORY.format("CPU")
    if os.strerror(errno.ENOSPC) in str(error):
        return "The disk is full. Free some space, then resume the run."
    traceback.print_exception(error)
    return f"Unexpected {type(error).__name__}: {error}"


if __name__ == "__main__":
    main()
