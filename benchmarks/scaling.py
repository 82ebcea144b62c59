"""How the cost of an evaluation grows with size, through the real service on one core.

Ten times the size should take about ten times as long, so each row should be about level.
"""

import time

import networkx as nx

import cladon
from benchmarks.rig import peak_megabytes, pin, service

POPULATIONS = (20, 1000, 20_000)
FOUR = ["modular-diversity", "behavioral-diversity", "connection-cost"]
SOMETIMES = {"name": "q-modularity", "probability": 0.25}
CASES = {
    "fitness alone": {},
    "2 objectives": {"objectives": FOUR[:1]},
    "3 objectives": {"objectives": FOUR[:2]},
    "4 objectives": {"objectives": FOUR},
    "user-modularity": {"objectives": ["user-modularity"]},
    "Q with probability 0.25": {"objectives": [SOMETIMES]},
    "steady state": {"objectives": FOUR[:1], "algorithm": {"name": "steady-state"}},
    "layers 8-40-20-1": {"objectives": FOUR[:1], "encoding": {"hidden": [40, 20]}},
    "graph encoding": {"objectives": FOUR[:1], "encoding": {"name": "neat"}},
    "NEAT": {"encoding": {"name": "neat"}, "algorithm": {"name": "neat"}},
    "HyperNEAT": {"objectives": FOUR[:1], "encoding": {"name": "hyperneat"}},
}


def microseconds(client, case, population, generations):
    algorithm = case.get("algorithm", {}) | {"population": population}
    experiment = {"task": "retina", **case, "algorithm": algorithm}
    started = time.perf_counter()
    (run,) = client.submit(experiment, stop={"generations": generations}).wait().runs
    assert run.status == "finished", run.error
    return 1e6 * (time.perf_counter() - started) / run.evaluations


def main():
    pin(cores=1)
    print(f"{'Microseconds an evaluation':26}", *(f"{size:>9,}" for size in POPULATIONS))
    with service() as (client, launcher):
        for name, case in CASES.items():
            microseconds(client, case, 20, generations=2)  # compiles
            lengths = zip(POPULATIONS, (200, 30, 2), strict=True)
            print(f"{name:26}", *(f"{microseconds(client, case, *both):9.1f}" for both in lengths))
        for role, child in launcher.children.items():
            print(f"Peak memory of the {role}: {peak_megabytes(child):.0f} MB")

    cladon.modularity(nx.path_graph(200))
    for nodes in (200, 2000, 20_000):
        graph = nx.gnm_random_graph(nodes, 4 * nodes, seed=nodes)
        started = time.perf_counter()
        cladon.modularity(graph)
        print(f"cladon.modularity, {nodes:,} nodes: {time.perf_counter() - started:.3f} s")


if __name__ == "__main__":
    main()
