"""The share of 64 workers' time that goes to results that count, when evaluations vary widely."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.rig import record
from benchmarks.sleepers import sleepers
from tests.cluster import Cluster

WORKERS, POPULATION, MEDIAN_SECONDS = 64, 150, 0.2


def utilisation(algorithm, evaluations):
    """From submission to the stored result, so the first and the last waits are included."""
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.serve()
        with sleepers(cluster, WORKERS, 1, MEDIAN_SECONDS, evaluations) as slept:
            started = time.perf_counter()
            study = cluster.client.submit(
                {"task": "retina", "algorithm": {"name": algorithm, "population": POPULATION}},
                stop={"evaluations": evaluations},
            ).wait()
            seconds = time.perf_counter() - started
            assert study.runs[0].evaluations == evaluations
            return sum(slept) / (WORKERS * seconds), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=45_000)
    evaluations = parser.parse_args().evaluations
    budgets = {"steady-state": evaluations, "nsga2": evaluations // 4}  # for about the same time
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(utilisation, budgets, budgets.values()))
    for (algorithm, budget), (share, seconds) in zip(budgets.items(), results, strict=True):
        print(f"{algorithm:12} {share:.1%} over {budget:,} evaluations and {seconds:.0f} s")
    record("Steady state, share of workers' time", results[0][0], "NSGA-II", results[1][0])
    print(f"Steady state gets {results[0][0] / results[1][0]:.1f} times as much from its workers")


if __name__ == "__main__":
    main()
