"""Write what users take away from this version, which every later version must still open.

    python -m tests.stored.write_downloads

Run it once for each release, after `tests.stored.write`, whose data folder it starts from.
"""

import json
import shutil
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from modeling.api import load, train
from modeling.core.config import MODELS
from modeling.core.recommender import find_model
from tests.servers import Lab

NAME = f"{version('serenlab')}.tar.xz"


def fill(lab, out):
    """A backup, a dataset's folder, its release and every model. Returns what they gave."""
    lab.command("backup", out / "backup.zip")
    dataset = lab.command("export_dataset", "lens", "--out", out / "dataset")
    lab.command("export_dataset", "lens", "--out", out / "release", "--labels-only")
    narrow = {name: {"width": 8} for name in MODELS if hasattr(find_model(name).defaults, "width")}
    run = lab.home / "run"
    train(out / "dataset", run, models=["all"], folds=1, epochs=2, dimensions=8, settings=narrow)
    (out / "models").mkdir()
    scores = {}
    for path in sorted(run.glob("*.safetensors")):
        shutil.copy(path, out / "models")
        if path.stem != "catalogue":
            scores[path.name] = {each.item_id: each.score for each in load(path).recommend("u1")}
    return {"checksum": dataset["checksum"], "scores": scores}


def main(folder):
    with tarfile.open(Path(__file__).with_name(NAME)) as stored:
        stored.extractall(folder / "home", filter="data")
    out = folder / "out"
    out.mkdir()
    (out / "expected.json").write_text(json.dumps(fill(Lab(folder / "home"), out)))
    with tarfile.open(Path(__file__).with_name("downloads") / NAME, "w:xz") as archive:
        for path in sorted(out.iterdir()):
            archive.add(path, path.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
