"""A worker's pool of real processes, with no coordinator."""

import json
import time

import zmq

from cladon.protocol.messages import Done, Job, decode, encode
from cladon.protocol.table import Table
from cladon.workers import process
from cladon.workers.child import Assignment
from cladon.workers.pool import Pool
from tests.cluster import until


def test_only_two_processes_ever_do_gpu_work(tmp_path):
    poller, replies = zmq.Poller(), []
    pool = Pool(3, "cuda", ["tests.service.unruly:Heavy"], poller, replies.append)
    plan = json.dumps({"name": "Heavy", "log": str(tmp_path / "pids")})

    def do_jobs(gpu):
        """The processes that have set the task up."""
        replies.clear()
        (tmp_path / "pids").write_text("")
        for lease in range(12):
            job = Job(lease=lease, kind="describe", plan=plan, rows=Table({}), gpu=gpu)
            pool.add(Assignment(lease, job.run, gpu, encode(job)))
        while len(replies) < 12:
            pool.maintain(time.monotonic(), silence=100)
            pool.hand_out()
            pool.hear(dict(poller.poll(50)))
        assert all(isinstance(decode(reply), Done) for reply in replies)
        return set((tmp_path / "pids").read_text().split())

    try:
        until(lambda: len(do_jobs(gpu=False)) == 3)
        assert len(do_jobs(gpu=True) | do_jobs(gpu=True)) == 2
    finally:
        pool.close()


def test_growth_counts_as_a_leak_only_after_a_set_up_has_done_its_first_job(monkeypatch):
    usage = type("Usage", (), {"ru_maxrss": 0})
    monkeypatch.setattr(process.resource, "getrusage", lambda _: usage)
    watch, verdicts = process._MemoryWatch(), []
    for terabytes, setups in ((1, 1), (1.0001, 1), (9, 2), (9, 2), (19, 2)):
        usage.ru_maxrss = terabytes * 2**30
        verdicts.append(watch.has_grown_too_much(setups))
    assert verdicts == [False, False, False, False, True]
