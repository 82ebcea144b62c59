"""Seeded kills, freezes and restarts, done to a cluster's own processes."""

import contextlib
import random
import signal
import time
from collections import Counter

import psutil

from tests.service.tasks import TASKS, logged

SERVE = ("--worker-timeout", 1.5)
TREATMENTS = {"nsga2": {}, "lag": {"algorithm": {"name": "steady-state", "step": 3, "lag": 4}}}
EVENTS = (
    *("kill worker", "stop worker", "freeze worker", "kill process", "freeze process"),
    *("kill coordinator", "stop coordinator", "freeze coordinator"),
)


def experiment(generations, seconds):
    return logged(generations, seconds=seconds) | {"treatments": TREATMENTS}


def endure(cluster, events, seed):
    """A study that `events` disturbances have struck in mid-run, and how many of each there were.

    It has no end while they last, so none can miss it. It then gets a stop a little further on.
    """
    chance, done = random.Random(seed), Counter()
    cluster.serve(*SERVE)
    workers = [cluster.add_worker(tasks=TASKS) for _ in range(3)]
    study = cluster.client.submit(experiment(10**6, seconds=0.01))
    deck = []
    for _ in range(events):
        before = _evaluations(study)
        while _evaluations(study) == before:
            time.sleep(0.05)
        time.sleep(chance.uniform(0, 0.3))
        deck = deck or chance.sample(EVENTS, len(EVENTS))
        event, index = deck.pop(), chance.randrange(len(workers))
        action, whom = event.split()
        process = cluster.coordinator if whom == "coordinator" else workers[index]
        victim = psutil.Process(process.pid)
        while whom == "process" and not victim.children():
            time.sleep(0.05)
        with contextlib.suppress(psutil.NoSuchProcess):
            _strike(victim.children()[0] if whom == "process" else victim, action, chance)
        done[event] += 1
        if action != "freeze" and whom != "process":
            process.wait()
            if whom == "worker":
                workers[index] = cluster.add_worker(tasks=TASKS)
            else:
                cluster.serve(*SERVE)
    generations = max(run.generations for run in study.pause().runs) + 5
    return study.extend(generations=generations).resume().wait(timeout=200), done


def _strike(victim, action, chance):
    if action == "freeze":
        seconds = chance.uniform(0.2, 2.5)  # on both sides of the timeout
        victim.suspend()
        time.sleep(seconds)
        victim.resume()
    else:
        victim.send_signal(signal.SIGKILL if action == "kill" else signal.SIGTERM)


def _evaluations(study):
    return sum(run.evaluations for run in study.refresh().runs)


def outcome(study):
    return [(r.status, r.digest, r.evaluations, r.failed_evaluations) for r in study.runs]


def undisturbed(cluster, study):
    return cluster.client.submit(experiment(study.runs[0].generations, seconds=0)).wait()
