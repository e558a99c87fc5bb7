"""Small corpora for tests."""

import json
from pathlib import Path

from urcw.core import ingest
from urcw.core.index import write_index
from urcw.core.input_files import find_files
from urcw.core.reading import Reading
from urcw.core.reviews import ReviewFile
from urcw.core.search import find
from urcw.core.store import Store


def amazon(text, number=0, **more):
    return {
        "reviewerID": f"U{number % 7}",
        "asin": f"{number % 5:010}",
        "reviewerName": "Secret Name",
        "reviewText": text,
        "overall": 1.0 + number % 5,
        "unixReviewTime": 1_400_000_000 + 86_400 * number,
    } | more


def write_lines(path, records):
    """Writes JSON lines. A text stands for an Amazon review with that text."""
    rows = (r if isinstance(r, dict) else amazon(r, n) for n, r in enumerate(records))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def make_store(folder, records):
    folder.mkdir(exist_ok=True)
    [source] = find_files([write_lines(folder / "in.jsonl", records)])
    part = ingest.write_part(ReviewFile(source, Reading()), None, folder, "0")
    ingest.write_manifest(folder, [part])
    return Store(folder)


def index(store):
    """Indexes every shard, however small."""
    for shard in store.shards:
        with Path(shard.index_path).open("wb") as file:
            write_index(shard.read()["review"], file)
    return store


def matches(store, query):
    return [row for hits in find(store.shards, query) for row in hits.rows.tolist()]
