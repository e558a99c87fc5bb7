"""What a large file of examples costs the pages of its batch.

    python -m benchmarks.examples [--megabytes 0 18] [--hits 200]

Pages are served in this process, so the figures leave out HTTP and the ranker's own jobs.
"""

import argparse
import csv
import io
import json
import random
import time
import tracemalloc
from pathlib import Path

from benchmarks.crowd import WORDS, write_corpus
from benchmarks.scratch_site import scratch_site
from tests.study import Annotator

WORKERS = 8
WORDS_PER_EXAMPLE = 200


def write_examples(path, megabytes):
    rng = random.Random(0)
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["review", "label"])
        while file.tell() < megabytes * 1e6:
            rows.writerow([" ".join(rng.choices(WORDS, k=WORDS_PER_EXAMPLE)), rng.randrange(2)])
    return path


def command(*arguments):
    from django.core.management import call_command

    out = io.StringIO()
    call_command(*map(str, arguments), "--json", stdout=out, stderr=io.StringIO())
    return json.loads(out.getvalue())


def measure(home, megabytes, hits):
    from django.contrib.auth.models import User
    from django.test import Client

    from labeling.models import AuditEntry, Batch, Study

    examples = ["--examples", write_examples(home / "examples.csv", megabytes)] if megabytes else []
    terms = ["--corpus", "books", "--pilot", "--ranked", "--no-quiz", "--publish"]
    command("create_batch", f"{megabytes} MB", *terms, *examples)
    batch, client = Batch.objects.first(), Client(SERVER_NAME="localhost")
    Study.objects.update(budget_cents=10**9, max_hits=0)
    links = command("invite", "--count", WORKERS)["links"].values()
    workers = [Annotator(client, link, batch.wording["checks"]) for link in links]
    assert all(worker.do_hit() for worker in workers)
    started = time.process_time()
    assert all(workers[number % WORKERS].do_hit() for number in range(hits))
    cpu = time.process_time() - started

    # A full page of the trail, with the batch in every line.
    AuditEntry.objects.bulk_create(
        AuditEntry(study=batch.study, batch=batch, by="someone", action="paused")
        for _ in range(100)
    )
    client.force_login(User.objects.get())
    trail = f"/admin/labeling/auditentry/?batch__id__exact={batch.pk}"
    client.get(trail)
    tracemalloc.start()
    assert client.get(trail).status_code == 200
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    Batch.objects.update(state="closed")
    return {"cpu_ms_per_hit": round(1000 * cpu / hits, 1), "audit_page_mb": round(peak / 1e6, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[0, 18])
    parser.add_argument("--hits", type=int, default=200)
    options = parser.parse_args()
    with scratch_site() as folder:
        home = Path(folder)
        write_corpus(home / "reviews.jsonl", 2000)
        command("import_corpus", "books", home / "reviews.jsonl")
        command("add_user", "researcher")
        for megabytes in options.megabytes:
            result = measure(home, megabytes, options.hits)
            print(json.dumps({"examples_mb": megabytes} | result), flush=True)


if __name__ == "__main__":
    main()
