import logging

import pytest

from jobs.logs import Formatter, about, redact

TOKEN = "Zx81_kQ-3fLm0PqRsTuVwA"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"Server Error: /work/hit/{TOKEN}/submit/", "Server Error: /work/hit/[hidden]/submit/"),
        (f"https://lab.test/work/12:{TOKEN} failed", "https://lab.test/work/[hidden] failed"),
        ("GET /work/enter/3/?PROLIFIC_PID=5f&x=1 HTTP/1.1", "GET /work/enter/3/?[hidden] HTTP/1.1"),
        ("redis://:s3cret@cache:6379/0 is down", "redis://:[hidden]@cache:6379/0 is down"),
        ("postgresql://lab:s3cret@db/lab", "postgresql://lab:[hidden]@db/lab"),
    ],
)
def test_secrets_are_hidden(line, expected):
    assert redact(line) == expected


@pytest.mark.parametrize(
    "line", ['File "/srv/labeling/work/a_long_module_name.py", line 3', "Is it yes/no? It is."]
)
def test_other_text_stays(line):
    assert redact(line) == line


def test_a_line_names_its_job_and_batch():
    def line():
        return Formatter().format(logging.makeLogRecord({"name": "x", "msg": "paid"}))

    with about("job 4"), about("batch 2"):
        assert line().endswith("x: [job 4] [batch 2] paid")
    assert line().endswith("x: paid")
