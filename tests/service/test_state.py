"""Commands that change a study, and the folder that keeps them."""

import filecmp
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import cladon
from cladon.networks.development import development
from cladon.protocol.reading import read_experiment
from cladon.protocol.revision import with_stop
from cladon.server.evolution.variation import variation
from tests.cluster import command, until
from tests.service.tasks import TASKS, logged

STATES = Path(__file__).parent / "states"


def test_a_paused_study_stays_paused_through_a_kill_and_resumes_to_the_same_digest(cluster, calm):
    cluster.serve()
    cluster.add_worker(tasks=TASKS)
    study = cluster.client.submit(logged(12, seconds=0.01), replicates=3)
    until(lambda: study.refresh().runs[0].generations)
    paused = study.pause().to_json()
    assert study.counts == {"paused": 3}
    cluster.coordinator.kill()
    cluster.coordinator.wait()
    cluster.serve()
    cluster.wait_for_workers(1)
    assert study.refresh().to_json() == paused
    assert command("resume", study.id, "--connect", cluster.state).returncode == 0
    expected = calm.client.submit(logged(12), replicates=3).wait()
    assert [run.digest for run in study.wait().runs] == [run.digest for run in expected.runs]


def test_an_extended_run_is_the_one_that_had_the_later_stop_all_along(calm):
    study = calm.client.submit(logged(3)).wait()
    assert command("extend", study.id, "--generations", 8, "--connect", calm.state).returncode == 0
    (run,), expected = study.wait().runs, calm.run(logged(8))
    assert (run.status, run.evaluations, run.digest) == ("finished", 108, expected.digest)
    assert run.history["best_fitness"].tolist() == expected.history["best_fitness"].tolist()
    assert (run.settings.stop.generations, run.reproducible) == (8, True)


@pytest.mark.parametrize(("generations", "reproducible"), [(5, True), (7, False)])
def test_a_noisy_run_extended_from_between_contests_is_not_reproducible(
    calm, generations, reproducible
):
    experiment = {"task": {"name": "Dice", "noisy": True}, "algorithm": {"population": 12}}
    study = calm.client.submit(experiment, stop={"generations": generations}).wait()
    (run,) = study.extend(generations=12).wait().runs
    fresh = calm.run(experiment, stop={"generations": 12})
    assert run.reproducible == (run.evaluations == fresh.evaluations) == reproducible


def test_a_run_is_not_reproducible_while_its_experiment_stops_short_of_it(calm):
    study = calm.client.submit(logged(6)).wait()
    (run,) = study.revise(logged(2)).wait().runs
    assert (run.generations, run.reproducible) == (6, False)
    assert "ended under another stop" in run.not_reproducible_because[0]
    assert study.revise(logged(6)).runs[0].reproducible
    lowered = logged(6) | {"stop": {"generations": 6, "fitness": run.best_fitness - 1}}
    assert not study.revise(lowered).runs[0].reproducible
    (run,) = study.revise(logged(8)).wait().runs
    assert (run.digest, run.reproducible) == (calm.run(logged(8)).digest, True)


@pytest.mark.parametrize("lag", [3, None])
def test_a_run_that_reached_its_fitness_goes_on_only_once_that_is_lifted(calm, lag):
    algorithm = {"name": "steady-state", "population": 12, "step": 2, "lag": lag}
    experiment = logged(30) | {"task": "Scrambled", "algorithm": algorithm}
    study = calm.client.submit(experiment, stop={"generations": 30, "fitness": 0.97}).wait()
    assert study.runs[0].generations < 30
    with pytest.raises(cladon.InputError, match=r"each has reached stop\.fitness"):
        study.extend(generations=40)
    (run,) = study.extend(fitness=None).wait(timeout=100).runs
    assert (run.status, run.evaluations) == ("finished", 12 * 31)
    assert lag is None or run.digest == calm.run(experiment).digest


def test_a_noisy_run_whose_mean_passes_its_target_unconfirmed_can_be_extended(calm):
    experiment = {"task": {"name": "Dice", "noisy": True}, "algorithm": {"population": 12}}
    study = calm.client.submit(experiment, stop={"generations": 2, "fitness": 0.9}).wait()
    (run,) = study.to_status()["runs"]
    target = (run["assured_fitness"] + run["best_fitness"]) / 2
    assert target < run["best_fitness"]
    assert study.extend(generations=4, fitness=target).wait(timeout=100).runs[0].generations > 2


def test_only_the_stop_of_a_study_can_change(calm):
    study = calm.client.submit(logged(2)).wait()
    with pytest.raises(cladon.InputError, match=r"algorithm\.population was 12, and is now 13"):
        study.revise(logged(4, population=13))
    with pytest.raises(cladon.InputError, match='Did you mean "generations"'):
        study.extend(generation=4)
    with pytest.raises(cladon.InputError, match="the new stop's own keys"):
        study.extend(stop={"generations": 4})
    assert study.revise(logged(4)).wait().runs[0].generations == 4


def test_running_a_folder_again_under_a_later_stop_extends_it(tmp_path, calm):
    small = {"task": "retina", "algorithm": {"population": 10}}
    first, second = (
        cladon.run(small, stop={"generations": count}, state=tmp_path, workers=1)
        for count in (2, 5)
    )
    assert first.id == second.id
    assert second.best.digest == calm.run(small, stop={"generations": 5}).digest


def test_of_two_studies_that_differ_only_in_name_a_run_resumes_its_own(cluster):
    small = {"task": "retina", "algorithm": {"population": 10}, "stop": {"generations": 1}}
    cluster.serve()
    ids = [cluster.client.submit(small, name=name).pause().id for name in ("one", "other")]
    cluster.coordinator.terminate()
    cluster.coordinator.wait()
    assert cladon.run(small, name="other", state=cluster.state, workers=1).id == ids[1]
    assert cladon.open(cluster.state, ids[0]).name == "one"


def test_one_key_makes_one_study(calm):
    first, again = (calm.client.submit(logged(1), key="ключ 1") for _ in range(2))
    assert first.id == again.id != calm.client.submit(logged(1), key="ключ 2").id
    assert [study["id"] for study in calm.client.studies()].count(first.id) == 1
    with pytest.raises(cladon.InputError, match="from another experiment: seed was 1"):
        calm.client.submit(logged(1), key="ключ 1", seed=2)
    with pytest.raises(cladon.InputError, match="its stop differs"):
        calm.client.submit(logged(2), key="ключ 1")


def test_deleting_a_running_study_removes_it_and_no_other(calm):
    kept = calm.run(logged(1))
    study = calm.client.submit(logged(10**6), replicates=4)
    until(lambda: study.refresh().runs[0].generations)
    assert command("delete", study.id, "--yes", "--connect", calm.state).returncode == 0
    assert study.id not in [other["id"] for other in calm.client.studies()]
    with closing(sqlite3.connect(calm.state / "cladon.sqlite")) as db:
        for table in ("history", "checkpoints"):
            runs = {run for (run,) in db.execute(f"SELECT run FROM {table}")}
            assert kept.id in runs
            assert not runs & {run.id for run in study.runs}


def test_a_backup_of_a_running_coordinator_resumes_elsewhere(cluster, calm):
    study = calm.client.submit(logged(40, seconds=0.005))
    until(lambda: study.refresh().runs[0].generations)
    study.pause().resume()
    assert command("backup", cluster.state, "--state", calm.state).returncode == 0
    assert [path.name for path in cluster.state.iterdir()] == ["cladon.sqlite"]
    assert command("backup", cluster.state, "--state", calm.state).returncode == 2
    cluster.serve()
    cluster.add_worker(tasks=TASKS)
    assert cluster.client.study(study.id).wait().best.digest == study.wait().best.digest


def test_what_alters_no_result_can_change_in_a_study(calm):
    study = calm.client.submit(logged(2)).wait()
    (run,) = study.revise(logged(4, timeout=30, device="cpu") | {"name": "renamed"}).wait().runs
    assert (study.name, run.settings.task.timeout, run.reproducible) == ("renamed", 30, True)
    assert run.digest == calm.run(logged(4)).digest


def truncate(path):
    path.write_bytes(path.read_bytes()[:10_000])


def scramble(path):
    content = path.read_bytes()
    path.write_bytes(content[:4096] + b"\x55" * (len(content) - 4096))


def renumber(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (truncate, "is damaged"),
        (scramble, "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: path.write_text("notes\n" * 999), "is damaged"),
        (renumber, "has format 99"),
    ],
)
def test_a_damaged_store_is_named_and_left_as_it_is(tmp_path, damage, message):
    path = Path(shutil.copy(STATES / "format-1" / "cladon.sqlite", tmp_path))
    damage(path)
    before = path.read_bytes()
    served = command("serve", "--state", tmp_path)
    assert served.returncode == 2
    assert f"{path} {message}" in served.stderr
    with pytest.raises(cladon.InputError, match=message):
        cladon.open(tmp_path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("state", sorted(STATES.glob("format-*")), ids=lambda path: path.name)
def test_a_state_folder_of_every_format_opens_whole_and_resumes(cluster, state):
    shutil.copytree(state, cluster.state)
    expected = json.loads((state / "expected.json").read_text())
    for name, runs in expected.items():
        for run, known in zip(cladon.open(cluster.state, name).runs, runs, strict=True):
            assert known.items() <= run.to_json().items()
            if run.evaluations:
                assert run.history["generation"][-1] == run.generations
                assert (
                    run.history["best_fitness"][-1] == run.front["fitness"][0] == run.best_fitness
                )
                assert run.network([1] * 8).shape == (1,)

    cluster.serve()
    cluster.add_worker()
    for name in expected:
        study = cluster.client.study(name)
        before = study.runs
        last = max(run.generations for run in before) + 3
        after = study.extend(generations=last).resume().wait(timeout=200).runs
        assert {(run.status, run.generations) for run in after} == {("finished", last)}
        assert all(
            b.best_fitness >= (a.best_fitness or 0) for a, b in zip(before, after, strict=True)
        )


def test_a_users_task_from_format_1_opens_unchanged_and_goes_on_as_it_would_have(cluster):
    """The folder and the figures are 0.3.0's, whose versions and layers' spacing were others."""
    stored = STATES / "own-task-format-1"
    shutil.copytree(stored, cluster.state)
    expected = json.loads((stored / "expected.json").read_text())
    run = cladon.open(cluster.state).best
    assert (run.champion, run.settings.encoding.spacing) == (expected["champion"], "retina")
    assert filecmp.cmp(cluster.state / "cladon.sqlite", stored / "cladon.sqlite", shallow=False)
    cluster.serve()
    cluster.add_worker(tasks=TASKS)
    run = cluster.client.study("own").extend(generations=15).wait().best
    assert run.digest == expected["digest_at_15"]
    assert run.population["cost"].tolist() == expected["costs_at_15"]


@pytest.mark.parametrize(
    ("task", "places"), [("Logged", [-1.5, -0.5, 0.5, 1.5]), ("retina", [-2, -1, 1, 2])]
)
def test_only_the_retina_has_its_spacing(calm, task, places):
    plan = calm.run(logged(0), task=task, encoding={"hidden": [4]}).plan
    positions = development(plan)(variation(plan).create(1, np.random.default_rng(0))).positions
    assert positions[positions[:, 1] == 1, 0].tolist() == places


def test_lifting_a_limit_overrides_the_tasks_default_but_leaves_a_budget():
    experiment = read_experiment({"task": "retina", "stop": {"generations": 50_000}})
    task = experiment.task_of("default").describe()
    task = task.model_copy(update={"defaults": task.defaults | {"stop": {"fitness": 1}}})
    assert experiment.settings("default", task).stop.fitness == 1
    assert with_stop(experiment, {"fitness": None}).settings("default", task).stop.fitness is None
    with pytest.raises(cladon.InputError, match="must keep one of generations"):
        with_stop(experiment, {"generations": None})
