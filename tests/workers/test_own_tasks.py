import random
import time
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import cladon
from cladon.workers.catalog import Catalog
from tests.offline import JobFailedError, Offline

SMALL = {"algorithm": {"population": 20}, "stop": {"generations": 4}}


@cladon.task(inputs=2, outputs=1, modules=[[0], [1]])
def rich(net, bits=False):
    out = net([[0, 1], [1, 0], [1, 1]])
    behavior = out > 0 if bits else out
    named = {"calm": -abs(out).sum(), "spread": np.ptp(out)}
    return cladon.Result(out[0], objectives=named, behavior=behavior, metrics={"first": out[0, 0]})


@pytest.mark.parametrize("kind", ["bits", "floats"])
def test_a_trial_finds_the_behaviour_and_the_objectives_that_a_run_can_choose(kind):
    objectives = ["spread", "behavioral-diversity", "user-modularity", "q-modularity"]
    run = Offline(rich, task={"bits": kind == "bits", "repeats": 2}, objectives=objectives, **SMALL)
    task, evolution = run.plan.task, run.evolve()
    assert (task.behavior.kind, task.behavior.length) == (kind, 3)
    assert (task.objectives, task.noisy) == (["calm", "spread"], False)
    population, metrics = evolution.state.population, run.finalize(evolution).metrics
    assert (population["scores"][:, 1] == population["objectives"][:, 1]).all()
    assert population["scores"][:, 2].min() > 0
    assert metrics["first"] == evolution.best_fitness
    assert metrics["spread"] == evolution.state.champion["scores"][0, 1]


FAULTS = {
    "raise": (lambda: 1 / 0, "ZeroDivisionError"),
    "exit": (lambda: exit(3), "SystemExit: 3"),
    "nan": (lambda: np.nan, "returned nan as its fitness"),
    "infinity": (lambda: -np.inf, "returned -inf as its fitness"),
    "none": (lambda: None, "returned None as its fitness"),
    "masked": (lambda: np.ma.masked, "returned nan as its fitness"),
    "masked mean": (lambda: np.ma.masked_all(1), "returned nan as its fitness"),
    "complex": (lambda: np.complex128(1), "as its fitness, which must be one number"),
    "time": (lambda: np.timedelta64(1, "ns"), "as its fitness, which must be one number"),
    "masked behaviour": (lambda: cladon.Result(1, behavior=np.ma.masked_all(2)), "finite numbers"),
    "text": (lambda: "1.0", "returned '1.0' as its fitness"),
    "array": (lambda: np.ones(2), "an array of shape (2,) as its fitness"),
    "behaviour": (lambda: cladon.Result(1, behavior=[np.nan] * 2), "bools or finite numbers"),
    "length": (lambda: cladon.Result(1, behavior=[1, 2, 3]), "of length 3, but of 2"),
    "objective": (lambda: cladon.Result(1, behavior=[1, 2], objectives={"a": 1}), "['a'], but []"),
}


@cladon.task(inputs=1, outputs=1)
def faulty(net, fault, above):
    out = net([1])[0]
    return FAULTS[fault][0]() if out > above else cladon.Result(out, behavior=[out, 0])


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_result_ranks_last_is_counted_and_is_explained(fault):
    run = Offline(faulty, task={"fault": fault, "above": 0.9}, **SMALL)
    evolution = run.evolve()
    assert 0 < evolution.state.failed < evolution.evaluations
    assert evolution.best_fitness <= 0.9
    assert FAULTS[fault][1] in run.errors[0]


@pytest.mark.parametrize(
    "kind", [Fraction, Decimal, np.longdouble, np.float16, lambda x: np.ma.array([[x]]), np.array]
)
def test_any_real_number_is_a_fitness(kind):
    half = cladon.task(inputs=1, outputs=1)(lambda net: kind(0.5))
    assert Offline(half, **SMALL).evolve().best_fitness == 0.5


@pytest.mark.parametrize(
    "mask",
    [
        np.ma.masked_greater,
        lambda out, most: [np.ma.masked if one > most else one for one in out],
        lambda out, most: [None if one > most else Fraction(one) for one in out],
    ],
)
def test_a_masked_score_in_a_batch_fails_like_nan(mask):
    class Masking(cladon.Task):
        inputs = outputs = 1

        def evaluate(self, networks, seeds):
            out = np.array([net([1])[0] - 2 for net in cladon.each_network(networks)])
            return cladon.Scores(mask(out, -1.5))

    evolution = Offline(Masking, **SMALL).evolve()
    assert (evolution.state.failed > 0, evolution.best_fitness <= -1.5) == (True, True)


@pytest.mark.parametrize("fault", ["raise", "none"])
def test_a_task_that_always_fails_shows_its_own_frames_alone(fault):
    with pytest.raises(JobFailedError) as raised:
        Offline(faulty, task={"fault": fault, "above": -2})
    assert FAULTS[fault][1] in str(raised.value)
    assert ("test_own_tasks.py" in str(raised.value)) == (fault == "raise")
    assert "scoring.py" not in str(raised.value)


def test_a_trial_network_that_hangs_makes_way_for_the_next():
    calls = []

    @cladon.task(inputs=1, outputs=1, version="1")
    def slow_at_first(net):
        calls.append(1)
        time.sleep(100 if len(calls) == 1 else 0)
        return cladon.Result(0, behavior=[True])

    assert Offline(slow_at_first, task={"timeout": 0.5}).plan.behavior.length == 1


def test_a_noisy_task_repeats_even_when_it_draws_from_the_global_generators():
    @cladon.task(inputs=1, outputs=1, noisy=True)
    def careless(net):
        return net([random.random()])[0] + np.random.rand()  # noqa: NPY002

    assert len({Offline(careless, **SMALL).evolve().digest() for _ in range(2)}) == 1


class Batched(cladon.Task):
    outputs = 1
    set_ups = 0

    def setup(self, size=2):
        self.inputs = size
        Batched.set_ups += 1

    def evaluate(self, networks, seeds):
        out = np.array([net(np.ones(self.inputs)) for net in cladon.each_network(networks)])
        return cladon.Scores(out[:, 0], behavior=out, objectives={"low": -out[:, 0]})


def test_a_class_is_set_up_once_with_its_options_and_scores_whole_batches():
    before = Batched.set_ups
    run = Offline(Batched, task={"size": 5}, objectives=["low"], **SMALL)
    scores = run.evolve().state.population["scores"]
    assert (run.plan.task.inputs, Batched.set_ups) == (5, before + 1)
    assert (scores[:, 0] == -scores[:, 1]).all()


PLANES = [
    {"name": "in", "role": "input", "positions": [[0, 0], [1, 0], [2, 0]]},
    {"name": "out", "role": "output", "positions": [[0, 1]], "sources": ["in"]},
]


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        (Batched, {"task": {"sise": 3}}, 'task.sise is not a setting. Did you mean "size"?'),
        (faulty, {}, "task.fault is missing"),
        (rich, {"encoding": {"name": "hyperneat", "substrate": PLANES}}, "has 3 neurons in pl"),
        (rich, {"objectives": [{"name": "user-modularity", "modules": [[2]]}]}, "inputs number 2"),
    ],
)
def test_a_mistake_is_refused_before_any_evaluation(task, changes, message):
    with pytest.raises((JobFailedError, cladon.InputError)) as raised:
        Offline(task, **changes)
    assert message in str(raised.value)


def test_a_wrong_declaration_is_refused_where_it_is_written():
    with pytest.raises(cladon.InputError, match="len isn't a task yet"):
        cladon.run(len)
    with pytest.raises(cladon.InputError, match="needs its network's size"):
        cladon.task(len)
    with pytest.raises(cladon.InputError, match=r"len\.inputs must be at least 1, not 0"):
        cladon.task(inputs=0, outputs=1)(len)
    with pytest.raises(cladon.InputError, match='A built-in task is called "retina"'):
        cladon.task(inputs=1, outputs=1, name="retina")(len)


SCRIPT = """
import cladon
@cladon.task(inputs=1, outputs=1)
def mine(net):
    return net([7])[0]
"""


def test_an_installed_package_offers_its_tasks_by_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "shipped.py").write_text(SCRIPT)
    (info := tmp_path / "shipped-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shipped\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[cladon.tasks]\nmaze = shipped:mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "maze" in Catalog([]).offers
    run = Offline({"task": "maze"}, **SMALL)
    assert run.plan.task.version.startswith("code ")
    assert run.evolve().generation == 4


def test_a_task_too_wide_to_probe_runs_unless_an_objective_needs_the_probe():
    wide = cladon.task(inputs=784, outputs=26)(lambda net: 0)
    assert Offline(wide, **SMALL).plan.sampled_columns.keys() == {"id", "q", "modules"}
    with pytest.raises(cladon.InputError, match="101,920 bits, and the limit is 100,000"):
        Offline(wide, objectives=["behavioral-diversity"], **SMALL)


@pytest.mark.parametrize(
    ("modules", "message"), [([[0], [5]], "names neuron 5"), ([[0, 1], [1]], "neuron 1 twice")]
)
def test_a_tasks_own_modules_are_checked(modules, message):
    with pytest.raises((cladon.InputError, JobFailedError), match=message):
        Offline(cladon.task(inputs=2, outputs=1, modules=modules)(lambda net: 0), **SMALL)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda net: cladon.Result(0, metrics={"label": "good"}), "'good' as its metric label"),
        (lambda net: cladon.Result(0, objectives=[1, 2]), "objectives must be a dict"),
    ],
)
def test_unusable_results_are_refused_before_evolution(score, message):
    with pytest.raises(JobFailedError, match=message):
        Offline(cladon.task(inputs=2, outputs=1)(score), **SMALL)


@pytest.mark.parametrize("encoding", ["neat", "hyperneat"])
def test_a_task_that_needs_memory_keeps_it_under_another_encoding(encoding):
    defaults = {"encoding": {"dynamics": "recurrent"}}
    remembers = cladon.task(inputs=1, outputs=1, defaults=defaults)(lambda net: 0)
    settings = Offline(remembers, encoding=encoding, **SMALL).plan.settings
    assert settings.encoding.dynamics == "recurrent"


def test_a_class_with_its_own_constructor_is_told_to_use_setup():
    class Mine(cladon.Task):
        inputs = outputs = 1

        def __init__(self, rows=10):
            self.rows = rows

    with pytest.raises(cladon.InputError, match="Rename it to setup"):
        Catalog([Mine])
