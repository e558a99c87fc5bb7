import pytest

from labeling.core.agreement import Pairs, alpha

# Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability": four observers, with gaps.
UNITS = [
    *([1, 1, 1], [2, 2, 3, 2], [3, 3, 3, 3], [3, 3, 3, 3], [2, 2, 2, 2], [1, 2, 3, 4]),
    *([4, 4, 4, 4], [1, 1, 2, 1], [2, 2, 2, 2], [5, 5, 5], [1, 1], [3]),
]


def test_alpha_gives_the_published_figures():
    assert alpha(UNITS) == pytest.approx(0.743, abs=5e-4)
    assert alpha(UNITS, ordinal=True) == pytest.approx(0.815, abs=5e-4)


def test_alpha_on_pairs_is_that_of_the_first_two_votes():
    units = [["no", "no"]] * 5 + [["no", "yes"]] * 4 + [["yes", "yes"]]
    assert alpha(units) == pytest.approx(Pairs(5, 4, 1).alpha)


@pytest.mark.parametrize("units", [[], [[1], [2]], [[3, 3], [3, 3], [1]]])
def test_alpha_is_not_defined_without_pairs_or_variation(units):
    assert alpha(units, ordinal=True) is None
