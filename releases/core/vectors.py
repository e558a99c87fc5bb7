"""Item vectors that a user brings, and matching ids that differ in letter case."""

import zipfile
import zlib
from math import prod
from pathlib import Path
from tokenize import TokenError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jobs.counts import counted
from jobs.errors import UserError
from urcw.core.input_files import check_expansion
from urcw.core.values import as_text

# Real vectors hardly compress.
EXPANSION = 5
MAX_IDS = 5_000_000
MAX_ID_BYTES = 200_000_000
MAX_WIDTH = 4096
MAX_KEPT_BYTES = 500_000_000
BLOCK_NUMBERS = 1 << 20
BLOCK_IDS = 1 << 18
ADVICE = "Write it with numpy.savez(file, item_ids=numpy.array(ids, dtype=str), vectors=...)."
# What zipfile, zlib and NumPy raise on damaged bytes.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, SyntaxError, TokenError, SystemError),
)


def match_ids(wanted: pa.Array, among: pa.Array) -> pa.Array:
    """Where each wanted id stands among the others, or null.

    The published SerenLens files have lower-cased ids, so an id without an exact match may
    match in another case.
    """
    folded = pc.index_in(pc.utf8_lower(wanted), pc.utf8_lower(among))
    return pc.coalesce(pc.index_in(wanted, among), folded)


class _StoredArray:
    """An array in an .npz file. Its header is read first, so that its size can be refused."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        entry = archive.getinfo(f"{name}.npy")
        self.file = archive.open(entry)
        if np.lib.format.read_magic(self.file) != (1, 0):
            raise ValueError("NumPy writes plain arrays in version 1 of its format.")
        self.shape, self.by_column, self.dtype = np.lib.format.read_array_header_1_0(self.file)
        self.bytes = prod(self.shape) * self.dtype.itemsize
        if self.dtype.kind not in "fiuSU" or self.bytes != entry.file_size - self.file.tell():
            raise ValueError("The header does not describe the bytes after it.")

    def read(self, count: int) -> np.ndarray:
        return np.frombuffer(self.file.read(count * self.dtype.itemsize), self.dtype, count)

    def rows(self, wanted: np.ndarray) -> np.ndarray:
        """These rows, read in blocks so that the others take no memory."""
        height, width = self.shape
        kept = np.empty((len(wanted), width), self.dtype)
        if self.by_column:
            for column in range(width):
                kept[:, column] = self.read(height)[wanted]
            return kept
        step = BLOCK_NUMBERS // width
        for start in range(0, height, step):
            block = self.read(min(step, height - start) * width).reshape(-1, width)
            inside = (wanted >= start) & (wanted < start + step)
            kept[inside] = block[wanted[inside] - start]
        return kept


def read_vectors(path: Path, items: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The ids and vectors of those `items` that the file covers."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            remedy = "save it with numpy.savez, which does not compress"
            check_expansion(path.name, path.stat().st_size, unpacked, EXPANSION, remedy)
            ids, vectors = _StoredArray(archive, "item_ids"), _StoredArray(archive, "vectors")
            _check_shapes(path.name, ids, vectors)
            found = _find(path.name, items, ids)
            kept = _keep(path.name, vectors, found.drop_null().to_numpy())
    except KeyError:
        raise UserError(f"{path.name} lacks item_ids or vectors. {ADVICE}") from None
    except DAMAGE:
        raise UserError(
            f"{path.name} is damaged, or is not an .npz file of plain arrays. {ADVICE}"
        ) from None
    return np.array(items.filter(found.is_valid()).to_pylist()), kept


def _check_shapes(file: str, ids: _StoredArray, vectors: _StoredArray) -> None:
    if len(vectors.shape) != 2 or ids.shape != vectors.shape[:1] or not vectors.bytes:
        raise UserError(
            f"{file} needs one row of vectors for each id, but item_ids has the shape "
            f"{ids.shape} and vectors {vectors.shape}."
        )
    height, width = vectors.shape
    if height > MAX_IDS or ids.bytes > MAX_ID_BYTES:
        raise UserError(
            f"{file} has {counted(height, 'id')} in {ids.bytes // 10**6:,} MB, and the limits are "
            f"{MAX_IDS:,} and {MAX_ID_BYTES // 10**6} MB. Keep only the dataset's items."
        )
    if width > MAX_WIDTH:
        raise UserError(
            f"A vector in {file} has {counted(width, 'number')}. The limit is {MAX_WIDTH:,}."
        )
    if vectors.dtype.kind not in "fiu":
        raise UserError(f"The vectors in {file} must all be finite numbers.")


def _find(file: str, items: pa.Array, ids: _StoredArray) -> pa.Array:
    """Each item's row in the file, or null. Ids of other items are dropped as they are read."""
    folded, parts = pc.utf8_lower(items), []
    for start in range(0, ids.shape[0], BLOCK_IDS):
        stored = ids.read(min(BLOCK_IDS, ids.shape[0] - start))
        names = as_text(pa.array(stored.tolist()))
        block = pa.table({"name": names, "row": np.arange(start, start + len(names))})
        parts.append(block.filter(pc.is_in(pc.utf8_lower(names), folded)))
    kept = pa.concat_tables(parts)
    if not len(kept):
        raise UserError(
            f"{file} has no item of the dataset. Its ids look like “{names[0]}”, and the "
            f"dataset's like “{items[0]}”."
        )
    counts = pc.value_counts(kept["name"])
    if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
        raise UserError(f"{file} has several vectors for the item “{repeated[0]}”.")
    return kept["row"].combine_chunks().take(match_ids(items, kept["name"].combine_chunks()))


def _keep(file: str, vectors: _StoredArray, rows: np.ndarray) -> np.ndarray:
    size = len(rows) * vectors.shape[1] * vectors.dtype.itemsize
    if size > MAX_KEPT_BYTES:
        raise UserError(
            f"The vectors of the dataset's items take {size // 10**6:,} MB in {file}, and the "
            f"limit is {MAX_KEPT_BYTES // 10**6} MB. Save them as float16, or with fewer numbers."
        )
    kept = vectors.rows(rows)
    # Training computes in float32. A comparison with NaN is false.
    largest = float(np.finfo(np.float32).max)
    if not -largest <= float(kept.min()) <= float(kept.max()) <= largest:
        raise UserError(f"The vectors in {file} must all be finite numbers.")
    return kept
