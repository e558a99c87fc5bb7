"""Read and write whole rows with fixed SQL, for the few queries that every HIT makes.

Django builds each query anew, which costs several times what the database spends on it. Here
the text is built once, and PostgreSQL keeps its plan. Conditions are literals in our source;
values are always parameters. Anything that is not on a worker's path uses the ORM.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from django.db import connections
from django.db.models import Field, Model

M = TypeVar("M", bound=Model)

# Columns too large to read for every request. Django loads them if they are used.
LAZY = {"examples"}


def execute(sql: str, *values: Any) -> Any:
    """Run a statement, and return its cursor."""
    database = connections["default"]
    database.close_if_health_check_failed()
    database.ensure_connection()
    with database.wrap_database_errors:
        if database.vendor == "postgresql":
            return database.Database.Cursor(database.connection).execute(sql, values)  # type: ignore[attr-defined]
        return database.connection.execute(sql.replace("%s", "?"), values)


def marks(values: Collection[Any]) -> str:
    """The placeholders for `IN (...)` or `VALUES (...)`."""
    return ", ".join(["%s"] * len(values))


class _Table(NamedTuple):
    name: str
    fields: dict[str, "Field[Any, Any]"]
    readable: list[str]
    select: str
    converters: list[tuple[int, Callable[..., Any], Any]]


def _columns(names: Collection[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


@cache
def _table(model: type[Model]) -> _Table:
    database, name = connections["default"], model._meta.db_table
    fields = {field.attname: field for field in model._meta.concrete_fields}
    readable = [column for column in fields if column not in LAZY]
    converters = [
        (at, convert, column)
        for at, column in enumerate(fields[column].cached_col for column in readable)
        for convert in database.ops.get_db_converters(column) + column.get_db_converters(database)
    ]
    return _Table(name, fields, readable, f"SELECT {_columns(readable)} FROM {name}", converters)


def select(model: type[M], condition: str, *values: Any) -> list[M]:
    table, database, found = _table(model), connections["default"], []
    for row in map(list, execute(f"{table.select} WHERE {condition}", *values).fetchall()):
        for at, convert, column in table.converters:
            row[at] = convert(row[at], column, database)
        found.append(model.from_db("default", table.readable, row))
    return found


def get(model: type[M], pk: int) -> M:
    return select(model, "id = %s", pk)[0]


def _values(row: Model, names: Collection[str]) -> list[Any]:
    fields, database = _table(type(row)).fields, connections["default"]
    return [
        value
        if (value := getattr(row, name)) is None or type(value) in (int, bool, float)
        else fields[name].get_db_prep_save(value, database)
        for name in names
    ]


def insert(rows: Sequence[Model]) -> None:
    """Insert rows of one model, and give them their keys in order."""
    if not rows:
        return
    table = _table(type(rows[0]))
    names = [name for name in table.fields if name != "id"]
    tuples = ", ".join([f"({marks(names)})"] * len(rows))
    sql = f"INSERT INTO {table.name} ({_columns(names)}) VALUES {tuples} RETURNING id"
    keys = execute(sql, *(value for row in rows for value in _values(row, names))).fetchall()
    for row, (pk,) in zip(rows, sorted(keys), strict=True):
        row.pk, row._state.adding, row._state.db = pk, False, "default"


def update(row: Model, *names: str, also: Collection[int] = ()) -> None:
    """Save the named fields of a row, and give the same values to the rows with the keys `also`."""
    ids = [row.pk, *also]
    changes = ", ".join(f'"{name}" = %s' for name in names)
    sql = f"UPDATE {_table(type(row)).name} SET {changes} WHERE id IN ({marks(ids)})"
    execute(sql, *_values(row, names), *ids)


def moment(value: Any) -> Any:
    """A time as a parameter."""
    return connections["default"].ops.adapt_datetimefield_value(value)
