"""The leading eigenvector of one large group's modularity matrix, which is never formed.

Lanczos vectors aren't reorthogonalised. Lost orthogonality only repeats eigenvalues that have
converged, which a projection of the start vector doesn't mind. Vectors that there is no room to
keep are computed again to assemble the eigenvector, so memory stays linear in the group's size.
"""

from typing import NamedTuple, Self

import numpy as np

from cladon.networks.compiled import kernel_part, kernel_view, unsigned
from cladon.networks.lanes import WIDTH, Lanes, empty_rows, load, spread, store
from cladon.networks.modules.groups import Groups, Record, links_of, members_of
from cladon.networks.modules.tridiagonal import Tridiagonal, project_on_leading
from cladon.protocol.table import Array

MOST_STEPS = 50_000  # bounds the memory; a gap g takes steps in proportion to 1 / sqrt(g)
KEPT_ROWS = 2**17  # 16 MB
_RESIDUAL = 1e-14
_FIRST_CHECK = 24
_IN_USE = 3  # a step reads two vectors and writes a third
_STREAMS = 4


class Lanczos(NamedTuple):
    """A vector is folded into rows of WIDTH entries, the last of them filled with zeros."""

    out_degree: Array
    in_degree: Array
    diagonal: Array
    vectors: Array  # one after another
    scratch: Array  # one row

    @classmethod
    def room_for(cls, size: int) -> Self:
        rows = -(-size // WIDTH)
        vectors = min(KEPT_ROWS, MOST_STEPS * rows) + (1 + _IN_USE) * rows
        room = empty_rows(3 * rows + vectors + 1)
        out_degree, in_degree, diagonal = room[: 3 * rows].reshape(3, rows, WIDTH)
        return cls(out_degree, in_degree, diagonal, room[3 * rows : -1], room[-1:])


@kernel_part
def project_sparse(
    groups: Groups, group: Record, start: Array, state: Lanczos, reduced: Tridiagonal
) -> None:
    """Project `start` (size,) on the leading eigenspace, and leave it in `reduced.vector`."""
    size = len(start)
    rows = -(-size // WIDTH)
    _begin(groups, group, start, state, rows)
    steps, check, beside = 0, _FIRST_CHECK, 0.0
    while steps < MOST_STEPS:
        store(reduced.beside, steps, beside)
        diagonal, beside = _advance(groups, group, state, rows, steps, beside)
        store(reduced.diagonal, steps, diagonal)
        steps += 1
        if steps == check or beside <= _RESIDUAL:
            if beside * _last_share(reduced, steps) <= _RESIDUAL:
                break
            check = min(steps + steps // 4, MOST_STEPS)

    eigenvector = reduced.pivot  # free from here on
    for i in range(rows):
        store(eigenvector, i, 0.0)
    for step in range(steps):
        if step >= _kept(state, rows):
            _advance(groups, group, state, rows, step - 1, reduced.beside[step - 1, 0])
        vector, weight = _vector(state, rows, step), reduced.vector[step, 0]
        for i in range(rows):
            store(eigenvector, i, load(eigenvector, i) + weight * load(vector, i))
    for i in range(size):
        store(reduced.vector, i, eigenvector.flat[i])


@kernel_part
def _kept(state: Lanczos, rows: int) -> int:
    return len(state.vectors) // rows - _IN_USE


@kernel_view
def _vector(state: Lanczos, rows: int, step: int) -> Array:
    kept = _kept(state, rows)
    place = step if step < kept else kept + step % _IN_USE
    return state.vectors[place * rows :]


@kernel_part
def _begin(groups: Groups, group: Record, start: Array, state: Lanczos, rows: int) -> None:
    """The matrix is the Laplacian of the expected links less that of the real ones."""
    members, first = members_of(groups, group, len(start)), state.vectors
    for vector in (state.out_degree, state.in_degree, state.diagonal, first):
        store(vector, rows - 1, 0.0)
    out_all = in_all = squares = 0.0
    for i in range(len(start)):
        out_all += members[i].out_degree
        in_all += members[i].in_degree
        squares += start[i] * start[i]
    per_link = 1.0 / groups.graphs[group.graph].links
    for i in range(len(start)):
        leaving, entering = members[i].out_degree * per_link, members[i].in_degree
        state.out_degree.flat[i], state.in_degree.flat[i] = leaving, entering
        state.diagonal.flat[i] = leaving * in_all + entering * out_all * per_link
        first.flat[i] = start[i] / np.sqrt(squares)
    links, diagonal = links_of(groups, group), state.diagonal.flat
    for i in range(len(links)):
        diagonal[links[i].high] -= 1
        diagonal[links[i].low] -= 1


@kernel_part
def _advance(
    groups: Groups, group: Record, state: Lanczos, rows: int, step: int, beside: float
) -> tuple[float, float]:
    """Write the vector after this step's; return the diagonal entry and the one after it."""
    previous, current = _vector(state, rows, max(step - 1, 0)), _vector(state, rows, step)
    product, scale = _vector(state, rows, step + 1), groups.graphs[group.graph].scale
    _multiply(links_of(groups, group), state, rows, current, product)
    for i in range(rows):
        store(product, i, scale * load(product, i) - beside * load(previous, i))
    diagonal = _dot(state, rows, product, current)
    for i in range(rows):
        store(product, i, load(product, i) - diagonal * load(current, i))
    length = np.sqrt(_dot(state, rows, product, product))
    for i in range(rows):
        store(product, i, load(product, i) * (1.0 / length))
    return diagonal, length


@kernel_part
def _multiply(links: Array, state: Lanczos, rows: int, x: Array, product: Array) -> None:
    out_x, in_x = _dot(state, rows, state.out_degree, x), _dot(state, rows, state.in_degree, x)
    for i in range(rows):
        expected = load(state.out_degree, i) * in_x + load(state.in_degree, i) * out_x
        store(product, i, load(state.diagonal, i) * load(x, i) - expected)
    _add_neighbours(links, x, product)


@kernel_part
def _add_neighbours(links: Array, x: Array, product: Array) -> None:
    # Links that follow each other tend to share a node, and would wait for each other's sums.
    part = -(-len(links) // _STREAMS)
    for i in range(part):
        for stream in range(_STREAMS):
            at = stream * part + i
            if at < len(links):
                high, low = links[unsigned(at)].high, links[unsigned(at)].low
                product.flat[high] += x.flat[low]
                product.flat[low] += x.flat[high]


@kernel_part
def _dot(state: Lanczos, rows: int, a: Array, b: Array) -> float:
    sums: Lanes = spread(0.0)
    for i in range(rows):
        sums += load(a, i) * load(b, i)
    store(state.scratch, 0, sums)
    total = 0.0
    for lane in range(WIDTH):
        total += state.scratch[0, lane]
    return total


@kernel_part
def _last_share(reduced: Tridiagonal, steps: int) -> float:
    """Solve the problem so far, and return the last Lanczos vector's share of the answer."""
    for i in range(steps):
        store(reduced.vector, i, 1.0 if i == 0 else 0.0)
    project_on_leading(reduced, steps)
    squares = 0.0
    for i in range(steps):
        squares += reduced.vector[i, 0] * reduced.vector[i, 0]
    return float(abs(reduced.vector[steps - 1, 0]) / np.sqrt(squares))
