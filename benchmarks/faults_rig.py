"""A site whose parts run as they do in docker-compose.yml, and the means to hurt them."""

import io
import itertools
import json
import os
import random
import time
from collections import Counter
from contextlib import suppress

import django
import httpx
from django.apps import apps
from django.core.management import call_command
from django.db import Error as DatabaseError
from django.db import connection

from tests.servers import Lab, Postgres, Redis, free_port, is_running, signed_in, wait_for

# A job gives up at its fifth crash, on purpose.
KILLS_PER_JOB = 3


def rows(name):
    return apps.get_model(name).objects


def patiently(read):
    """Read from the database, waiting for it if it is down."""

    def attempt():
        try:
            return [read()]
        except DatabaseError:
            connection.close()

    return wait_for(attempt, "the database")[0]


class Stubborn(httpx.Client):
    """Sends a request again until it is answered, as a worker who reloads the page would."""

    retries = 0

    def request(self, *args, **options):
        def attempt():
            with suppress(httpx.TransportError):
                reply = httpx.Client.request(self, *args, **options)
                if reply.status_code < 500:
                    return [reply]
            self.retries += 1

        return wait_for(attempt, "the site to answer", 300)[0]


class Rig:
    """Data lives on `disk`, and logs in `folder`. Django's ORM is set up on the same database."""

    def __init__(self, stack, folder, disk, database, seed):
        self.folder, self.rng, self.parts = folder, random.Random(seed), {}
        self.kills, self.seen = Counter(), Counter()
        # For each stage, the longest pause before a kill. It shrinks when a job ends unhurt.
        self._aim = {}
        self.url = f"http://127.0.0.1:{free_port()}"
        variables = {
            "SERENLAB_URL": self.url,
            "SERENLAB_JOB_STALE_SECONDS": 4,
            "SERENLAB_TICK_SECONDS": 1,
            "SERENLAB_WORK_REQUESTS_PER_MINUTE": 10**9,
            "OMP_NUM_THREADS": 1,
        }
        if database == "postgres":
            self.parts["database"] = stack.enter_context(Postgres(disk))
            self.parts["broker"] = stack.enter_context(Redis())
            variables["DATABASE_URL"] = self.parts["database"].url
            variables["REDIS_URL"] = self.parts["broker"].url
        self.lab = Lab(disk / "home", **variables)
        password = self.lab.command("add_user", "ada")["password"]
        commands = {"web": ["web", "--bind", self.url[7:]], "scheduler": ["scheduler"]}
        commands |= {queue: ["worker", queue] for queue in ("control", "bulk", "gpu")}
        for name, words in (commands | {"bulk 2": ["worker", "bulk"]}).items():
            self.parts[name] = self.lab.service(*words)
            self.parts[name].log_path = folder / f"{name}.log"
            stack.enter_context(self.parts[name])
        self.await_web()
        self.session = signed_in(self.url, "ada", password).cookies
        os.environ.update(self.lab.env, DJANGO_SETTINGS_MODULE="serenlab.settings")
        django.setup()

    def browser(self, **options):
        return Stubborn(base_url=self.url, trust_env=False, timeout=60, **options)

    def await_web(self):
        def answers():
            assert self.parts["web"].processes(), self.parts["web"].log[-3000:]
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/health/", trust_env=False)

        wait_for(answers, "the web server")

    def victims(self, *names):
        """Take turns among parts. "bulk+bulk 2" names two that die together."""
        return itertools.cycle(n for n in names if n.partition("+")[0] in self.parts)

    def kill(self, stage, victim):
        """SIGKILL a part, and start it again as a container's restart policy would."""
        parts = [self.parts[name] for name in victim.split("+")]
        for part in parts:
            family = part.processes()
            assert family, f"{victim} died by itself:\n{part.log[-3000:]}"
            if victim == "gpu":
                # Only the worker: its training process has to notice by itself.
                part.process.kill()
                wait_for(lambda left=family: not any(map(is_running, left)), "training to end", 30)
            part.kill()
        for part in parts:
            part.start()
        if victim == "web":
            self.await_web()
        self.kills[
            stage, "worker" if victim.startswith(("bulk", "gpu", "control")) else victim
        ] += 1

    def count(self, stage):
        return sum(count for (when, _), count in self.kills.items() if when == stage)

    def command(self, *arguments):
        """Run a command in this process, which is quick enough to catch a short job at work."""
        patiently(rows("jobs.Job").exists)
        out = io.StringIO()
        call_command(*map(str, arguments), "--json", stdout=out, stderr=io.StringIO())
        return json.loads(out.getvalue())

    def queue(self, *arguments):
        return self.command(*arguments, "--queue")["job"]

    def job(self, number):
        return patiently(lambda: rows("jobs.Job").get(pk=number))

    def settle(self):
        """Wait until no job is left waiting or running."""
        active = rows("jobs.Job").filter(state__in=["queued", "running"])
        wait_for(lambda: not patiently(active.exists), "every job to end", 600)

    def finished(self, number):
        self.settle()
        job = self.job(number)
        assert job.state == "done", f"{job}: {job.error}"
        return job

    def undisturbed(self, *arguments):
        """Run a job on the workers. Returns its row and how many seconds it took."""
        job = self.finished(self.queue(*arguments))
        return job, (job.finished_at - job.started_at).total_seconds()

    def _wait(self, number, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self.job(number).active:
            time.sleep(0.1)

    def harassed(self, stage, victims, seconds, *arguments):
        """Run a job of about that many seconds, killing parts only while it is at work."""
        number, beat = self.queue(*arguments), None
        for _ in range(KILLS_PER_JOB):

            def lives_or_ended(since=beat):
                job = self.job(number)
                return not job.active or job.heartbeat_at != since

            wait_for(lives_or_ended, "the job to run")
            self._wait(number, self.rng.uniform(0, self._aim.setdefault(stage, seconds)))
            if not self.job(number).active:
                self._aim[stage] *= 0.6
                break
            self.kill(stage, next(victims))
            beat = self.job(number).heartbeat_at
        job = self.finished(number)
        self.seen[f"{stage}: jobs"] += 1
        self.seen[f"{stage}: attempts"] += job.attempt
        return job
