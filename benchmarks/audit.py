"""The share of a run's time that its audits take, with default settings and one worker process.

The coordinator counts the time for which each kind of job is leased, which includes the set-ups
that audits ask for. The run's whole time is from its submission to its end.
"""

import tempfile
import time
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

import cladon
from benchmarks.rig import finish
from cladon.protocol.connection import ClientFile
from tests.cluster import Cluster


@cladon.task(inputs=2, outputs=1)
def xor(net):
    return -((net([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 0] - [0, 1, 1, 0]) ** 2).mean()


@cladon.task(inputs=2, outputs=1)
def product(net, rng):
    points = rng.uniform(-1, 1, (16, 2))
    return -((net(points)[:, 0] - points.prod(axis=1)) ** 2).mean()


class Loading(cladon.Task):
    inputs, outputs = 2, 1

    def setup(self):
        time.sleep(0.5)

    def score(self, net):
        time.sleep(0.001)
        return xor(net)


CASES = {
    "Retina, 2,000 generations": {"task": "retina", "stop": {"generations": 2000}},
    "XOR": {"task": "xor"},
    "A noisy regression": {"task": "product"},
    "0.5 s to set up, 1 ms to score": {"task": "Loading"},
    "CartPole, until solved": {"task": "gym"},
    "Pendulum, 50 generations": {
        "task": {"name": "gym", "env": "Pendulum-v1"},
        "stop": {"generations": 50},
    },
    "Hexapod in MuJoCo, 3,000 evaluations": {
        "task": {"name": "hexapod", "engine": "mujoco"},
        "stop": {"evaluations": 3000},
    },
}


def audit_seconds(cluster):
    file = ClientFile.read(cluster.state)
    request = urllib.request.Request(
        f"{file.url}/metrics", headers={"Authorization": f"Bearer {file.token}"}
    )
    with urllib.request.urlopen(request) as answer:
        families = text_string_to_metric_families(answer.read().decode())
    samples = (sample for family in families for sample in family.samples)
    return sum(sample.value for sample in samples if sample.labels.get("kind") == "audit")


def main():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.serve()
        cluster.add_worker(tasks=["benchmarks.audit"])
        for name, experiment in CASES.items():
            finish(cluster.client, experiment, algorithm={"population": 4}, stop={"generations": 0})
            before, start = audit_seconds(cluster), time.perf_counter()
            run = finish(cluster.client, experiment)
            whole, audits = time.perf_counter() - start, audit_seconds(cluster) - before
            print(
                f"{name:38}{run.evaluations:10,} evaluations {whole:6.1f} s {audits / whole:6.2%}"
            )


if __name__ == "__main__":
    main()
