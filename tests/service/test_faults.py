"""Workers and coordinators that die, freeze and dawdle."""

import asyncio
import signal
import time
from collections import Counter

import aiohttp
import psutil
import pytest

import cladon
from cladon.protocol.connection import ClientFile
from tests.cluster import alive, until
from tests.service import chaos
from tests.service.tasks import TASKS, logged

AUDITED = 5  # evaluations in the audit that ends a short run


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def test_chaos_leaves_the_digest_alone(cluster, calm):
    study, events = chaos.endure(cluster, events=len(chaos.EVENTS), seed=3)
    assert events.keys() == set(chaos.EVENTS)
    assert study.status == "finished"
    assert chaos.outcome(study) == chaos.outcome(chaos.undisturbed(calm, study))


def test_a_graph_run_survives_five_kills_with_its_digest_and_unique_ids(cluster, calm):
    changes = {
        "objectives": [],
        "encoding": "neat",
        "algorithm": {"name": "neat", "population": 20},
    }
    cluster.serve()
    cluster.add_worker(tasks=TASKS)
    study = cluster.client.submit(logged(10**6, seconds=0.002), **changes)
    for _ in range(5):
        # Pausing writes a checkpoint, so that each kill comes after one and loses some work.
        for _ in range(2):
            saved = study.pause().runs[0].generations
            study.resume()
            until(lambda saved=saved: study.refresh().runs[0].generations > saved)
        cluster.coordinator.kill()
        cluster.coordinator.wait()
        cluster.serve()
    generations = study.pause().runs[0].generations + 3
    (run,) = study.extend(generations=generations).resume().wait().runs
    assert run.digest == calm.run(logged(generations), **changes).digest
    assert len(set(run.population["id"])) == 20
    assert run.history["generation"].tolist() == list(range(generations + 1))


def test_a_kill_in_mid_generation_repeats_only_the_last_five_seconds(cluster, tmp_path):
    log = tmp_path / "evaluations"
    cluster.serve()
    cluster.add_worker(tasks=TASKS)
    study = cluster.client.submit(logged(0, population=30, seconds=0.3, log=str(log)))
    until(lambda: len(lines(log)) >= 22)
    cluster.coordinator.kill()
    killed = time.time()
    cluster.coordinator.wait()
    cluster.serve()
    assert study.wait().runs[0].evaluations == 30
    done = [line.split() for line in lines(log)][:-AUDITED]
    times = Counter(seed for seed, _ in done)
    early = [seed for seed, when in done if float(when) < killed - 5]
    assert early
    assert all(times[seed] == 1 for seed in early)


def test_with_one_worker_killed_and_one_frozen_a_run_ends_on_its_exact_budget(cluster, calm):
    cluster.serve("--worker-timeout", 2)
    killed, frozen, _ = (cluster.add_worker(tasks=TASKS) for _ in range(3))
    cluster.wait_for_workers(3)
    study = cluster.client.submit(logged(3, seconds=0.1))
    until(lambda: all(w["busy"] and w["evaluations"] for w in cluster.client.workers()))
    orphans = psutil.Process(killed.pid).children()
    killed.kill()
    frozen.send_signal(signal.SIGSTOP)
    cluster.wait_for_workers(1)
    frozen.send_signal(signal.SIGCONT)  # and its late result comes in
    (run,) = study.wait().runs
    assert (run.evaluations, run.failed_evaluations) == (48, 0)
    assert run.digest == calm.run(logged(3)).digest
    assert not any(map(alive, orphans))
    cluster.wait_for_workers(2)


def test_a_slow_workers_batch_goes_to_an_idle_one(cluster):
    cluster.serve("--worker-timeout", 2)
    cluster.add_worker(tasks=TASKS, env={"SLOWDOWN": "100000"})
    cluster.add_worker(tasks=TASKS)
    cluster.wait_for_workers(2)
    run = cluster.run(logged(0, seconds=0.01))
    assert (run.status, run.evaluations, run.failed_evaluations) == ("finished", 12, 0)
    assert "batch copied" in cluster.log()
    until(lambda: not any(worker["busy"] for worker in cluster.client.workers()))


def test_an_evaluation_that_holds_the_gil_for_three_timeouts_loses_no_worker(cluster):
    cluster.serve("--worker-timeout", 2)
    cluster.add_worker(tasks=TASKS)
    run = cluster.run(logged(1), task={"name": "Greedy", "seconds": 6})
    assert (run.status, run.evaluations, run.failed_evaluations) == ("finished", 24, 0)
    assert "worker left" not in cluster.log()


def test_a_worker_hands_its_work_back_on_sigterm_and_an_evaluations_children_die(cluster, tmp_path):
    log = tmp_path / "children"
    first = cluster.add_worker(tasks=TASKS)  # before there is a coordinator
    cluster.serve("--worker-timeout", 1000)
    study = cluster.client.submit(logged(1), task={"name": "Parent", "log": str(log)})

    def child(number):
        until(lambda: len(lines(log)) > number)
        return psutil.Process(int(lines(log)[number]))

    started = child(0)
    first.terminate()
    assert first.wait() == 0
    until(lambda: "it said goodbye" in cluster.log() and not alive(started))

    second = cluster.add_worker(tasks=TASKS)
    started = child(1)
    second.kill()
    until(lambda: not alive(started))

    cluster.add_worker(tasks=TASKS)
    started = child(2)
    assert study.cancel().runs[0].failed_evaluations == 0
    until(lambda: not alive(started))


def test_a_worker_follows_a_coordinator_that_moves_and_changes_its_keys(cluster):
    cluster.serve()
    cluster.add_worker(tasks=TASKS)
    cluster.wait_for_workers(1)
    old_client, old_keys = cluster.client, (cluster.state / "worker.json").read_text()
    cluster.coordinator.terminate()
    cluster.coordinator.wait()
    cluster.serve("--worker-port", 0, "--new-keys", "--new-token")
    assert cluster.run(logged(1)).status == "finished"
    new_keys = (cluster.state / "worker.json").read_text()
    assert not set(old_keys.splitlines()[1:-1]) & set(new_keys.splitlines())
    with pytest.raises(cladon.InputError, match="token is missing or wrong"):
        old_client.studies()


async def test_under_a_flood_http_answers_memory_stays_level_and_ctrl_c_works(cluster):
    cluster.serve("--batch-size", 1)
    cluster.add_worker(processes=2)
    study = cluster.client.submit({"task": "retina", "algorithm": {"population": 200}})
    file, coordinator = ClientFile.read(cluster.state), psutil.Process(cluster.coordinator.pid)

    async def poll_until(session, evaluations):
        while True:
            async with session.get(f"/api/studies/{study.id}") as response:
                if (await response.json())["runs"][0]["evaluations"] >= evaluations:
                    return

    sizes = []
    headers, timeout = {"Authorization": f"Bearer {file.token}"}, aiohttp.ClientTimeout(total=20)
    async with aiohttp.ClientSession(file.url, headers=headers, timeout=timeout) as session:
        for evaluations in (1000, 4000):
            await asyncio.gather(*(poll_until(session, evaluations) for _ in range(4)))
            study.pause().resume()  # the first checkpoint loads code
            sizes.append(coordinator.memory_info().rss)
        polling = asyncio.gather(poll_until(session, 10**9), return_exceptions=True)
        cluster.coordinator.send_signal(signal.SIGINT)
        assert await asyncio.to_thread(cluster.coordinator.wait, 60) == 0
        await polling
    assert sizes[1] - sizes[0] < 15e6


def test_memory_levels_off_over_ten_million_evaluations(cluster):
    cluster.serve()
    worker = cluster.add_worker()
    study = cluster.client.submit(
        {"task": "retina", "algorithm": {"population": 4000}}, stop={"evaluations": 2e6}
    )
    sizes = []
    for evaluations in (None, 1e7):
        (study.extend(evaluations=evaluations) if evaluations else study).wait()
        processes = [psutil.Process(p.pid) for p in (cluster.coordinator, worker)]
        sizes.append([p.memory_info().rss for p in processes + processes[1].children()])
    assert study.runs[0].evaluations == 10**7
    assert all(late - early < 25e6 for early, late in zip(*sizes, strict=True)), sizes
