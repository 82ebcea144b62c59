"""State folders written straight through the store, with whatever history a test wants."""

import dataclasses

import numpy as np

from cladon.protocol.plan import Plan
from cladon.protocol.reading import read_experiment
from cladon.protocol.status import queued_run, study_status
from cladon.protocol.table import Table
from cladon.server import checkpoint
from cladon.server.evolution.history import Samples, is_recorded, is_sampled
from cladon.server.evolution.loop import State
from cladon.server.store import Checkpoint, Store

HOSTILE = '=1+1<img src=x onerror="alert(1)">$\\frac$../&'


@dataclasses.dataclass
class Made:
    """Its fitness rises evenly from `start`, and reaches `fitness` in generation `since`.

    With `assured` it is a run of a noisy task, which evaluates each individual twice.
    """

    generations: int = 100
    fitness: float = 1.0
    since: int = 50
    q: float = 0.3
    distance: float = 0.0
    status: str = "finished"
    error: str | None = None
    metrics: dict = dataclasses.field(default_factory=dict)
    arrays: dict = dataclasses.field(default_factory=dict)
    start: float = 0.5
    assured: float | None = None


def write_study(folder, treatments, /, **experiment):
    """`treatments` gives each name a `Made` for each replicate, or None for one still queued."""
    replicates = len(next(iter(treatments.values())))
    written = {
        "name": "made",
        "task": "retina",
        "replicates": replicates,
        "objectives": ["q-modularity"],
        "stop": {"generations": 100},
        "treatments": {name: {} for name in treatments},
    }
    experiment, store = read_experiment(written | experiment), Store(folder, create=True)
    id = f"{len(store.studies()):08x}"
    runs = [
        queued_run(f"{id}-{replicate}-{index}", name, replicate, replicate, "retina")
        for replicate in range(replicates)
        for index, name in enumerate(treatments)
    ]
    store.add_study(study_status(id, experiment.name, "2027-01-01T00:00:00Z", runs), experiment)
    for run in runs:
        if made := treatments[run["treatment"]][run["replicate"]]:
            task = experiment.task_of(run["treatment"]).describe()
            task = task.model_copy(update={"noisy": made.assured is not None})
            plan = Plan(settings=experiment.settings(run["treatment"], task), task=task, seed=1)
            store.save(*_saved(run, plan, made))
    store.close()
    return id


def _saved(run, plan, made):
    rng, history = np.random.default_rng(run["replicate"]), {}
    size = plan.settings.algorithm.population
    for generation in filter(is_recorded, range(made.generations)):
        history[generation] = _row(made, generation, size, is_sampled(generation))
    history[made.generations] = last = _row(made, made.generations, size, True)
    scores = rng.random((size, 1 + len(plan.settings.objectives))) * made.fitness
    state = State(population=Table({"fitness": scores[:, 0], "scores": scores}))
    status = run | {
        "status": made.status,
        "progress": 1.0,
        "generations": made.generations,
        "evaluations": last["evaluations"],
        "best_fitness": made.fitness,
        "best_generation": made.since,
        "statistics": last,
        "digest": "0" * 64,
        "metrics": made.metrics,
        "error": made.error,
    }
    if made.assured is not None:
        status["assured_fitness"] = made.assured
    saved = checkpoint.dump(state, Samples())
    return [status], Checkpoint(plan, saved, _CHAMPION, made.arrays, history)


def _row(made, generation, size, sampled):
    risen = min(1, generation / made.since)
    fitness = made.fitness if risen == 1 else made.start + (made.fitness - made.start) * risen
    each = size if made.assured is None else 2 * size
    row = {"evaluations": each * (generation + 1), "seconds": generation / 100}
    row |= dict.fromkeys(["best_fitness", "median_fitness"], fitness)
    if sampled:
        row |= dict.fromkeys(["champion_q", "mean_q", "modular_diversity"], made.q * risen)
        row |= dict.fromkeys(["champion_distance", "mean_distance"], made.distance)
        row["behavioral_diversity"] = 10 * made.q
    return row


_CHAMPION = {
    "format": 1,
    "nodes": [
        *({"id": f"i{k}", "role": "input", "module": k // 4} for k in range(8)),
        {"id": "o0", "role": "output", "module": 0, "bias": 0, "activation": "tanh", "gain": 1},
    ],
    "links": [{"source": f"i{k}", "target": "o0", "weight": (-1) ** k} for k in range(8)],
}
