"""Yes-or-no columns as people write them."""

import pyarrow as pa
import pyarrow.compute as pc

from jobs.errors import UserError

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
