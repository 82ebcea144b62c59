"""Closed by default: names, origins, certificates, versions, and hostile bytes."""

import http.client
import json
import re
import socket
import ssl
import subprocess
from urllib.parse import quote, urlsplit

import msgpack
import numpy as np
import openapi_spec_validator
import psutil
import pytest
import trustme
import zmq
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

import cladon
from cladon.protocol.codec import pack
from cladon.protocol.connection import ClientFile, WorkerFile
from cladon.protocol.messages import KINDS, VERSION, Echo, Heartbeat, Job, decode, encode
from cladon.protocol.table import Table
from cladon.server.http.application import ROUTES
from cladon.workers.link import Link
from tests.cluster import command, until
from tests.service.tasks import logged


def ask(cluster, path, method="GET", body=None, token=True, **headers):
    file = ClientFile.read(cluster.state)
    connection = http.client.HTTPConnection(urlsplit(file.url).netloc, timeout=60)
    headers |= {"Authorization": f"Bearer {file.token}"} if token else {}
    try:
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
    finally:
        connection.close()


def test_no_api_route_answers_without_the_token(calm):
    run = calm.run(logged(1))
    closed = [r for r in ROUTES if r.path.startswith(("/api", "/metrics", "/openapi"))]
    assert len(closed) > 20
    for route in closed:
        path = route.path.replace("{study}", run.id.split("-")[0]).replace("{run}", run.id)
        assert ask(calm, path, route.method, token=False)[0] == 401, route.path
    assert ask(calm, "/healthz", token=False) == (200, '{"status": "ok"}')


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example:80"}, 403),
        ({"Host": "["}, 403),
        ({"Host": "localhost:1234"}, 200),
        ({"Host": "localhost:1234", "Origin": "http://localhost:1234"}, 200),
        ({"Host": "localhost:1234", "Origin": "http://localhost:8888"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_names_and_origins_are_refused(calm, headers, status):
    assert ask(calm, "/api/studies", **headers)[0] == status


def test_a_client_with_another_protocol_version_is_told_so(calm):
    status, text = ask(calm, "/api/studies", Cladon_Protocol="2")
    assert status == 400
    assert "speaks protocol version '2'" in text


def test_a_worker_leaves_a_coordinator_with_another_protocol_version_and_says_so(cluster):
    (public, secret), (own_public, own_secret) = zmq.curve_keypair(), zmq.curve_keypair()
    with zmq.Context() as context, context.socket(zmq.ROUTER) as future:
        future.curve_secretkey, future.curve_server, future.linger = secret, True, 0
        port = future.bind_to_random_port("tcp://127.0.0.1")
        cluster.state.mkdir()
        keys = {"coordinator_key": public, "public_key": own_public, "secret_key": own_secret}
        WorkerFile(address=f"tcp://127.0.0.1:{port}", **keys).write(cluster.state)
        worker = cluster.add_worker()
        future.send_multipart(
            [future.recv_multipart()[0], msgpack.packb([VERSION + 1, "echo", {}])]
        )
        assert worker.wait() == 1
    assert f"speaks protocol version {VERSION + 1}" in cluster.log("workers.log")


def test_with_tls_a_client_sends_its_token_only_to_the_certificate_that_it_knows(cluster, tmp_path):
    cluster.serve("--tls")
    file = ClientFile.read(cluster.state)
    assert file.url.startswith("https://")
    assert cluster.client.studies() == []
    trusting = ssl.create_default_context(cafile=cluster.state / "tls-certificate.pem")
    connection = http.client.HTTPSConnection(urlsplit(file.url).netloc, context=trusting)
    connection.request("GET", "/healthz")
    assert connection.getresponse().status == 200
    connection.close()
    for fingerprint in ("0" * 64, None):
        file.model_copy(update={"fingerprint": fingerprint}).write(tmp_path)
        with pytest.raises(cladon.InputError, match="isn't trusted"):
            cladon.connect(tmp_path).studies()


def test_a_users_own_certificate_is_checked_by_its_authority(cluster, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "own.pem"
    )
    cluster.serve("--tls-cert", tmp_path / "own.pem")
    assert command("status", "--connect", cluster.state).returncode == 2
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert command("status", "--connect", cluster.state).returncode == 0


def test_behind_a_proxy_clients_get_its_address_and_workers_the_coordinators(cluster):
    cluster.serve("--url", "https://proxy.example")
    assert ClientFile.read(cluster.state).url == "https://proxy.example"
    assert WorkerFile.read(cluster.state).address.startswith("tcp://127.0.0.1:")


def test_no_secret_reaches_a_log_or_a_command_line(calm):
    client, worker = ClientFile.read(calm.state), WorkerFile.read(calm.state)
    url = urlsplit(client.url)
    with socket.create_connection((url.hostname, url.port)) as raw:
        raw.sendall(f"GET / HTTP/1.1\r\nAuthorization : Bearer {client.token}\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)
    until(lambda: "malformed request" in calm.log())
    arguments = [
        " ".join(p.cmdline()) for p in psutil.Process().children(True) if p.status() != "zombie"
    ]
    seen = calm.log() + calm.log("workers.log") + " ".join(arguments)
    assert client.token[:20] not in seen
    assert worker.secret_key[:20] not in seen


def test_git_stages_no_secret_of_a_state_folder(cluster):
    cluster.state.mkdir()
    (cluster.state / ".gitignore").write_text("mine.txt")
    (cluster.state / "mine.txt").touch()
    cluster.serve("--tls")
    subprocess.run(["git", "init", "--quiet"], cwd=cluster.folder, check=True)
    staged = subprocess.check_output(["git", "add", "-n", "state"], cwd=cluster.folder, text=True)
    names = set(re.findall(r"state/(.*)'", staged))
    assert names == {".gitignore", "cladon.sqlite", "lock", "tls-certificate.pem"}


def test_metrics_and_workers_show_the_work(calm):
    def samples():
        families = text_string_to_metric_families(ask(calm, "/metrics")[1])
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    before = samples()
    study = calm.client.submit(logged(10**6, seconds=0.02))

    def busy():
        (worker,) = calm.client.workers()
        return worker["rate"] > 5 and worker["load"] > 0.1 and worker["oldest_seconds"]

    until(busy)
    after = samples()
    assert after["cladon_runs", "running"] == before["cladon_runs", "running"] + 1
    assert after["cladon_evaluations_total",] > before["cladon_evaluations_total",]
    assert "Evals/s" in command("status", "--connect", calm.state).stdout
    study.cancel()


def test_json_logs_name_runs_and_workers(cluster):
    cluster.serve("--json-logs")
    cluster.add_worker()
    run = cluster.run(logged(1), task="retina")
    until(lambda: "run finished" in cluster.log())
    events = {e["event"]: e for e in map(json.loads, cluster.log().splitlines())}
    assert events["run finished"]["run"] == run.id
    assert events["worker joined"]["worker"] == cluster.client.workers()[0]["id"]


def test_the_openapi_description_is_valid_and_follows_the_schema(calm):
    description = json.loads(ask(calm, "/openapi.json")[1])
    openapi_spec_validator.validate(description)
    assert set(description["paths"]["/api/studies/{study}"]) == {"get", "delete"}
    assert "lag" in description["components"]["schemas"]["SteadyState"]["properties"]


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)
ARRAYS = st.builds(
    np.full,
    st.lists(st.integers(0, 2), max_size=2),
    st.sampled_from([0, 1, 100]),
    st.sampled_from(["i8", "f8", "i2", "u1"]),
)
TABLES = st.builds(
    Table, st.dictionaries(st.sampled_from(["id", "fitness", "behavior", "q"]), ARRAYS)
)
FIELDS = sorted({name for kind in KINDS.values() for name in kind.model_fields})


def test_no_generated_request_stops_the_coordinator(calm):
    study = calm.client.submit(logged(1)).wait()
    routes = [r for r in ROUTES if r.path.startswith("/api") and r.method != "DELETE"]
    keys = st.sampled_from(["task", "stop", "generations", "seconds", "name", "treatments"])
    bodies = st.binary(max_size=9) | (PLAIN | st.dictionaries(keys, PLAIN)).map(json.dumps)

    @given(st.sampled_from(routes), st.just(study.id) | st.text(min_size=1), bodies)
    def throw(route, id, body):
        if not route.path.endswith("events"):
            path = route.path.replace("{study}", "{run}").replace("{run}", quote(id, safe=""))
            assert ask(calm, path, route.method, body)[0] < 500

    for _ in range(3):
        throw()
    for other in calm.client.studies():
        calm.client.study(other["id"]).cancel()
    assert "Traceback" not in calm.log()


def test_no_generated_message_stops_the_coordinator_or_reaches_a_run(cluster, calm):
    cluster.serve()
    experiment = logged(2) | {"task": "retina"}
    study = cluster.client.submit(experiment)
    with zmq.Context() as context:
        link = Link(context, WorkerFile.read(cluster.state))
        hello = Heartbeat(
            name="x", device="cpu", platform="x", tasks=["retina"], processes=1, leases=[]
        )
        # A second worker that never answers, so that the first can't get a genome blamed alone.
        witness = Link(context, WorkerFile.read(cluster.state))
        lease = 0

        @given(
            st.sampled_from(list(KINDS)),
            st.dictionaries(st.sampled_from(FIELDS), PLAIN | TABLES, max_size=2),
            TABLES,
            st.binary(max_size=20),
        )
        def throw(kind, fields, rows, junk):
            nonlocal lease
            witness.send(encode(hello.model_copy(update={"processes": 0})))
            link.send(junk)
            link.send(pack([VERSION, kind, {"lease": lease, "seconds": 0} | fields]))
            link.send(pack([VERSION, "done", {"lease": lease, "seconds": 0, "rows": rows}]))
            link.send(encode(hello))
            while not isinstance(message := decode(link.socket.recv()), Echo):
                lease = message.lease if isinstance(message, Job) else lease

        throw()
        assert lease
        for each in (link, witness):
            each.close()
    cluster.add_worker()
    assert study.wait().best.digest == calm.run(experiment).digest
    assert "Traceback" not in cluster.log()
