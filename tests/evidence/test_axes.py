import pytest

from nas_engine.core.templates import round_axis


@pytest.mark.parametrize(
    ("values", "ends"),
    [((1.67, 4.93), (1, 6)), ((-2.4, 2.4), (-3, 4.5)), ((31, 228), (0, 250)), ((7, 7), (7, 7.5))],
)
def test_an_axis_holds_its_values_in_five_round_steps(values, ends):
    assert round_axis(values) == pytest.approx(ends)
