"""Every score that a run reports is one that its champion earns on a fresh task."""

import re

import pytest

import cladon
from cladon.protocol.audit import AuditRequest
from cladon.protocol.messages import Job
from cladon.workers.clock import clock
from tests.cluster import Cluster, until
from tests.offline import Offline
from tests.service import unsound

TASKS = ["tests.service.unsound"]
SMALL = {"algorithm": {"population": 20}, "stop": {"generations": 10}}


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("audited")) as cluster:
        cluster.serve()
        cluster.add_worker(tasks=TASKS)
        yield cluster


def run(cluster, name, /, generations=10, **options):
    return cluster.run(
        {"task": {"name": name, **options}, **SMALL}, stop={"generations": generations}
    )


def scores_in(error):
    return [float(text) for text in re.findall(r"-?\d[\d.e-]*\d", error.partition("\n")[0])]


@pytest.mark.parametrize("source", ["numpy", "random", "numba", "torch", "unseeded"])
def test_chance_from_a_global_generator_gives_the_run_of_a_task_declared_noisy(audited, source):
    found, declared = (run(audited, "Lucky", source=source, declared=d) for d in (None, True))
    assert (found.digest, found.best_fitness) == (declared.digest, declared.best_fitness)
    assert found.history["evaluations"].tolist() == declared.history["evaluations"].tolist()
    assert (found.reproducible, len(found.notes), declared.notes) == (True, 1, [])
    assert found.best_fitness == pytest.approx(unsound.xor(found.network) + 0.5, abs=0.2)


@pytest.mark.parametrize("declared", [None, False, True])
@pytest.mark.parametrize("source", ["entropy", "own", "late", "module"])
def test_chance_that_cannot_be_seeded_gives_a_true_mean_and_is_not_reproducible(
    audited, source, declared
):
    found = run(audited, "Lucky", source=source, declared=declared)
    assert found.status == "finished", found.error
    assert found.best_fitness == pytest.approx(unsound.xor(found.network) + 0.5, abs=0.3)
    assert "the seed doesn't control" in found.not_reproducible_because[0]


@pytest.mark.parametrize("source", ["numpy", "entropy"])
def test_a_rare_stroke_of_luck_is_not_reported_as_fitness(audited, source):
    found = run(audited, "Lucky", generations=30, source=source, chance=0.01)
    assert found.best_fitness == pytest.approx(unsound.xor(found.network), abs=0.15)


def test_a_generator_of_the_tasks_own_is_noticed_even_if_no_score_shows_it(audited):
    found = run(audited, "Lucky", source="own", chance=1e-9)
    assert (found.status, found.notes) == ("finished", [])
    assert "a generator of its own" in found.not_reproducible_because[0]


def test_one_global_draw_for_a_whole_batch_is_seeded_for_each_network(audited):
    first, second = run(audited, "LuckyBatch"), run(audited, "LuckyBatch")
    assert (first.digest, first.reproducible) == (second.digest, True)
    assert first.best_fitness == pytest.approx(unsound.xor(first.network) + 0.5, abs=0.2)


def test_chance_that_shows_late_keeps_the_population_and_confirms_a_new_champion(audited):
    experiment = {"task": "lucky_once_good", **SMALL, "stop": {"generations": 150}}
    found = audited.run(experiment)
    assert (found.status, found.generations, found.plan.task.noisy) == ("finished", 150, True)
    assert found.best_fitness == pytest.approx(unsound.xor(found.network), abs=0.005)
    assert "scored again in generation" in found.not_reproducible_because[0]
    assert found.history["generation"].tolist() == list(range(151))


@pytest.mark.parametrize(("source", "repeats"), [("space", True), ("own", False)])
def test_an_environment_is_seeded_where_it_can_be_and_else_says_so(audited, source, repeats):
    options = {"env": f"Gusty-{source}-v0", "max_steps": 50, "test_episodes": 2}
    first, second = (run(audited, "gym", generations=2, **options) for _ in range(2))
    assert (first.status, first.reproducible) == ("finished", repeats)
    assert (first.digest == second.digest) == repeats


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("Running", {}, "in Running.outputs_seen."),
        ("Running", {"declared": True}, "in Running.outputs_seen."),
        ("ageing", {}, "in evaluated."),
        ("gym", {"env": "Normalized-v0", "max_steps": 200}, "in NormalizeObservation.obs_rms"),
        ("against_the_record", {}, "Evaluations change RECORD."),
        ("Tournament", {}, "ask and tell loop"),
        ("Drawn", {"source": "unseeded"}, "The set-up draws on chance"),
    ],
)
def test_a_task_that_cannot_be_put_right_is_stopped_early_with_both_scores_and_the_cause(
    audited, name, options, cause
):
    found = run(audited, name, generations=10**6, **options)
    assert (found.status, found.reproducible) == ("failed", False)
    assert cause in found.error
    assert "Traceback" not in found.error
    assert len(re.findall(r"scor(?:ed|es) -?\d|and -?\d", found.error)) == 2


def test_a_run_that_fails_its_audit_reports_what_its_champion_earns(audited):
    found = run(audited, "Running")
    assert found.best_fitness == pytest.approx(found.network([1, 1])[0] / 2)


def test_state_that_lies_outside_python_shows_as_a_drifting_mean(audited, tmp_path):
    found = run(audited, "AgeingElsewhere", path=str(tmp_path / "count"))
    assert found.status == "failed"
    assert "more than chance explains" in found.error


@pytest.mark.parametrize("source", ["numpy", "torch"])
def test_a_set_up_that_draws_from_a_global_generator_is_the_same_every_time(audited, source):
    first, second = (run(audited, "Drawn", source=source) for _ in range(2))
    assert (first.status, first.digest, first.reproducible) == ("finished", second.digest, True)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_changed_data_is_refused_on_resume_and_the_run_can_go_on_either_way(
    audited, tmp_path, noise
):
    (data := tmp_path / "data").write_text("0.5")
    experiment = {"task": {"name": "Fit", "path": str(data), "noise": noise}, **SMALL}
    study, whole = (audited.client.submit(experiment, stop={"generations": n}) for n in (10, 15))
    (before,), (whole,) = study.wait().runs, whole.wait().runs
    earned = -abs(before.network([1, 1])[0] + 0.5)

    data.write_text("-0.5")
    (refused,) = study.extend(generations=15).wait().runs
    assert (refused.status, refused.digest) == ("failed", before.digest)
    assert "rescore=True" in refused.error
    assert scores_in(refused.error) == pytest.approx([0, -1], abs=0.15)
    assert refused.best_fitness == pytest.approx(earned, abs=5 * noise + 1e-12)

    data.write_text("0.5")
    (restored,) = study.resume().wait().runs
    assert (restored.digest, restored.best_fitness) == (whole.digest, whole.best_fitness)
    assert (restored.reproducible, restored.error) == (True, None)

    data.write_text("-0.5")
    assert study.resume(audit=True).wait().status == "failed"
    (moved,) = study.resume(rescore=True).wait().runs
    assert (moved.status, moved.generations, moved.reproducible) == ("finished", 15, False)
    (moved,) = study.extend(generations=40).wait().runs
    assert moved.best_fitness > -0.2
    assert moved.best_fitness == pytest.approx(
        -abs(moved.network([1, 1])[0] + 0.5), abs=noise + 1e-12
    )


def test_running_a_finished_folder_again_checks_it_against_the_data_of_today(tmp_path):
    (data := tmp_path / "data").write_text("0.5")
    options = {"task": {"path": str(data)}, "state": tmp_path / "state", "workers": 1, **SMALL}
    first = cladon.run(unsound.Fit, **options).best
    data.write_text("-0.5")
    with pytest.raises(cladon.RunError, match="data or code has changed"):
        cladon.run(unsound.Fit, **options)
    assert first.best_fitness == -abs(first.network([1, 1])[0] - 0.5)
    assert first.population["fitness"].max() == first.best_fitness


def test_a_rescoring_in_which_everything_fails_loses_nothing(audited, tmp_path):
    (data := tmp_path / "data").write_text("0.5")
    study = audited.client.submit({"task": {"name": "Fit", "path": str(data)}, **SMALL}).wait()
    before = study.best
    history = before.history["best_fitness"][:10].tolist()
    data.write_text("0.75")  # with which it passes its trial, and then always fails
    assert study.resume(rescore=True).wait().status == "failed"
    data.write_text("0.5")
    after = study.resume().wait().best
    assert (after.best_fitness, after.generations) == (before.best_fitness, 10)
    assert after.history["best_fitness"][:10].tolist() == history


def test_a_sound_task_that_fails_on_some_new_seeds_resumes(audited):
    study = audited.client.submit({"task": "Brittle", **SMALL}).wait()
    for generations in (11, 12, 13):
        assert study.extend(generations=generations).wait().status == "finished"


def test_rounding_in_a_loss_near_zero_stops_no_run_even_after_a_resume(audited):
    study = audited.client.submit({"task": "SinglePrecision", "stop": {"generations": 60}}).wait()
    found = study.extend(generations=62).wait().best
    assert (found.status, found.notes, found.best_fitness > -1e-4) == ("finished", [], True)


def test_runs_that_wait_for_an_audit_stay_finished_through_a_command(cluster, tmp_path):
    (data := tmp_path / "data").write_text("0.5")
    experiment = {"task": {"name": "Fit", "path": str(data)}, "replicates": 2, **SMALL}
    cluster.serve()
    worker = cluster.add_worker(tasks=TASKS)
    study = cluster.client.submit(experiment).wait()
    worker.terminate()
    cluster.wait_for_workers(0)
    assert study.resume(audit=True).counts == {"queued": 2}
    assert cladon.open(cluster.state).counts == {"finished": 2}
    assert study.pause().counts == {"finished": 2}
    assert study.resume(audit=True).cancel().counts == {"finished": 2}


def test_an_audit_of_a_finished_run_leaves_it_as_it_was(audited, tmp_path):
    (data := tmp_path / "data").write_text("0.5")
    study = audited.client.submit({"task": {"name": "Fit", "path": str(data)}, **SMALL}).wait()
    before = study.to_json()
    assert study.resume(audit=True).wait().to_json() == before


def test_rounding_passes_between_platforms_and_a_real_difference_does_not(cluster):
    cluster.serve()
    worker = cluster.add_worker(tasks=TASKS)
    studies = [
        cluster.client.submit({"task": {"name": "Rounded", "chaotic": chaotic}, **SMALL}).wait()
        for chaotic in (False, True)
    ]
    worker.terminate()
    worker.wait()
    other = ["tests.service.other_platform"]
    worker = cluster.add_worker(tasks=TASKS + other, env={"ERROR": "1e-7"})
    for study in studies:
        (found,) = study.extend(generations=12).wait().runs
        assert found.status == "finished", found.error
        assert found.not_reproducible_because == ["its workers ran on different platforms"]
    worker.terminate()
    worker.wait()
    cluster.add_worker(tasks=TASKS + other, env={"ERROR": "0.5"})
    assert "has changed" in studies[0].extend(generations=14).wait().runs[0].error


def test_passing_errors_change_no_digest(audited):
    flaky, sound = (run(audited, "Flaky", chance=chance) for chance in (0.1, 0))
    assert (flaky.digest, flaky.failed_evaluations, flaky.reproducible) == (sound.digest, 0, True)


def test_a_run_with_passing_errors_beside_lasting_ones_is_not_called_reproducible(audited):
    flaky, sound = (run(audited, "Flaky", chance=chance, above=0.6) for chance in (0.2, 0))
    assert (flaky.reproducible, sound.reproducible) == (False, True)
    assert sound.failed_evaluations > 0


def test_audits_change_no_digest_or_budget_and_add_under_a_hundredth(audited, tmp_path):
    experiment = {"task": {"name": "Counted", "log": str(tmp_path / "log")}}
    found = audited.run(experiment, stop={"generations": 100})
    task = {"log": str(tmp_path / "offline")}
    offline = Offline(unsound.Counted, found.seed, task=task, stop={"generations": 100}).evolve()
    assert (found.digest, found.evaluations) == (offline.digest(), 10_100)
    log = until(lambda: (text := (tmp_path / "log").read_text()).count(".") > 10_100 and text)
    assert log.count(".") < 10_200
    assert log.count("S") <= 3


def test_an_audits_batch_gets_the_time_limit_for_each_of_its_networks():
    allowed = {}

    class Timed(cladon.Task):
        inputs, outputs = 2, 1

        def evaluate(self, networks, seeds):
            allowed[len(networks)] = clock.read().allowed
            return cladon.Scores([0] * len(networks))

    offline = Offline(Timed, **SMALL)
    rows, request = offline.evolve().state.population.slice(0, 4), AuditRequest(other_seeds=9)
    plan = offline.plan.model_dump_json()
    job = Job(lease=1, kind="audit", plan=plan, rows=rows, timeout=10, audit=request)
    assert offline.jobs.perform(job).reply.verdict.finding == "sound"
    assert (allowed[1], allowed[3] >= 30, allowed[9] >= 90) == (10, True, True)
