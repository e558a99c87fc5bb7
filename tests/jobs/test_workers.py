"""Jobs on real Celery workers, each in a process of its own."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from django.contrib.auth.models import Group

from jobs.models import Job
from jobs.services import create_job
from tests.jobs import tasks
from tests.servers import SERENLAB, free_port, wait_for


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


def reaches(job, **fields):
    return wait_for(Job.objects.filter(pk=job.pk, **fields).first, f"a job with {fields}")


def send(lab, job):
    code = f"from jobs import models, services; services.enqueue(models.Job.objects.get(pk={job}))"
    return lab.run("shell", "--no-imports", "-c", code, check=True)


def test_a_job_survives_a_stopped_worker_and_a_killed_one(lab, gate):
    lab.env["SERENLAB_JOB_STALE_SECONDS"] = "2"
    job = create_job(tasks.wait_at_gate, title="Wait", args={"name": "x", "gate": str(gate)})
    send(lab, job.pk)
    with lab.service("worker", "bulk") as worker:
        reaches(job, message="waiting")
        worker.stop()
        assert worker.process.returncode == 0
        assert reaches(job, state="queued").crashes == 0

        worker.start()
        reaches(job, state="running", attempt=2)
        worker.kill()

        gate.touch()
        with lab.service("scheduler"), lab.service("worker", "control"):
            worker.start()
            job = reaches(job, state="done")
        # The scheduler forgets delivered messages now and then, so deliver one after it has gone.
        last = create_job(tasks.square, title="Square", args={"number": 2})
        send(lab, last.pk)
        reaches(last, state="done")
    assert (job.attempt, job.crashes, job.result) == (3, 1, {"pid": worker.process.pid})
    assert Group.objects.count() == 1

    with closing(sqlite3.connect(lab.home / "broker.sqlite3")) as broker:
        delivered = "SELECT count(*) FROM kombu_message WHERE NOT visible"
        assert broker.execute(delivered).fetchone()[0] > 0
        clean = "from jobs.broker import forget_delivered; forget_delivered()"
        lab.run("shell", "--no-imports", "-c", clean, check=True)
        assert broker.execute(delivered).fetchone()[0] == 0


def test_two_workers_on_redis_share_the_parts_of_one_job(lab, redis, gate):
    lab.env["REDIS_URL"] = redis.url
    arguments = [{"name": name, "gate": str(gate)} for name in "ab"]
    job = create_job(
        tasks.fan_out, title="Fan", args={"part": "wait_at_gate", "arguments": arguments}
    )
    with lab.service("worker", "bulk") as first, lab.service("worker", "bulk") as second:
        send(lab, job.pk)
        wait_for(lambda: job.children.filter(state="running").count() == 2, "both parts to run")
        gate.touch()
        parts = reaches(job, state="done").result["parts"]
    assert {part["pid"] for part in parts} == {first.process.pid, second.process.pid}


def test_a_broker_that_is_down_leaves_the_job_waiting(lab):
    lab.env["REDIS_URL"] = f"redis://:s3cret@127.0.0.1:{free_port()}/0"
    job = create_job(tasks.square, title="Square", args={"number": 2})
    errors = send(lab, job.pk).stderr
    assert f"job {job.pk} waits for the broker" in errors
    assert "s3cret" not in errors
    assert Job.objects.get().state == "queued"


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_commands_that_start_together_prepare_one_database(lab, request, database):
    lab.env["DATABASE_URL"] = (
        request.getfixturevalue(database).url if database == "postgres" else ""
    )
    commands = [[*SERENLAB, "add_user", name, "--role", "viewer"] for name in "ab"]
    running = [subprocess.Popen(command, env=lab.env) for command in commands]
    assert [process.wait(120) for process in running] == [0, 0]


def test_a_worker_that_loses_redis_during_a_job_takes_the_next(lab, redis, gate):
    lab.env["REDIS_URL"] = redis.url
    first = create_job(tasks.wait_at_gate, title="Wait", args={"name": "x", "gate": str(gate)})
    with lab.service("worker", "bulk") as worker:
        send(lab, first.pk)
        reaches(first, state="running")
        redis.kill()
        gate.touch()
        reaches(first, state="done")
        wait_for(lambda: "Couldn't ack" in worker.log, "the acknowledgement to fail")
        redis.start()
        second = create_job(tasks.square, title="Square", args={"number": 2})
        send(lab, second.pk)
        assert reaches(second, state="done").result == {"square": 4}
