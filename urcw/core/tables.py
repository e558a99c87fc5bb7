"""The one reader of tables: corpora, item metadata, datasets, votes, examples and true labels."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from jobs.counts import counted
from jobs.errors import UserError
from urcw.core import limits
from urcw.core.columns import ALIASES, OWN_ALIASES, Aliases, key, layout_of
from urcw.core.formats import open_format
from urcw.core.formats.base import Problem
from urcw.core.input_files import InputFile, find_files
from urcw.core.reading import Reading, word
from urcw.core.values import as_text

# How far a page or a first check looks for a column that the first rows of JSON lines lack.
GLANCE_BYTES = 32 * limits.MB
LACKING = {"review": "review text", **{role: role for role in ("user_id", "item_id", "timestamp")}}

Say = Callable[[str], object] | None


class TableFile:
    """One source, with a column for each of the `roles` that it has.

    With `glance`, opening is quick at any size, and may miss a column that only late rows have.
    """

    def __init__(
        self,
        source: InputFile,
        reading: Reading,
        roles: Sequence[str],
        *,
        aliases: Aliases = ALIASES,
        glance: bool = False,
    ) -> None:
        self.source, self.reading, self.roles = source, reading, roles
        self.chosen = reading.chosen(roles)
        usual = {role: aliases.get(role, [role]) for role in roles}
        self.format = open_format(source, reading, {key(n) for ns in usual.values() for n in ns})
        self.layout = layout_of(self.format.names)
        self.notes = list(self.format.notes)
        given = {role: name for role, name in self.chosen.items() if name}
        self.format.look_for([name for name in given.values() if not self._named(name)], math.inf)
        self.columns = {role: self._named(name) for role, name in given.items()}
        for role, name in self.columns.items():
            if not name:
                raise self.lacks(f"column “{given[role]}”")
        usual |= OWN_ALIASES.get(self.layout, {})
        unsettled = {role: usual[role] for role in roles if role not in self.chosen}
        self._recognise(unsettled)
        late = [name for role in unsettled if role not in self.columns for name in usual[role]]
        self.format.look_for(late, GLANCE_BYTES if glance else math.inf)
        self._recognise(unsettled)
        self.columns = {role: self.columns[role] for role in roles if role in self.columns}

    @property
    def description(self) -> str:
        return f"{self.layout}, {self.format.kind}" if self.layout else self.format.kind

    @property
    def summary(self) -> str:
        """Which column fills each role, and which roles stay empty."""
        filled = ", ".join(f"{word(role)}={name}" for role, name in self.columns.items())
        empty = ", ".join(word(role) for role in self.roles if role not in self.columns)
        line = f"{self.source.name}: {self.description} ({filled})."
        return f"{line} Left empty: {empty}." if empty else line

    def require(self, *roles: str) -> None:
        for role in roles:
            if role not in self.columns:
                what = LACKING.get(role, f"column “{role}”")
                how = self.reading.column_option(role)
                raise self.lacks(what, f"Choose the one that holds it with {how}.")

    def lacks(self, what: str, advice: str = "") -> UserError:
        names = [name[:40] for name in self.format.names[:30] if name and name.isprintable()]
        parts = [
            f"{self.source.name} has no {what}. Its columns are: {', '.join(names) or 'none'}."
        ]
        parts += [advice, *self.notes]
        if self.format.header_row:
            row, separator = map(self.reading.option, ("header_row", "separator"))
            parts.append(f"If those are not its names, give their row in {row} (0 for none).")
            if len(names) == 1:
                parts.append(f"If there are more, give what stands between them in {separator}.")
        return UserError(" ".join(filter(None, parts)))

    def where(self, problem: Problem) -> str:
        return f"{self.source.name}, {self.format.unit} {problem.line}: {problem.reason}"

    def _recognise(self, aliases: Aliases) -> None:
        for role, names in aliases.items():
            if role not in self.columns:
                taken = {"", *self.columns.values()}
                if role != "categories":
                    taken.update(self.format.objects)
                if found := next((n for n in map(self._named, names) if n not in taken), ""):
                    self.columns[role] = found

    def _named(self, wanted: str) -> str:
        names = self.format.names
        if wanted in self.chosen.values() and names.count(wanted) == 1:
            return wanted
        same = [name for name in names if key(name) == key(wanted)] if key(wanted) else []
        same = [name for name in same if name not in self.chosen.values() or name == wanted]
        same = [name for name in same if "." not in name] or same
        if len(same) > 1:
            raise UserError(
                f"{self.source.name} has {counted(len(same), 'column')} named “{same[0]}”. Rename "
                "all but one."
            )
        return same[0] if same else ""


def open_table(
    path: Path | str, reading: Reading, required: Sequence[str], optional: Sequence[str] = ()
) -> TableFile:
    source, *others = find_files([path])
    if others:
        raise UserError(f"{Path(path).name} holds several files. It should hold one.")
    file = TableFile(source, reading, [*required, *optional])
    file.require(*required)
    return file


def read_table(
    path: Path | str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    reading: Reading | None = None,
    limit: limits.Limit = limits.SIDE_FILE,
    say: Say = None,
) -> pa.Table:
    """A column of text for each role, with "" for an empty cell. A malformed row is refused.

    An absent optional role is left out. `review` keeps its exact text; other values lose the
    spaces around them. `say` is told which column filled each role.
    """
    file = open_table(path, reading or Reading(), required, optional)
    tables, rows, size = [pa.schema(dict.fromkeys(file.columns, pa.string())).empty_table()], 0, 0
    for chunk in file.format.chunks(file.columns):
        if chunk.problems:
            raise UserError(f"{file.where(chunk.problems[0])}.")
        tables.append(pa.table({role: _cells(role, chunk.table[role]) for role in file.columns}))
        rows, size = rows + len(chunk.table), size + tables[-1].nbytes
        if rows > limit.rows or size > limit.bytes:
            raise UserError(
                f"{file.source.name} is too large: the limit is {counted(limit.rows, 'row')} and "
                f"{limit.bytes // limits.MB:,} MB. Use a part of it."
            )
    if say:
        say("\n".join([file.summary, *file.notes]))
    return pa.concat_tables(tables)


def _cells(role: str, column: pa.ChunkedArray) -> pa.Array:
    text = as_text(column.combine_chunks()).fill_null("")
    return text if role == "review" else pc.utf8_trim_whitespace(text)
