"""Cut histories into an epoch's batches."""

import math
from collections.abc import Iterator

import numpy as np

from modeling.core.data.ragged import Ragged


def windows(profiles: Ragged, length: int, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Batches of about `size` items, in windows of at most `length` + 1 that cover every step.

    Windows of like length go together. Most histories are short, so this removes most padding.
    """
    pieces = np.ceil((profiles.lengths - 1).clip(0) / length).astype(int)
    users = np.repeat(np.arange(len(profiles)), pieces)
    back = np.arange(len(users)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    ends = profiles.offsets[users + 1] - back * length
    starts = np.maximum(profiles.offsets[users], ends - length - 1)
    order = np.argsort(ends - starts + rng.random(len(users)))
    cut = Ragged.from_spans(profiles.values, starts[order], ends[order])
    groups = np.split(np.arange(len(cut)), np.flatnonzero(np.diff(cut.offsets[:-1] // size)) + 1)
    return [cut.take(groups[index]).last(length + 1) for index in rng.permutation(len(groups))]


def next_steps(
    profiles: Ragged, length: int, per_user: int, rng: np.random.Generator
) -> tuple[Ragged, np.ndarray]:
    """About `per_user` random steps of each history: the items before each, and its place."""
    owners = profiles.owners
    chosen = rng.random(len(owners)) * (profiles.lengths[owners] - 1) < per_user
    steps = np.flatnonzero(chosen & (np.arange(len(owners)) > profiles.offsets[owners]))
    starts = np.maximum(profiles.offsets[owners[steps]], steps - length)
    return Ragged.from_spans(profiles.values, starts, steps), steps


def shuffled(count: int, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    yield from np.array_split(rng.permutation(count), math.ceil(count / size))
