"""IPv4 and IPv6 on loopback, with names from a hosts file of the test's own."""

import json
import sys

import pytest

from tests.cluster import CLADON, until
from tests.service.hosts import Hosts, needs_namespaces

pytestmark = needs_namespaces

NAMES = "127.0.0.1 only4 both\n::1 only6 both\n"
WITH_NAMES = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"']

# Prints the names by which a worker's link gets an answer to its heartbeat.
REACH = """
import sys, time, zmq
from cladon.protocol.connection import WorkerFile
from cladon.protocol.messages import Heartbeat, encode
from cladon.workers.link import Link

file, context = WorkerFile.read(sys.argv[1]), zmq.Context()
beat = encode(Heartbeat(name="x", device="cpu", platform="x", tasks=[], processes=0, leases=[]))
for name in sys.argv[2:]:
    address = f"tcp://{name}:{file.address.rpartition(':')[2]}"
    link = Link(context, file.model_copy(update={"address": address}))
    for _ in range(100):
        link.send(beat)
        if link.socket.poll(100):
            print(name)
            break
    link.close()
"""
HEALTH = """
import sys, urllib.request
print(*(urllib.request.urlopen(url).status for url in sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("host", "names", "addresses"),
    [
        ("::", ["only4", "only6", "both", "127.0.0.1", "[::1]"], ["127.0.0.1", "[::1]"]),
        ("only6", ["only6", "both"], ["[::1]"]),
        ("127.0.0.1", ["only4", "both"], ["127.0.0.1"]),
    ],
)
def test_a_coordinator_is_reached_over_each_family_that_it_listens_on(
    tmp_path, host, names, addresses
):
    state, named = tmp_path / "state", [*WITH_NAMES, tmp_path / "hosts"]
    (tmp_path / "hosts").write_text(NAMES)
    with Hosts(tmp_path, 1) as hosts:
        serve = [*CLADON, "serve", "--state", state, "--host", host, "--no-tls"]
        hosts.start(0, "coordinator.log", *named, *serve)
        until(lambda: "listening" in hosts.log("coordinator.log"))
        assert hosts.output(0, *named, sys.executable, "-Pc", REACH, state, *names).split() == names
        port = json.loads((state / "coordinator.json").read_text())["port"]
        urls = [f"http://{address}:{port}/healthz" for address in addresses]
        assert hosts.output(0, sys.executable, "-Pc", HEALTH, *urls).split() == ["200"] * len(urls)
