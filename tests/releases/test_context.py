"""Item metadata and outside reviews travel with a dataset, under its checksum."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from django.core.management import CommandError

from labeling.core import dataset_files as names
from releases.services import find_dataset, stored_path
from tests.releases.studies import REVIEWS, labelled_batch, review
from tests.urcw.helpers import write_lines

ITEMS = "asin,title,categories\n001X,=Maps,Travel\n0002,Heroes,\n0009,Other,\n"
OTHERS = [review(f"EVE{n}", "0002", n, f"Opinion number {n}.") for n in range(12)]


@pytest.fixture
def import_corpus(command, tmp_path):
    def run(name, rows, items=ITEMS):
        (tmp_path / "meta.csv").write_text(items)
        path = write_lines(tmp_path / f"{name}.jsonl", rows)
        command("import_corpus", name, path, "--items", tmp_path / "meta.csv")
        return name

    return run


@pytest.fixture
def export(command, import_corpus, tmp_path):
    batch = labelled_batch(command, "first", import_corpus("books", REVIEWS + OTHERS))

    def run():
        made = command("export_dataset", "lens", "--batch", batch, "--out", tmp_path / "full")
        command("export_dataset", "lens", "--out", tmp_path / "bare", "--labels-only")
        return made

    return run


def training_data(name):
    dataset = find_dataset(name)
    files = [names.PARQUET, *names.CONTEXT]
    return [pq.read_table(stored_path(dataset, file)).to_pylist() for file in files]


def test_an_import_and_a_rebuild_from_a_reordered_corpus_train_on_the_same_data(
    command, export, import_corpus, tmp_path
):
    checksum = export()["checksum"]
    for path in (tmp_path / "bare").iterdir():
        assert not re.search("Opinion|Maps|Travel", path.read_text())
    other = import_corpus("other", OTHERS[::-1] + REVIEWS, ITEMS + "0003,Added later,\n")
    copy = command("import_dataset", "copy", tmp_path / "full")
    rebuilt = command("rebuild_dataset", "rebuilt", tmp_path / "bare", "--corpus", other)
    assert copy["checksum"] == rebuilt["checksum"] == checksum
    assert training_data("copy") == training_data("rebuilt") == training_data("lens")
    assert [len(rows) for rows in training_data("lens")] == [8, 2, 4]


def test_other_metadata_gives_another_checksum(command, export, tmp_path):
    checksum = export()["checksum"]
    (tmp_path / "new.csv").write_text(ITEMS.replace("Heroes", "Villains"))
    copy = command("import_dataset", "copy", tmp_path / "full", "--items", tmp_path / "new.csv")
    assert copy["checksum"] != checksum


def test_a_rebuild_says_what_the_corpus_lacks(command, export, import_corpus, tmp_path):
    export()
    for corpus, message in [
        (import_corpus("fewer", REVIEWS), "of the release's 4 reviews by people outside"),
        (
            import_corpus("renamed", REVIEWS + OTHERS, ITEMS.replace("Heroes", "Villains")),
            "title and categories of 1 of the release's 2 items",
        ),
    ]:
        with pytest.raises(CommandError, match=message):
            command("rebuild_dataset", "rebuilt", tmp_path / "bare", "--corpus", corpus)


def test_format_1_keeps_its_checksum_and_says_what_that_leaves_out(
    command, export, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(names, "FORMAT", 1)
        old = export()
    assert len(json.loads((tmp_path / "full/manifest.json").read_text())["files"]) == 4
    copy = command("import_dataset", "copy", tmp_path / "full")
    rebuilt = command("rebuild_dataset", "rebuilt", tmp_path / "bare", "--corpus", "books")
    for each in (old, copy, rebuilt):
        assert each["checksum"] == old["checksum"]
        assert "does not cover the outside reviews" in each["notes"][-1]
    assert training_data("copy") == training_data("rebuilt") == training_data("lens")
    renewed = command("import_dataset", "renewed", tmp_path / "full", "--corpus", "books")
    assert renewed["checksum"] != old["checksum"]
    assert "does not cover" not in str(renewed["notes"])


def test_the_manuals_command_prints_the_checksum(command, export, tmp_path):
    export()
    np.savez(tmp_path / "v.npz", item_ids=["0002"], vectors=[[1.5, 2]])
    made = command("import_dataset", "d", tmp_path / "full", "--item-vectors", tmp_path / "v.npz")
    command("export_dataset", "d", "--out", tmp_path / "out")
    manual = (Path(__file__).parents[2] / "docs/datasets.md").read_text()
    (line,) = re.findall(r"^    (.*sha256sum)$", manual, re.MULTILINE)
    printed = subprocess.check_output(["sh", "-c", line], cwd=tmp_path / "out", text=True)
    assert printed.split()[0] == made["checksum"]
