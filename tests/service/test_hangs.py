"""Tasks that hang or leak stop no other study, and no run waits in silence."""

import json
import urllib.request
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from cladon.protocol.connection import ClientFile
from tests.browser import Tab, chromium
from tests.cluster import Cluster, alive, command, until
from tests.service import unruly

RETINA = {"task": "retina", "algorithm": {"population": 20}, "stop": {"generations": 3}}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One worker with one process, so that a hang holds all there is."""
    with Cluster(tmp_path_factory.mktemp("hangs")) as cluster:
        cluster.serve("--worker-timeout", 1.5, "--plugin", "tests.service.short_limits")
        cluster.worker = psutil.Process(cluster.add_worker(tasks=["tests.service.unruly"]).pid)
        assert cluster.run(RETINA).status == "finished"
        yield cluster


def own(name, population=10, generations=0, **options):
    return {
        "task": {"name": name, **options},
        "algorithm": {"population": population},
        "stop": {"generations": generations},
    }


def line_of(comment):
    lines = Path(unruly.__file__).read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if line.endswith(comment))


def health(cluster):
    with urllib.request.urlopen(f"{ClientFile.read(cluster.state).url}/healthz") as answer:
        return json.load(answer)


def test_a_hang_is_shown_everywhere_with_its_line_and_other_studies_go_on(served, one_hang):
    study = served.client.submit(own("Sticky", how="gil", timeout=1000, **one_hang))
    (reason,) = until(lambda: study.refresh().waiting)
    assert f"unruly.py, line {line_of('# the line')}, in score" in reason
    assert "ended after 1000 s" in reason
    assert served.run(RETINA).status == "finished"
    assert health(served) == {"status": "ok", "waiting": ["slow task"]}
    for arguments in ([], [study.id]):
        assert reason in command("status", *arguments, "--connect", served.state).stdout
    with chromium() as browser:
        page = Tab(browser).page
        page.goto(served.client.dashboard())
        page.click(f"a[href='#{study.id}']")
        expect(page.locator("#waiting")).to_have_text(reason)

    (run,) = study.resume(timeout=0.3).wait(timeout=100).runs
    assert (run.status, run.settings.task.timeout, run.waiting) == ("finished", 0.3, None)
    assert run.failed_evaluations == 1
    assert health(served) == {"status": "ok"}
    until(lambda: len(list(filter(alive, served.worker.children()))) == 1)


def test_a_set_up_that_hangs_is_shown_and_stops_no_other_study(served):
    study = served.client.submit(own("Sticky", how="setup"))
    (reason,) = until(lambda: study.refresh().waiting)
    assert f"line {line_of('# the line of the set-up')}, in setup" in reason
    assert served.run(RETINA).status == "finished"
    study.cancel()


@pytest.fixture(scope="module")
def one_hang(served):
    """Options under which the worst of the first population hangs, and no other."""
    fitness = sorted(served.run(own("Sticky", population=30, below=-9)).population["fitness"])
    return {"population": 30, "below": (fitness[0] + fitness[1]) / 2}


def test_a_batch_that_hangs_loses_only_the_genome_at_fault(served, one_hang):
    hung = served.run(own("StickyBatch", timeout=0.3, **one_hang))
    assert (hung.status, hung.failed_evaluations) == ("finished", 1)


def test_the_default_limit_ends_a_hang_and_spares_a_slow_evaluation(served, one_hang, tmp_path):
    slow = served.run(own("Sticky", seconds=0.5, **one_hang))
    assert (slow.failed_evaluations, slow.seconds > 1) == (0, True)
    hung = served.run(own("Sticky", log=str(tmp_path / "log"), **one_hang))
    assert (tmp_path / "log").read_text() == "last words"
    assert (hung.status, hung.failed_evaluations, hung.reproducible) == ("finished", 1, False)
    assert "took over 3 s" in hung.error
    assert f"line {line_of('# the line')}" in hung.error


@pytest.mark.parametrize("of", ["files", "memory"])
def test_a_process_that_a_task_has_exhausted_is_replaced_and_no_genome_is_blamed(served, of):
    leaky = served.client.submit(own("Leaky", population=20, generations=10, of=of))
    other = served.client.submit(RETINA, stop={"generations": 200})
    (leaky,), (other,) = leaky.wait().runs, other.wait().runs
    assert (other.status, other.failed_evaluations) == ("finished", 0)
    assert (leaky.status, leaky.failed_evaluations) == ("finished", 0)
    for process in served.worker.children():
        process.kill()  # its limits would reach the next test
    assert leaky.digest == served.run(own("Leaky", population=20, generations=10, of="")).digest


def test_a_process_whose_device_has_failed_is_replaced_and_no_genome_is_blamed(served, tmp_path):
    run = served.run(own("BrokenDevice", generations=5, mark=str(tmp_path / "pid")))
    assert (run.status, run.failed_evaluations) == ("finished", 0)
    until(lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize(("how", "status"), [("exit", 7), ("raise", 1), ("return", 0)])
def test_a_tasks_forked_child_exits_as_it_would_in_a_script(served, how, status):
    run = served.run(own("forking", population=4, how=how))
    assert (run.status, run.failed_evaluations) == ("finished", 0)
    assert run.best_fitness == unruly._xor(run.network) + status


def test_a_task_is_set_up_about_once_for_each_of_many_runs(served, tmp_path):
    log = tmp_path / "setups"
    studies = [served.client.submit(own("Heavy", generations=30, log=str(log))) for _ in range(24)]
    assert {study.wait().status for study in studies} == {"finished"}
    assert len(log.read_text().split()) <= 2 * 24 + 4  # the second is for the last audit


def test_a_runs_task_is_freed_when_the_run_ends(served, tmp_path):
    log = tmp_path / "setups"
    served.run(own("Heavy", log=str(log)))
    process = psutil.Process(int(log.read_text().split()[-1]))
    before = process.memory_info().rss
    served.client.submit(own("Heavy", log=str(log), megabytes=100), replicates=4).wait()
    until(lambda: process.memory_info().rss < before + 50e6, seconds=20)
