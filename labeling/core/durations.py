"""A length of time in round units."""

UNITS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


def largest_units(seconds: float) -> list[tuple[str, int]]:
    """The largest unit, and the next one down unless it is zero.

    >>> largest_units(150), largest_units(3601), largest_units(0)
    ([('minutes', 2), ('seconds', 30)], [('hours', 1)], [('seconds', 0)])
    """
    left, parts = round(seconds), list[tuple[str, int]]()
    for unit, size in UNITS.items():
        count, left = divmod(left, size)
        if count or parts:
            parts.append((unit, count))
    return [(unit, count) for unit, count in parts[:2] if count] or [("seconds", 0)]
