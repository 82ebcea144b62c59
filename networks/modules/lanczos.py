"""The leading eigenvector of one large group's modularity matrix, which is never formed.

Lanczos vectors aren't kept or reorthogonalised. Lost orthogonality only repeats eigenvalues that
have converged, which a projection of the start vector doesn't mind. A second run of the same
recurrence assembles the eigenvector, so memory stays linear in the size of the group.
"""

from typing import NamedTuple

import numpy as np

from cladon.networks.compiled import kernel_part
from cladon.networks.lanes import store
from cladon.networks.modules.groups import Groups, Record, links_of, members_of
from cladon.networks.modules.tridiagonal import Tridiagonal, project_on_leading
from cladon.protocol.table import Array

MOST_STEPS = 50_000  # bounds the memory; a gap g takes steps in proportion to 1 / sqrt(g)
_RESIDUAL = 1e-14
_FIRST_CHECK = 24


class Lanczos(NamedTuple):
    """Each is float64 (largest size,)."""

    out_degree: Array
    in_degree: Array
    previous: Array
    current: Array
    product: Array
    eigenvector: Array


@kernel_part
def project_sparse(
    groups: Groups, group: Record, start: Array, state: Lanczos, reduced: Tridiagonal
) -> None:
    """Project `start` (size,) on the leading eigenspace, and leave it in `reduced.vector`."""
    size = len(start)
    members = members_of(groups, group, size)
    for i in range(size):
        state.out_degree[i] = members[i].out_degree
        state.in_degree[i] = members[i].in_degree
        state.eigenvector[i] = 0.0

    _restart(state, start)
    steps, check, beside = 0, _FIRST_CHECK, 0.0
    while steps < MOST_STEPS:
        store(reduced.beside, steps, beside)
        diagonal, beside = _advance(groups, group, size, state, beside)
        store(reduced.diagonal, steps, diagonal)
        steps += 1
        if steps == check or beside <= _RESIDUAL:
            if beside * _last_share(reduced, steps) <= _RESIDUAL:
                break
            check = min(steps + steps // 4, MOST_STEPS)

    _restart(state, start)
    for step in range(steps):
        weight = reduced.vector[step, 0]
        for i in range(size):
            state.eigenvector[i] += weight * state.current[i]
        _advance(groups, group, size, state, reduced.beside[step, 0])
    for i in range(size):
        store(reduced.vector, i, state.eigenvector[i])


@kernel_part
def _restart(state: Lanczos, start: Array) -> None:
    squares = 0.0
    for i in range(len(start)):
        squares += start[i] * start[i]
    for i in range(len(start)):
        state.previous[i], state.current[i] = 0.0, start[i] / np.sqrt(squares)


@kernel_part
def _advance(
    groups: Groups, group: Record, size: int, state: Lanczos, beside: float
) -> tuple[float, float]:
    """Move to the next Lanczos vector; return the diagonal entry and the one after it."""
    previous, current, product = state.previous, state.current, state.product
    _multiply(groups, group, size, state)
    scale, diagonal, squares = groups.graphs[group.graph].scale, 0.0, 0.0
    for i in range(size):
        product[i] = scale * product[i] - beside * previous[i]
        diagonal += product[i] * current[i]
    for i in range(size):
        product[i] -= diagonal * current[i]
        squares += product[i] * product[i]
    length = np.sqrt(squares)
    for i in range(size):
        previous[i], current[i] = current[i], product[i] / length
    return diagonal, length


@kernel_part
def _multiply(groups: Groups, group: Record, size: int, state: Lanczos) -> None:
    """product = (the Laplacian of the expected links - that of the real ones) current."""
    x, product = state.current, state.product
    out_all = in_all = out_x = in_x = 0.0
    for i in range(size):
        out_all += state.out_degree[i]
        in_all += state.in_degree[i]
        out_x += state.out_degree[i] * x[i]
        in_x += state.in_degree[i] * x[i]
    per_link = 1.0 / groups.graphs[group.graph].links
    for i in range(size):
        leaving = state.out_degree[i] * (in_all * x[i] - in_x)
        product[i] = per_link * (leaving + state.in_degree[i] * (out_all * x[i] - out_x))
    links = links_of(groups, group)
    for i in range(len(links)):
        high, low = links[i].high, links[i].low
        difference = x[high] - x[low]
        product[high] -= difference
        product[low] += difference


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
