"""The names under which researchers invite people."""

import re
import unicodedata
from collections.abc import Iterable

# The space between two bare e-mail addresses, or a comma or semicolon after an address.
_AFTER_ADDRESS = re.compile(r"(@[^@,;\s]*) +(?=[^@\s]+@)|(@[^@,;\n]*)[,;]")


def split_names(text: str) -> list[str]:
    r"""One name on each line. A line may also list e-mail addresses.

    >>> split_names("Lovelace, Ada\na@x.org, Bo <b@x.org>; c@x.org d@x.org,")
    ['Lovelace, Ada', 'a@x.org', 'Bo <b@x.org>', 'c@x.org', 'd@x.org']
    """
    lines = _AFTER_ADDRESS.sub(r"\1\2\n", text).splitlines()
    return [line.strip() for line in lines if line.strip()]


def spelling(name: str) -> str:
    """What two spellings of one name share. One person under both could vote twice."""
    return unicodedata.normalize("NFKC", name).casefold()


def next_numbered(spellings: Iterable[str], count: int) -> list[str]:
    """Names for people whom the researcher does not name, after the highest number in use.

    >>> next_numbered(["ada", "worker 7"], 2)
    ['Worker 8', 'Worker 9']
    """
    numbered = (re.fullmatch("worker ([0-9]{1,18})", name) for name in spellings)
    last = max((int(found[1]) for found in numbered if found), default=0)
    return [f"Worker {last + number}" for number in range(1, count + 1)]
