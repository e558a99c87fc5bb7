import json
import shutil
from types import SimpleNamespace

import pytest
from django.core.management import CommandError

from jobs.services import SERVICES, note_alive
from serenlab.doctor import examine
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


def test_each_gpu_that_torch_lists_must_run_a_kernel(monkeypatch):
    import torch

    ones = torch.ones

    def on_an_old_second_card(*shape, device):
        if device == "cuda:1":
            raise RuntimeError("CUDA error: no kernel image is available\nCompile with...")
        return ones(*shape)

    monkeypatch.setattr(torch, "ones", on_an_old_second_card)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda number: "A card")
    new, old = examine(["cuda"])
    assert (new.status, old.status) == ("ok", "failed")
    assert "GPU 1 (CUDA error: no kernel image is available)" in old.message
    assert "cu126" in old.message


@pytest.mark.parametrize(
    ("cuda", "advice"), [(None, "pip install torch=="), ("13.0", "driver 580")]
)
def test_a_gpu_that_torch_cannot_see_gets_the_advice_for_its_cause(monkeypatch, cuda, advice):
    import torch

    monkeypatch.setattr(shutil, "which", lambda name: f"/usr/bin/{name}")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    (found,) = examine(["cuda"])
    assert found.status == "warning"
    assert advice in found.message
