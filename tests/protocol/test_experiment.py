import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cladon
from cladon.protocol import limits
from cladon.protocol.algorithms import SteadyState
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.plan import replicate_seed
from cladon.protocol.reading import read_experiment, read_runnable
from cladon.protocol.tasks import Retina
from tests.cluster import ROOT

TASK = '\n[task]\nname = "retina"\n'


def settings(experiment, treatment="default"):
    experiment = read_experiment(experiment)
    return experiment.settings(treatment, experiment.task_of(treatment).describe())


def test_a_task_name_alone_gets_the_papers_settings():
    found = settings({"task": {"name": "retina"}})
    assert (found.algorithm.name, found.algorithm.population) == ("nsga2", 1000)
    assert (found.encoding.hidden, found.stop.generations) == ([8, 4, 2], 25_000)


def test_a_treatment_merges_tables_key_by_key_and_replaces_lists():
    experiment = {
        "task": "retina",
        "objectives": ["q-modularity"],
        "stop": {"generations": 5, "fitness": 1},
        "treatments": {"A": {}, "B": {"objectives": [], "stop": {"generations": 9}}},
    }
    a, b = settings(experiment, "A"), settings(experiment, "B")
    assert ([o.name for o in a.objectives], a.stop.generations) == (["q-modularity"], 5)
    assert (b.objectives, b.stop.generations, b.stop.fitness) == ([], 9, 1)


def test_the_default_budget_gives_way_to_another_but_not_to_a_fitness():
    assert settings({"task": "retina", "stop": {"evaluations": 1e9}}).stop.generations is None
    assert settings({"task": "retina", "stop": {"fitness": 2}}).stop.generations == 25_000


def test_typed_objects_dicts_and_numpy_values_mean_the_same():
    typed = cladon.Experiment(task=Retina(), algorithm=SteadyState(lag=2), seed=3)
    plain = {"task": "retina", "algorithm": {"name": "steady-state", "lag": np.int64(2)}, "seed": 3}
    assert read_experiment(typed) == read_experiment(plain)
    assert settings(typed).algorithm.population == 1000


def test_neighbouring_seeds_share_no_replicate():
    assert len({replicate_seed(seed, k) for seed in range(30) for k in range(30)}) == 900


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            TASK + "[algorithm]\npopulaton = 5",
            'algorithm.populaton is not a setting. Did you mean "p',
        ),
        ("population = 5" + TASK, "population is not a setting. It belongs in [algorithm]."),
        (TASK + "seed = 5", "task.seed is not a setting. It belongs at the top"),
        (TASK + "[algorithm]\nlag = 2", 'It belongs in [algorithm] with name = "steady-state".'),
        (TASK + '[algorithm]\npopulation = "9"', 'population must be a whole number, not "9".'),
        (TASK + "[algorithm]\npopulation = true", "population must be a whole number, not true."),
        (TASK + "[algorithm]\npopulation = 1", "algorithm.population must be at least 2, not 1."),
        (TASK + "[algorithm]\npopulation = 1e9", "algorithm.population must be at most 100000"),
        (TASK + '[algorithm]\nname = "nsga-2"', 'algorithm.name can\'t be "nsga-2". Did you mean'),
        (TASK + 'variant = "odd"', 'task.variant must be "modular" or "non-modular", not "odd".'),
        (TASK + "[stop]\nfitness = nan", "stop.fitness must be a finite number, not NaN."),
        (TASK + "[stop]\nevaluations = 10", "the first generation alone takes 1000"),
        (TASK + "[stop]\ngenerations = 2027-01-01", "stop.generations must be a whole number"),
        (TASK + "[encoding]\nhidden = [9999, 9999]", "encoding.hidden allows 100,069,992 links"),
        (TASK + "[encoding]\nweights = [1, 0]", "encoding.weights must rise"),
        ('objectives = ["modular_diversity"]' + TASK, 'Did you mean "modular-diversity"?'),
        ('objectives = "q-modularity"' + TASK, "objectives must be a list"),
        ('objectives = ["q-modularity", "q-modularity"]' + TASK, "objectives[1] repeats"),
        (
            'objectives = [{name = "q-modularity", probability = 25}]' + TASK,
            "objectives[0].probability must be at most 1",
        ),
        (
            'objectives = [{name = "user-modularity", modules = [[0], [8]]}]' + TASK,
            "objectives[0].modules names neuron 8, but the task's inputs number 8",
        ),
        (
            TASK + "[treatments.A.algorithm]\npopulaton = 5",
            "treatments.A.algorithm.populaton is not a setting",
        ),
        (TASK + "[treatments.A]\nseed = 5", "treatments.A.seed can't be set in a treatment"),
        ("replicates = 9999" + TASK + "[treatments.A]\n[treatments.B]", "makes 19,998 runs"),
        ("[task]\nnmae = 'retina'", 'task.nmae is not a setting. Did you mean "name"?'),
        ("", "task is missing"),
        (
            "[task\nname = 1",
            "isn't valid TOML: Expected ']' at the end of a table declaration (at line 1",
        ),
        ("#" * (limits.EXPERIMENT_BYTES + 1), "past the limit of 1,048,576 bytes"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    path = tmp_path / "retina.toml"
    path.write_text(text)
    with pytest.raises(InputError) as raised:
        read_runnable(path)
    assert str(raised.value).startswith(f"{path}: ")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples").glob("*.toml")), ids=lambda p: p.name
)
def test_an_example_reads_the_same_as_windows_saves_it_and_as_json(tmp_path, example):
    clean = read_experiment(example)
    windows, as_json = tmp_path / "windows.toml", tmp_path / "same.json"
    windows.write_text(example.read_text(), encoding="utf-8-sig", newline="\r\n")
    as_json.write_text(json.dumps(clean.model_dump()), encoding="utf-8-sig")
    assert read_experiment(windows).model_dump() == clean.model_dump()
    assert read_experiment(as_json).model_dump() == clean.model_dump()


WORDS = st.sampled_from(
    [
        "name",
        "task",
        "objectives",
        "encoding",
        "algorithm",
        "stop",
        "treatments",
        "retina",
        "layered",
        "hyperneat",
        "neat",
        "hidden",
        "steady-state",
        "user-modularity",
        "modules",
        "population",
        "lag",
        "step",
        "generations",
        "substrate",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2**70) | st.floats() | st.text(max_size=3) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@given(
    st.sampled_from(["task", "objectives", "encoding", "algorithm", "stop"]), VALUES, st.booleans()
)
def test_any_document_is_accepted_or_explained(key, value, in_treatment):
    change = {"treatments": {"A": {key: value}}} if in_treatment else {key: value}
    try:
        experiment = read_experiment({"task": "retina"} | change)
    except InputError as error:
        assert str(error).endswith((".", "?"))  # noqa: PT017
    else:
        assert read_experiment(json.loads(experiment.model_dump_json())) == experiment


def test_a_population_that_no_checkpoint_could_hold_is_refused_but_can_still_be_read():
    wide = {"task": "retina", "encoding": {"continuous": True, "hidden": [40, 20]}}
    read_runnable(wide, algorithm={"population": 40_000})
    with pytest.raises(InputError, match="200,000 individuals at a time, with 9,152 bytes"):
        read_runnable(wide, algorithm={"population": 100_000})
    assert settings(wide | {"algorithm": {"population": 100_000}}).algorithm.population == 100_000


@pytest.mark.parametrize("behavior", [None, {"kind": "floats", "length": 600}])
def test_behaviour_vectors_count_towards_a_checkpoint(behavior):
    task = Description(inputs=100, outputs=100, behavior=behavior)
    experiment = read_experiment(
        {"task": "own", "objectives": ["behavioral-diversity"], "algorithm": {"population": 10**5}},
        encoding={"name": "neat", "initial_density": 0},
    )
    with pytest.raises(InputError, match="too large to save"):
        experiment.settings("default", task).check_bulk(task)


@pytest.mark.parametrize("task", ["gym", {"name": "gym", "env": "Acrobot-v1", "max_steps": 9}])
def test_a_task_without_a_name_sets_options_of_the_experiments_own(tmp_path, task):
    (tmp_path / "x.json").write_text(json.dumps({"task": task}))
    for source in ({"task": task}, tmp_path / "x.json"):
        own, changed, other = (
            read_experiment(source, **changes).task_of("default")
            for changes in ({}, {"task": {"max_steps": 5}}, {"task": {"name": "retina"}})
        )
        assert (changed.env, changed.max_steps, other) == (own.env, 5, Retina())
