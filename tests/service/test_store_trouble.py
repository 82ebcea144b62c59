"""A store that is full, locked, moved or wanted twice."""

import json
import signal
import sqlite3
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import ExitStack, closing, contextmanager

import psutil
import pytest

import cladon
from cladon.protocol.connection import ClientFile
from tests.cluster import until
from tests.service.tasks import TASKS, logged


def test_a_full_disk_pauses_the_runs_until_there_is_room(cluster, calm):
    cluster.serve()
    cluster.add_worker(tasks=TASKS)
    earlier = cluster.run(logged(1))
    study = cluster.client.submit(logged(10**6, seconds=0.002))
    coordinator = psutil.Process(cluster.coordinator.pid)
    limits = coordinator.rlimit(psutil.RLIMIT_FSIZE)
    coordinator.rlimit(psutil.RLIMIT_FSIZE, (1, limits[1]))  # no file grows: not the log either
    until(lambda: study.refresh().status == "paused")
    assert "can't be written" in study.runs[0].error
    with pytest.raises(cladon.CladonError, match="Free some space"):
        cluster.client.submit(logged(1))
    assert cluster.client.studies()[0]["status"] == "finished"

    coordinator.rlimit(psutil.RLIMIT_FSIZE, limits)
    until(lambda: study.refresh().status == "running")
    generations = study.pause().runs[0].generations + 2
    (run,) = study.extend(generations=generations).resume().wait().runs
    assert (run.digest, run.error) == (calm.run(logged(generations)).digest, None)
    assert (
        cladon.open(cluster.state, cluster.client.studies()[0]["id"]).best.digest == earlier.digest
    )


@contextmanager
def reading(state):
    with closing(sqlite3.connect(state / "cladon.sqlite")) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM runs").fetchone()
        yield


def test_a_reader_that_holds_the_store_is_named_everywhere_and_fails_no_run(calm):
    study = calm.client.submit(logged(20, seconds=0.002))
    with reading(calm.state):
        (reason,) = until(lambda: study.refresh().waiting)
        assert "Another program has locked" in reason
        assert [reason] in [summary.get("waiting") for summary in calm.client.studies()]
        with pytest.raises(cladon.CladonError, match="Another program has locked"):
            calm.client.submit(logged(1))
        with pytest.raises(urllib.error.HTTPError, match="503") as refused:
            urllib.request.urlopen(f"{ClientFile.read(calm.state).url}/healthz")
        assert json.load(refused.value) == {"status": "store locked", "waiting": ["store"]}
    (run,) = study.wait().runs
    assert (run.digest, run.error, run.waiting) == (calm.run(logged(20)).digest, None, None)
    assert urllib.request.urlopen(f"{ClientFile.read(calm.state).url}/healthz").status == 200


ENDLESS = """
import cladon
small = {"algorithm": {"population": 10}, "stop": {"generations": 10**9}}
cladon.run({"task": "retina"}, state="state", workers=1, **small)
"""


@pytest.mark.parametrize(
    ("trouble", "advice"), [("reader", "end its transaction"), ("moved", "Move it back")]
)
def test_ctrl_c_says_what_is_stored_when_the_store_takes_no_write(tmp_path, trouble, advice):
    state, log = tmp_path / "state", tmp_path / "log"
    with log.open("w") as file, ExitStack() as stack:
        script = stack.enter_context(
            subprocess.Popen([sys.executable, "-c", ENDLESS], cwd=tmp_path, stderr=file)
        )
        stack.callback(script.kill)
        until((state / "client.json").exists)
        study = cladon.connect(state).study(until(cladon.connect(state).studies)[0]["id"])
        until(lambda: study.refresh().runs[0].generations)
        stored = study.pause().runs[0].generations
        study.resume()
        if trouble == "reader":
            stack.enter_context(reading(state))
        else:
            state = state.rename(tmp_path / "elsewhere")
        until(lambda: advice in log.read_text())  # though no progress is shown
        script.send_signal(signal.SIGINT)
        script.wait(60)
    last = log.read_text().splitlines()[-1]
    assert f"couldn't be saved, so generation {stored:,} is stored" in last
    assert (advice in last, "is saved" in last) == (True, False)
    assert cladon.open(state).best.generations == stored


def test_a_script_that_is_started_twice_loses_nothing(tmp_path):
    program = [sys.executable, "-c", ENDLESS]
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(program, **options) as one, subprocess.Popen(program, **options) as other:
        try:
            refused = until(lambda: next((p for p in (one, other) if p.poll()), None))
            assert "Another coordinator is using" in refused.stderr.read()
            until((tmp_path / "state" / "client.json").exists)
            until(cladon.connect(tmp_path / "state").studies)
            assert len(cladon.connect(tmp_path / "state").workers()) == 1
        finally:
            one.terminate()
            other.terminate()
