import gzip
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from django.core.management import CommandError

from labeling.models import Batch, Dataset
from releases.services import find_dataset, stored_path
from tests.releases.studies import LUCKY, PLOT, REVIEWS
from tests.urcw.helpers import write_lines

PUBLISHED = """user_id,item_id,timestamp,review,rating,label
ann,001x,1400000000,"i stumbled upon it, twice",5.0,1
ann,0002,1300000000,,3.0,0
"""
ROWS = [
    ("ann", "001x", 1400000000, "i stumbled upon it, twice", 5.0, 1, "positive"),
    ("ann", "0002", 1300000000, None, 3.0, 0, "unjudged"),
]


def table(name, file="serenlens.parquet"):
    rows = pq.read_table(stored_path(find_dataset(name), file)).to_pylist()
    return [tuple(row.values()) for row in rows]


@pytest.fixture
def published(tmp_path):
    (tmp_path / "lens.csv").write_text(PUBLISHED)
    return tmp_path / "lens.csv"


@pytest.fixture
def release(command, batch, tmp_path):
    command("export_dataset", "lens", "--batch", batch, "--out", tmp_path / "r", "--labels-only")
    return tmp_path / "r"


@pytest.mark.parametrize(
    "content",
    [
        PUBLISHED.encode(),
        gzip.compress(PUBLISHED.encode()),
        PUBLISHED.replace("3.0,0", "3.0,NA").encode(),
        PUBLISHED.replace("5.0,1", "5.0,1.000e+00").encode(),
        b"My data\r\n;User_ID;Item ID;Timestamp;Review;Rating;Label\r\n"
        b"0;ann;001x;1400000000;i stumbled upon it, twice;5,0;TRUE\r\n;;;;;;\r\n"
        b"1;ann;0002;1300000000;;3;No\r\n",
    ],
    ids=["as published", "gzip", "from R", "from NumPy", "from a spreadsheet"],
)
def test_a_published_file_keeps_its_ids_and_order(command, tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    result = command("import_dataset", "d", tmp_path / "file")
    assert [result[key] for key in ("reviews", "users", "items", "positive")] == [2, 1, 2, 1]
    assert table("d") == ROWS


def test_histories_without_labels_import_with_a_note(command, tmp_path):
    (tmp_path / "h.csv").write_text("user_id,item_id,timestamp\n1,2,1000000000\n")
    assert "next-item" in command("import_dataset", "d", tmp_path / "h.csv")["notes"][0]
    assert table("d") == [("1", "2", 1000000000, None, None, 0, "unjudged")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PUBLISHED.replace("3.0,0", "3.0,maybe"), "row 2 below the header: the label is “maybe”"),
        ("user_id,item_id,label\na,b,1\n", "has no timestamp"),
        ("user_id,item_id,timestamp\n", "has no rows"),
        (None, "does not exist"),
    ],
)
def test_a_bad_file_is_explained_and_leaves_nothing(command, tmp_path, content, message):
    if content:
        (tmp_path / "bad.csv").write_text(content)
    with pytest.raises(CommandError, match=message):
        command("import_dataset", "d", tmp_path / "bad.csv")
    assert not Dataset.objects.exists()


def test_vectors_match_ids_in_another_case_and_change_the_checksum(command, published, tmp_path):
    np.savez(tmp_path / "v.npz", item_ids=["0009", "001X"], vectors=[[9, 9], [1.5, 2]])
    result = command("import_dataset", "d", published, "--item-vectors", tmp_path / "v.npz")
    with np.load(stored_path(find_dataset("d"), "item_vectors.npz")) as file:
        assert (file["item_ids"].tolist(), file["vectors"].tolist()) == (["001x"], [[1.5, 2]])
    assert result["notes"] == ["1 of 2 items lack a vector."]
    assert result["checksum"] != command("import_dataset", "d", published)["checksum"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"item_ids": ["0002"]}, "lacks item_ids or vectors"),
        ({"item_ids": ["0002"], "vectors": [[1], [2]]}, "one row of vectors for each id"),
        ({"item_ids": ["0002"], "vectors": [[np.nan]]}, "finite"),
        ({"item_ids": ["0002", "0002"], "vectors": [[1], [2]]}, "several vectors"),
        ({"item_ids": [2], "vectors": [[1]]}, "no item of the dataset"),
        ({"item_ids": np.array(["0002"], object), "vectors": [[1]]}, "plain arrays"),
    ],
)
def test_bad_vectors_are_explained(command, published, tmp_path, arrays, message):
    np.savez(tmp_path / "v.npz", **arrays)
    with pytest.raises(CommandError, match=message):
        command("import_dataset", "d", published, "--item-vectors", tmp_path / "v.npz")


def test_vectors_that_unpack_like_a_bomb_are_refused(command, published, tmp_path):
    np.savez_compressed(tmp_path / "v.npz", item_ids=["0002"], vectors=np.zeros((1, 5_000_000)))
    with pytest.raises(CommandError, match="archive bomb"):
        command("import_dataset", "d", published, "--item-vectors", tmp_path / "v.npz")


def test_a_corpus_adds_only_other_peoples_reviews(command, corpus, published, tmp_path):
    (tmp_path / "items.csv").write_text("asin,title\n001X,Maps\n0009,Other\n")
    command("import_dataset", "d", published, "--corpus", corpus, "--items", tmp_path / "items.csv")
    assert table("d", "items.parquet") == [("001x", "Maps", None)]
    assert table("d", "item_reviews.parquet") == [
        ("0002", "'@already quoted"),
        ("001x", "Somebody stumbled upon a plot."),
        ("0002", "Plain."),
    ]


@pytest.mark.parametrize("name", ["serenlens.parquet", "serenlens.csv", "."])
def test_an_export_round_trips_and_stays_simulated(command, batch, tmp_path, name):
    Batch.objects.update(simulated=True)
    command("export_dataset", "lens", "--batch", batch, "--out", tmp_path / "out")
    original = table("lens")
    Dataset.objects.all().delete()
    assert command("import_dataset", "again", tmp_path / "out" / name)["simulated"]
    columns = slice(6 if name.endswith("csv") else 7)
    assert [row[columns] for row in table("again")] == [row[columns] for row in original]


def test_a_simulated_csv_is_known_without_its_manifest(command, batch):
    Batch.objects.update(simulated=True)
    command("export_dataset", "lens", "--batch", batch)
    folder = stored_path(find_dataset("lens"), "manifest.json")
    folder.unlink()
    assert command("import_dataset", "again", folder.with_name("serenlens.csv"))["simulated"]


def test_a_labels_only_release_has_no_text_and_rebuilds_exactly(command, release, corpus):
    names = {"keys.csv", "labels.csv", "judgements.csv", "datasheet.md", "manifest.json"}
    assert {path.name for path in release.iterdir()} == names | {"item_keys.csv"}
    for path in release.iterdir():
        assert not any(word in path.read_text() for word in ("HYPERLINK", "hero", "already quoted"))
    result = command("rebuild_dataset", "again", release, "--corpus", corpus)
    assert result["checksum"] == find_dataset("lens").checksum
    assert table("again") == table("lens")
    with pytest.raises(CommandError, match="Rebuild it from its corpus"):
        command("import_dataset", "d", release)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reviewText": LUCKY.strip()}, "lacks 1 of the release's 8 reviews; 1 of these is there"),
        ({"asin": "0099"}, "lacks 1 of the release's 8 reviews. The first is by “ANN” on “001X”"),
        ({"overall": 1}, "ratings differ"),
    ],
)
def test_another_corpus_cannot_pass_for_the_original(command, release, tmp_path, change, message):
    path = write_lines(tmp_path / "other.jsonl", [REVIEWS[0] | change, *REVIEWS[1:]])
    command("import_corpus", "other", path)
    with pytest.raises(CommandError, match=message):
        command("rebuild_dataset", "again", release, "--corpus", "other")
    assert Dataset.objects.count() == 1


@pytest.mark.parametrize(("user", "reviews"), [("Ann Lee", 2), (None, 1)])
def test_a_release_rebuilds_although_names_and_apostrophes_are_now_stored_otherwise(
    command, tmp_path, user, reviews
):
    """Version 0.1.0 stored a name in a column called User, and dropped such an apostrophe."""
    text = "-1 star. I stumbled upon it."
    rows = [{"item": "i", "time": 1, "text": text}, {"item": "j", "time": 2, "text": "Dull"}]
    then = [{"user_id": user} | row for row in rows]
    now = [{"User": user} | row for row in (rows[0] | {"text": f"'{text}"}, rows[1])]
    for name, records in ("then", then), ("now", now):
        command("import_corpus", name, write_lines(tmp_path / name, records))
    command("create_batch", "b", "--corpus", "then", "--simulated", "--publish", "--no-quiz")
    truth = write_lines(tmp_path / "truth", [{"text": text, "label": 1}])
    command("simulate_crowd", "b", "--truth", truth, "--accuracy", "1", "--careless", "0")
    made = command("export_dataset", "d", "--batch", "b", "--out", tmp_path / "r", "--labels-only")
    rebuilt = command("rebuild_dataset", "again", tmp_path / "r", "--corpus", "now")
    assert (rebuilt["checksum"], rebuilt["reviews"]) == (made["checksum"], reviews)


def test_an_edited_or_newer_release_is_refused(command, release, corpus):
    manifest = json.loads((release / "manifest.json").read_text())
    for name, content, message in [
        ("labels.csv", "edited", "labels.csv differs from its checksum"),
        ("manifest.json", json.dumps(manifest | {"format": 3}), "Upgrade SerenLab"),
        ("manifest.json", json.dumps(manifest | {"files": {"../x": {"sha256": "0"}}}), "damaged"),
        ("manifest.json", "[", "damaged"),
    ]:
        (release / name).write_text(content)
        with pytest.raises(CommandError, match=message):
            command("rebuild_dataset", "again", release, "--corpus", corpus)


def test_a_review_used_as_an_example_stays_out_of_a_labels_only_release(command, batch, tmp_path):
    batch.wording["examples"] = [{"text": PLOT, "answer": False, "explanation": "A hero did."}]
    batch.save()
    command("export_dataset", "lens", "--batch", batch, "--out", tmp_path / "r", "--labels-only")
    assert not [path.name for path in (tmp_path / "r").iterdir() if "hero" in path.read_text()]
    assert PLOT in stored_path(find_dataset("lens"), "datasheet.md").read_text()


def test_a_labels_only_release_with_item_vectors_rebuilds(command, release, corpus, tmp_path):
    np.savez(tmp_path / "v.npz", item_ids=["0002"], vectors=[[1.5, 2]])
    command("export_dataset", "lens", "--out", tmp_path / "full")
    made = command("import_dataset", "d", tmp_path / "full", "--item-vectors", tmp_path / "v.npz")
    command("export_dataset", "d", "--out", tmp_path / "bare", "--labels-only")
    rebuilt = command("rebuild_dataset", "again", tmp_path / "bare", "--corpus", corpus)
    assert rebuilt["checksum"] == made["checksum"]


def test_a_zip_gives_its_one_dataset_and_never_one_of_two(command, batch, tmp_path):
    made = command("export_dataset", "lens", "--batch", batch, "--out", tmp_path / "all/first")
    (tmp_path / "all/first/mine").mkdir()
    (tmp_path / "all/first/mine/labels.csv").write_text("my,notes\n")
    one = shutil.make_archive(tmp_path / "one", "zip", tmp_path / "all")
    assert command("import_dataset", "d", one)["checksum"] == made["checksum"]
    command("export_dataset", "lens", "--batch", batch, "--out", tmp_path / "all/second")
    with pytest.raises(CommandError, match="holds 2 datasets"):
        command(
            "import_dataset", "d", shutil.make_archive(tmp_path / "two", "zip", tmp_path / "all")
        )


def test_a_folder_is_not_taken_for_vectors(command, published, tmp_path):
    with pytest.raises(CommandError, match=r"not an \.npz file"):
        command("import_dataset", "d", published, "--item-vectors", tmp_path)
