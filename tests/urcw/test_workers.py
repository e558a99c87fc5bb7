"""Fan-out over real Celery workers."""

from jobs.models import Job
from tests.jobs.test_workers import send
from tests.servers import wait_for
from tests.urcw.helpers import write_lines
from urcw import services
from urcw.core.keywords import Query
from urcw.models import Mining
from urcw.tasks.mining import SHARDS_PER_PART


def listens(worker):
    return any(file.path.endswith("broker.sqlite3") for file in worker.processes()[0].open_files())


def test_a_second_worker_takes_parts_and_finishes_for_one_that_is_killed(lab, tmp_path):
    # Each file makes a shard, so that indexing and searching have several parts too.
    count = SHARDS_PER_PART + 2
    texts = [(f"I stumbled upon book {n}", f"Dull {n}") for n in range(count)]
    paths = [write_lines(tmp_path / f"{n}.json", pair) for n, pair in enumerate(texts)]
    lab.env["SERENLAB_JOB_STALE_SECONDS"] = "3"
    job = services.start_import("books", paths)
    first, second = lab.service("worker", "bulk"), lab.service("worker", "bulk")
    second.log_path = tmp_path / "second.log"

    with first, second:
        wait_for(lambda: listens(first) and listens(second), "both workers to start")
        send(lab, job.pk)
        wait_for(lambda: all(", part " in w.log for w in (first, second)), "both to take parts")
        helper = second if f"{job.title}: attempt" in first.log else first
        helper.kill()
        wait_for(lambda: Job.objects.get(pk=job.pk).state == Job.State.DONE, "the import")
        corpus = services.find_corpus("books")
        mining = services.start_mining(corpus, Query())
        send(lab, mining.pk)
        wait_for(lambda: not Job.objects.filter(state__in=Job.ACTIVE).exists(), "every job")

    assert services.find_corpus("books").indexed
    assert mining.children.count() == 2
    store = services.open_store(corpus)
    assert store.take(range(store.rows))["review"].to_pylist() == [
        t for pair in texts for t in pair
    ]
    rows = Mining.objects.get().candidates.order_by("row").values_list("row", flat=True)
    assert list(rows) == list(range(0, 2 * count, 2))
