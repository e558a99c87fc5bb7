"""Simulated recorded votes, with their truth."""

import numpy as np
from scipy.special import expit, logit

from labeling.core.voting.reliability import Ballots


def simulated_votes(
    seed=0,
    *,
    tasks=400,
    workers=30,
    votes=10,
    prevalence=0.5,
    accuracy=0.86,
    spread=0.5,
    guessers=0.15,
    unevenness=0.3,
):
    """The first workers guess. `spread` varies skill and lean, and `unevenness` the tasks."""
    rng = np.random.default_rng(seed)
    gold = (rng.random(tasks) < prevalence).astype(int)
    skill = rng.normal(logit(accuracy), spread, workers)
    skill[: round(guessers * workers)] = 0
    lean, ease = rng.normal(0, spread, workers), rng.normal(1, unevenness, tasks)
    activity = rng.lognormal(0, 1, workers)
    task = np.repeat(np.arange(tasks), votes)
    worker = np.concatenate(
        [rng.choice(workers, votes, replace=False, p=activity / activity.sum()) for _ in gold]
    )
    yes = expit(skill[worker] * ease[task] * (2 * gold[task] - 1) + lean[worker])
    return Ballots(task, worker, (rng.random(len(task)) < yes).astype(int)), gold


def write_votes(path, ballots, gold):
    lines = [f"t{t},w{w},{answer},{gold[t]}" for t, w, answer in zip(*ballots, strict=True)]
    path.write_text("\n".join(["task,worker,label,gold", *lines]))
    return path
