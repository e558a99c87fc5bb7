"""Yes-or-no columns as people write them, and files of labelled reviews."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from jobs.errors import UserError
from urcw.core import limits
from urcw.core.reading import Reading
from urcw.core.tables import Say, read_table
from urcw.core.values import parse_each

WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "positive"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "negative"), 0),
}


def as_answers(
    column: pa.ChunkedArray, file: str, name: str = "label", *, yes: str = "", no: str = ""
) -> pa.Array:
    """True, false, or null for a cell that is empty or says so, as R's NA does.

    `yes` and `no` are the file's own words, beside the usual ones.
    """
    if yes and yes.lower() == no.lower():
        raise UserError(f"“{yes}” cannot mean both yes and no.")
    words = WORDS | {word.lower(): value for word, value in ((yes, 1), (no, 0)) if word}
    numbers = parse_each(
        column.combine_chunks(), lambda text: float(words.get(text.lower(), text.replace(",", ".")))
    )
    absent = np.isnan(numbers)
    for row in np.flatnonzero(~absent & ~np.isin(numbers, (0, 1))):
        raise UserError(
            f"{file}, row {row + 1} below the header: the {name} is “{column[row].as_py()[:40]}”. "
            "It must be 1 or 0 (or yes or no)."
        )
    return pa.array(numbers == 1, mask=absent)


def read_examples(
    path: Path | str,
    reading: Reading | None = None,
    say: Say = None,
    limit: limits.Limit = limits.EXAMPLES,
) -> list[tuple[str, bool]]:
    """Each distinct text of a `review,label` file, with its label. Unlabelled rows are left out."""
    table = read_table(path, ["review", "label"], reading=reading, limit=limit, say=say)
    file = Path(path).name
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
