"""One coordinator with 500 busy workers and 1,000 queued runs: how soon does it answer?"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.rig import peak_megabytes
from benchmarks.sleepers import sleepers
from tests.cluster import Cluster, until

WORKERS, RUNS, REQUESTS = 500, 1000, 300
EXPERIMENT = {"task": "retina", "algorithm": {"population": 150}}


def milliseconds(request):
    started = time.perf_counter()
    request()
    return 1000 * (time.perf_counter() - started)


def measure(studies):
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.serve()
        client = cluster.client
        with sleepers(cluster, WORKERS, processes=2, median=0.5):
            replicates = (RUNS + 200) // studies
            ids = [client.submit(EXPERIMENT, replicates=replicates).id for _ in range(studies)]
            until(lambda: any(run.evaluations for run in client.study(ids[-1]).runs))
            until(lambda: np.mean([worker["load"] for worker in client.workers()]) > 0.8)
            requests = {
                "studies": client.studies,
                "one study": lambda: client.study(ids[0]),
                "workers": client.workers,
            }
            times = [[milliseconds(r) for r in requests.values()] for _ in range(REQUESTS)]
            queued = sum(study["counts"].get("queued", 0) for study in client.studies())
            load = np.mean([worker["load"] for worker in client.workers()])

            started = time.perf_counter()
            small = client.submit(EXPERIMENT, algorithm={"name": "steady-state", "population": 2})
            until(lambda: small.refresh().runs[0].evaluations)
            first = time.perf_counter() - started
            workers, memory = len(client.workers()), peak_megabytes(cluster.coordinator)
    print(
        f"{studies} studies, {queued} runs queued, {workers} workers at {load:.0%}, {memory:.0f} MB"
    )
    for name, (median, p99) in zip(requests, np.percentile(times, [50, 99], axis=0).T, strict=True):
        print(f"  {name:10} median {median:.1f} ms, 99th percentile {p99:.1f} ms")
    print(f"  a new study has its first generation after {first:.1f} s")


if __name__ == "__main__":
    for count in (1, 1200):
        measure(count)
