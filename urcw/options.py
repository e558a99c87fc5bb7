"""The command-line options that say how to read a table, and those that make up a query."""

from argparse import ArgumentParser
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from urcw.core.keywords import PAPER, PRESETS, RAW, Query
from urcw.core.reading import DATE_ORDERS, OPTIONS, flag
from urcw.services import find_keyword_set


def add_reading_arguments(parser: ArgumentParser, file: str, prefix: str = "") -> None:
    """`reading_from(options, prefix)` gathers them. A command's second file needs a prefix."""
    group = parser.add_argument_group(f"reading {file}")
    details: dict[str, dict[str, Any]] = {
        "column": {"action": "append", "metavar": "ROLE=NAME"},
        "encoding": {"metavar": "NAME"},
        "separator": {"metavar": "S"},
        "header_row": {"type": int, "metavar": "N"},
        "time_format": {"metavar": "FORMAT"},
        "date_order": {"choices": DATE_ORDERS},
    }
    for option, text in OPTIONS.items():
        group.add_argument(flag(option, prefix), help=text.replace("%", "%%"), **details[option])


def add_query_arguments(
    parser: ArgumentParser, title: str = "keywords (without any, the paper's seven)"
) -> None:
    group = parser.add_argument_group(title)
    add = group.add_argument
    add("--keyword", action="append", metavar="K", help="such as 'find/buy*by chance'; repeatable")
    add("--regex", action="append", metavar="R", help=f"the same as --keyword '{RAW}R'")
    add("--preset", choices=list(PRESETS), help="a built-in keyword set")
    add("--keyword-set", metavar="NAME", help="a set saved in the keyword lab, with its filters")
    add("--exclude", action="append", metavar="K", help="leave out reviews that have this keyword")
    add("--min-rating", type=float, metavar="X")
    add("--max-rating", type=float, metavar="X")
    add("--since", metavar="YYYY-MM-DD", help="the first day")
    add("--until", metavar="YYYY-MM-DD", help="the last day")
    add("--min-length", type=int, metavar="N", help="in characters")
    add("--max-length", type=int, metavar="N", help="in characters")


def gives_keywords(options: Mapping[str, Any]) -> bool:
    """If not, `query_from_options` has the paper's."""
    return any(options[name] for name in ("keyword", "regex", "preset", "keyword_set"))


def query_from_options(options: Mapping[str, Any]) -> Query:
    """Keywords and exclusions add to those of a preset or a saved set; filters replace theirs."""
    saved = find_keyword_set(name).query if (name := options.get("keyword_set")) else {}
    keywords = [
        *saved.get("keywords", ()),
        *PRESETS.get(options.get("preset") or "", ()),
        *(options.get("keyword") or ()),
        *(RAW + regex for regex in options.get("regex") or ()),
    ]
    given = {f.name: options[f.name] for f in fields(Query) if options.get(f.name) is not None}
    exclude = [*saved.get("exclude", ()), *given.get("exclude", ())]
    return Query.from_json(saved | given | {"keywords": keywords or PAPER, "exclude": exclude})
