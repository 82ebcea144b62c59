import asyncio

import numpy as np
import pytest

import cladon

TINY = {"task": "retina", "algorithm": {"population": 20}, "stop": {"generations": 4}}


async def test_the_asyncio_client_runs_studies_side_by_side(service):
    async with cladon.connect_async(service.state / "client.json") as client:
        studies = [await client.submit(TINY, seed=seed) for seed in (1, 1, 2)]
        first, same, other = await asyncio.gather(*(study.wait() for study in studies))
        assert first.best.digest == same.best.digest != other.best.digest
        assert [s.status async for s in (await client.study(first.id)).watch()] == ["finished"]
        endless = await client.submit(TINY, stop={"generations": 10**9})
        assert (await endless.cancel()).status == "cancelled"


async def test_the_blocking_client_works_where_an_event_loop_already_runs(service):
    assert service.run(TINY).status == "finished"


def test_results_read_the_same_from_a_coordinator_and_from_its_folder(service):
    with cladon.connect(service.state) as client:
        remote = client.submit(TINY, name="a/b ?#%", objectives=["q-modularity"]).wait()
        assert client.study("a/b ?#%").id == remote.id
    stored = cladon.open(service.state, remote.id)
    assert stored.to_json() == remote.to_json()
    assert (stored.experiment, stored.best.plan) == (remote.experiment, remote.best.plan)
    np.testing.assert_equal(stored.best.history, remote.best.history)
    np.testing.assert_equal(stored.best.front.columns, remote.best.front.columns)


def test_waiting_can_time_out_while_the_study_goes_on(service):
    study = service.client.submit(TINY, stop={"generations": 10**9})
    with pytest.raises(TimeoutError):
        study.wait(timeout=0.2)
    assert not study.refresh().ended
    assert study.cancel().ended


def test_a_name_that_two_studies_share_is_refused_with_their_ids(service):
    ids = [service.client.submit(TINY, name="twin").wait().id for _ in range(2)]
    with pytest.raises(cladon.InputError, match=", ".join(ids)):
        service.client.study("twin")


def test_a_coordinator_that_is_down_is_named_with_how_to_start_it(cluster):
    cluster.serve().terminate()
    cluster.coordinator.wait()
    with pytest.raises(ConnectionError, match=f"cladon serve --state {cluster.state}"):
        cluster.client.studies()
