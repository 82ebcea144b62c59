"""The decomposition against the `numpy.linalg.eigh` oracle: agreement and speed."""

import secrets
import time
from typing import NamedTuple

import numpy as np

from benchmarks.rig import record, service
from cladon.networks.batch import Networks
from cladon.networks.development import development
from cladon.networks.modules.decomposition import decompose
from cladon.protocol.table import concatenate
from tests.oracles.modules import bisection, module_sets, pruned_graphs


class Comparison(NamedTuple):
    networks: int
    links: float  # mean, before pruning
    repeated_eigenvalue: int  # networks in which some group's leading eigenvalue is repeated
    zero_entry: int  # networks in which some group's leading eigenvector has a zero
    ill_defined: int  # networks with either
    differ_well_defined: int  # networks whose modules aren't the oracle's
    differ_ill_defined: int
    mean_q: float
    oracle_mean_q: float
    microseconds: float  # for each network, pruning included
    oracle_microseconds: float

    def __str__(self) -> str:
        return (
            f"{self.networks} networks with {self.links:.0f} links on average\n"
            f"  not well defined: {self.ill_defined} ({self.repeated_eigenvalue} with a repeated "
            f"eigenvalue, {self.zero_entry} with a zero entry)\n"
            f"  modules unlike the oracle's: {self.differ_well_defined} well defined, "
            f"{self.differ_ill_defined} others\n"
            f"  mean Q: {self.mean_q:.6f}, the oracle's {self.oracle_mean_q:.6f}\n"
            f"  {self.microseconds:.2f} microseconds each, "
            f"{self.oracle_microseconds / self.microseconds:.0f} times as fast as the oracle"
        )


def compare(networks: Networks, repeats: int = 50) -> Comparison:
    """Decompose a batch both ways. Cladon's time is the median of `repeats` calls."""
    q, module = decompose(networks)
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        decompose(networks)
        seconds.append(time.perf_counter() - started)

    started = time.perf_counter()
    expected = [bisection(graph) for graph in pruned_graphs(networks)]
    oracle_seconds = time.perf_counter() - started

    found = map(module_sets, np.split(module, networks.neuron_offsets[1:-1]))
    differing = [one for one, own in zip(expected, found, strict=True) if one.modules != own]
    return Comparison(
        networks=len(networks),
        links=len(networks.source) / len(networks),
        repeated_eigenvalue=sum(one.repeated_eigenvalue for one in expected),
        zero_entry=sum(one.zero_entry for one in expected),
        ill_defined=sum(not one.well_defined for one in expected),
        differ_well_defined=sum(one.well_defined for one in differing),
        differ_ill_defined=sum(not one.well_defined for one in differing),
        mean_q=float(q.mean()),
        oracle_mean_q=float(np.mean([one.q for one in expected])),
        microseconds=1e6 * float(np.median(seconds)) / len(networks),
        oracle_microseconds=1e6 * oracle_seconds / len(networks),
    )


def main():
    """Compare the last populations of fresh runs."""
    treatments = {"ModDiv": ["modular-diversity"], "Q-Mod": ["q-modularity"], "PA": []}
    experiment = {
        "task": "retina",
        "seed": secrets.randbelow(10**9),
        "replicates": 3,
        "stop": {"generations": 500},
        "treatments": {name: {"objectives": chosen} for name, chosen in treatments.items()},
    }
    print(f"Seed {experiment['seed']}, 3 runs of 500 generations for each treatment")
    with service() as (client, _):
        runs = client.submit(experiment).wait().runs
        for name in treatments:
            own = [run for run in runs if run.treatment == name]
            genomes = concatenate([run.population for run in own])
            found = compare(development(own[0].plan)(genomes))
            print(f"{name}: {found}")
            rates = 1e6 / found.microseconds, 1e6 / found.oracle_microseconds
            record(f"Decompositions/s, {name} networks", rates[0], "eigh, one by one", rates[1])


if __name__ == "__main__":
    main()
