import pytest

from tests.releases.studies import REVIEWS, labelled_batch
from tests.urcw.helpers import write_lines


@pytest.fixture
def corpus(command, tmp_path):
    command("import_corpus", "books", write_lines(tmp_path / "books.jsonl", REVIEWS))
    return "books"


@pytest.fixture
def batch(command, corpus):
    return labelled_batch(command, "first", corpus)
