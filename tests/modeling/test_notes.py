"""What a run's tables must repeat about its dataset."""

import json

from labeling.models import Dataset
from modeling import api
from modeling.core.evaluation import tables


def test_tables_say_that_a_model_had_a_part_in_the_labels(command, imported, rows, tmp_path):
    manifest = imported(rows).manifest | {"model_labelled": 7}
    Dataset.objects.update(manifest=manifest)
    printed = command("train", "toy", "--model", "rarity", "--folds", 1)
    assert "7 are model-labelled" in " ".join(printed["notes"])

    command("export_dataset", "toy", "--out", tmp_path / "out")
    (tmp_path / "out/manifest.json").write_text(json.dumps(manifest))
    results = api.train(tmp_path / "out", tmp_path / "run", models=["rarity"], folds=1)
    assert "7 are model-labelled" in tables.all_tables(results, "full")["table4"].latex()
