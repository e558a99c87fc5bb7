"""The options that settle how a table is read. Every command and page takes the same ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from jobs.errors import UserError

# What people call the roles that are stored under another name.
WORDS = {"review": "text", "user_id": "user", "item_id": "item", "timestamp": "time"}
ROLES = {word: role for role, word in WORDS.items()} | {"date": "timestamp"}
REVIEW_ROLES = [*WORDS, "rating"]
DATE_ORDERS = ("day-first", "month-first", "year-first")
Place = Literal["command", "form", "preview"]
OPTIONS = {
    "column": "Which column plays a role, as ROLE=NAME. An empty name leaves the role out.",
    "encoding": "Such as utf-8 or cp1251.",
    "separator": "Such as ; or tab.",
    "header_row": "The row that holds the columns' names. With 0 they are named 1, 2, 3 and so on.",
    "time_format": "Such as %y/%m/%d, or %s for Unix time.",
    "date_order": "Of dates such as 01/02/2024.",
}


@dataclass(frozen=True)
class Reading:
    """What a person may have to say about a file. Most files need nothing."""

    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    time_format: str | None = None
    date_order: str | None = None
    prefix: str = ""
    """Of a second file's options: "items" for --items-encoding."""
    place: Place = "command"
    """Where the options are given, so that a message can name them as the person sees them."""

    def __post_init__(self) -> None:
        if (self.header_row or 0) < 0:
            raise UserError(f"Give 0 or more in {self.option('header_row')}.")
        if self.separator and set(self.separator) & set('"\r\n'):
            raise UserError(f"Give neither a quote nor a line break in {self.option('separator')}.")
        try:
            "a".encode(self.encoding or "utf-8", "replace")
        except (LookupError, ValueError):
            raise UserError(
                f"“{self.encoding}” is not an encoding. Try utf-8 or cp1252 in "
                f"{self.option('encoding')}."
            ) from None

    def option(self, name: str) -> str:
        if self.place == "command":
            return flag(name, self.prefix)
        return f"the field “{label(name, self.prefix)}”"

    def column_option(self, role: str, name: str = "NAME") -> str:
        if self.place == "preview":
            return f"the field “{word(role).capitalize()}”" + ("" if name else " set to (none)")
        if self.place == "form":
            return f"{word(role)}={name} in {self.option('column')}"
        return f"{self.option('column')} {word(role)}={name}"

    def chosen(self, roles: Iterable[str]) -> dict[str, str]:
        """{"text": "body"} as {"review": "body"}, if the file has such a role."""
        roles = list(roles)
        for given in self.columns:
            if role_of(given) not in roles:
                words = ", ".join(map(word, roles))
                raise UserError(f"“{given}” is not a role in this file. Its roles are: {words}.")
        return {role_of(given): name for given, name in self.columns.items()}


def role_of(given: str) -> str:
    given = given.strip().lower()
    return ROLES.get(given, given)


def word(role: str) -> str:
    return WORDS.get(role, role)


def name_of(option: str, prefix: str = "") -> str:
    return f"{prefix}_{option}" if prefix else option


def flag(option: str, prefix: str = "") -> str:
    return "--" + name_of(option, prefix).replace("_", "-")


def label(option: str, prefix: str = "") -> str:
    name = "Columns" if option == "column" else option.replace("_", " ").capitalize()
    return f"{name} ({prefix})" if prefix else name


def reading_from(values: Mapping[str, Any], prefix: str = "", place: Place = "command") -> Reading:
    """From a command's options, or from a form's cleaned data."""
    given = {option: values.get(name_of(option, prefix)) for option in OPTIONS}
    columns: dict[str, str] = {}
    for mapping in given.pop("column") or ():
        role, equals, name = mapping.partition("=")
        if not equals:
            raise UserError(f"Write “{mapping}” as ROLE=NAME, such as text=body.")
        if columns.setdefault(word(role_of(role)), name.strip()) != name.strip():
            raise UserError(f"The role “{role}” was given twice, with different columns.")
    options: dict[str, Any] = {name: value for name, value in given.items() if value != ""}
    return Reading(columns, **options, prefix=prefix, place=place)
