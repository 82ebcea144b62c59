"""The scheduler against simulated workers and a simulated clock."""

import heapq
from collections import Counter

import numpy as np
import pytest

from cladon.protocol.messages import Done, Failed, Heartbeat
from cladon.protocol.table import Table
from cladon.server.dispatch.order import Answered, Blamed, Order, Unservable, Work
from cladon.server.dispatch.scheduler import Scheduler
from tests.plans import retina_plan

PLAN = retina_plan()


def join(scheduler, name, tasks=("retina",), device="cpu", processes=1):
    info = Heartbeat(
        name=name, device=device, platform="p", tasks=[*tasks], processes=processes, leases=[]
    )
    return scheduler.join(name.encode(), info, 0)


def place(scheduler, rows, study="study", task=PLAN.settings.task):
    mail = []
    order = Order(study, study, task, mail.append)
    order.follow(PLAN)
    scheduler.open(order)
    scheduler.enqueue(order, Work("evaluate", Table({"id": np.arange(rows)})))
    return order, mail


def done(job, seconds=0.001, **changes):
    count = len(job.rows)
    columns = {"fitness": np.zeros(count), "behavior": np.zeros((count, 32), np.uint8)}
    rows = job.rows.with_columns(columns | changes)
    return Done(lease=job.lease, seconds=seconds, rows=rows)


def drain(scheduler, reply, now=0):
    sizes = []
    while jobs := list(scheduler.assign(now)):
        for worker, job in jobs:
            sizes.append(len(job.rows))
            scheduler.settle(worker, reply(worker, job), now)
    return sizes


def answered(mail):
    return sorted(id for m in mail if isinstance(m, Answered) for id in m.rows["id"].tolist())


def blamed(mail):
    return sorted(id for m in mail if isinstance(m, Blamed) for id in m.ids["id"].tolist())


def test_work_goes_only_to_a_worker_with_that_task_and_device():
    scheduler = Scheduler()
    join(scheduler, "other task", tasks=["hexapod"], device="cuda:0")
    join(scheduler, "other device")
    place(scheduler, 5, task=PLAN.settings.task.model_copy(update={"device": "cuda"}))
    assert not list(scheduler.assign(0))
    join(scheduler, "right", device="cuda:1", processes=2)
    assert [worker.id for worker, _ in scheduler.assign(0)] == [b"right", b"right"]


@pytest.mark.parametrize(("seconds", "largest"), [(2, 1), (0.01, 50), (1e-6, 5000)])
def test_batches_grow_to_half_a_second_of_a_workers_measured_speed(seconds, largest):
    scheduler = Scheduler()
    join(scheduler, "a")
    _, mail = place(scheduler, 9000 if largest > 1 else 20)
    sizes = drain(scheduler, lambda _, job: done(job, seconds * len(job.rows)))
    assert sizes[0] == 1
    assert max(sizes) == pytest.approx(largest, rel=0.2)
    assert answered(mail) == list(range(sum(sizes)))


def test_a_late_result_from_a_replaced_worker_counts_once():
    scheduler = Scheduler()
    first = join(scheduler, "first")
    _, mail = place(scheduler, 1)
    ((_, lost),) = scheduler.assign(0)
    scheduler.lose(first, 1)
    second = join(scheduler, "second")
    ((_, job),) = scheduler.assign(1)
    for worker, reply in ((first, lost), (second, lost), (second, job), (second, job)):
        scheduler.settle(worker, done(reply), 2)
    assert answered(mail) == [0]


@pytest.mark.parametrize(
    "wrong",
    [
        lambda job: done(job, id=job.rows["id"] + 1),
        lambda job: done(job, fitness=np.zeros(len(job.rows), np.float32)),
        lambda job: done(job, behavior=np.zeros((len(job.rows), 31), np.uint8)),
        lambda job: done(job, fitness=np.where(job.rows["id"] == 77, np.inf, 0)),
        lambda job: done(job, fitness=np.where(job.rows["id"] == 77, -1e200, 0)),
        lambda job: Done(lease=job.lease, seconds=0),
        lambda job: Failed(lease=job.lease, cause="crash", error="died"),
    ],
)
def test_a_genome_is_blamed_only_after_failing_alone_on_two_workers(wrong):
    scheduler, alone = Scheduler(), set()
    for name in "abc":
        join(scheduler, name)
    _, mail = place(scheduler, 200)

    def reply(worker, job):
        if job.rows["id"].tolist() == [77]:
            alone.add(worker.id)
        return wrong(job) if 77 in job.rows["id"] else done(job)

    drain(scheduler, reply)
    assert blamed(mail) == [77]
    assert len(alone) >= 2
    assert answered(mail) == [id for id in range(200) if id != 77]


@pytest.mark.parametrize("cause", ["error", "crash", "setup", "memory"])
def test_broken_workers_are_set_aside_and_no_genome_is_blamed(cause):
    scheduler = Scheduler(batch_size=2)
    for name in ("broken", "broken too", "sound"):
        join(scheduler, name)
    order, mail = place(scheduler, 100)

    def reply(worker, job):
        failed = Failed(lease=job.lease, cause=cause, error="broken")
        return done(job) if worker.id == b"sound" else failed

    drain(scheduler, reply)
    assert answered(mail) == list(range(100))
    assert all(isinstance(delivery, Answered) for delivery in mail)
    assert order.set_aside == {b"broken": "broken", b"broken too": "broken"}


def test_batches_shrink_to_fit_a_workers_memory():
    scheduler = Scheduler()
    join(scheduler, "a")
    _, mail = place(scheduler, 500)

    def reply(_, job):
        return (
            done(job) if len(job.rows) <= 10 else Failed(lease=job.lease, cause="memory", error="")
        )

    assert sum(size > 10 for size in drain(scheduler, reply)) < 12
    assert answered(mail) == list(range(500))


def test_a_task_that_no_worker_can_set_up_is_reported():
    scheduler = Scheduler()
    join(scheduler, "a")
    _, mail = place(scheduler, 5)
    drain(scheduler, lambda _, job: Failed(lease=job.lease, cause="setup", error="no data"))
    assert mail == [Unservable("no data", bad_input=False)]


@pytest.mark.parametrize("cost", [1e-5, 0.003, 2.0])
def test_a_quick_study_that_pauses_to_breed_gets_its_half_beside_any_other(cost):
    scheduler, population = Scheduler(), 1000
    worker = join(scheduler, "a")
    orders = {name: place(scheduler, population, name) for name in ("quick", "other")}
    costs, breeding = {"quick": 2e-6, "other": cost}, 0.001
    events, spent, now = [], Counter(), 0.0
    while now < 20:
        for _, job in scheduler.assign(now):
            study = worker.leases[job.lease].order.study
            seconds = costs[study] * len(job.rows)
            spent[study] += seconds
            heapq.heappush(events, (now + seconds, study, done(job, seconds)))
        now, study, reply = heapq.heappop(events)
        order, mail = orders[study]
        if reply is None:
            scheduler.enqueue(order, Work("evaluate", Table({"id": np.arange(population)})))
            continue
        scheduler.settle(worker, reply, now)
        if sum(len(delivery.rows) for delivery in mail) == population:
            mail.clear()
            heapq.heappush(events, (now + breeding, study, None))
    assert spent["other"] / now == pytest.approx(0.5, abs=0.08)
    assert spent["quick"] / now > 0.28  # two thirds of its half, as it breeds for the other third


@pytest.mark.parametrize(("seconds", "leases"), [(1e-5, 32), (0.1, 1)])
def test_only_very_quick_batches_are_sent_ahead(seconds, leases):
    scheduler = Scheduler(batch_size=1)
    worker = join(scheduler, "a")
    place(scheduler, 100)
    ((_, first),) = scheduler.assign(0)
    scheduler.settle(worker, done(first, seconds), 0)
    assert len(list(scheduler.assign(0))) == leases


def test_an_overdue_batch_is_copied_and_the_first_result_counts():
    scheduler = Scheduler()
    slow = join(scheduler, "slow")
    _, mail = place(scheduler, 1)
    ((_, original),) = scheduler.assign(0)
    join(scheduler, "idle")
    assert not list(scheduler.back_up(9, patience=10))
    ((idle, copy),) = scheduler.back_up(11, patience=10)
    scheduler.settle(idle, done(copy), 12)
    assert not slow.leases[original.lease].wanted
    scheduler.settle(slow, done(original), 13)
    assert answered(mail) == [0]


def only_sound_workers_succeed(cause="error"):
    def reply(worker, job):
        failed = Failed(lease=job.lease, cause=cause, error="broken")
        return done(job) if worker.id.startswith(b"sound") else failed

    return reply


@pytest.mark.parametrize("cause", ["error", "setup"])
def test_a_broken_worker_that_is_the_first_to_join_decides_nothing(cause):
    scheduler = Scheduler(timeout=10)
    scheduler.blame.expect_workers(0)
    join(scheduler, "broken")
    _, mail = place(scheduler, 50)
    drain(scheduler, only_sound_workers_succeed(cause), now=9)
    assert not mail
    join(scheduler, "sound")
    drain(scheduler, only_sound_workers_succeed(cause), now=9)
    assert (answered(mail), blamed(mail)) == (list(range(50)), [])


@pytest.mark.parametrize("cause", ["error", "setup"])
def test_workers_that_break_in_mid_run_get_no_genome_blamed_however_long_it_takes(cause):
    scheduler = Scheduler(timeout=10)
    for name in ("breaks", "breaks too"):
        join(scheduler, name)
    order, mail = place(scheduler, 50)
    drain(scheduler, lambda _, job: done(job))
    mail.clear()
    scheduler.enqueue(order, Work("evaluate", Table({"id": np.arange(50, 150)})))
    for now in (100, 1000):
        scheduler.blame.review([order], now)
        assert drain(scheduler, only_sound_workers_succeed(cause), now)
        assert (mail, len(order.set_aside)) == ([], 2)
    join(scheduler, "sound")
    drain(scheduler, only_sound_workers_succeed(cause), now=1000)
    assert (answered(mail), blamed(mail)) == (list(range(50, 150)), [])


def test_a_task_that_always_fails_is_not_tried_on_every_one_of_many_workers():
    scheduler = Scheduler()
    for number in range(100):
        join(scheduler, f"broken {number}")
    _, mail = place(scheduler, 20)
    assert len(drain(scheduler, only_sound_workers_succeed())) == 20 * 5
    assert blamed(mail) == list(range(20))


def test_a_hung_batch_is_copied_once_however_long_it_takes():
    scheduler = Scheduler()
    join(scheduler, "first")
    place(scheduler, 1)
    assert len(list(scheduler.assign(0))) == 1
    for number in range(5):
        join(scheduler, f"idle {number}")
    assert [len(list(scheduler.back_up(now, patience=10))) for now in (11, 100, 10_000)] == [
        1,
        0,
        0,
    ]


def test_a_stuck_process_makes_room_for_other_studies_alone():
    scheduler = Scheduler()
    worker = join(scheduler, "a")
    order, _ = place(scheduler, 5, "hangs")
    ((_, job),) = scheduler.assign(0)
    assert (scheduler.overdue(worker, 9, 10), scheduler.overdue(worker, 11, 10)) == (
        [],
        [job.lease],
    )
    scheduler.note_stuck(worker, {str(job.lease): "a line"})
    assert not list(scheduler.assign(11))
    _, mail = place(scheduler, 5, "other")
    drain(scheduler, lambda _, job: done(job), now=11)
    assert (answered(mail), order.leases) == (list(range(5)), 1)


def test_a_timeout_in_a_batch_costs_the_limit_once_when_the_worker_names_the_row():
    scheduler, timeouts = Scheduler(), []
    join(scheduler, "a")
    _, mail = place(scheduler, 200)

    def reply(_, job):
        ids = job.rows["id"].tolist()
        if 77 not in ids:
            return done(job)
        timeouts.append(len(ids))
        return Failed(lease=job.lease, cause="timeout", error="slow", row=ids.index(77))

    drain(scheduler, reply)
    assert (blamed(mail), len(answered(mail)), len(timeouts)) == ([77], 199, 1)
    assert timeouts[0] > 1


@pytest.mark.parametrize("usual", [1e-5, 0.01, 1, 300])
def test_the_default_limit_is_far_past_a_thousand_usual_evaluations(usual):
    scheduler = Scheduler()
    join(scheduler, "a")
    order, _ = place(scheduler, 50)
    assert order.time_limit.seconds == 600
    drain(scheduler, lambda _, job: done(job, usual * len(job.rows)))
    assert max(120, 4999 * usual) <= order.time_limit.seconds <= 120 + 5000 * usual
