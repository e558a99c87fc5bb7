"""Server and database CPU per finished HIT, over real HTTP, with workers who never pause.

    python -m benchmarks.crowd [--reviews 10000] [--workers 8 32] [--databases sqlite postgres]

Each case starts `serenlab serve` and labels one batch to its end. A batch over --live reviews is
measured twice: its first HITs, and its last --live reviews after the rest were filled in directly.
"""

import argparse
import http.client
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from tests.labeling.browser import right_option
from tests.servers import Postgres, Site, signed_in

WORDS = re.findall(r"\w+", "the a book story plot I liked read author characters ending of and")
ACCURACY = 0.889
FORM = re.compile(r'<form method="post" action="([^"]+)"')
REVIEW = re.compile(r"\[(\d+)\]")
CHECK = re.compile(r"<legend>([^<]*“[^<]*)</legend>")


def write_corpus(path, reviews):
    """Distinct reviews of about 700 characters, which all match a keyword of the paper's."""
    rng = random.Random(0)
    with path.open("w") as file:
        for number in range(reviews):
            start = rng.choice(["I stumbled upon", "Serendipity:", "I found it by chance,"])
            text = f"{start} [{number}] {' '.join(rng.choices(WORDS, k=130))}"
            row = {"user_id": f"u{number // 2}", "item_id": f"i{number % 9973}", "review": text}
            print(json.dumps(row | {"timestamp": 1_400_000_000 + number}), file=file)


class Worker:
    """Does what the page's script does: one POST to submit and go on, one GET for the next HIT."""

    def __init__(self, link):
        self.home = urlsplit(link).path
        self.connection = http.client.HTTPConnection(urlsplit(link).netloc, timeout=60)
        self.rng = random.Random(link)
        self.hits = self.answers = 0
        self.waits = []

    def ask(self, path, form=None):
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Accept": "application/json",
        }
        body = None if form is None else urlencode(form).encode()
        self.connection.request("GET" if form is None else "POST", path, body, headers)
        reply = self.connection.getresponse()
        text = reply.read().decode()
        if reply.status == 303:
            return self.ask(reply.headers["Location"])
        if reply.status != 200:
            raise RuntimeError(f"HTTP {reply.status}")
        return self.ask(json.loads(text)["next"]) if text.startswith("{") else text

    def fill(self, page):
        form = {"next": ""}
        for at, number in enumerate(REVIEW.findall(page)):
            truth = zlib.crc32(number.encode()) % 1000 < 256
            form[f"r{at}"] = "yes" if truth == (self.rng.random() < ACCURACY) else "no"
        for at, word in enumerate(map(right_option, CHECK.findall(page))):
            form[f"q{at}"] = re.search(f'name="q{at}" value="(.)"[^>]*> {word}<', page)[1]
        form |= {"seconds": ",".join("20" for _ in REVIEW.findall(page)), "copies": 0, "leaves": 0}
        return form

    def work(self, most, all_idle):
        """Work until there is nothing left for anyone, or for `most` HITs."""
        self.connection.close()
        page, goal = self.ask(self.home), self.hits + most
        while self.hits < goal:
            if "Step 2" in page:
                form, started = self.fill(page), time.perf_counter()
                if self.hits + 1 == goal:
                    del form["next"]
                page = self.ask(FORM.search(page)[1], form)
                self.waits.append(time.perf_counter() - started)
                self.hits += 1
                self.answers += sum(name.startswith("r") for name in form)
            elif action := FORM.search(page):
                page = self.ask(action[1], {"agree": 1})
            else:
                all_idle.wait()
                self.connection.close()
                if all_idle.finished:
                    return
                page = self.ask(self.home)


def inside(site, action, *arguments):
    """Run a step that needs the site's database, in a process of its own."""
    command = [sys.executable, "-m", "benchmarks.crowd_data", action, *map(str, arguments)]
    done = subprocess.run(command, env=site.env, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def measure(site, servers, workers, most=10**9):
    def check():
        done = sum(worker.hits for worker in workers)
        all_idle.finished, all_idle.done = done == all_idle.done, done

    all_idle = threading.Barrier(len(workers), check, timeout=600)
    all_idle.done = -1
    before = sum(worker.hits for worker in workers)
    cpu, started = [server.cpu_seconds() for server in servers], time.perf_counter()
    with ThreadPoolExecutor(len(workers)) as threads:
        list(threads.map(lambda worker: worker.work(most, all_idle), workers))
    seconds = time.perf_counter() - started
    hits = sum(worker.hits for worker in workers) - before
    used = [server.cpu_seconds() - old for server, old in zip(servers, cpu, strict=True)]
    waits = sorted(wait for worker in workers for wait in worker.waits)
    for worker in workers:
        worker.waits = []
    return {
        "hits": hits,
        "cpu_ms_per_hit": round(1000 * sum(used) / hits, 1),
        "of_which_database": round(1000 * sum(used[1:]) / hits, 1),
        "hits_per_second": round(hits / seconds),
        "wait_ms_median": round(1000 * statistics.median(waits)),
        "wait_ms_99": round(1000 * waits[len(waits) * 99 // 100]),
    }


def time_pages(site):
    """The median of five loads of each page that a large batch weighs on, in milliseconds."""
    client = signed_in(site.url, *site.add_user())
    batch = ["change", "reviews", "table3", "comments", "preview", "ethics", "top-up"]
    pages = [
        *("", "labeling/batch/", *(f"labeling/batch/1/{name}/" for name in batch)),
        *("labeling/batch/1/reviews/?show=No&page=2000", "labeling/enrolment/?batch=1"),
        *("labeling/enrolment/1/change/", "labeling/study/1/ledger/", "labeling/auditentry/"),
        *("labeling/batch/add/", "labeling/dataset/add/?batch=1", "urcw/mining/1/change/"),
    ]
    times = {}
    for page in pages:
        replies = [client.get(f"/admin/{page}").raise_for_status() for _ in range(5)]
        times[page] = round(1000 * statistics.median(r.elapsed.total_seconds() for r in replies))
    return times


def run_case(folder, database, reviews, crowd, live):
    with ExitStack() as stack:
        variables, servers = {"SERENLAB_WORK_REQUESTS_PER_MINUTE": 10**9}, []
        if database == "postgres":
            servers.append(stack.enter_context(Postgres()))
            variables["DATABASE_URL"] = servers[0].url
        site = stack.enter_context(Site(folder / f"{database}-{crowd}", **variables))
        servers.insert(0, site)
        site.command("import_corpus", "books", folder / "reviews.jsonl")
        site.command("create_batch", "all", "--corpus", "books", "--no-quiz", "--publish")
        inside(site, "lift_limits")
        workers = list(map(Worker, site.command("invite", "--count", crowd)["links"].values()))
        measure(site, servers, workers, most=3)

        result, filled = {}, 0
        if reviews > live:
            result["start"] = measure(site, servers, workers, most=1000 // crowd)
            filled = inside(site, "fill", live // 4)
        result["to_the_end"] = measure(site, servers, workers)
        found = inside(site, "count")
        result["faults"] = {
            "unlabelled": reviews - found["labelled"],
            "lost": sum(worker.answers for worker in workers) + filled - found["judgements"],
            "surplus": found["judgements"] - 2 * reviews - found["ties"],
            "errors_logged": site.log.count("ERROR"),
        }
        return result | {"page_ms": time_pages(site)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=10_000)
    parser.add_argument("--live", type=int, default=10_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--databases", nargs="+", default=["sqlite", "postgres"])
    options = parser.parse_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(Path(folder) / "reviews.jsonl", options.reviews)
        for database in options.databases:
            for crowd in options.workers:
                result = run_case(Path(folder), database, options.reviews, crowd, options.live)
                case = {"database": database, "reviews": options.reviews, "workers": crowd}
                print(json.dumps(case | result), flush=True)


if __name__ == "__main__":
    main()
