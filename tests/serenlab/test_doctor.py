import json
import shutil
from types import SimpleNamespace

import pytest
from django.core.management import CommandError

from jobs.services import SERVICES, note_alive
from tests.servers import free_port


def statuses(report):
    return {check["check"]: check["status"] for check in report["checks"]}


def test_a_sound_installation_with_no_server_only_warns(command):
    report = command("doctor")
    warned = {name for name, status in statuses(report).items() if status != "ok"}
    assert report["ok"]
    assert warned - {"cuda", "disk"} == set(SERVICES)


def test_strict_fails_until_the_worker_shows_life(command):
    with pytest.raises(CommandError, match="Needs attention: bulk"):
        command("doctor", "--strict", "bulk")
    note_alive("bulk")
    assert statuses(command("doctor", "--strict", "bulk")) == {"bulk": "ok"}


def test_a_full_disk_fails(command, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    with pytest.raises(CommandError, match="disk"):
        command("doctor", "disk")


def test_a_public_address_without_https_warns(command, settings):
    settings.SERENLAB_URL = "http://lab.example.org"
    assert statuses(command("doctor", "address")) == {"address": "warning"}


def test_servers_that_are_down_are_each_named_with_no_password(lab):
    nowhere = f"lab:s3cret@127.0.0.1:{free_port()}"
    lab.env |= {"DATABASE_URL": f"postgresql://{nowhere}/lab", "REDIS_URL": f"redis://{nowhere}/0"}
    done = lab.run("doctor", "database", "broker", "storage", "--json")
    report = statuses(json.loads(done.stdout))
    assert report == {"database": "failed", "broker": "failed", "storage": "ok"}
    assert done.returncode == 1
    assert "s3cret" not in done.stdout + done.stderr

    done = lab.run("add_user", "ada")
    assert done.stderr.startswith("CommandError: The database is not usable")


def test_health_is_200_while_pages_work_and_names_what_is_silent(client, db):
    note_alive("control")
    assert client.get("/health/").json() == {
        "status": "degraded",
        "silent": ["bulk", "gpu", "scheduler"],
    }
    assert [client.get(url).status_code for url in ("/health/", "/health/?all")] == [200, 503]
    for service in SERVICES:
        note_alive(service)
    assert client.get("/health/?all").json() == {"status": "ok", "silent": []}
