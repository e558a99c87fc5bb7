"""Check the shape of the values in a study's file. `where` names the place, for the message."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from django.utils.text import normalize_newlines

from jobs.errors import UserError

MOST_ENTRIES = 10_000
TRUTH = {"true": True, "yes": True, "false": False, "no": False}


def tidy(text: str) -> str:
    """A text as a form would save it."""
    return normalize_newlines(text).strip()


def as_text(value: Any, where: str) -> str:
    if not isinstance(value, str):
        raise UserError(f"{where}: this must be text. Put quotes around text with : [ or {{ in it.")
    if "\0" in value:
        raise UserError(f"{where}: a text cannot hold a null character.")
    return value


def as_truth(value: Any, where: str) -> bool:
    if (truth := TRUTH.get(as_text(value, where).lower())) is None:
        raise UserError(f"{where}: write yes or no.")
    return truth


def as_list(value: Any, where: str) -> list[Any]:
    if value and not isinstance(value, list):
        raise UserError(f"{where}: this must be a list, with “- ” before each entry.")
    if len(value) > MOST_ENTRIES:
        raise UserError(f"{where}: a list can have at most {MOST_ENTRIES:,} entries.")
    return value or []


def as_mapping(
    value: Any, where: str, known: Collection[str], required: Collection[str] = ()
) -> dict[str, Any]:
    if value and not isinstance(value, dict):
        raise UserError(f"{where}: this must be lines such as “{next(iter(known))}: …”.")
    mapping: dict[str, Any] = value or {}
    for key in mapping:
        if key not in known:
            close = get_close_matches(key[:100], known, 1)
            hint = f" Did you mean “{close[0]}”?" if close else ""
            raise UserError(f"{where} has an unknown key, “{key[:100]}”.{hint}")
    for key in required:
        if key not in mapping:
            raise UserError(f"{where} has no “{key}”.")
    return mapping
