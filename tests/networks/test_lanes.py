import numba
import numpy as np
import pytest

from cladon.networks import elementary, lanes
from cladon.networks.lanes import WIDTH


@pytest.mark.parametrize("shape", [(8, WIDTH), (8,)], ids=["lanes", "plain numbers"])
def test_compiled_functions_mean_what_their_numpy_bodies_say(shape):
    def use_each(rows):
        a, b = lanes.load(rows, 0), lanes.load(rows, 1)
        lanes.store(rows, 2, lanes.sqrt(lanes.absolute(a)) / b - 3)
        lanes.store(rows, 3, lanes.maximum(a, b) + lanes.zeros_like(a))
        lanes.store(rows, 4, lanes.where_above(a, b, 2 * a, 1.0))
        lanes.store(rows, 5, lanes.multiply_add(a, b, 0.5))
        lanes.store(rows, 6, lanes.power_of_two(lanes.nearest(100 * a)))
        lanes.store(rows, 7, lanes.copy_sign(lanes.library_sin(a), -b))
        return lanes.any_above(a, b), lanes.any_above(a, 100.0)

    expected = np.random.default_rng(0).normal(size=shape)
    rows = expected.copy()
    assert numba.njit(use_each)(rows) == use_each(expected) == (True, False)
    assert (rows[:5] == expected[:5]).all()
    np.testing.assert_allclose(rows[5:], expected[5:], rtol=1e-13)  # fused, or another library's


def test_spread_fills_every_lane():
    rows = np.zeros((1, WIDTH))
    numba.njit(lambda rows: lanes.store(rows, 0, lanes.spread(0.5)))(rows)
    assert (rows == lanes.spread(0.5)).all()


def samples():
    """Every scale and sign, the zeros of the sine, and what isn't finite."""
    rng = np.random.default_rng(0)
    scales = 10 ** rng.uniform(-30, 12, 3200) * rng.choice([-1, 1], 3200)
    edges = [0, np.inf, -np.inf, np.nan, 20, -20, 1e6, 1e300, *(np.pi * 7 ** np.arange(8))]
    return rng.permutation(np.concatenate([scales, rng.uniform(-30, 30, 3200), edges]))


@pytest.mark.parametrize("name", ["tanh", "sin", "exp"])
def test_functions_are_numpys_to_a_few_last_places_and_the_same_in_any_lane(name):
    function, x = getattr(elementary, name), samples()
    x = -abs(x) if name == "exp" else x

    @numba.njit
    def of_each(rows):
        for row in range(len(rows)):
            lanes.store(rows, row, function(lanes.load(rows, row)))
        return rows

    alone = of_each(x.copy())
    np.testing.assert_array_equal(alone, of_each(x.reshape(-1, WIDTH).copy()).ravel())
    with np.errstate(invalid="ignore"):
        expected = getattr(np, name)(x)
    np.testing.assert_allclose(alone, expected, rtol=1e-15, atol=1e-25 if name == "sin" else 1e-300)
    assert name != "tanh" or (abs(alone[abs(x) >= 20]) == 1).all()
