"""How often the flags find simulated cheats, and how often they name honest simulated workers.

    python -m benchmarks.integrity [--seeds 100]

It deals HITs by two votes and a tie-break without a database, and calls the product's own rules.
"""

import argparse
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from math import exp, log

import numpy as np

from labeling.core.flags import activity_flags, likeness_flags

PER_HIT, LEAST_SECONDS = 5, 4
MANY_REVIEWS = 100


@dataclass(frozen=True)
class Crowd:
    reviews: int = 1000
    honest: int = 20
    accuracy: float = 0.89
    prevalence: float = 0.256
    model_accuracy: float = 0.85
    # Cheats who share one key, and cheats who repeat the model. Each alters a share of answers.
    ring: int = 0
    relays: int = 0
    altered: float = 0.0


THREE = Crowd(reviews=205, honest=0, ring=3)
CROWDS = {
    "20 honest workers": Crowd(),
    "3 honest workers, 205 reviews": Crowd(reviews=205, honest=3),
    "3 honest workers, 1,000 reviews": Crowd(honest=3),
    "20 honest, 3% positives": Crowd(prevalence=0.03),
    "20 honest, a model 97% right": Crowd(model_accuracy=0.97),
    "3 honest, 95% right": Crowd(honest=3, accuracy=0.95),
    "3 honest, 99% right": Crowd(honest=3, accuracy=0.99),
    "3 scripts with one key, 205 reviews": THREE,
    "The same, altering 1% of answers": replace(THREE, altered=0.01),
    "The same, altering 5% of answers": replace(THREE, altered=0.05),
    "3 scripts among 5 honest": Crowd(honest=5, ring=3),
    "3 scripts among 20 honest": Crowd(ring=3),
    "3 scripts among 20 honest, 5,000 reviews": Crowd(reviews=5000, ring=3),
    "4 repeat the model, among 20 honest": Crowd(relays=4),
    "The same, differing from it on 5%": Crowd(relays=4, altered=0.05),
    "The same, differing from it on 10%": Crowd(relays=4, altered=0.1),
}
# For each review: the mean number of copies and of leaves, and the median seconds.
HABITS = {
    "Honest": (0.02, 0.1, 20),
    "Honest, often interrupted": (0.02, 0.4, 20),
    "Honest, with a translator": (0.5, 0.5, 30),
    "Pastes each review into a chatbot": (0.9, 0.9, 25),
    "Pastes the whole page once": (0.2, 0.2, 2),
    "An agent that waits, and never copies": (0, 0, 20),
}


def simulate(crowd, rng):
    """The votes, and the model's labels. The honest workers come first."""
    truth = [rng.random() < crowd.prevalence for _ in range(crowd.reviews)]
    # A hard review is hard for everyone, so honest errors go together.
    ease = [rng.gauss(1, 0.3) for _ in truth]

    def judge(accuracy, spread=0.0):
        skill = rng.gauss(log(accuracy / (1 - accuracy)), spread)
        return [
            yes == (rng.random() < 1 / (1 + exp(-skill * easy)))
            for yes, easy in zip(truth, ease, strict=True)
        ]

    def copy(answers):
        return [answer != (rng.random() < crowd.altered) for answer in answers]

    model, key = judge(crowd.model_accuracy), judge(0.89)
    sheets = [judge(crowd.accuracy, spread=0.5) for _ in range(crowd.honest)]
    sheets += [copy(key) for _ in range(crowd.ring)] + [copy(model) for _ in range(crowd.relays)]
    # A small team works evenly. In a large crowd a few do most of the work.
    pace = [rng.lognormvariate(0, 1) if len(sheets) > 3 else 1 for _ in sheets]
    votes, started, fresh = defaultdict(dict), [], list(range(crowd.reviews))
    while started or fresh:
        (worker,) = rng.choices(range(len(sheets)), pace)
        hit = [review for review in started if worker not in votes[review]][:PER_HIT]
        while fresh and len(hit) < PER_HIT:
            hit.append(fresh.pop())
            started.append(hit[-1])
        for review in hit:
            votes[review][worker] = sheets[worker][review]
            if max(Counter(votes[review].values()).values()) == 2:
                started.remove(review)
    return votes, dict(enumerate(model))


def rate(flags):
    return f"{np.mean(flags):.1%} of {len(flags):,}" if flags else "–"


def likeness(crowd, seeds):
    honest, cheats, busy = [], [], []
    for seed in range(seeds):
        votes, model = simulate(crowd, random.Random(seed))
        judged = Counter(worker for answers in votes.values() for worker in answers)
        for worker, flags in likeness_flags(votes, {"model": model}).items():
            if worker < crowd.honest:
                honest.append(bool(flags))
                continue
            cheats.append(bool(flags))
            if judged[worker] >= MANY_REVIEWS:
                busy.append(bool(flags))
    return rate(cheats), rate(busy), rate(honest)


def activity(habit, hits, workers):
    (copies, leaves, seconds), rng = habit, np.random.default_rng(0)
    flagged = 0
    for _ in range(workers):
        own = rng.lognormal(0, 0.5, 3)
        reports = [
            {
                "copies": rng.poisson(copies * own[0] * PER_HIT),
                "leaves": rng.poisson(leaves * own[1] * PER_HIT),
                "seconds": rng.lognormal(log(seconds * own[2]), 0.6, PER_HIT).round().tolist(),
            }
            for _ in range(hits)
        ]
        flagged += any(activity_flags(reports, LEAST_SECONDS))
    return f"{flagged / workers:.1%}"


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = parser.parse_args().seeds
    row("Crowd", "Cheats flagged", f"With {MANY_REVIEWS} reviews or more", "Honest flagged")
    for name, crowd in CROWDS.items():
        row(name, *likeness(crowd, seeds))
    print()
    row("Worker", "After 1 HIT", "After 5", "After 20")
    for name, habit in HABITS.items():
        row(name, *(activity(habit, hits, 20 * seeds) for hits in (1, 5, 20)))


if __name__ == "__main__":
    main()
