import csv

import pytest

from labeling.models import Source


@pytest.fixture
def bring(command, tmp_path):
    """Import rows as a source. Returns it, with the command's output as `.result`."""

    def run(name, rows, *options, kind="expert", header=("review", "label")):
        rows = rows.items() if isinstance(rows, dict) else rows
        with (path := tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        result = command("import_votes", path, "--source", name, "--kind", kind, *options)
        source = Source.objects.get(name=name)
        source.result = result
        return source

    return run
