"""The leading eigenvector of a small dense symmetric matrix, one matrix in each lane.

A matrix is its lower triangle, row after row: float64 (row_start(size), WIDTH). Reflections make
it tridiagonal from the last row up, and each is kept in the row that it clears.
"""

from cladon.networks.compiled import kernel_part
from cladon.networks.lanes import load, spread, sqrt, store, where_above
from cladon.networks.modules.tridiagonal import Tridiagonal, project_on_leading
from cladon.protocol.table import Array

# A row whose squares sum to less is rounding error; reflecting it would breed denormal numbers.
_NEGLIGIBLE = 1e-36


@kernel_part
def row_start(row: int) -> int:
    return row * (row + 1) >> 1


@kernel_part
def project_dense(matrix: Array, size: int, reduced: Tridiagonal) -> None:
    """Project `reduced.vector` on the leading eigenspace of `matrix`, which is overwritten."""
    for row in range(size - 1, 1, -1):
        store(reduced.diagonal, row, load(matrix, row_start(row) + row))
        _make_reflection(matrix, row, reduced.beside)
        _reflect_vector(matrix, row, reduced.vector)
        _reflect_matrix(matrix, row, reduced.pivot)
    store(reduced.diagonal, 0, load(matrix, 0))
    store(reduced.diagonal, 1, load(matrix, 2))
    store(reduced.beside, 0, 0.0)
    store(reduced.beside, 1, load(matrix, 1))
    project_on_leading(reduced, size)
    for row in range(2, size):
        _reflect_vector(matrix, row, reduced.vector)


@kernel_part
def _make_reflection(matrix: Array, row: int, beside: Array) -> None:
    """Turn a row into u, and its diagonal entry into t, for the reflection I - t u u^T."""
    u = row_start(row)
    squares = spread(0.0)
    for i in range(row):
        squares += load(matrix, u + i) * load(matrix, u + i)
    last, length = load(matrix, u + row - 1), sqrt(squares)
    image = where_above(last, 0.0, 0.0 - length, length)
    store(beside, row, image)
    store(matrix, u + row - 1, last - image)
    store(matrix, u + row, where_above(squares, _NEGLIGIBLE, 1.0 / (squares - last * image), 0.0))


@kernel_part
def _reflect_vector(matrix: Array, row: int, vector: Array) -> None:
    u = row_start(row)
    along = spread(0.0)
    for i in range(row):
        along += load(matrix, u + i) * load(vector, i)
    along *= load(matrix, u + row)
    for i in range(row):
        store(vector, i, load(vector, i) - along * load(matrix, u + i))


@kernel_part
def _reflect_matrix(matrix: Array, row: int, w: Array) -> None:
    """Reflect the rows above `row` from both sides: A becomes A - u w^T - w u^T."""
    u = row_start(row)
    _multiply(matrix, row, w)
    t, along = load(matrix, u + row), spread(0.0)
    for i in range(row):
        along += load(matrix, u + i) * load(w, i)
    along *= 0.5 * t
    for i in range(row):
        store(w, i, t * (load(w, i) - along * load(matrix, u + i)))
    _subtract_products(matrix, row, w)


# Loads and stores bound the next two, so they take two rows at a time, after an odd first one.


@kernel_part
def _multiply(matrix: Array, row: int, w: Array) -> None:
    """w = A u."""
    u = row_start(row)
    if row % 2:
        store(w, 0, load(matrix, 0) * load(matrix, u))
    for i in range(row % 2, row, 2):
        a, b = row_start(i), row_start(i + 1)
        u_a, u_b, shared = load(matrix, u + i), load(matrix, u + i + 1), load(matrix, b + i)
        w_a = load(matrix, a + i) * u_a + shared * u_b
        w_b = load(matrix, b + i + 1) * u_b + shared * u_a
        for j in range(i):
            in_a, in_b, u_j = load(matrix, a + j), load(matrix, b + j), load(matrix, u + j)
            w_a += in_a * u_j
            w_b += in_b * u_j
            store(w, j, load(w, j) + in_a * u_a + in_b * u_b)
        store(w, i, w_a)
        store(w, i + 1, w_b)


@kernel_part
def _subtract_products(matrix: Array, row: int, w: Array) -> None:
    """A -= u w^T + w u^T."""
    u = row_start(row)
    if row % 2:
        store(matrix, 0, load(matrix, 0) - 2.0 * load(matrix, u) * load(w, 0))
    for i in range(row % 2, row, 2):
        a, b = row_start(i), row_start(i + 1)
        u_a, u_b = load(matrix, u + i), load(matrix, u + i + 1)
        w_a, w_b = load(w, i), load(w, i + 1)
        for j in range(i + 1):
            u_j, w_j = load(matrix, u + j), load(w, j)
            store(matrix, a + j, load(matrix, a + j) - u_a * w_j - w_a * u_j)
            store(matrix, b + j, load(matrix, b + j) - u_b * w_j - w_b * u_j)
        store(matrix, b + i + 1, load(matrix, b + i + 1) - 2.0 * u_b * w_b)
