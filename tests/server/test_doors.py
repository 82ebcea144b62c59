"""What the coordinator lets in, over HTTP and from workers."""

import json
import stat

import aiohttp
import msgpack
import psutil
import pytest
import zmq

from cladon.protocol import limits
from cladon.protocol.connection import ClientFile, WorkerFile
from cladon.protocol.messages import VERSION, Done, Echo, Heartbeat, decode, encode
from cladon.workers.link import Link
from tests.cluster import command, until

HEARTBEAT = Heartbeat(name="probe", device="cpu", platform="p", tasks=[], processes=0, leases=[])
TINY = {"task": "retina", "algorithm": {"population": 10}, "stop": {"generations": 2}}


@pytest.fixture
async def http(service):
    file = ClientFile.read(service.state)
    headers = {"Authorization": f"Bearer {file.token}"}
    async with aiohttp.ClientSession(file.url, headers=headers) as session:
        yield session


@pytest.fixture
def context():
    context = zmq.Context()
    yield context
    context.destroy(linger=0)


def test_it_listens_on_loopback_and_keeps_its_secrets_to_its_owner(service):
    connections = psutil.Process(service.coordinator.pid).net_connections()
    assert [c.laddr.ip for c in connections if c.status == "LISTEN"] == ["127.0.0.1"] * 2
    for name in ("client.json", "worker.json", "coordinator.json"):
        assert stat.S_IMODE((service.state / name).stat().st_mode) == 0o600
    for secret in (ClientFile.read(service.state).token, WorkerFile.read(service.state).secret_key):
        assert secret not in service.log() + service.log("workers.log")


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", "Bearer é"])
async def test_a_wrong_token_gets_nothing(http, header):
    async with http.get("/api/studies", headers={"Authorization": header}) as response:
        assert response.status == 401


async def test_a_study_is_submitted_listed_and_streamed_over_plain_http(http):
    async with http.post("/api/studies", json=TINY) as response:
        assert response.status == 201
        id = (await response.json())["id"]
    async with http.get(f"/api/studies/{id}/events") as response:
        assert response.content_type == "text/event-stream"
        last = json.loads((await response.text()).strip().rpartition("data: ")[2])
    assert (last["status"], last["runs"][0]["evaluations"]) == ("finished", 30)
    async with http.get("/api/studies") as response:
        assert (await response.json())[-1]["id"] == id


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (json.dumps(TINY | {"stop": {"generation": 2}}), 400, 'Did you mean "generations"?'),
        ('{"task": "retna"}', 400, 'Did you mean "retina"?'),
        ('{"task": "retina", "name": "\\ud800"}', 400, "surrogates"),
        ("{", 400, "isn't valid JSON"),
        ("[]", 400, "a table of settings"),
        ("[" * 100_000, 400, "isn't valid JSON"),
        (b"\xff", 400, "isn't UTF-8"),
        (" " * (limits.EXPERIMENT_BYTES + 1), 413, str(limits.EXPERIMENT_BYTES)),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_submission_is_refused_with_its_cause(http, body, status, message):
    async with http.post("/api/studies", data=body) as response:
        assert response.status == status
        assert message in (await response.json())["error"]


@pytest.mark.parametrize("path", ["studies/none", "runs/none/history", "studies/none/events", "x"])
async def test_what_does_not_exist_is_not_found(http, path):
    async with http.get(f"/api/{path}") as response:
        assert response.status == 404
        assert (await response.json())["error"]


def test_a_worker_with_only_the_coordinators_public_key_is_refused(service, context):
    public, secret = map(bytes.decode, zmq.curve_keypair())
    keys = {"public_key": public, "secret_key": secret}
    link = Link(context, WorkerFile.read(service.state).model_copy(update=keys))
    link.send(encode(HEARTBEAT))
    until(lambda: "refused a worker with an unknown key" in service.log())
    assert not link.socket.poll(0)
    assert "probe" not in [worker["name"] for worker in service.client.workers()]


def test_malformed_messages_are_logged_and_dropped(cluster, context):
    cluster.serve()
    link = Link(context, WorkerFile.read(cluster.state))
    junk = [b"", b"\xc1", msgpack.packb([VERSION, "done", {"lease": "x"}]), encode(Echo(stale=[]))]
    for frame in junk:
        link.send(frame)
    link.socket.send_multipart([b"two", b"frames"])
    link.send(encode(Done(lease=5, seconds=0)))
    link.send(encode(HEARTBEAT.model_copy(update={"leases": [5]})))
    assert decode(link.socket.recv()) == Echo(stale=[5])
    assert cluster.log().count("dropped a malformed message") == 5
    assert "Traceback" not in cluster.log()


def test_a_second_coordinator_on_one_folder_is_refused(service):
    second = command("serve", "--state", service.state)
    assert second.returncode == 2
    assert "Another coordinator is using" in second.stderr
