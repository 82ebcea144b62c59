import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cladon.server import checkpoint
from cladon.server.evolution.history import History, Samples, is_recorded, is_sampled
from cladon.server.evolution.loop import Evolution
from tests.oracles.selection import distance
from tests.plans import retina_evaluator, retina_plan

NSGA2 = {"name": "nsga2", "population": 24}
LAGGED = {"name": "steady-state", "population": 24, "step": 5, "lag": 3}
FREE = {"name": "steady-state", "population": 24, "step": 5}
OBJECTIVES = ["modular-diversity", {"name": "behavioral-diversity", "probability": 0.5}]


def evolve(plan, chaos=None):
    """To the end. With `chaos`, results come shuffled, split and twice, and restarts lose some."""
    evolution, evaluator = Evolution(plan), retina_evaluator(plan)
    out, generations = [], []
    while not evolution.finished:
        for rows in evolution.ask(processes=3):
            cut = chaos.integers(len(rows)) if chaos else 0
            out += [part for part in (rows.slice(0, cut), rows.slice(cut, len(rows))) if len(part)]
        results = evaluator.evaluate(out.pop(chaos.integers(len(out)) if chaos else 0))[0]
        generations += evolution.tell(results)
        if chaos and chaos.random() < 0.2:
            generations += evolution.tell(results)
        if chaos and chaos.random() < 0.1:
            saved = checkpoint.dump(evolution.state, Samples())
            evolution, out = Evolution(plan, checkpoint.load(saved)[0]), []
    return evolution, generations


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([NSGA2, LAGGED]))
def test_order_batches_repeats_and_restarts_leave_the_digest_alone(seed, algorithm):
    plan = retina_plan(seed, algorithm=algorithm, objectives=OBJECTIVES, stop={"generations": 6})
    assert evolve(plan, np.random.default_rng(seed))[0].digest() == evolve(plan)[0].digest()


def test_another_seed_gives_another_digest():
    plans = (retina_plan(seed, algorithm=NSGA2, stop={"generations": 1}) for seed in (1, 2))
    assert len({evolve(plan)[0].digest() for plan in plans}) == 2


@pytest.mark.parametrize("algorithm", [NSGA2, LAGGED, FREE])
@pytest.mark.parametrize(
    ("stop", "evaluations"),
    [({"generations": 0}, 24), ({"generations": 4}, 120), ({"evaluations": 101}, 101)],
)
def test_a_run_ends_on_its_exact_budget(algorithm, stop, evaluations):
    plan = retina_plan(algorithm=algorithm, stop=stop)
    evolution, generations = evolve(plan, np.random.default_rng(0))
    assert evolution.state.folded == evolution.state.bred == evaluations
    assert [generation.number for generation in generations] == list(range(evaluations // 24))
    assert len(set(evolution.state.population["id"])) == 24


def test_a_run_ends_in_the_generation_that_reaches_its_fitness():
    evolution, generations = evolve(retina_plan(algorithm=NSGA2, stop={"fitness": 0.8}))
    best = [generation.champion["fitness"][0] for generation in generations]
    assert best == sorted(best)
    assert best[-2] < 0.8 <= best[-1]
    assert evolution.state.champion_since == evolution.generation == len(best) - 1


def test_the_champion_is_the_fittest_and_then_the_best_in_the_second_objective():
    plan = retina_plan(algorithm=NSGA2, objectives=["q-modularity"], stop={"generations": 20})
    for generation in evolve(plan)[1]:
        best = max(generation.population["scores"].tolist())
        assert generation.champion["scores"].tolist() == [best]


@pytest.mark.parametrize(("algorithm", "folds"), [(LAGGED, 0), (FREE, 5)])
def test_only_a_lag_makes_a_step_wait_for_older_ones(algorithm, folds):
    plan = retina_plan(algorithm=algorithm)
    evolution, evaluator = Evolution(plan), retina_evaluator(plan)
    evolution.tell(evaluator.evaluate(*evolution.ask())[0])
    steps = evolution.ask(processes=2)
    assert len(steps) == algorithm.get("lag", 4)
    evolution.tell(evaluator.evaluate(steps[-1])[0])
    assert evolution.state.folded == 24 + folds
    assert len(evolution.ask(processes=2)) == bool(folds)


def test_history_stays_small_and_samples_only_recorded_generations():
    recorded = [generation for generation in range(25_001) if is_recorded(generation)]
    sampled = [generation for generation in range(25_001) if is_sampled(generation)]
    assert (len(recorded), len(sampled)) == (2051, 152)
    assert set(sampled) < set(recorded)


def test_the_statistics_are_the_same_whether_measured_with_fitness_or_afterwards():
    rich = retina_plan(algorithm=NSGA2, objectives=["q-modularity"], stop={"generations": 10})
    evolution, (*_, last) = evolve(rich)
    rows = []
    for plan in (rich, retina_plan(algorithm=NSGA2)):
        history = History(plan, evolution.as_sent)
        history.record(last, seconds=1)
        for sample in history.ask():
            history.tell(retina_evaluator(plan).measure(sample))
        rows.append(history.unsaved[10])

    population = last.population
    labels, bits = population["modules"][:, :8].tolist(), np.unpackbits(population["behavior"], 1)
    halves, pairs = [0] * 4 + [1] * 4, 24 * 23
    assert rows[0] == rows[1]
    assert rows[0] == pytest.approx(
        {
            "evaluations": 264,
            "seconds": 1,
            "best_fitness": population["fitness"].max(),
            "median_fitness": np.median(population["fitness"]),
            "champion_q": last.champion["q"][0],
            "mean_q": population["q"].mean(),
            "champion_distance": distance(halves, list(last.champion["modules"][0, :8])),
            "mean_distance": np.mean([distance(halves, own) for own in labels]),
            "modular_diversity": sum(distance(a, b) for a in labels for b in labels) / pairs,
            "behavioral_diversity": (bits[:, None] != bits).sum() / pairs,
        }
    )


@pytest.mark.parametrize("algorithm", [LAGGED, FREE])
@pytest.mark.parametrize("budget", [39, 99])
def test_a_run_that_stopped_at_its_fitness_with_steps_out_can_go_on(algorithm, budget):
    plan = retina_plan(algorithm=algorithm, stop={"evaluations": budget, "fitness": 2})
    evolution, evaluator = Evolution(plan), retina_evaluator(plan)
    evolution.tell(evaluator.evaluate(*evolution.ask())[0])
    first, *rest = (evaluator.evaluate(rows)[0] for rows in evolution.ask(processes=2))
    for results in (*rest[1:], first.with_columns({"fitness": np.full(5, 2.0)}), rest[0]):
        evolution.tell(results)
    assert evolution.finished

    evolution = Evolution(
        retina_plan(algorithm=algorithm, stop={"evaluations": budget}), evolution.state
    )
    evolution.catch_up()
    while steps := evolution.ask():
        for rows in steps:
            evolution.tell(evaluator.evaluate(rows)[0])
    assert evolution.state.folded == budget
