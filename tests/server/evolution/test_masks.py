import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cladon.server.evolution.algorithms import masks


def operate(ranks, keys, counts):
    chosen = masks.drawn(keys, keys[-1], np.uint32(keys[-2] >> 1))
    masks.add_where(counts[3:], chosen, ranks[-2])
    return masks.below(ranks, ranks[-1]), masks.above(ranks, ranks[-1]), chosen, masks.count(chosen)


compiled = numba.njit(operate)


@given(st.integers(0, 2**32))
def test_compiled_masks_mean_what_their_numpy_bodies_say(seed):
    rng = np.random.default_rng(seed)
    ranks, keys = rng.integers(-1, 5, 70, np.int32), rng.integers(0, 2**32, 70, np.uint32)
    counts = np.zeros((2, 70), np.int32)
    assert compiled(ranks, keys, counts[0]) == operate(ranks, keys, counts[1])
    assert (counts[0] == counts[1]).all()
