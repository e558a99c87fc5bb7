"""Yes-or-no columns as people write them, and files of labelled reviews."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from jobs.errors import UserError
from urcw.core.tables import read_table

YES = ("1", "1.0", "1,0", "1.00", "1,00", "true", "t", "yes", "y", "positive")
NO = ("0", "0.0", "0,0", "0.00", "0,00", "false", "f", "no", "n", "negative")


def as_answers(column: pa.ChunkedArray, file: str, name: str = "label") -> pa.ChunkedArray:
    """True, false, or null for an empty cell."""
    words = pc.utf8_lower(column.fill_null(""))
    known = pc.is_in(words, pa.array([*YES, *NO, ""]))
    if (row := pc.index(known, False).as_py()) >= 0:
        raise UserError(
            f"{file}, row {row + 1} below the header: the {name} is “{column[row].as_py()[:40]}”. "
            "It must be 1 or 0 (or yes or no)."
        )
    return pc.if_else(pc.equal(words, ""), None, pc.is_in(words, pa.array(YES)))


def read_examples(path: Path | str) -> list[tuple[str, bool]]:
    """Each distinct text of a `review,label` file, with its label. Unlabelled rows are left out."""
    table, file = read_table(path, ["review", "label"]), Path(path).name
    labels = as_answers(table["label"], file).to_pylist()
    examples: dict[str, bool] = {}
    for row, (text, label) in enumerate(zip(table["review"].to_pylist(), labels, strict=True), 1):
        if label is not None and text.strip() and examples.setdefault(text, label) != label:
            raise UserError(
                f"{file}, row {row} below the header: an earlier row has the same review with "
                "the other label. Keep one of them."
            )
    if not examples:
        raise UserError(f"{file} has no row with both a review and a label.")
    return list(examples.items())
