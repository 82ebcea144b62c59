"""Many workers in one process, each with its own real socket, that sleep instead of evaluating."""

import heapq
import itertools
import multiprocessing
import resource
import selectors
import time
from contextlib import contextmanager

import numpy as np
import zmq

from cladon.protocol.audit import Verdict
from cladon.protocol.connection import WorkerFile
from cladon.protocol.messages import Done, Heartbeat, Job, decode, encode
from cladon.protocol.plan import Plan
from cladon.protocol.table import Table
from cladon.workers.link import Link


def duration(seed, median):
    """Log-normal with sigma 1, and fixed by the evaluation's seed."""
    return median * float(np.exp(np.random.default_rng(seed).standard_normal()))


def _answer(job, plan, seconds):
    columns = {
        name: np.zeros((len(job.rows), *column.shape), column.dtype)
        for name, column in plan.columns_of(job.kind).items()
    }
    if job.kind == "audit":
        return encode(Done(lease=job.lease, seconds=seconds, verdict=Verdict(finding="sound")))
    rows = Table(columns | {"id": job.rows["id"]}) if job.kind != "finalize" else Table({})
    return encode(Done(lease=job.lease, seconds=seconds, rows=rows))


def _serve(state, count, median, slept):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    context, selector, plans = zmq.Context(), selectors.DefaultSelector(), {}
    links = [Link(context, WorkerFile.read(state)) for _ in range(count)]
    hello = Heartbeat(
        name="sleeper", device="cpu", platform="none", tasks=["retina"], processes=1, leases=[]
    )
    leases = {link: [] for link in links}
    order, start = itertools.count(), time.monotonic()
    due = [(start + k / count, next(order), link, None, None) for k, link in enumerate(links)]
    for link in links:
        selector.register(link.socket.FD, selectors.EVENT_READ, link)

    def receive(link):
        while link.socket.getsockopt(zmq.EVENTS) & zmq.POLLIN:
            if isinstance(job := decode(link.socket.recv()), Job):
                plan = plans.get(job.plan) or plans.setdefault(
                    job.plan, Plan.model_validate_json(job.plan)
                )
                seeds = job.rows["seed"].tolist() if job.kind in ("evaluate", "audit") else []
                if job.audit:
                    seeds += seeds[:1] * job.audit.other_seeds
                seconds = sum(duration(seed, median) for seed in seeds)
                for id, seed in zip(job.rows["id"].tolist(), seeds, strict=False):
                    slept[id % len(slept)] = duration(seed, median)
                leases[link].append(job.lease)
                reply = _answer(job, plan, seconds)
                heapq.heappush(
                    due, (time.monotonic() + seconds, next(order), link, job.lease, reply)
                )

    while True:
        for key, _ in selector.select(max(0, due[0][0] - time.monotonic())):
            receive(key.data)
        while due[0][0] <= time.monotonic():
            when, _, link, lease, reply = heapq.heappop(due)
            if reply:
                leases[link].remove(lease)
                link.send(reply)
            else:
                link.send(encode(hello.model_copy(update={"leases": leases[link]})))
                heapq.heappush(due, (when + 1, next(order), link, None, None))
            receive(link)


@contextmanager
def sleepers(cluster, count, processes, median, evaluations=1):
    """Yields each evaluation's length by its id, so that a repeated one is counted once."""
    spawn = multiprocessing.get_context("spawn")
    slept = spawn.RawArray("d", evaluations)
    arguments = cluster.state, count // processes, median, slept
    children = [spawn.Process(target=_serve, args=arguments) for _ in range(processes)]
    for child in children:
        child.start()
    try:
        cluster.wait_for_workers(count)
        yield slept
    finally:
        for child in children:
            child.kill()
            child.join()
