"""Finds in a corpus the reviews that a file lists, by their text or by their user and item."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from jobs.errors import UserError
from urcw.core import limits
from urcw.core.reading import Reading
from urcw.core.store import Store
from urcw.core.tables import Say, read_table

IDS = ["user_id", "item_id"]


def read_listed(path: Path | str, reading: Reading, say: Say = None) -> pa.Table:
    """The file's texts or, if it has none, its users and items."""
    table = read_table(path, [], ["review", *IDS], reading=reading, limit=limits.LISTED, say=say)
    for columns in (["review"], IDS):
        if set(columns) <= set(table.column_names):
            return table.select(columns)
    raise UserError(
        f"{Path(path).name} needs the reviews' text, or their user and item. Choose the column "
        f"with {reading.column_option('review')}."
    )


def listed_rows(store: Store, path: Path | str, reading: Reading) -> tuple[np.ndarray, int]:
    """The corpus's rows that the file lists, and how many of the file's rows it lacks."""
    listed = read_listed(path, reading)
    if "review" in listed.column_names:
        return _by_text(store, listed["review"].to_pylist())
    pairs = _pairs(listed)
    theirs = store.take(store.having("user_id", {user for user, _ in pairs}))
    wanted, present = set(pairs), _pairs(theirs)
    rows = theirs["row"].to_numpy()[np.array([pair in wanted for pair in present], bool)]
    lacking = wanted.difference(present)
    return rows, sum(pair in lacking for pair in pairs)


def _pairs(table: pa.Table) -> list[tuple[str, str]]:
    return list(zip(*(table[name].to_pylist() for name in IDS), strict=True))


def _by_text(store: Store, texts: list[str]) -> tuple[np.ndarray, int]:
    """One row for each text. Our CSV files add an apostrophe to a text like a formula."""
    spellings = [(text, text.removeprefix("'")) for text in texts if text.strip()]
    rows = store.having("review", {spelling for both in spellings for spelling in both})
    first = {text: row for row, text in reversed(store.texts(rows).items())}
    found = [first.get(text, first.get(bare)) for text, bare in spellings]
    kept = [row for row in found if row is not None]
    return np.unique(np.array(kept, np.int64)), len(texts) - len(kept)
