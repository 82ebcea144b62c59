"""Studies through a real coordinator and real workers."""

import signal

import numpy as np
import pytest

import cladon
from cladon.workers.tasks.retina import MODULAR_TARGETS, PATTERNS
from tests.cluster import Cluster, until

ALGORITHMS = {
    "task": "retina",
    "objectives": ["modular-diversity", {"name": "connection-cost", "probability": 0.25}],
    "algorithm": {"population": 60},
    "stop": {"generations": 12},
    "treatments": {
        "nsga2": {},
        "lag": {"algorithm": {"name": "steady-state", "step": 7, "lag": 4}},
        "sampled": {"objectives": []},
    },
}
SMALL = {"algorithm": {"population": 30}, "stop": {"generations": 3}}


def outcome(study):
    assert study.status == "finished"
    histories = [
        {k: v.tobytes() for k, v in r.history.items() if k != "seconds"} for r in study.runs
    ]
    return [(run.digest, run.champion, run.reproducible) for run in study.runs], histories


def test_one_seed_gives_one_result_with_one_worker_or_three_and_with_batches_of_one(
    service, cluster
):
    expected = outcome(service.client.submit(ALGORITHMS).wait())
    assert len({digest for digest, *_ in expected[0]}) == 3
    for options in ((), ("--batch-size", 1)):
        cluster.serve(*options)
        if not options:
            for _ in range(3):
                cluster.add_worker()
        cluster.wait_for_workers(3)
        assert outcome(cluster.client.submit(ALGORITHMS).wait()) == expected
        assert all(worker["evaluations"] for worker in cluster.client.workers())
        cluster.coordinator.terminate()
        assert cluster.coordinator.wait() == 0


def test_modular_diversity_solves_the_retina_with_a_champion_that_really_does(service):
    experiment = {"task": "retina", "objectives": ["modular-diversity"], "replicates": 2}
    study = service.client.submit(experiment, stop={"generations": 1500, "fitness": 1}).wait()
    run = study.best
    assert run.best_fitness == 1
    assert run.evaluations == 1000 * (run.generations + 1)
    assert (run.network(PATTERNS)[:, 0] == np.where(MODULAR_TARGETS, 1, -1)).all()
    assert run.history["best_fitness"][-1] == run.front["fitness"][0] == 1
    assert len(run.front) < len(run.population) == 1000


def test_replicates_share_their_seed_across_treatments_and_start_in_that_order(service):
    treatments = {"A": {}, "same": {}, "B": {"objectives": ["q-modularity"]}}
    study = service.client.submit({"task": "retina", **SMALL}, replicates=2, treatments=treatments)
    runs = study.wait().runs
    assert [(r.replicate, r.treatment) for r in runs] == [
        (k, t) for k in (0, 1) for t in treatments
    ]
    assert [run.seed for run in runs] == [runs[0].seed] * 3 + [runs[3].seed] * 3
    assert runs[0].digest == runs[1].digest not in (runs[2].digest, runs[3].digest)
    started = [line for line in service.log().splitlines() if "run started" in line][-6:]
    assert all(run.id in line for run, line in zip(runs, started, strict=True))


def test_every_statistic_is_recorded_even_when_no_objective_needs_it(service):
    history = service.run({"task": "retina", **SMALL}, stop={"generations": 25}).history
    assert history["generation"].tolist() == list(range(26))
    for name, values in history.items():
        sampled = name.endswith(("_q", "_distance", "_diversity"))
        present = history["generation"][np.isfinite(values)].tolist()
        assert present == ([0, 10, 20, 25] if sampled else list(range(26))), name


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"algorithm": {"name": "steady-state", "population": 30}}, "without lag"),
        ({"stop": {"seconds": 0.2}}, "by the clock"),
    ],
)
def test_a_result_says_why_it_is_not_reproducible(service, changes, reason):
    run = service.run({"task": "retina", **SMALL} | changes)
    assert (run.status, run.reproducible) == ("finished", False)
    assert reason in run.not_reproducible_because[0]


def test_a_workers_own_task_is_described_evolved_and_finalised(service):
    objectives = ["behavioral-diversity", {"name": "user-modularity", "modules": [[0], [1]]}]
    run = service.run({"task": "Faulty", **SMALL}, objectives=objectives)
    assert (run.plan.task.inputs, run.settings.encoding.hidden) == (2, [3])
    assert run.metrics["links"] >= len(run.champion["links"])
    assert run.arrays["answers"][0] == run.network([-1, -1])[0]


def test_repeats_average_trials(service):
    once, often = (
        service.run(
            {"task": {"name": "Dice", "noisy": True, "repeats": n}, **SMALL},
            stop={"generations": 0},
        )
        for n in (1, 100)
    )
    doubt = [run.best_fitness - run.assured_fitness for run in (once, often)]
    assert doubt[1] < 0.2 * doubt[0]
    assert often.best_fitness == pytest.approx(0.5, abs=0.03)


def test_a_short_study_overtakes_a_long_one_and_cancelling_keeps_what_was_found(service):
    long = service.client.submit({"task": "Sleepy", "algorithm": {"population": 20}}, replicates=5)
    until(lambda: long.refresh().runs[0].evaluations)
    assert long.counts == {"running": 2, "queued": 3}
    assert service.run({"task": "retina", **SMALL}).status == "finished"
    assert long.cancel().counts == {"cancelled": 5}
    assert long.runs[0].champion["nodes"]
    assert long.runs[4].champion is None
    assert cladon.open(service.state, long.id).counts == {"cancelled": 5}


def test_a_run_waits_for_a_worker_and_says_for_which_task(cluster):
    cluster.serve()
    study = cluster.client.submit({"task": "Dice", **SMALL})
    assert (study.status, study.runs[0].waiting_for) == ("queued", "Dice")
    cluster.add_worker(tasks=Cluster.TEST_TASKS)
    assert (study.wait().status, study.runs[0].waiting_for) == ("finished", None)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_restarted_coordinator_finishes_with_the_same_digest_for_a_waiting_client(
    service, cluster, ending
):
    experiment = {"task": "Sleepy", "algorithm": {"population": 10}, "stop": {"generations": 15}}
    cluster.serve()
    cluster.add_worker(tasks=Cluster.TEST_TASKS)
    files = [(cluster.state / name).read_text() for name in ("client.json", "worker.json")]
    study, restarted = cluster.client.submit(experiment), False
    for _ in study.watch():
        if study.runs[0].generations >= 2 and not restarted:
            cluster.coordinator.send_signal(ending)
            cluster.coordinator.wait()
            if ending == signal.SIGINT:
                assert 2 <= cladon.open(cluster.state).runs[0].generations < 15
            restarted = cluster.serve()
    assert files == [(cluster.state / name).read_text() for name in ("client.json", "worker.json")]
    unbroken = service.run(experiment, task={"name": "Sleepy", "seconds": 0})
    assert (study.runs[0].digest, study.runs[0].evaluations) == (unbroken.digest, 160)
