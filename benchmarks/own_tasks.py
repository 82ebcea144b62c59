"""XOR, CartPole and a 256-row classification with default settings, beside neat-python.

Both get the same one core and seeds. Cladon's times run from submission to the stored result, on a
service that has started, and its CPU time is that of all its processes.
"""

import argparse
import statistics
import time
import timeit
from typing import NamedTuple

import gymnasium
import neat
import numpy as np
import psutil

from benchmarks import problems
from benchmarks.neat_peer import POLE, neat_config
from benchmarks.rig import finish, pin, record, service

BALANCED, TEST_EPISODES, PEER_EPISODES = 475, 100, 5
XOR_BUDGET, CLASSIFICATION_BUDGET, POLE_GENERATIONS = 45_000, 15_000, 100


class Outcome(NamedTuple):
    solved: bool
    evaluations: int
    wall: float
    cpu: float


class Clock:
    def __init__(self):
        self._wall, self._cpu = time.perf_counter(), self._cpu_now()

    @staticmethod
    def _cpu_now():
        children = psutil.Process().children(recursive=True)
        return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)

    def read(self):
        return time.perf_counter() - self._wall, self._cpu_now() - self._cpu


def cladon_run(client, task, seed, goal=None, **changes):
    clock = Clock()
    run = finish(client, task, seed=seed, **changes)
    seconds = clock.read()
    solved = run.metrics["mean_return"] >= BALANCED if goal is None else run.best_fitness >= goal
    return Outcome(solved, run.evaluations, *seconds), run


def peer_run(config, fitness, is_solved, seed, generations):
    clock, counts, solved = Clock(), [], False

    def evaluate(genomes, config):
        counts.append(len(genomes))
        for _, genome in genomes:
            genome.fitness = fitness(neat.nn.FeedForwardNetwork.create(genome, config))
        best = max((genome for _, genome in genomes), key=lambda genome: genome.fitness)
        if is_solved(best.fitness, neat.nn.FeedForwardNetwork.create(best, config)):
            raise StopIteration

    try:
        neat.Population(config, seed=seed).run(evaluate, generations)
    except StopIteration:
        solved = True
    except neat.CompleteExtinctionException:
        pass
    return Outcome(solved, sum(counts), *clock.read())


def peer_xor(seed):
    cases = list(zip(problems.XOR_ROWS.tolist(), problems.XOR_ANSWERS.tolist(), strict=True))
    return peer_run(
        neat_config(2, 1, 150),
        lambda net: 4 - sum((net.activate(x)[0] - y) ** 2 for x, y in cases),
        lambda fitness, _: fitness >= 4 + 4 * problems.XOR_SOLVED,
        seed,
        XOR_BUDGET // 150,
    )


def peer_classification(seed):
    cases = list(zip(problems.ROWS.tolist(), problems.CLASSES.tolist(), strict=True))
    return peer_run(
        neat_config(8, 1, 150),
        lambda net: sum((net.activate(x)[0] > 0.5) == y for x, y in cases) / len(cases),
        lambda fitness, _: fitness >= problems.CLASSIFIED,
        seed,
        CLASSIFICATION_BUDGET // 150,
    )


def peer_cartpole(seed):
    """As in its example, fitness is the worst of five episodes. The test isn't an evaluation."""
    env = gymnasium.make("CartPole-v1", disable_env_checker=True)
    env.reset(seed=seed)

    def episode(net):
        observation, total, over = env.reset()[0], 0, False
        while not over:
            action = int(net.activate(observation.tolist())[0] > 0.5)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, over = total + reward, terminated or truncated
        return total

    return peer_run(
        neat_config(4, 1, 250, POLE),
        lambda net: min(episode(net) for _ in range(PEER_EPISODES)),
        lambda fitness, net: (
            fitness >= BALANCED
            and statistics.mean(episode(net) for _ in range(TEST_EPISODES)) >= BALANCED
        ),
        seed,
        POLE_GENERATIONS,
    )


def bare_steps(network):
    """The same actions played back, with no network. Returns the steps, wall and CPU time."""
    env, episodes = gymnasium.make("CartPole-v1", disable_env_checker=True), 200
    observation, actions, over = env.reset(seed=0)[0], [], False
    while not over:
        actions.append(int(network(observation).argmax()))
        observation, _, terminated, truncated, _ = env.step(actions[-1])
        over = terminated or truncated
    clock = Clock()
    for _ in range(episodes):
        env.reset(seed=0)
        for action in actions:
            env.step(action)
    return episodes * len(actions), *clock.read()


def served_steps(client, network):
    """A first generation of copies of one controller. In CartPole, a return counts steps."""
    copies = {"start_from": [network] * 100, "algorithm": {"population": 100}}
    outcome, run = cladon_run(client, {"task": "gym"}, 0, stop={"generations": 0}, **copies)
    steps = run.population["fitness"].mean() * run.evaluations + run.arrays["returns"].sum()
    return steps, outcome.wall, outcome.cpu


def compare(name, ours, theirs):
    """An unsolved run counts with the budget that it used."""
    print(name)
    rows = []
    for who, outcomes in (("Cladon", ours), ("neat-python", theirs)):
        solved, evaluations, wall, cpu = np.array(outcomes, float).T
        rates = evaluations.sum() / wall.sum(), evaluations.sum() / cpu.sum()
        rows.append(row := np.array([*np.median([evaluations, wall, cpu], axis=1), *rates]))
        print(
            f"  {who:12} solved {solved.sum():2.0f} of {len(solved)}; medians {row[0]:6,.0f}"
            f" evaluations, {row[1]:.2f} s ({row[2]:.2f} s CPU); {row[3]:,.0f} evaluations a second"
            f" ({row[4]:,.0f} a CPU second)"
        )
    ratio = rows[0] / rows[1]
    record(f"{name}, solved runs/s", 1 / rows[0][1], "neat-python", 1 / rows[1][1])
    record(f"{name}, evaluations/s", rows[0][3], "neat-python", rows[1][3])
    print(
        f"  ratio        {ratio[0]:.2f} of the evaluations, {ratio[1]:.2f} of the time"
        f" ({ratio[2]:.2f} CPU), {ratio[3]:.1f} times the rate ({ratio[4]:.1f} CPU)",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--only-cartpole", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    pin(cores=1)
    with service(tasks=["benchmarks.problems"]) as (client, _):
        for task in (problems.xor, {"task": "gym"}):  # loads the compiled code and Gymnasium
            cladon_run(client, task, 0, goal=0, stop={"generations": 2})
        for task, goal, budget, peer in (
            (problems.xor, problems.XOR_SOLVED, XOR_BUDGET, peer_xor),
            (
                problems.classification,
                problems.CLASSIFIED,
                CLASSIFICATION_BUDGET,
                peer_classification,
            ),
        ):
            if options.only_cartpole:
                break
            stop = {"fitness": goal, "evaluations": budget}
            ours = [cladon_run(client, task, seed, goal, stop=stop)[0] for seed in seeds]
            compare(task.__name__, ours, [peer(seed) for seed in seeds])
        ours, runs = zip(*(cladon_run(client, {"task": "gym"}, s) for s in seeds), strict=True)
        compare("CartPole-v1", ours, theirs := [peer_cartpole(seed) for seed in seeds])
        stopped = statistics.median(run.history["seconds"][-1] for run in runs)
        print(
            f"  Cladon stops, confirmed, after {stopped:.2f} s and before its test:"
            f" {stopped / statistics.median(outcome.wall for outcome in theirs):.2f} of the time"
        )
        print("  Cladon's test returns:", *(f"{run.metrics['mean_return']:.0f}" for run in runs))
        network = max(runs, key=lambda run: run.metrics["mean_return"]).network
        served = served_steps(client, network)
    (steps, wall, cpu), (bare, bare_wall, bare_cpu) = served, bare_steps(network)
    print(
        f"Steps a second: {steps / wall:,.0f} ({steps / cpu:,.0f} CPU), beside the bare"
        f" environment's {bare / bare_wall:,.0f} ({bare / bare_cpu:,.0f} CPU):"
        f" {steps / wall / (bare / bare_wall):.2f} ({steps / cpu / (bare / bare_cpu):.2f} CPU)"
    )
    observation = np.zeros(4, np.float32)
    calls = timeit.repeat(lambda: network(observation), timer=time.process_time, number=100_000)
    print(f"One call of {network}: {10 * statistics.median(calls):.2f} microseconds of CPU")


if __name__ == "__main__":
    main()
