"""How many digits a number gets."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladon.analysis.wording import number, number_format, percent

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.9999994, "0.999999"),
        (499.88, "499.9"),
        (499.996, "499.996"),
        (-699_999.75, "-699,999.8"),
        (1_234_567, "1,234,567"),
        (500.00000000000006, "500"),
        (0.31234, "0.312"),
        (3e-7, "3e-07"),
        (-0.0, "0"),
        (1e100, "1e+100"),
        (math.nan, "-"),
        (math.inf, "never"),
    ],
)
def test_a_lone_number_looks_whole_only_if_it_is(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    ("values", "target", "texts"),
    [
        ([100.1991, 100.1976], None, ["100.199", "100.198"]),
        ([0.3, 0.1 + 0.2, 0.71234], None, ["0.3", "0.3", "0.712"]),
        ([0.94999, 0.95, 0.95001], 0.95, ["0.94999", "0.95", "0.95001"]),
        ([0.123456], 0.123456, ["0.123456"]),
        ([math.nextafter(1, 0)], 1, ["0.9999999999999999"]),
    ],
)
def test_numbers_shown_together_can_be_told_apart(values, target, texts):
    assert list(map(number_format(values, targets=[target]), values)) == texts


@given(FLOATS, st.lists(st.floats(-1, 1), min_size=2, max_size=6), st.integers(0, 15))
def test_written_numbers_keep_their_order_and_their_side_of_the_target(middle, offsets, closeness):
    target, *values = (middle / 2 * (1 + offset / 10**closeness) for offset in offsets)
    shown = number_format(values, targets=[target])
    read = {value: float(shown(value).replace(",", "")) for value in [target, *values]}
    for value in values:
        assert (read[value] >= read[target]) == (value >= target)
        for other in values:
            if value < other and not math.isclose(value, other, rel_tol=1e-13):
                assert read[value] < read[other]


def test_a_share_is_all_or_none_only_if_it_is():
    shares = [0, 0.004, 0.456, 0.9993, 1]
    assert list(map(percent, shares)) == ["0%", "0.4%", "46%", "99.9%", "100%"]
