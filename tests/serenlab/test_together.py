"""Several things at once, on PostgreSQL and Redis, with a web server and two Celery workers."""

import csv
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from shutil import which
from threading import Barrier

import httpx
import psycopg
import pytest

from labeling.learning.corpus_ranking import SHARDS_PER_PART
from tests.conftest import QUICK, require
from tests.servers import Lab, Postgres, Redis, free_port, signed_in, wait_for
from tests.study import FORM, Annotator, truth, write_reviews


class Installation(Lab):
    def rows(self, query, *values):
        with psycopg.connect(self.env["DATABASE_URL"]) as database:
            return database.execute(query, values).fetchall()

    def value(self, query, *values):
        return next((row[0] for row in self.rows(query, *values)), None)

    def queue(self, *arguments):
        return self.command(*arguments, "--queue")["job"]

    def wait(self, job, state="done"):
        ended = "SELECT state, error FROM jobs_job WHERE id = %s AND finished_at NOTNULL"
        assert wait_for(lambda: self.rows(ended, job), f"job {job}", 300) == [(state, "")]

    def wait_until_idle(self):
        active = "SELECT id FROM jobs_job WHERE finished_at ISNULL"
        wait_for(lambda: not self.rows(active), "every job to end", 300)

    def files(self):
        return {path for path in self.home.glob("*/**/*") if path.is_file()}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    require(Postgres.programs(), "PostgreSQL")
    require(which("redis-server"), "Redis")
    folder, address = tmp_path_factory.mktemp("together"), f"127.0.0.1:{free_port()}"
    with Postgres(fsync="off") as postgres, Redis() as redis, ExitStack() as stack:
        stores = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        lab = Installation(folder / "home", SERENLAB_URL=f"http://{address}", **stores, **QUICK)
        password = lab.command("add_user", "ada")["password"]
        lab.workers = [lab.service("worker", "bulk") for _ in range(2)]
        lab.workers[1].log_path = folder / "second.log"
        services = [lab.service("web", "--bind", address), *lab.workers]
        for service in services:
            stack.enter_context(service)

        def sign_in():
            with suppress(httpx.TransportError):
                return signed_in(f"http://{address}", "ada", password)

        lab.browser = wait_for(sign_in, "the web server")
        yield lab
        assert "Traceback" not in "".join(service.log for service in services)


def write_shards(folder, count):
    """Each file becomes a shard, and a part of the import."""
    lines = write_reviews(folder / "all.json", users=50).read_text().splitlines(keepends=True)
    paths = [folder / f"{number}.jsonl" for number in range(count)]
    for number, path in enumerate(paths):
        path.write_text("".join(lines[number::count]))
    return paths


def test_a_cancelled_import_and_a_deleted_corpus_leave_nothing_behind(running, tmp_path):
    before, paths = running.files(), write_shards(tmp_path, 300)
    job = running.queue("import_corpus", "doomed", *paths)
    done = "SELECT count(*) FROM jobs_job WHERE parent_id = %s AND state = 'done'"
    wait_for(lambda: running.value(done, job), "a part to be imported")
    corpus = "SELECT id FROM urcw_corpus WHERE name = 'doomed'"

    def delete():
        address = f"/admin/urcw/corpus/{running.value(corpus)}/remove/"
        return running.browser.post(address, follow_redirects=True).text

    assert "is at work on" in delete()
    running.browser.post(f"/admin/jobs/job/{job}/cancel/")
    running.wait(job, "cancelled")
    running.wait_until_idle()
    assert running.value(corpus) is None
    wait_for(lambda: running.files() == before, "the import's files to go")

    running.wait(running.queue("import_corpus", "doomed", tmp_path / "all.json"))
    candidates = running.value("SELECT count(*) FROM urcw_candidate")
    running.browser.post(
        "/admin/urcw/mining/add/", data={"corpus": running.value(corpus), "keywords": "stumble"}
    )
    running.wait_until_idle()
    assert running.value("SELECT count(*) FROM urcw_candidate") == candidates + 100
    assert "Deleted “doomed”" in delete()
    assert running.value("SELECT count(*) FROM urcw_candidate") == candidates
    assert running.files() == before


@pytest.fixture(scope="module")
def books(running, tmp_path_factory):
    paths = write_shards(tmp_path_factory.mktemp("books"), 2 * SHARDS_PER_PART + 1)
    running.wait(running.queue("import_corpus", "books", *paths))
    running.wait_until_idle()
    return "books"


def test_workers_who_come_at_once_break_each_tie_once(running, books):
    terms = ("--corpus", books, "--size", 20, "--no-quiz", "--publish")
    running.wait(running.queue("create_batch", "live", *terms))
    checks = running.value("SELECT wording FROM labeling_batch")["checks"]
    client = httpx.Client(base_url=running.browser.base_url, trust_env=False, timeout=60)
    links = running.command("invite", "--count", 10)["links"].values()
    right, wrong, *rest = (Annotator(client, link, checks) for link in links)
    wrong.slips = 1
    for annotator in (right, wrong):
        assert all(annotator.do_hit() for _ in range(4))
    assert running.rows("SELECT DISTINCT label FROM labeling_review") == [(None,)]

    together = Barrier(len(rest))

    def work(annotator):
        consent = FORM.search(client.get(annotator.home, follow_redirects=True).text)[1]
        client.post(consent, data={"agree": 1})
        together.wait(60)
        while annotator.do_hit():
            pass

    with ThreadPoolExecutor(len(rest)) as threads:
        list(threads.map(work, rest))

    reviews = running.rows(
        "SELECT text, label, origin, count(*), count(DISTINCT worker_id), bool_and(j.counted) "
        "FROM labeling_review r JOIN urcw_candidate c ON c.id = candidate_id "
        "JOIN labeling_judgement j ON review_id = r.id GROUP BY 1, 2, 3"
    )
    assert len(reviews) == 20
    assert reviews == [(text, truth(text), "tiebreak", 3, 3, True) for text, *_ in reviews]
    assert sum(len(annotator.acknowledged) for annotator in rest) == 4
    committed = running.value("SELECT committed_cents FROM labeling_study")
    assert running.rows("SELECT count(*), sum(cents) FROM labeling_payment") == [(12, committed)]


def test_workers_rank_a_corpus_in_parts_as_one_process_does(running, books, tmp_path):
    arguments = ("mine", books, "--discover", "--top", 50, "--out")
    job = running.queue(*arguments, tmp_path / "queued.csv")
    running.wait(job)
    assert running.value("SELECT count(*) FROM jobs_job WHERE parent_id = %s", job) == 3
    running.command(*arguments, tmp_path / "here.csv")
    queued = (tmp_path / "queued.csv").read_text()
    assert queued == (tmp_path / "here.csv").read_text()
    reviews = [row["review"] for row in csv.DictReader(queued.splitlines())]
    assert len(reviews) == 50
    assert all("stumbled upon" in review for review in reviews)
