"""Times as files write them, turned into Unix seconds. A time without a zone is in UTC."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from jobs.errors import UserError
from urcw.core.values import Parsed, as_floats, as_text, is_number, parse_each

DAY = 86_400
EARLIEST = -3e10  # about the year 1000
DAY_AND_MONTH = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)\b(.*)")
AMAZON = re.compile(r"(\d\d?) (\d\d?), (\d{4})")
GOODREADS = "%a %b %d %H:%M:%S %z %Y"
NUMBER = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")
# Spreadsheets count days from 1899-12-30. These are the years 1982 to 2064.
SERIALS = (30_000, 60_000)
SERIAL_OF_1970 = 25_569
COMPACT_DATES = (1970_01_01, 2099_12_31)
NO_DATE = datetime(1, 1, 1, tzinfo=UTC)
US_ZONES = {"E": -5, "C": -6, "M": -7, "P": -8}
ZONES = {
    f"{letter}{season}T": (hours + (season == "D")) * 3600
    for letter, hours in US_ZONES.items()
    for season in "SD"
}


@dataclass(frozen=True)
class Clock:
    """How one file writes its times."""

    order: str | None = None
    numbers: str = "epoch"

    def read(self, column: pa.Array) -> Parsed:
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            seconds = as_floats(column.cast(pa.timestamp("s"), safe=False).cast(pa.int64()))
        elif (numbers := _numbers(column)) is None or self.numbers == "compact":
            seconds = self._texts(column)
        else:
            seconds = self._counted(numbers)
        usable = (seconds > EARLIEST) & (seconds < 1e11)
        whole = np.floor(np.where(usable, seconds, 0)).astype(np.int64)
        return Parsed(pa.array(whole, mask=~usable), ~usable & ~np.isnan(seconds))

    def _texts(self, column: pa.Array) -> np.ndarray:
        """Goodreads's times are nearly all distinct, and too many to parse one by one."""
        try:
            times = pc.strptime(column, GOODREADS, "s")
        except pa.ArrowException:
            return parse_each(column, self._written)
        return as_floats(times.cast(pa.int64()))

    def _counted(self, numbers: np.ndarray) -> np.ndarray:
        if self.numbers == "serial":
            return np.round((numbers - SERIAL_OF_1970) * DAY)
        # 1e11 is the year 5138 in seconds and 1973 in milliseconds, so sizes cannot be confused.
        size = np.abs(numbers)
        return numbers / np.select([size >= 1e17, size >= 1e14, size >= 1e11], [1e9, 1e6, 1e3], 1)

    def _written(self, text: str) -> float:
        if NUMBER.fullmatch(text) and self.numbers != "compact":
            return float(self._counted(np.array(float(text))))
        if match := AMAZON.fullmatch(text):
            return datetime(int(match[3]), int(match[1]), int(match[2]), tzinfo=UTC).timestamp()
        if match := DAY_AND_MONTH.fullmatch(text):
            if self.order is None:
                return math.inf
            first, _, second, year, time = match.groups()
            day, month = (first, second) if self.order == "day-first" else (second, first)
            full_year = int(year) if len(year) == 4 else (int(year) - 70) % 100 + 1970
            text = datetime(full_year, int(month), int(day), tzinfo=UTC).date().isoformat() + time
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = parser.parse(text, default=NO_DATE, tzinfos=ZONES)
        if moment.year == NO_DATE.year:
            return math.inf
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def find_clock(file: str, columns: Iterable[pa.Array], order: str | None = None) -> Clock:
    """Looks at a file's times until their form is plain, and never guesses at 01/02/2024."""
    doubtful = None
    for column in columns:
        if pa.types.is_temporal(column.type):
            break
        texts = [text.strip() for text in pc.unique(as_text(column)).drop_null().to_pylist()]
        dates = [match for text in texts if (match := DAY_AND_MONTH.fullmatch(text))]
        for date in dates:
            if order or int(date[1]) > 12 or date[2] == ".":
                return Clock(order or "day-first")
            if int(date[3]) > 12:
                return Clock("month-first")
            doubtful = doubtful or date[0]
        if any(texts) and not doubtful:
            return Clock(order, _kind([float(text) for text in texts if NUMBER.fullmatch(text)]))
    if doubtful:
        raise UserError(
            f"{file} has dates such as “{doubtful}”, which may start with the day or with the "
            "month. Write them as YYYY-MM-DD, or give the date order (day-first or month-first)."
        )
    return Clock(order)


def _kind(numbers: list[float]) -> str:
    for kind, (low, high) in (("serial", SERIALS), ("compact", COMPACT_DATES)):
        if numbers and low <= min(numbers) and max(numbers) <= high:
            return kind
    return "epoch"


def _numbers(column: pa.Array) -> np.ndarray | None:
    try:
        return as_floats(column if is_number(column) else as_text(column))
    except pa.ArrowInvalid:
        return None
