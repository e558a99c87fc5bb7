"""Item vectors that a user brings, and matching ids that differ in letter case."""

import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jobs.errors import UserError
from urcw.core.sources import check_expansion
from urcw.core.values import as_text

# Real vectors hardly compress, and the whole array is read into memory.
EXPANSION = 5


def match_ids(wanted: pa.Array, among: pa.Array) -> pa.Array:
    """Where each wanted id stands among the others, or null.

    The published SerenLens files have lower-cased ids, so an id without an exact match may
    match in another case.
    """
    folded = pc.index_in(pc.utf8_lower(wanted), pc.utf8_lower(among))
    return pc.coalesce(pc.index_in(wanted, among), folded)


def read_vectors(path: Path, items: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The ids and vectors of those `items` that the file covers."""
    ids, vectors = _load(path)
    if ids.ndim != 1 or vectors.ndim != 2 or len(ids) != len(vectors) or not vectors.size:
        raise UserError(
            f"{path.name} needs one row of vectors for each id, but item_ids has the shape "
            f"{ids.shape} and vectors {vectors.shape}."
        )
    if vectors.dtype.kind not in "fiu" or not np.isfinite(vectors).all():
        raise UserError(f"The vectors in {path.name} must all be finite numbers.")
    names = as_text(pa.array(ids.tolist()))
    if repeated := [c["values"] for c in pc.value_counts(names).to_pylist() if c["counts"] > 1]:
        raise UserError(f"{path.name} has several vectors for the item “{repeated[0]}”.")
    found = match_ids(items, names)
    if found.null_count == len(items):
        raise UserError(
            f"{path.name} has no item of the dataset. Its ids look like “{names[0]}”, and the "
            f"dataset's like “{items[0]}”."
        )
    covered = np.array(items.filter(found.is_valid()).to_pylist())
    return covered, vectors[found.drop_null().to_numpy()]


def _load(path: Path) -> tuple[np.ndarray, np.ndarray]:
    advice = "Write it with numpy.savez(file, item_ids=numpy.array(ids, dtype=str), vectors=...)."
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        remedy = "save it with numpy.savez, which does not compress"
        check_expansion(path.name, path.stat().st_size, unpacked, EXPANSION, remedy)
        with np.load(path) as file:
            return file["item_ids"], file["vectors"]
    except KeyError:
        raise UserError(f"{path.name} lacks item_ids or vectors. {advice}") from None
    except (zipfile.BadZipFile, IsADirectoryError, ValueError, EOFError):
        raise UserError(f"{path.name} is not an .npz file of plain arrays. {advice}") from None
