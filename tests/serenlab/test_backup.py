import json
import sqlite3
import stat
import threading
import uuid
import zipfile
from contextlib import closing

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client

from jobs.runner import run_here
from labeling.models import Batch, Dataset, Hit, Judgement, Visit
from modeling.models import Fit, Run
from modeling.services import start_run
from releases.services import withdraw
from serenlab.backup.archive import back_up
from serenlab.backup.rows import save_rows
from tests.modeling.toy import histories
from tests.servers import Lab
from tests.study import Annotator, begin_study, work_until_done

pytestmark = pytest.mark.django_db(transaction=True)


def all_rows():
    models = apps.get_models(include_auto_created=True)
    return {
        model._meta.label: list(model._base_manager.order_by("pk").values()) for model in models
    }


def all_files(home):
    paths = [*home.glob("files/**/*"), *home.glob("corpora/**/*")]
    return {path.relative_to(home): path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture
def workers(command, tmp_path):
    """A study in mid-flight: some HITs done, one leased, a source, and a dataset exported."""
    links = begin_study(command, tmp_path)
    checks = Batch.objects.get().wording["checks"]
    workers = [Annotator(Client(), link, checks) for link in links]
    for worker in workers[:2] * 3:
        worker.do_hit()
    workers[2].start()
    command("export_dataset", "early", "--batch", "live")
    (votes := tmp_path / "votes.csv").write_text("review,worker,label\na,x,1\na,y,1\nb,x,0\n")
    command("import_votes", votes, "--source", "old", "--kind", "crowd")
    command("use_source", "old", "gold")
    command("add_user", "ada")
    return workers


@pytest.fixture
def start_afresh(settings, home):
    def start():
        home.rename(home.with_name("old"))
        home.mkdir()
        call_command("flush", interactive=False, verbosity=0)

    return start


@pytest.mark.race
def test_a_live_study_comes_back_exactly_and_goes_on(command, workers, start_afresh, home):
    rows, files = all_rows(), all_files(home)
    path = command("backup", home.parent)["path"]
    assert stat.S_IMODE(home.parent.joinpath(path).stat().st_mode) == 0o600
    start_afresh()

    command("restore", path)
    assert all_rows() == rows
    assert all_files(home) == files

    leased = Hit.objects.get(state="leased")
    work_until_done(workers)
    assert leased.pk in workers[2].acknowledged
    assert command("export_dataset", "final", "--batch", "live")["positive"] > 0
    assert Batch.objects.get().labelled == 80


def test_a_study_moves_to_postgresql_and_s3_and_back(
    command, workers, start_afresh, home, postgres, s3, tmp_path
):
    rows, files = all_rows(), all_files(home)
    command("backup", tmp_path / "laptop.zip")
    server = Lab(tmp_path / "server", DATABASE_URL=postgres.url, **s3)
    server.command("restore", tmp_path / "laptop.zip")
    server.command("backup", tmp_path / "server.zip")
    assert not (server.home / "files").exists()
    start_afresh()

    command("restore", tmp_path / "server.zip")
    assert all_rows() == rows
    assert all_files(home) == files


@pytest.mark.race
def test_a_backup_taken_while_people_work_is_of_one_moment(workers, tmp_path):
    def work():
        work_until_done(workers)
        connection.close()

    thread, moments = threading.Thread(target=work), []
    thread.start()
    while thread.is_alive() or not moments:
        save_rows(path := tmp_path / f"{len(moments)}.sqlite3")
        with closing(sqlite3.connect(path)) as saved:
            moments += saved.execute(
                "SELECT (SELECT sum(judged) FROM labeling_hit),"
                " (SELECT count(*) FROM labeling_judgement)"
            )
    assert all(answered == judgements for answered, judgements in moments)
    assert moments[0][1] <= Judgement.objects.count() == 160


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def from_the_future(database):
    with closing(sqlite3.connect(":memory:")) as copy:
        copy.deserialize(database)
        with copy:
            copy.execute(
                "INSERT INTO django_migrations VALUES (999, 'jobs', '0999_x', '2099-01-01')"
            )
        return copy.serialize()


def test_a_bad_backup_is_refused_and_leaves_nothing(command, workers, start_afresh, home, tmp_path):
    path = tmp_path / "backup.zip"
    command("backup", path)
    whole = path.read_bytes()
    with pytest.raises(CommandError, match="exists"):
        command("backup", path)
    with pytest.raises(CommandError, match="This installation has data"):
        command("restore", path)
    start_afresh()

    at = whole.index(b"stumbled upon")
    newer = json.dumps({"format": 99})
    for message, spoil in [
        ("damaged", lambda: path.write_bytes(whole[: len(whole) // 2])),
        ("damaged", lambda: path.write_bytes(whole[:at] + b"X" + whole[at + 1 :])),
        ("newer SerenLab", lambda: rewrite(path, "manifest.json", lambda _: newer)),
        ("newer SerenLab", lambda: rewrite(path, "database.sqlite3", from_the_future)),
        ("no file", path.unlink),
    ]:
        path.write_bytes(whole)
        spoil()
        with pytest.raises(CommandError, match=message):
            command("restore", path)
        assert (User.objects.count(), Dataset.objects.count(), all_files(home)) == (0, 0, {})


def test_corpora_can_be_left_out(command, tmp_path):
    begin_study(command, tmp_path)
    with zipfile.ZipFile(command("backup", tmp_path, "--without-corpora")["path"]) as archive:
        assert archive.namelist() == ["manifest.json", "database.sqlite3"]


def test_a_rehearsal_keeps_its_stand_in_marketplace(command, start_afresh, home):
    (home / "rehearsals").mkdir()
    with closing(sqlite3.connect(home / "rehearsals/a.sqlite3")) as live:
        live.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT 7")
        path = command("backup", home.parent)["path"]
    start_afresh()
    command("restore", path)
    with closing(sqlite3.connect(home / "rehearsals/a.sqlite3")) as restored:
        assert restored.execute("SELECT * FROM t").fetchall() == [(7,)]


def test_an_installation_with_only_invited_workers_is_not_overwritten(command, tmp_path):
    command("backup", tmp_path / "empty.zip")
    command("invite", "Ann")
    with pytest.raises(CommandError, match="This installation has data"):
        command("restore", tmp_path / "empty.zip")
    assert Visit.objects.count() == 1


@pytest.fixture
def dataset(command, tmp_path):
    histories().to_csv(tmp_path / "rows.csv", index=False)
    command("import_dataset", "toy", tmp_path / "rows.csv")
    return Dataset.objects.get()


def replace_checkpoint(*_):
    """As training does: store the new file, point the row to it, and delete the old one."""
    fit = Fit.objects.get()
    place = default_storage.save(f"{fit.run.folder}/{uuid.uuid4().hex}", ContentFile(b"weights"))
    Fit.objects.update(files={"checkpoints/fold-1": place})
    for old in fit.files.values():
        default_storage.delete(old)


def test_a_run_in_training_comes_back_with_a_checkpoint(
    command, dataset, start_afresh, tmp_path, monkeypatch
):
    start_run(dataset, models=["popularity"], folds=2)
    monkeypatch.setattr(
        "serenlab.backup.archive.save_rows", lambda path: replace_checkpoint(save_rows(path))
    )
    back_up(tmp_path / "backup.zip", progress=replace_checkpoint)
    start_afresh()
    assert command("restore", tmp_path / "backup.zip")["runs_without_checkpoints"] == []
    (place,) = Fit.objects.get().files.values()
    assert default_storage.open(place).read() == b"weights"


def test_a_run_whose_checkpoint_the_backup_lacks_still_finishes(
    command, dataset, start_afresh, tmp_path
):
    job = start_run(dataset, models=["popularity"], folds=2)
    Fit.objects.update(files={"checkpoints/fold-1": "runs/replaced"})
    command("backup", tmp_path / "backup.zip")
    start_afresh()
    restored = command("restore", tmp_path / "backup.zip")
    assert restored["runs_without_checkpoints"] == [Run.objects.get().pk]
    assert run_here(job)["results"]


def test_a_backup_starts_over_when_a_dataset_is_withdrawn_meanwhile(
    command, dataset, start_afresh, tmp_path
):
    def withdraw_once(done, total, message):
        if message == "Copying files" and Dataset.objects.get().ready:
            withdraw(dataset)

    back_up(tmp_path / "backup.zip", progress=withdraw_once)
    start_afresh()
    command("restore", tmp_path / "backup.zip")
    assert Dataset.objects.get().withdrawn
