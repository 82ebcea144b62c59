from cladon.protocol.messages import Failed
from cladon.protocol.tasks import Mnist
from cladon.server.dispatch.scheduler import Scheduler
from tests.server.dispatch.test_scheduler import answered, blamed, done, drain, join, place


def mixed():
    scheduler = Scheduler()
    join(scheduler, "cpu", ["mnist", "retina"], processes=2)
    join(scheduler, "gpu", ["mnist", "retina"], device="cuda:0", processes=16)
    return scheduler


def test_image_work_fills_the_gpu_first_and_comes_in_whole_chunks():
    scheduler = mixed()
    place(scheduler, 1000, task=Mnist())
    leases = [(worker.info.name, len(job.rows)) for worker, job in scheduler.assign(0)]
    assert leases == [("gpu", 64), ("gpu", 64), ("cpu", 8), ("cpu", 8)]


def test_other_work_uses_every_process_of_a_gpu_worker():
    scheduler = mixed()
    place(scheduler, 1000)
    assert len(list(scheduler.assign(0))) == 18


def test_a_slow_worker_still_gets_whole_chunks():
    scheduler = Scheduler()
    join(scheduler, "cpu", ["mnist"])
    place(scheduler, 30, task=Mnist())
    assert drain(scheduler, lambda _, job: done(job, seconds=5)) == [8, 8, 8, 6]


def test_a_gpu_without_memory_loses_no_genome():
    def reply(worker, job):
        full = Failed(lease=job.lease, cause="memory", error="CUDA out of memory")
        return done(job) if worker.info.device == "cpu" else full

    scheduler = mixed()
    order, mail = place(scheduler, 200, task=Mnist())
    drain(scheduler, reply)
    assert (answered(mail), blamed(mail)) == (list(range(200)), [])
    assert list(order.set_aside) == [b"gpu"]


def test_one_passing_lack_of_memory_never_cuts_a_chunk_or_lasts():
    scheduler, failures = Scheduler(), iter([False, True])
    join(scheduler, "gpu", ["mnist"], device="cuda")
    _, mail = place(scheduler, 64 * 200, task=Mnist())

    def reply(_, job):
        full = Failed(lease=job.lease, cause="memory", error="CUDA out of memory")
        return full if next(failures, False) else done(job, seconds=len(job.rows) / 1024)

    sizes = drain(scheduler, reply)
    assert sizes[:3] == [64, 512, 256]
    assert (max(sizes[3:]), {size % 64 for size in sizes}, blamed(mail)) == (512, {0}, [])


def test_copies_of_slow_batches_keep_to_the_cap_on_a_gpu():
    scheduler = Scheduler()
    join(scheduler, "cpu", ["mnist"], processes=12)
    place(scheduler, 96, task=Mnist())
    assert len(list(scheduler.assign(0))) == 12
    join(scheduler, "gpu", ["mnist"], device="cuda", processes=16)
    assert len(list(scheduler.back_up(100, patience=10))) == 2
