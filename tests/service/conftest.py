import pytest

from tests.cluster import Cluster
from tests.service.tasks import TASKS


@pytest.fixture(scope="package")
def calm(tmp_path_factory):
    """An undisturbed service with these tests' tasks, which gives the digests to expect."""
    with Cluster(tmp_path_factory.mktemp("calm")) as cluster:
        cluster.serve()
        cluster.add_worker(tasks=TASKS)
        cluster.wait_for_workers(1)
        yield cluster
