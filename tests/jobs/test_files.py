import os

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from jobs import files
from jobs.services import create_job
from tests.jobs import tasks


@pytest.fixture(params=["folder", "s3"])
def storage(request, settings):
    if request.param == "s3":
        s3 = request.getfixturevalue("s3")
        options = {"bucket_name": s3["SERENLAB_S3_BUCKET"]}
        options["endpoint_url"] = s3["SERENLAB_S3_ENDPOINT"]
        backend = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}
        settings.STORAGES = settings.STORAGES | {"default": backend}


def test_a_folder_is_stored_read_and_deleted(storage, tmp_path, home):
    (tmp_path / "local/deep").mkdir(parents=True)
    (tmp_path / "local/a.csv").write_text("a")
    (tmp_path / "local/deep/b é.bin").write_bytes(b"\0b")
    folder, other = files.new_folder("datasets"), files.new_folder("datasets")

    assert files.store_folder(tmp_path / "local", folder) == ["a.csv", "deep/b é.bin"]
    files.store_folder(tmp_path / "local", other)
    assert files.local_copy(f"{folder}/deep/b é.bin").read_bytes() == b"\0b"

    assert len(list(files.stored_names())) == 4

    files.delete_folder(folder)
    files.delete_folder(folder)
    files.delete_folder("")
    assert not default_storage.exists(f"{folder}/a.csv")
    assert not list(home.rglob(folder.partition("/")[2]))
    assert files.local_copy(f"{other}/a.csv").read_text() == "a"


@pytest.mark.parametrize(
    ("name", "kept"),
    [("my reviews.csv.gz", "my_reviews.csv.gz"), ("../../x.csv", "x.csv"), ("???", "upload")],
)
def test_an_upload_is_kept_in_the_data_folder_until_dropped(home, name, kept):
    path = files.keep_upload(SimpleUploadedFile(name, b"text"))
    assert (path.parent.parent, path.name, path.read_bytes()) == (home / "uploads", kept, b"text")
    files.drop_upload(str(path))
    assert not path.parent.exists()


def test_the_users_own_file_is_never_dropped(tmp_path):
    (tmp_path / "mine.csv").touch()
    files.drop_upload(tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").exists()


def test_only_unclaimed_leftovers_are_dropped(db, home):
    fresh, abandoned, claimed = (files.keep_upload(SimpleUploadedFile("a", b"")) for _ in range(3))
    job = create_job(tasks.square, title="Import", args={"paths": [str(claimed)]})
    working, ended = home / f"scratch/{job.pk}", home / f"scratch/{job.pk + 1}"
    ended.mkdir(parents=True)
    for folder in (abandoned.parent, claimed.parent, working):
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder, (0, 0))
    files.drop_leftovers()
    assert set(home.glob("*/*")) == {fresh.parent, claimed.parent, working}
