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
