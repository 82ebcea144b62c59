import networkx as nx
import numpy as np
import pytest

from cladon.networks.modules.modularity import modularity
from tests.oracles.modules import bisection


def with_loops(graph: nx.Graph) -> nx.Graph:
    graph.add_edges_from((node, node) for node in list(graph)[::3])
    return graph


def with_parallel_edges(graph: nx.MultiGraph) -> nx.MultiGraph:
    graph.add_edges_from(list(graph.edges())[::4])
    return graph


FAMILIES = {
    "random": lambda n: nx.gnm_random_graph(n, 2 * n, seed=n),
    "random directed": lambda n: nx.gnm_random_graph(n, 3 * n, seed=n, directed=True),
    "scattered": lambda n: nx.gnm_random_graph(n, n // 2, seed=n),
    "loops": lambda n: with_loops(nx.gnm_random_graph(n, n, seed=n)),
    "directed loops": lambda n: with_loops(nx.gnm_random_graph(n, n, seed=n, directed=True)),
    "multigraph": lambda n: with_parallel_edges(nx.MultiGraph(nx.gnm_random_graph(n, n, seed=n))),
    "directed multigraph": lambda n: nx.scale_free_graph(n, seed=n),
    "path": nx.path_graph,
    "ring": nx.cycle_graph,
    "star": nx.star_graph,
    "directed star": lambda n: nx.DiGraph((0, leaf) for leaf in range(1, n)),
    "complete": nx.complete_graph,
    "pairs": lambda n: nx.Graph((i, i + 1) for i in range(0, n, 2)),
    "grid": lambda n: nx.grid_2d_graph(int(n**0.5), int(n**0.5)),
    "ring of cliques": lambda n: nx.ring_of_cliques(n // 3, 3),
}


def test_the_karate_club_has_four_modules() -> None:
    q, modules = modularity(nx.karate_club_graph())  # its weights are ignored
    assert (round(q, 4), len(modules)) == (0.3934, 4)


@pytest.mark.parametrize("size", [6, 25, 90, 200])
@pytest.mark.parametrize("family", FAMILIES)
def test_modules_are_the_oracles_and_q_is_networkxs(family: str, size: int) -> None:
    graph = FAMILIES[family](size)
    q, modules = modularity(graph)
    assert modules == bisection(graph).modules
    assert q == pytest.approx(nx.community.modularity(graph, modules, weight=None), abs=1e-12)


@pytest.mark.parametrize("room", [0, 15, 100])
@pytest.mark.parametrize("family", ["random directed", "path", "complete"])
def test_lanczos_vectors_that_are_not_kept_are_computed_again(monkeypatch, family, room):
    monkeypatch.setattr("cladon.networks.modules.lanczos.KEPT_ROWS", room)
    graph = FAMILIES[family](230)
    assert modularity(graph)[1] == bisection(graph).modules


def test_planted_modules_are_found_among_two_thousand_nodes() -> None:
    graph = nx.random_partition_graph([1200, 800], 0.02, 0.0002, seed=0, directed=True)
    assert modularity(graph)[1] == graph.graph["partition"]


def test_a_long_path_is_cut_into_stretches() -> None:
    """A hard case for Lanczos: its leading eigenvalues lie very close together."""
    q, modules = modularity(nx.path_graph(2000))
    assert q > 0.95
    assert all(max(module) - min(module) + 1 == len(module) for module in modules)
    assert any(min(module) == 1000 for module in modules)


@pytest.mark.parametrize(("links", "modules"), [(447, 3), (448, 2)])
def test_a_split_must_gain_more_than_one_part_in_a_hundred_thousand(
    links: int, modules: int
) -> None:
    """Parting two lone links from each other gains 2 / m^2, which falls below that at m = 448."""
    graph = nx.MultiDiGraph([(0, 1), (2, 3), (4, 5)] + [(4, 5)] * (links - 3))
    assert len(modularity(graph)[1]) == modules


def test_nodes_keep_their_names_and_isolated_ones_stand_alone() -> None:
    graph = nx.Graph([("a", (1, 2)), (3.5, frozenset())])
    graph.add_node("alone")
    assert modularity(graph) == (0.5, [{"a", (1, 2)}, {3.5, frozenset()}, {"alone"}])


def test_the_order_of_the_edges_does_not_matter() -> None:
    graph = nx.cycle_graph(150)
    shuffled = nx.empty_graph(150)
    shuffled.add_edges_from(np.random.default_rng(0).permutation(graph.edges).tolist())
    assert modularity(shuffled) == modularity(graph)


def test_a_graph_without_edges_has_q_zero() -> None:
    assert modularity(nx.DiGraph()) == (0.0, [])
    assert modularity(nx.empty_graph(2)) == (0.0, [{0}, {1}])


def test_something_that_is_no_graph_is_refused_with_a_way_to_make_one() -> None:
    with pytest.raises(TypeError, match=r"not list\. .*networkx\.DiGraph\(data\)"):
        modularity([(0, 1)])
