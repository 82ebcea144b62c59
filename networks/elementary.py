"""What the function table asks of numpy or torch, in compiled code, for lanes or single numbers.

The C library takes one number at a time. These are Taylor series on a reduced range, within a few
units of the last place, and give a number the same result alone as in any lane.
"""

import math

from cladon.networks.compiled import kernel_part
from cladon.networks.lanes import (
    Lanes,
    absolute,
    any_above,
    copy_sign,
    library_sin,
    multiply_add,
    nearest,
    power_of_two,
    where_above,
    zeros_like,
)

# Each constant is a sum of parts, so short that their whole multiples are exact.
_LN2 = 0.6931471787393093, 1.8206359985041462e-09
_PI = 3.1415926218032837, 3.1786509424591713e-08, 1.2246467991473532e-16
_LARGEST_ANGLE = 1e6  # beyond it, those parts of pi are too few
_LOWEST_EXPONENT = -708.0  # below it, e^x is no normal float

_EXP_TERMS = tuple(1 / math.factorial(n) for n in range(13, 1, -1))
_SIN_TERMS = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(21, 1, -2))


@kernel_part
def clip(x: Lanes, low: float, high: float) -> Lanes:
    return where_above(low, x, low, where_above(x, high, high, x))


@kernel_part
def exp(x: Lanes) -> Lanes:
    """For x up to 0."""
    scale, excess = _exp_parts(clip(x, _LOWEST_EXPONENT, 0.0))
    return where_above(_LOWEST_EXPONENT, x, 0.0, multiply_add(scale, excess, scale))


@kernel_part
def tanh(x: Lanes) -> Lanes:
    scale, excess = _exp_parts(-2.0 * clip(absolute(x), 0.0, 20.0))
    fall = multiply_add(scale, excess, scale - 1.0)  # e^(-2|x|) - 1, with all its digits near 0
    return copy_sign(fall / (fall + 2.0), x)


@kernel_part
def sin(x: Lanes) -> Lanes:
    half_turns, rest = nearest(x * (1 / math.pi)), x
    for part in _PI:
        rest = multiply_add(half_turns, -part, rest)
    square = rest * rest
    value = multiply_add(rest * square, _polynomial(_SIN_TERMS, square), rest)
    odd = absolute(multiply_add(nearest(half_turns * 0.5), -2.0, half_turns))
    value = where_above(odd, 0.5, -value, value)
    if any_above(absolute(x), _LARGEST_ANGLE):
        return where_above(absolute(x), _LARGEST_ANGLE, library_sin(x), value)
    return value


@kernel_part
def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """(scale, excess), where e^x = scale * (1 + excess) and the scale is a power of two."""
    halvings = nearest(x * (1 / math.log(2)))
    rest = multiply_add(halvings, -_LN2[1], multiply_add(halvings, -_LN2[0], x))
    excess = multiply_add(rest * rest, _polynomial(_EXP_TERMS, rest), rest)
    return power_of_two(halvings), excess


@kernel_part
def _polynomial(terms: tuple[float, ...], x: Lanes) -> Lanes:
    """An even number of terms, the highest first. Odd and even powers are summed apart."""
    square = x * x
    odd, even = zeros_like(x) + terms[0], zeros_like(x) + terms[1]
    for i in range(2, len(terms), 2):
        odd, even = multiply_add(odd, square, terms[i]), multiply_add(even, square, terms[i + 1])
    return multiply_add(odd, x, even)
