"""What version 0.1.0 kept in a batch's row, or in the audit trail, reaches its new place."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from tests.servers import Lab


def test_examples_weights_and_removals_are_carried_over(home):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as stored:
        stored.extractall(home, filter="data")
    examples = [("Zèbre 🦓", True), ("Quartz", False)]
    steering = {"lesson": {"weights": {"1": [-1, 1]}}, "blocked": [1], "weighed_at": 5}
    with closing(sqlite3.connect(home / "serenlab.sqlite3", isolation_level=None)) as database:
        database.execute(
            "UPDATE labeling_batch SET examples = ?, steering = ? WHERE id = 1",
            [json.dumps(examples), json.dumps(steering)],
        )
        database.execute(
            "INSERT INTO labeling_auditentry (at, by, action, detail, study_id, worker_id)"
            " VALUES ('2026-01-02 03:04:05', 'the worker', 'removed their answers', '', 1, 1)"
        )
        judged = database.execute("SELECT id, standing FROM labeling_judgement").fetchall()

    Lab(home).command("mine", "books")

    with closing(sqlite3.connect(home / "serenlab.sqlite3")) as database:

        def rows(query):
            return database.execute(query).fetchall()

        assert rows("SELECT text, label FROM labeling_rankerexample WHERE batch_id = 1") == examples
        [(moved,)] = rows("SELECT steering FROM labeling_batch WHERE id = 1")
        assert json.loads(moved) == {"fit": steering["lesson"], "doubted": [1], "weighed_at": 5}
        assert rows("SELECT worker_id FROM labeling_enrolment WHERE answers_removed_at") == [(1,)]
        assert rows("SELECT id, eligibility FROM labeling_judgement") == judged
