import io
import tracemalloc
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from jobs.errors import UserError
from releases.core import vectors
from releases.core.vectors import read_vectors

ITEMS = pa.array(["i7", "absent", "i2", "i9"])
IDS = [f"i{n}" for n in range(10)]
VECTORS = np.arange(30, dtype=np.float32).reshape(10, 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "v.npz"


@pytest.mark.parametrize("stored", [VECTORS, np.asfortranarray(VECTORS), VECTORS.astype(">f8")])
def test_the_items_rows_are_found_across_blocks(path, stored, monkeypatch):
    monkeypatch.setattr(vectors, "BLOCK_NUMBERS", 9)
    monkeypatch.setattr(vectors, "BLOCK_IDS", 4)
    np.savez(path, item_ids=IDS, vectors=stored)
    ids, found = read_vectors(path, ITEMS)
    assert (ids.tolist(), found.tolist()) == (["i7", "i2", "i9"], VECTORS[[7, 2, 9]].tolist())


def test_vectors_of_other_items_take_no_memory(path):
    np.savez(path, item_ids=[f"i{n}" for n in range(10_000)], vectors=np.ones((10_000, 1024), "f4"))
    tracemalloc.start()
    read_vectors(path, ITEMS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_byte_anywhere_is_explained_or_harmless(path, save):
    save(path, item_ids=IDS, vectors=VECTORS)
    whole, refused = path.read_bytes(), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x0D]) + whole[place + 1 :])
        try:
            assert read_vectors(path, ITEMS)[1].tolist() == VECTORS[[7, 2, 9]].tolist()
        except UserError:
            refused += 1
    assert refused > len(whole) / 2


def test_a_header_that_promises_terabytes_is_refused(path):
    np.savez(path, item_ids=IDS)
    header = io.BytesIO()
    shape = {"descr": "<f4", "fortran_order": False, "shape": (10**10, 128)}
    np.lib.format.write_array_header_1_0(header, shape)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("vectors.npy", header.getvalue())
    with pytest.raises(UserError, match="is damaged"):
        read_vectors(path, ITEMS)


@pytest.mark.parametrize("limit", ["MAX_IDS", "MAX_ID_BYTES", "MAX_WIDTH", "MAX_KEPT_BYTES"])
def test_a_file_past_a_limit_is_refused(path, limit, monkeypatch):
    monkeypatch.setattr(vectors, limit, 2)
    np.savez(path, item_ids=IDS, vectors=VECTORS)
    with pytest.raises(UserError, match="limit"):
        read_vectors(path, ITEMS)


def test_numbers_too_large_for_training_are_refused(path):
    np.savez(path, item_ids=["i7"], vectors=[[1e300]])
    with pytest.raises(UserError, match="finite"):
        read_vectors(path, ITEMS)
