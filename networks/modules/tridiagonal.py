"""The leading eigenvector of a symmetric tridiagonal matrix T, one matrix in each lane.

Eigenvalues are expected within [-2, 2], which lets the tolerances be constants.
"""

from typing import NamedTuple

from cladon.networks.compiled import kernel_part
from cladon.networks.lanes import (
    Lanes,
    absolute,
    any_above,
    load,
    maximum,
    spread,
    sqrt,
    store,
    where_above,
)
from cladon.protocol.table import Array

# The shift stays this far above the leading eigenvalue. That is far more than rounding error, so
# the copies of a repeated eigenvalue are amplified alike, and far less than any real gap.
MARGIN = 1e-11
_INVERSE_ITERATIONS = 3
_RESCALE_EVERY = 16  # MARGIN ** 16 is still a normal float


class Tridiagonal(NamedTuple):
    """Each is float64 (size + 1 or more, WIDTH)."""

    diagonal: Array
    beside: Array  # row i is T[i, i - 1], and row 0 is 0
    vector: Array
    pivot: Array  # scratch: the reciprocals of D, where shift - T = L D L^T
    factor: Array  # scratch: row i is -L[i, i - 1]


@kernel_part
def project_on_leading(matrix: Tridiagonal, size: int) -> None:
    """Replace `vector` by a positive multiple of its projection on the leading eigenspace."""
    _factorise(matrix, size, _shift_above_leading(matrix, size))
    for _ in range(_INVERSE_ITERATIONS):
        _solve(matrix, size)


@kernel_part
def _shift_above_leading(matrix: Tridiagonal, size: int) -> Lanes:
    """Laguerre's iteration, which falls to the largest root from above and never passes it."""
    shift = _gershgorin_bound(matrix, size) + MARGIN
    while True:
        fall = _laguerre_step(matrix, size, shift) - MARGIN
        if not any_above(fall, MARGIN):
            return shift
        # A lane that has arrived stays put, however long the others take.
        shift -= where_above(fall, MARGIN, fall, 0.0)


@kernel_part
def _gershgorin_bound(matrix: Tridiagonal, size: int) -> Lanes:
    bound = below = spread(0.0)
    for i in range(size - 1, -1, -1):
        above = absolute(load(matrix.beside, i))
        bound = maximum(bound, load(matrix.diagonal, i) + above + below)
        below = above
    return bound


@kernel_part
def _laguerre_step(matrix: Tridiagonal, size: int, shift: Lanes) -> Lanes:
    # The determinant of shift - T and its Taylor coefficients, for this minor and the one before.
    value = spread(1.0)
    slope = curve = old_value = old_slope = old_curve = spread(0.0)
    for i in range(size):
        if i % _RESCALE_EVERY == _RESCALE_EVERY - 1:
            by = 1.0 / value
            value, slope, curve = value * by, slope * by, curve * by
            old_value, old_slope, old_curve = old_value * by, old_slope * by, old_curve * by
        gap = shift - load(matrix.diagonal, i)
        coupling = load(matrix.beside, i) * load(matrix.beside, i)
        curve, old_curve = gap * curve + (slope - coupling * old_curve), curve
        slope, old_slope = gap * slope + (value - coupling * old_slope), slope
        value, old_value = gap * value - coupling * old_value, value
    by = 1.0 / value
    slope, curve = slope * by, curve * by
    discriminant = (size - 1) * ((size - 1) * slope * slope - 2 * size * curve)
    return size / (slope + sqrt(maximum(discriminant, 0.0)))


@kernel_part
def _factorise(matrix: Tridiagonal, size: int, shift: Lanes) -> None:
    """shift - T is positive definite, so it needs no pivoting."""
    pivot = spread(0.0)
    for i in range(size):
        beside = load(matrix.beside, i)
        store(matrix.factor, i, beside * pivot)
        pivot = 1.0 / (shift - load(matrix.diagonal, i) - beside * beside * pivot)
        store(matrix.pivot, i, pivot)
    store(matrix.factor, size, 0.0)


@kernel_part
def _solve(matrix: Tridiagonal, size: int) -> None:
    entry = spread(0.0)
    for i in range(size):
        entry = load(matrix.vector, i) + load(matrix.factor, i) * entry
        store(matrix.vector, i, entry * load(matrix.pivot, i))
    for i in range(size - 1, -1, -1):
        entry = load(matrix.vector, i) + load(matrix.factor, i + 1) * entry
        store(matrix.vector, i, entry)
