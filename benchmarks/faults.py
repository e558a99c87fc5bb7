"""The fault drill: kill every part of a site while it works, then check that nothing was lost.

    python -m benchmarks.faults REVIEWS... [--database postgres|sqlite] [--kills 14] [--full-disk]

Each of four stages (import, labelling, export, training) suffers at least --kills SIGKILLs of the
web server, a worker, the scheduler, the broker or the database. The files of REVIEWS should take
a few seconds to import. With --full-disk the drill instead mounts a small tmpfs, which needs
root, and fills it. The first check that fails ends the drill with an error.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.db import connection
from django.db.models import Sum
from django.utils.module_loading import import_string

from benchmarks.faults_rig import Rig, patiently, rows
from tests.servers import wait_for
from tests.study import Annotator, write_reviews

# Long enough to store a checkpoint well before it ends.
TRAINING = ["--model", "serenenhance", "--folds", 8, "--epochs", 20, "--device", "cpu"]


def digest(content):
    return hashlib.sha256(content).hexdigest()


@contextmanager
def meanwhile(steps):
    """Repeat each step in a thread of its own for as long as the block lasts."""

    def repeat(step):
        while not ended.is_set():
            step()
        connection.close()

    ended = threading.Event()
    with ThreadPoolExecutor(len(steps)) as threads:
        running = [threads.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            ended.set()
        for thread in running:
            thread.result()


def corpus_contents(rig, name):
    corpus = rows("urcw.Corpus").get(name=name)
    folder = rig.lab.home / "corpora" / corpus.key.hex
    assert corpus.ready
    assert corpus.indexed
    files = {path.name: digest(path.read_bytes()) for path in folder.iterdir()}
    return corpus.reviews, corpus.users, corpus.items, files


def importing(rig, reviews, kills):
    """Every import ends with the same files, byte for byte, as an undisturbed one."""
    _, seconds = rig.undisturbed("import_corpus", "large", *reviews)
    expected = corpus_contents(rig, "large")
    victims = rig.victims("bulk", "broker", "bulk 2", "web", "bulk+bulk 2", "database")
    while rig.count("import") < kills:
        name = f"copy {rig.seen['import: jobs']}"
        rig.harassed("import", victims, seconds, "import_corpus", name, *reviews)
        assert corpus_contents(rig, name) == expected
    assert len(list(rig.lab.home.glob("corpora/*"))) == rows("urcw.Corpus").count()


def open_batch(rig, users):
    reviews = write_reviews(rig.folder / "small.jsonl", users, items=600)
    rig.command("import_corpus", "small", reviews)
    links = rig.command("invite", "--count", 8)["links"].values()
    rows("labeling.Study").update(budget_cents=10**8, max_hits=0)
    rig.command("create_batch", "live", "--corpus", "small", "--no-quiz", "--publish")
    checks = rows("labeling.Batch").get(name="live").wording["checks"]
    return [Annotator(rig.browser(), link, checks, slips=0.1) for link in links]


def at_work(workers):
    return meanwhile([lambda w=worker: (w.do_hit(), time.sleep(0.3)) for worker in workers])


def check_answers(rig, workers):
    """Each acknowledged HIT is stored as sent, judged once and paid once. Nothing else is."""
    batch = patiently(lambda: rows("labeling.Batch").get(name="live"))
    sent = {hit: answers for worker in workers for hit, answers in worker.acknowledged.items()}
    assert dict(batch.hits.values_list("pk", "answers")) == sent
    judgements = rows("labeling.Judgement").filter(review__batch=batch)
    stored = sorted(judgements.values_list("hit_id", "review_id", "answer"))
    given = [
        (pk, *pair)
        for pk, items in batch.hits.values_list("pk", "items")
        for pair in zip(items, sent[pk], strict=True)
    ]
    assert stored == sorted(given)
    assert not judgements.filter(counted=False).exists()
    assert batch.reviews.aggregate(held=Sum("held"))["held"] == 0
    assert batch.labelled == batch.reviews.exclude(label=None).count()
    assert sorted(batch.payments.values_list("hit_id", flat=True)) == sorted(sent)
    assert batch.committed_cents == batch.payments.aggregate(all=Sum("cents"))["all"]
    rig.seen["labelling: HITs"] = len(sent)
    rig.seen["labelling: answers"] = len(stored)
    rig.seen["labelling: requests sent again"] = sum(w.client.retries for w in workers)


def labelling(rig, kills):
    workers = open_batch(rig, users=300 * kills)
    victims = rig.victims("web", "database", "web", "control", "web", "broker", "scheduler")
    with at_work(workers):
        while rig.count("labelling") < kills:
            time.sleep(rig.rng.uniform(0.3, 1.5))
            assert not patiently(lambda: rows("labeling.Batch").get(name="live")).complete
            rig.kill("labelling", next(victims))
        if database := rig.parts.get("database"):
            database.stop()
            database.start()
            rig.seen["labelling: orderly database restarts"] += 1
    check_answers(rig, workers)


def download(rig, client, dataset):
    """The digest of a dataset's main file, or None if the site does not offer it."""
    reply = client.get(f"/admin/labeling/dataset/{dataset}/download/?file=serenlens.csv")
    return digest(reply.content) if reply.status_code == 200 else None


def label_wide(rig):
    rig.command("create_batch", "wide", "--corpus", "large", "--keyword", "book", "--size", 1000)
    rig.command("simulate_crowd", "wide")


def export_trainable(rig):
    reviews = write_reviews(rig.folder / "tiny.jsonl", 300, items=600, word="choice")
    rig.command("import_corpus", "tiny", reviews)
    rig.command("create_batch", "tiny", "--corpus", "tiny")
    rig.command("simulate_crowd", "tiny")
    rig.command("export_dataset", "lens", "--batch", "tiny")


def exporting(rig, kills):
    """Every export has the undisturbed one's checksum, and every download is the whole file."""
    label_wide(rig)
    first, seconds = rig.undisturbed("export_dataset", "wide", "--batch", "wide")
    client, datasets = rig.browser(cookies=rig.session), rows("labeling.Dataset")
    expected = download(rig, client, first.subject_id)

    def fetch_newest():
        found = download(rig, client, patiently(lambda: datasets.latest("pk")).pk)
        assert found in (None, expected)
        rig.seen["export: downloads whole" if found else "export: downloads refused"] += 1
        time.sleep(0.2)

    victims = rig.victims("bulk+bulk 2", "web", "bulk+bulk 2", "broker", "bulk+bulk 2", "database")
    with meanwhile([fetch_newest]):
        while rig.count("export") < kills:
            name = f"copy-{rig.seen['export: jobs']}"
            job = rig.harassed(
                "export", victims, seconds, "export_dataset", name, "--batch", "wide"
            )
            assert datasets.get(name=name).checksum == first.subject.checksum
            assert download(rig, client, job.subject_id) == expected
    assert len(list(rig.lab.home.glob("files/datasets/*/*"))) == datasets.count()


def training(rig, kills):
    """Every run ends with the undisturbed run's results, from a checkpoint if it had one."""
    export_trainable(rig)
    first, seconds = rig.undisturbed("train", "lens", *TRAINING)
    number = rig.queue("train", "lens", *TRAINING)
    fits = rig.job(number).subject.fits.exclude(files={})
    wait_for(fits.exists, "a checkpoint", 600)
    rig.kill("training", "gpu")
    jobs = [rig.finished(number)]
    assert "from its checkpoints" in jobs[0].children.get().log

    victims = rig.victims("gpu", "broker", "gpu", "web", "gpu", "database")
    while rig.count("training") < kills:
        jobs.append(rig.harassed("training", victims, seconds * 0.7, "train", "lens", *TRAINING))
    for job in jobs:
        assert job.result["results"] == first.result["results"]
        rig.seen["training: resumptions"] += job.children.get().log.count("from its checkpoints")
    assert rows("modeling.Run").count() == len(jobs) + 1


@contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=600m", "drill", folder], check=True)
    try:
        yield folder
    finally:
        connection.close()
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(rig, disk, spare):
    """Leave only `spare` bytes free on the drill's own small disk."""
    assert disk.is_mount()
    assert shutil.disk_usage(disk).total < 10**9
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while (room := shutil.disk_usage(disk).free - spare) > 0:
            ballast.write(bytes(min(room, 2**22)))
    try:
        yield
    finally:
        (disk / "ballast").unlink()
        for name, part in rig.parts.items():
            if not part.processes():
                rig.seen[f"disk: {name} had stopped"] += 1
                part.start()


def full_disk(rig, disk, reviews):
    """Work fails with a message or waits, leaves nothing half-made, and succeeds afterwards."""
    workers = open_batch(rig, users=3000)
    with at_work(workers):
        for _ in range(3):
            time.sleep(1)
            with filled(rig, disk, spare=0):
                refused = sum(worker.client.retries for worker in workers)
                wait_for(
                    lambda n=refused: sum(w.client.retries for w in workers) > n + 20, "errors"
                )
    check_answers(rig, workers)

    def fails_for_lack_of_room(spare, *command):
        with filled(rig, disk, spare):
            number = rig.queue(*command)
            rig.settle()
        assert "disk is full" in rig.job(number).error, rig.job(number).error
        rig.seen["disk: jobs that failed with the reason"] += 1
        return rig.job(number)

    def made():
        files = {path for name in ("corpora", "files") for path in home.glob(f"{name}/**/*.*")}
        return rows("urcw.Corpus").count(), rows("labeling.Dataset").count(), files

    def fails_then_works(spare, *command):
        before = made()
        fails_for_lack_of_room(spare, *command)
        assert made() == before
        rig.undisturbed(*command)

    home = rig.lab.home
    fails_then_works(20 * 10**6, "import_corpus", "large", *reviews)
    label_wide(rig)
    fails_then_works(10**6, "export_dataset", "wide", "--batch", "wide")

    export_trainable(rig)
    # A run that fails stays, so that it can go on from its checkpoints.
    run = fails_for_lack_of_room(10**6, "train", "lens", *TRAINING).subject
    assert not run.finished_at
    assert rig.undisturbed("train", "--resume", run.pk)[0].result["results"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, nargs="+")
    parser.add_argument("--database", choices=["postgres", "sqlite"], default="postgres")
    parser.add_argument("--kills", type=int, default=14, help="in each stage")
    parser.add_argument("--full-disk", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    began, reviews = time.monotonic(), [path.resolve() for path in options.reviews]
    folder = Path(tempfile.mkdtemp(prefix="serenlab-drill-"))
    folder.chmod(0o755)
    print(f"If a check fails, the logs stay in {folder}.", flush=True)
    with ExitStack() as stack:
        disk = stack.enter_context(small_disk(folder / "disk")) if options.full_disk else folder
        rig = Rig(stack, folder, disk, options.database, options.seed)
        if options.full_disk:
            full_disk(rig, disk, reviews)
        else:
            importing(rig, reviews, options.kills)
            labelling(rig, options.kills)
            exporting(rig, options.kills)
            training(rig, options.kills)
        wait_for(lambda: rig.browser().get("/health/").json()["status"] == "ok", "health")
        # The site does this every ten minutes, for a process that died as it ended its job.
        import_string("jobs.files.drop_leftovers")()
        assert not list(rig.lab.home.glob("scratch/*/*"))
    shutil.rmtree(folder)
    kills = {f"{stage}: {victim}": count for (stage, victim), count in rig.kills.items()}
    summary = {"kills": rig.kills.total(), "seconds": round(time.monotonic() - began)}
    print(json.dumps(summary | kills | rig.seen, indent=1))


if __name__ == "__main__":
    main()
