"""What the settings ask of PostgreSQL and S3, seen from processes that use those settings."""

import json
import signal

from tests.servers import Lab, wait_for

HOLD_THE_LOCK = """
import os, signal
from labeling.engine.lock import study_lock
from labeling.studies.services import find_study
from serenlab.celery import _outlasting_the_database

study = find_study()
with _outlasting_the_database(), study_lock(study.pk):
    type(study).objects.update(name="half-made")
    print("holding", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
    type(study).objects.update(name="too late")
print("going on with", find_study().name)
"""


def test_a_frozen_process_loses_the_studys_lock_and_goes_on_once_thawed(home, postgres):
    lab = Lab(home, DATABASE_URL=postgres.url, SERENLAB_TRANSACTION_SILENCE_SECONDS=5)
    lab.command("invite", "Ann")
    with lab.service("shell", "--no-imports", "-c", HOLD_THE_LOCK) as frozen:
        try:
            wait_for(lambda: "holding" in frozen.log, "the lock to be taken")
            assert lab.run("invite", "Bo", timeout=60).returncode == 0
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        assert frozen.process.wait(60) == 0, frozen.log
    assert "going on with serendipity" in frozen.log


READ_A_LARGE_FILE = """
import json, tracemalloc
from pathlib import Path
from django.conf import settings
from django.core.files.storage import default_storage
from jobs import files

sent = set()
events = default_storage.connection.meta.client.meta.events
events.register("before-send", lambda request, **_: sent.update(map(str.lower, request.headers)))
with (local := settings.SERENLAB_HOME / "large").open("wb") as file:
    file.truncate(48 * 2**20)
files.store_file(local, "large")
tracemalloc.start()
with default_storage.open("large") as stored:
    stored.read(1)
    held = tracemalloc.get_traced_memory()[0]
print(json.dumps([held, sorted(sent)]))
"""


def test_s3_takes_an_empty_endpoint_plain_requests_and_large_files(home, s3):
    # With ours empty, boto3 falls back on its own setting, which here is the same server.
    variables = s3 | {"AWS_ENDPOINT_URL": s3["SERENLAB_S3_ENDPOINT"], "SERENLAB_S3_ENDPOINT": ""}
    done = Lab(home, **variables).run("shell", "--no-imports", "-c", READ_A_LARGE_FILE)
    assert done.returncode == 0, done.stderr
    held, headers = json.loads(done.stdout)
    assert held < 24 * 2**20
    assert "authorization" in headers
    assert [name for name in headers if "checksum" in name or "trailer" in name] == []
