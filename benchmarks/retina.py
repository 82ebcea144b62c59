"""Evaluations a second on the retina, end to end on one core, beside neat-python and numpy."""

import argparse
import itertools
import secrets
import statistics
import subprocess
import sys
import tempfile
import time

import neat
import threadpoolctl

from benchmarks import numpy_peer
from benchmarks.neat_peer import neat_config
from benchmarks.rig import finish, peak_megabytes, pin, record, service
from cladon.workers.tasks.retina import MODULAR_TARGETS, PATTERNS

POPULATION = 1000
TREATMENTS = {"ModDiv": ["modular-diversity"], "PA": []}


def cladon_rate(client, objectives, generations, seed):
    """From submission to the stored result. Generation 0 takes its time but isn't counted."""
    experiment = {"task": "retina", "objectives": objectives, "stop": {"generations": generations}}
    started = time.perf_counter()
    run = finish(client, experiment, seed=seed, algorithm={"population": POPULATION})
    return (run.evaluations - POPULATION) / (time.perf_counter() - started)


def neat_generations(seed):
    """Yields the number of evaluations in each."""
    cases = list(zip(PATTERNS.astype(float).tolist(), MODULAR_TARGETS.tolist(), strict=True))
    counts = []

    def evaluate(genomes, config):
        counts.append(len(genomes))
        for _, genome in genomes:
            activate = neat.nn.FeedForwardNetwork.create(genome, config).activate
            genome.fitness = sum((activate(x)[0] > 0.5) == target for x, target in cases) / 256

    population = neat.Population(neat_config(8, 1, POPULATION), seed=seed)
    while True:
        population.run(evaluate, 1)
        yield counts[-1]


class Peer:
    """One run that is timed a stretch at a time, from generation 1 on."""

    def __init__(self, generations):
        self._generations, self.evaluations, self.seconds = generations, 0, 0.0
        next(generations)

    def advance(self, count):
        with threadpoolctl.threadpool_limits(1):
            started = time.perf_counter()
            self.evaluations += sum(itertools.islice(self._generations, count))
            self.seconds += time.perf_counter() - started


def seconds_to_first_generation():
    with tempfile.TemporaryDirectory() as state:
        command = [sys.executable, "-P", "-m", "cladon", "run", "examples/retina.toml"]
        started = time.perf_counter()
        with subprocess.Popen([*command, "--state", state], stderr=subprocess.PIPE) as process:
            next(line for line in process.stderr if b": generation" in line)
            seconds = time.perf_counter() - started
            process.terminate()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--generations", type=int, default=500)
    parser.add_argument("--neat-generations", type=int, default=100)
    options = parser.parse_args()
    seeds = [secrets.randbelow(10**9) for _ in range(options.seeds)]

    seconds_to_first_generation()  # compiles
    start = statistics.median(seconds_to_first_generation() for _ in range(3))
    pin(cores=1)
    with service() as (client, launcher):
        for objectives in TREATMENTS.values():
            cladon_rate(client, objectives, generations=2, seed=0)  # loads the compiled code
        rates = {name: [] for name in TREATMENTS}
        neat_python = Peer(neat_generations(seeds[0]))
        numpy = Peer(POPULATION for _ in numpy_peer.generations(POPULATION, seeds[0]))
        for seed in seeds:  # in turns, so that a machine whose speed drifts treats all alike
            for name, objectives in TREATMENTS.items():
                rates[name].append(cladon_rate(client, objectives, options.generations, seed))
            numpy.advance(options.generations // len(seeds))
            neat_python.advance(options.neat_generations // len(seeds))
        memory = {role: peak_megabytes(child) for role, child in launcher.children.items()}
    peer, batched = (one.evaluations / one.seconds for one in (neat_python, numpy))

    print(f"Seeds {seeds}, population {POPULATION}, generations 1 to {options.generations}")
    print(f"neat-python {peer:9,.0f} a second, over {options.neat_generations} generations")
    for name, values in rates.items():
        rate = statistics.median(values)
        spread = f"{min(values):,.0f} to {max(values):,.0f}"
        print(f"{name:11} {rate:9,.0f} a second ({spread}): {rate / peer:.0f} times neat-python")
        record(f"Retina {name}, evaluations/s", rate, "neat-python", peer)
    own = statistics.median(rates["ModDiv"])
    print(f"numpy and pymoo {batched:,.0f} a second: ModDiv is {own / batched:.1f} times that")
    record("Retina ModDiv, evaluations/s", own, "batched numpy and pymoo", batched)
    print("Peak memory:", ", ".join(f"{role} {size:.0f} MB" for role, size in memory.items()))
    print(f"`cladon run` shows its first generation after {start:.2f} s")


if __name__ == "__main__":
    main()
