"""Empty jobs a second, one genome in each message, beside Dask distributed and Ray tasks.

Each system has two evaluating processes, gets the same genome for each job, and is given all its
jobs in lots of 1,000, as a generation would be.
"""

import os
import secrets
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.rig import record
from cladon.protocol.description import Description
from cladon.workers.task import Scores, Task
from tests.cluster import Cluster

PROCESSES, LOT, ROUNDS = 2, 1000, 3


class Empty(Task):
    def describe(self):
        return Description(inputs=8, outputs=1, defaults={"encoding": {"hidden": [8, 4, 2]}})

    def evaluate(self, networks, seeds):
        return Scores(np.zeros(len(networks)))


def empty(genome):
    return 0.0


def cpu_seconds():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def rate(run_lots, lots):
    """Jobs a second, and the CPU microseconds that all the processes spend on each."""
    run_lots(1)
    rates, before = [], cpu_seconds()
    for _ in range(ROUNDS):
        started = time.perf_counter()
        run_lots(lots)
        rates.append(lots * LOT / (time.perf_counter() - started))
    return statistics.median(rates), 1e6 * (cpu_seconds() - before) / (ROUNDS * lots * LOT)


def genomes():
    return list(np.random.default_rng().integers(0, 5, (LOT, 121), np.int8))


def cladon_rate():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.serve("--batch-size", 1)
        cluster.add_worker(processes=PROCESSES, tasks=["benchmarks.jobs:Empty"])
        cluster.wait_for_workers(1)

        def run_lots(lots):
            experiment = {"task": "Empty", "algorithm": {"population": LOT}}
            assert cluster.run(experiment, stop={"evaluations": lots * LOT}).status == "finished"

        return rate(run_lots, 15)


def dask_rate():
    from distributed import Client

    options = {"n_workers": PROCESSES, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", **options) as client:
        return rate(
            lambda n: [client.gather(client.map(empty, genomes(), pure=False)) for _ in range(n)], 3
        )


def ray_rate():
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_AUTH_TOKEN=secrets.token_hex(32))
    import ray

    with ray.init(
        address="local", num_cpus=PROCESSES, include_dashboard=False, _node_ip_address="127.0.0.1"
    ):
        task = ray.remote(empty)
        return rate(lambda n: [ray.get([task.remote(g) for g in genomes()]) for _ in range(n)], 6)


def main():
    systems = {"Cladon": cladon_rate, "Dask distributed": dask_rate, "Ray tasks": ray_rate}
    results = {name: measure() for name, measure in systems.items()}
    for name, (jobs, microseconds) in results.items():
        ratio = f": Cladon moves {results['Cladon'][0] / jobs:.1f} times as many"
        line = f"{name:16} {jobs:7,.0f} jobs a second, {microseconds:.0f} CPU microseconds each"
        print(line if name == "Cladon" else line + ratio)
        if name != "Cladon":
            record("Empty jobs/s", results["Cladon"][0], name, jobs)


if __name__ == "__main__":
    main()
