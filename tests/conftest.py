import hypothesis
import pytest

from tests.cluster import Cluster

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def cluster(tmp_path):
    """A state folder of the test's own, with nothing started yet."""
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One coordinator and one worker with the test tasks, for tests that leave both running."""
    with Cluster(tmp_path_factory.mktemp("service")) as cluster:
        cluster.serve()
        cluster.add_worker(tasks=Cluster.TEST_TASKS)
        cluster.wait_for_workers(1)
        yield cluster
