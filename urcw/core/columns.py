"""Which of a file's columns plays which role."""

import re
from collections.abc import Iterable, Mapping, Sequence

from jobs.errors import UserError

# For each role, the names it goes by, the likeliest first.
Aliases = Mapping[str, Sequence[str]]

ITEM_ID = ["parent_asin", "asin", "item_id", "product_id", "book_id", "business_id", "movie_id"]
REVIEW_COLUMNS: Aliases = {
    "review": ["reviewText", "review_body", "review_content", "review", "text"],
    "user_id": ["reviewerID", "user_id", "customer_id", "user"],
    "item_id": [*ITEM_ID, "item"],
    "timestamp": [
        *["unixReviewTime", "timestamp", "review_date", "date", "date_added", "time"],
        *["reviewTime", "created_at"],
    ],
    "rating": ["overall", "rating", "star_rating", "stars", "score"],
}
ITEM_COLUMNS: Aliases = {
    "item_id": [*ITEM_ID, "item", "id"],
    "title": ["product_title", "title", "name"],
    "categories": ["categories", "category", "product_category", "genres", "main_category"],
}
# How a person may name a role in a mapping.
ROLES = {
    **{role: role for role in REVIEW_COLUMNS},
    **{"text": "review", "user": "user_id", "item": "item_id"},
    **{"time": "timestamp", "date": "timestamp"},
}
# Columns that tell the published collections apart, the most particular first.
LAYOUTS = {
    "Amazon 2023": ["parent_asin", "user_id", "text"],
    "Amazon 2018": ["reviewerID", "asin", "verified"],
    "Amazon 2014": ["reviewerID", "asin"],
    "Amazon AWS": ["customer_id", "product_id", "review_body"],
    "Goodreads": ["user_id", "book_id", "review_id", "review_text"],
    "Yelp": ["user_id", "business_id", "stars"],
    "SerenLens": ["user_id", "item_id", "timestamp", "review", "rating", "label"],
}


def key(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def keys_of(aliases: Aliases, chosen: Iterable[str] = ()) -> set[str]:
    names = [*chosen, *(name for names in aliases.values() for name in names)]
    return {key(name) for name in names} - {""}


def layout_of(names: Iterable[str]) -> str | None:
    present = set(map(key, names))
    return next((name for name, needs in LAYOUTS.items() if present >= set(map(key, needs))), None)


def parse_mapping(given: Mapping[str, str]) -> dict[str, str]:
    """{"text": "body"} as {"review": "body"}."""
    for role in given:
        if role.strip().lower() not in ROLES:
            raise UserError(f"“{role}” is not a role. Use text, user, item, time or rating.")
    return {ROLES[role.strip().lower()]: name for role, name in given.items()}


def map_columns(
    file: str, names: Sequence[str], aliases: Aliases, chosen: Mapping[str, str]
) -> dict[str, str]:
    """The file's column for each role that has one. Choosing "" leaves a role out."""
    found = {}
    for role, name in chosen.items():
        if name:
            found[role] = name if names.count(name) == 1 else _named(file, names, name)
            if not found[role]:
                raise missing_column(file, names, f"column “{name}”")
    for role, usual in aliases.items():
        if role not in chosen:
            free = [name for name in names if name not in found.values()]
            found[role] = next(filter(None, (_named(file, free, name) for name in usual)), "")
    return {role: found[role] for role in aliases if found.get(role)}


def missing_column(file: str, names: Sequence[str], what: str, advice: str = "") -> UserError:
    shown = ", ".join(name[:40] for name in names[:30] if name and name.isprintable()) or "none"
    return UserError(f"{file} has no {what}. Its columns are: {shown}. {advice}".strip())


def _named(file: str, names: Sequence[str], wanted: str) -> str:
    same = [name for name in names if key(name) == key(wanted)]
    if len(same) > 1:
        raise UserError(f"{file} has {len(same)} columns named “{same[0]}”. Rename all but one.")
    return same[0] if same else ""
