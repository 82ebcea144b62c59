"""Every objective, algorithm, encoding and task, in small and large populations."""

from benchmarks.rig import finish, peak_megabytes, service
from benchmarks.scaling.tasks import Rows
from benchmarks.scaling.timing import heading, microseconds, row, sized

POPULATIONS, GENERATIONS = (20, 1000, 20_000), (500, 50, 5)
FOUR = ["modular-diversity", "behavioral-diversity", "connection-cost"]
MODDIV = {"objectives": FOUR[:1]}
CHANCES = [{"name": name, "probability": 0.25} for name in ("q-modularity", "connection-cost")]
RETINA = {
    "Fitness alone": {},
    "Modular diversity": MODDIV,
    "With behavioural diversity, three objectives": {"objectives": FOUR[:2]},
    "With connection cost, four": {"objectives": FOUR},
    "User modularity": {"objectives": ["user-modularity"]},
    "Q with probability 0.25": {"objectives": CHANCES[:1]},
    "Q and cost, each with probability 0.25": {"objectives": CHANCES},
    "Modular diversity, and cost with probability 0.25": {"objectives": [FOUR[0], CHANCES[1]]},
    "Steady state, modular diversity": MODDIV | {"algorithm": {"name": "steady-state"}},
    "Continuous layers, modular diversity": MODDIV | {"encoding": {"continuous": True}},
    "Graphs, modular diversity": MODDIV | {"encoding": {"name": "neat"}},
    "HyperNEAT, modular diversity": MODDIV | {"encoding": {"name": "hyperneat"}},
    "NEAT, fitness alone": {"encoding": {"name": "neat"}, "algorithm": {"name": "neat"}},
}
# Each with its largest population, since 20,000 of the slowest would take an hour.
TASKS = {
    "Your own, 256 rows": ({"name": "Rows"}, 20_000),
    "CartPole": ({"name": "gym", "max_steps": 50}, 20_000),
    "Hexapod in MuJoCo": ({"name": "hexapod", "engine": "mujoco"}, 20_000),
    "Hexapod in PyBullet": ({"name": "hexapod"}, 1000),
    "MNIST, CNN direct": ({"name": "mnist", "mode": "direct"}, 20_000),
    "MNIST, CNN features": ({"name": "mnist"}, 1000),
    "MNIST, dense features": ({"name": "mnist", "substrate": "dense"}, 1000),
}


def selection():
    heading("Retina: microseconds an evaluation, in a population of", POPULATIONS)
    with service() as (client, _):
        for name, case in RETINA.items():
            finish(client, sized(case, 20, 2))  # compiles
            sizes = zip(POPULATIONS, GENERATIONS, strict=True)
            row(name, [microseconds(client, sized(case, *size)) for size in sizes])


def tasks():
    """From the end of generation 0, which leaves out setting up and the champion's final test."""
    heading("Microseconds an evaluation, in a population of", POPULATIONS)
    with service(tasks=[Rows]) as (client, _):
        finish(client, sized({"task": "Rows"}, 20, 2))
        for name, (task, largest) in TASKS.items():
            costs = {}
            for population in (size for size in POPULATIONS if size <= largest):
                generations = max(1, largest // 10 // population)
                history = finish(client, sized({"task": task}, population, generations)).history
                spent, done = (history[k][-1] - history[k][0] for k in ("seconds", "evaluations"))
                costs[population] = 1e6 * spent / done
            row(name, map(costs.get, POPULATIONS))


def memory():
    heading("Peak MB of coordinator and worker, in a population of", POPULATIONS)
    for name in ("With connection cost, four", "Graphs, modular diversity"):
        peaks = []
        for population in POPULATIONS:
            with service() as (client, launcher):
                finish(client, sized(RETINA[name], population, 20))
                peaks.append(sum(map(peak_megabytes, launcher.children.values())))
        row(name, peaks)
