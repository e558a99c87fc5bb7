"""A small corpus in which only the votes can teach a ranker what is positive."""

import csv

from labeling.models import Batch

BARGAIN = "A fine tale. I fished it out of the bargain bin. I loved it."
TRUTH = {BARGAIN: True} | {
    f"Volume {n} has a {'quartz' if n % 8 else 'zebra'} in it.": n % 8 == 0 for n in range(240)
}
PERFECT = ("--workers", 3, "--accuracy", 1, "--careless", 0)


def import_books(command, folder, name="books"):
    """The first ten texts are there twice."""
    rows = [
        (f"u{at % 40}", f"i{at}", 10**9 + at, text)
        for at, text in enumerate([*TRUTH, *list(TRUTH)[:10]])
    ]
    with (path := folder / "books.csv").open("w") as file:
        csv.writer(file).writerows([("user_id", "item_id", "timestamp", "review"), *rows])
    command("import_corpus", name, path)


def write_truth(folder):
    with (path := folder / "books-truth.csv").open("w") as file:
        csv.writer(file).writerows([("review", "label"), *TRUTH.items()])
    return path


def discover(command, *options, corpus="books"):
    name = f"wide {Batch.objects.count()}"
    command("create_batch", name, "--corpus", corpus, "--discover", *options)
    return Batch.objects.get(name=name)
