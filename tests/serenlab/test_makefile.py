"""The real Makefile, venv and pip, on a tiny project whose "torch" comes from loopback indexes."""

import os
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.servers import ROOT

PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import shutil

def build_editable(folder, *_, **__):
    shutil.copy("app-1-py3-none-any.whl", folder)
    return "app-1-py3-none-any.whl"
"""


def write_wheel(folder, name, version, *headers):
    folder.mkdir(parents=True, exist_ok=True)
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers]
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{info}/METADATA", "\n".join(metadata))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def make(tmp_path):
    """`make(...)` installs the project, and returns the output and torch's version, if any."""
    project, served = tmp_path / "project", tmp_path / "served"
    write_wheel(project, "app", "1", "Requires-Dist: torch")
    write_wheel(served / "default/torch", "torch", "2.0")
    write_wheel(served / "cpu/torch", "torch", "2.0+cpu")
    shutil.copy(ROOT / "Makefile", project)
    (project / "pyproject.toml").write_text(PROJECT)
    (project / "backend.py").write_text(BACKEND)
    (project / "constraints.txt").write_text("torch==2.0\n")
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        env = {"PATH": os.environ["PATH"], "PIP_INDEX_URL": f"{site}/default"}
        env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        env |= {"PIP_NO_CACHE_DIR": "1"}

        def run(python=sys.executable, gpu="", index="cpu"):
            options = [f"PYTHON={python}", f"GPU={gpu}", f"TORCH_CPU_INDEX={site}/{index}"]
            done = subprocess.run(
                ["make", "install", *options], cwd=project, env=env, capture_output=True, text=True
            )
            version = None
            for info in project.glob(".venv/lib/*/site-packages/torch-*.dist-info"):
                version = info.name.removeprefix("torch-").removesuffix(".dist-info")
                shutil.rmtree(info)
                (project / ".venv/.installed").unlink()
            return done.stdout + done.stderr, version

        yield run
        server.shutdown()


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_a_failed_venv_is_made_again_and_torch_suits_the_machine(make, tmp_path):
    stub = "mkdir -p .venv/bin; ln -s /bin/false .venv/bin/python; exit 1"
    assert make(python=script(tmp_path / "broken", f'[ "$1" = -c ] || {{ {stub}; }}'))[1] is None

    assert make()[1] == "2.0+cpu"
    for output, version in (make(index="gone"), make(gpu="yes")):
        assert version == "2.0"
        assert "about 3 GB" in output


@pytest.mark.parametrize("version", [(3, 10), (3, 15)])
def test_a_python_that_cannot_install_the_pins_is_refused_at_once(make, tmp_path, version):
    pretend = f'exec {sys.executable} -c "import sys; sys.version_info = {version}; $2"'
    output, _ = make(python=script(tmp_path / "python", pretend))
    assert "needs Python 3.11 to 3.14" in output
    assert not (tmp_path / "project/.venv").exists()
