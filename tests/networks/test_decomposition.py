import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import networkx as nx
import numpy as np
import pytest

from cladon.networks.batch import Networks
from cladon.networks.lanes import WIDTH
from cladon.networks.modules.bisection import LARGEST_DENSE
from cladon.networks.modules.decomposition import decompose
from cladon.protocol.table import offsets_of
from tests.oracles.modules import bisection, module_sets, pruned_graphs

Link = tuple[int, int]


class Wiring(NamedTuple):
    size: int
    links: list[Link]


def batch(wirings: Sequence[Wiring], inputs: int = 8, outputs: int = 1) -> Networks:
    links = [link for w in wirings for link in sorted(w.links, key=lambda link: link[::-1])]
    source, target = np.array(links, np.int32).reshape(-1, 2).T.copy()
    neurons = sum(w.size for w in wirings)
    return Networks(
        inputs=inputs,
        outputs=outputs,
        dynamics="recurrent",
        neuron_offsets=offsets_of(np.array([w.size for w in wirings], np.int64)),
        function=np.zeros(neurons, np.uint8),
        gain=np.ones(neurons),
        bias=np.zeros(neurons),
        link_offsets=offsets_of(np.array([len(w.links) for w in wirings], np.int64)),
        source=source,
        target=target,
        weight=np.ones(len(links)),
    )


def results(networks: Networks) -> list[tuple[float, list[int]]]:
    q, module = decompose(networks)
    spans = itertools.pairwise(networks.neuron_offsets)
    return [(q[i], module[first:stop].tolist()) for i, (first, stop) in enumerate(spans)]


def sample(rng: np.random.Generator, possible: Iterable[Link], count: int) -> list[Link]:
    return [(source, target) for source, target in rng.permutation(list(possible))[:count].tolist()]


def retinas(count: int, fewest: int, most: int) -> list[Wiring]:
    rng = np.random.default_rng(fewest)
    layers = itertools.starmap(range, itertools.pairwise([0, 8, 16, 20, 22, 23]))
    possible = [link for pair in itertools.pairwise(layers) for link in itertools.product(*pair)]
    return [Wiring(23, sample(rng, possible, rng.integers(fewest, most + 1))) for _ in range(count)]


def recurrent(sizes: Iterable[int], links_a_neuron: float) -> list[Wiring]:
    """Any link that doesn't end at one of 8 inputs."""
    rng = np.random.default_rng(0)
    return [
        Wiring(n, sample(rng, itertools.product(range(n), range(8, n)), int(links_a_neuron * n)))
        for n in sizes
    ]


AROUND_THE_DENSE_LIMIT = range(LARGEST_DENSE - 3, LARGEST_DENSE + 12)
BATCHES = {
    "sparse retinas": lambda: batch(retinas(300, 5, 30)),
    "middling retinas": lambda: batch(retinas(300, 30, 80)),
    "nearly full retinas": lambda: batch(retinas(300, 95, 106)),
    "sparse recurrent": lambda: batch(recurrent(list(range(11, 41)) * 8, 1.5), outputs=3),
    "dense recurrent": lambda: batch(recurrent([54] * 20, 28), outputs=18),
    "large recurrent": lambda: batch(recurrent([*AROUND_THE_DENSE_LIMIT, 250], 5), outputs=4),
}


@pytest.mark.parametrize("name", BATCHES)
def test_modules_are_the_oracles_and_q_is_networkxs(name: str) -> None:
    networks = BATCHES[name]()
    for graph, (q, module) in zip(pruned_graphs(networks), results(networks), strict=True):
        modules = module_sets(np.array(module))
        # The oracle breaks ties by the same rule, so these must agree even where there are ties.
        assert modules == bisection(graph).modules
        expected = nx.community.modularity(graph, modules) if graph.number_of_edges() else 0
        assert q == pytest.approx(expected, abs=1e-12)


def test_the_compared_networks_include_both_kinds_of_tie() -> None:
    found = [bisection(graph) for graph in pruned_graphs(BATCHES["nearly full retinas"]())]
    assert any(one.well_defined for one in found)
    assert any(one.repeated_eigenvalue for one in found)
    assert any(one.zero_entry for one in found)


def test_batch_mates_and_position_never_change_a_result() -> None:
    wirings = [
        *retinas(150, 0, 106),
        *retinas(100, 100, 106),
        *recurrent([*range(9, 40), *AROUND_THE_DENSE_LIMIT], 3),
    ]
    alone = [results(batch([wiring]))[0] for wiring in wirings]
    rng = np.random.default_rng(1)
    for count in (2, WIDTH - 1, WIDTH, WIDTH + 1, 300, 2500):
        chosen = rng.integers(len(wirings), size=count)
        assert results(batch([wirings[i] for i in chosen])) == [alone[i] for i in chosen]


def test_pruned_neurons_never_change_a_result() -> None:
    wirings = retinas(200, 90, 106)
    # A new first hidden neuron, which listens to input 0 and feeds only itself.
    padded = [
        Wiring(24, [(0, 8), (8, 8), *((s + (s >= 8), t + 1) for s, t in wiring.links)])
        for wiring in wirings
    ]
    expected = [(q, [*module[:8], -1, *module[8:]]) for q, module in results(batch(wirings))]
    assert results(batch(padded)) == expected


def test_two_separate_paths_are_two_modules() -> None:
    paths = Wiring(6, [(0, 3), (3, 4), (1, 2), (2, 5)])
    assert results(batch([paths], inputs=2, outputs=2)) == [(0.5, [0, 1, 1, 0, 0, 1])]


def test_a_loop_with_no_path_to_an_output_is_pruned() -> None:
    wiring = Wiring(5, [(0, 4), (1, 2), (2, 3), (3, 2), (4, 3)])
    assert results(batch([wiring], inputs=2)) == [(0.0, [0, 1, -1, -1, 0])]


def test_a_path_that_runs_backwards_to_an_output_is_kept() -> None:
    wiring = Wiring(6, [(0, 4), (4, 3), (3, 2), (2, 1), (1, 5)])
    [(_, module)] = results(batch([wiring], inputs=1))
    assert min(module) == 0


def test_without_links_q_is_zero_and_each_input_and_output_is_a_module() -> None:
    assert results(batch([Wiring(6, [])], inputs=2, outputs=2)) == [(0.0, [0, 1, -1, -1, 2, 3])]


def test_an_empty_batch_gives_empty_arrays_of_the_usual_types() -> None:
    q, module = decompose(batch([]))
    assert (q.shape, q.dtype, module.shape, module.dtype) == ((0,), np.float64, (0,), np.int32)


def test_read_only_arrays_from_the_wire_are_accepted() -> None:
    networks = batch(retinas(20, 20, 60))
    received = {
        name: np.frombuffer(getattr(networks, name).tobytes(), getattr(networks, name).dtype)
        for name in ("neuron_offsets", "link_offsets", "source", "target")
    }
    assert results(replace(networks, **received)) == results(networks)
