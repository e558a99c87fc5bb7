"""Agreement between the first two votes on each review."""

from typing import NamedTuple


class Pairs(NamedTuple):
    """How many reviews had no, one and two yeses among their first two votes."""

    both_no: int
    split: int
    both_yes: int

    @property
    def total(self) -> int:
        return sum(self)

    @property
    def raw(self) -> float | None:
        return 1 - self.split / self.total if self.total else None

    @property
    def alpha(self) -> float | None:
        """Krippendorff's alpha for nominal data. None while every vote is the same.

        >>> round(Pairs(both_no=5, split=4, both_yes=1).alpha, 3)  # Krippendorff (2011), part A
        0.095
        """
        yes, no = 2 * self.both_yes + self.split, 2 * self.both_no + self.split
        return 1 - (yes + no - 1) * self.split / (yes * no) if yes and no else None
