import numpy as np
import pytest

from tests.cluster import Cluster


def faulty(fault, every, population=20, generations=3, **task):
    return {
        "task": {"name": "Faulty", "fault": fault, "every": every, **task},
        "objectives": ["modular-diversity", "behavioral-diversity"],
        "algorithm": {"population": population},
        "stop": {"generations": generations},
    }


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("inf", "returned NaN, infinity"),
        ("raise", "ZeroDivisionError: the task's own error"),
        ("length", "fitness must have shape (1,), not (0,)"),
    ],
)
def test_genomes_that_fail_rank_last_and_are_counted(service, fault, message):
    run, expected = service.run(faulty(fault, 5)), service.run(faulty("nan", 5))
    assert (run.status, run.evaluations, run.digest) == ("finished", 80, expected.digest)
    assert 5 < run.failed_evaluations == expected.failed_evaluations < 30
    assert np.isfinite(run.population["scores"]).all()
    assert message in run.error


@pytest.mark.parametrize(("fault", "message"), [("crash", "died (status 7)"), ("hang", "timeout")])
def test_a_poisonous_genome_alone_is_marked_and_the_worker_comes_back(service, fault, message):
    small = {"every": 6, "population": 6, "generations": 0}
    expected = service.run(faulty("nan", **small))
    run = service.run(faulty(fault, **small, timeout=1))
    assert (run.status, run.digest) == ("finished", expected.digest)
    assert run.failed_evaluations == expected.failed_evaluations > 0
    assert message in run.error
    assert run.reproducible == (fault != "hang")


@pytest.mark.parametrize(
    ("fault", "message"), [("raise", "the task's own error"), ("setup", "the data is missing")]
)
def test_a_task_that_always_fails_ends_its_run_alone_with_its_traceback(service, fault, message):
    treatments = {"bad": {}, "good": {"task": {"fault": "none"}}}
    study = service.client.submit(faulty(fault, 1), treatments=treatments).wait()
    bad, good = study.runs
    assert (study.status, bad.status, good.status) == ("failed", "failed", "finished")
    assert message in bad.error
    assert "tests/tasks.py" in bad.error
    assert bad.evaluations <= 20


def test_a_broken_worker_changes_nothing(service, cluster):
    cluster.serve()
    cluster.add_worker(tasks=Cluster.TEST_TASKS, env={"BROKEN_WORKER": "1"})
    cluster.add_worker(tasks=Cluster.TEST_TASKS)
    cluster.wait_for_workers(2)
    experiment = faulty("none", 1, generations=10)
    run = cluster.run(experiment)
    assert (run.digest, run.failed_evaluations) == (service.run(experiment).digest, 0)
    assert "worker set aside" in cluster.log()


def test_findings_that_cannot_be_stored_fail_the_run_by_name(service):
    run = service.run(faulty("text", 1))
    assert (run.status, run.generations) == ("failed", 3)
    assert "The array words must hold real numbers" in run.error
