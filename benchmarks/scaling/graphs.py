"""`cladon.modularity` on graphs unlike evolved networks."""

import math

import networkx as nx

import cladon
from benchmarks.scaling.timing import heading, row, seconds

NODES = (200, 2000, 20_000)
GRAPHS = {
    "Random, four edges a node": lambda n: nx.gnm_random_graph(n, 4 * n, seed=n),
    "Scale-free": lambda n: nx.barabasi_albert_graph(n, 3, seed=n),
    "Small world": lambda n: nx.watts_strogatz_graph(n, 6, 0.05, seed=n),
    "Grid": lambda n: nx.grid_2d_graph(math.isqrt(n), math.isqrt(n)),
    "Path": nx.path_graph,
}


def main():
    heading("`cladon.modularity`: milliseconds, with nodes", NODES)
    cladon.modularity(nx.path_graph(200))  # compiles
    for name, graph in GRAPHS.items():
        row(name, [1000 * seconds(cladon.modularity, graph(nodes)) for nodes in NODES])
