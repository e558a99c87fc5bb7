"""Data folders that released versions wrote still open, give the same answers and take new work."""

import json
import tarfile
from importlib.metadata import version
from pathlib import Path

import httpx
import pytest

from tests.servers import Site, signed_in
from tests.study import Annotator, work_until_done

FOLDERS = sorted(Path(__file__).parent.glob("*.tar.xz"))
PAGES = ["urcw/corpus", "urcw/mining", "labeling/batch", "labeling/dataset", "modeling/run"]


def test_this_version_has_written_its_folder():
    assert f"{version('serenlab')}.tar.xz" in [path.name for path in FOLDERS]


@pytest.mark.parametrize("archive", FOLDERS, ids=lambda path: path.name)
def test_a_stored_data_folder_opens(archive, home, tmp_path):
    with tarfile.open(archive) as stored:
        stored.extractall(home, filter="data")
    expected = json.loads((home / "expected.json").read_text())

    with Site(home) as site:
        assert site.command("mine", "books")["keywords"] == expected["keywords"]
        site.command("export_dataset", "lens", "--out", tmp_path / "out")
        assert (tmp_path / "out/serenlens.csv").read_text() == expected["serenlens.csv"]
        items = site.command("recommend", expected["run"], "u1")["items"]
        assert items == [pytest.approx(item, abs=1e-4) for item in expected["items"]]

        researcher = signed_in(site.url, *site.add_user("researcher"))
        for page in PAGES:
            assert researcher.get(f"/admin/{page}/1/change/").status_code == 200, page

        client = httpx.Client(base_url=site.url, trust_env=False, timeout=60)
        workers = [Annotator(client, link, expected["checks"]) for link in expected["links"]]
        work_until_done(workers)
        assert sum(len(sent) for w in workers for sent in w.acknowledged.values()) == 20
