import socket

import zmq

from cladon.protocol.connection import WorkerFile
from cladon.server.credentials import Credentials
from cladon.workers.link import Link
from tests.cluster import until


def test_a_link_to_a_name_waits_for_a_coordinator_that_starts_later(tmp_path):
    credentials = Credentials.of(tmp_path)
    with zmq.Context() as context, context.socket(zmq.ROUTER) as coordinator:
        with socket.socket() as reserved:  # it refuses connections, and keeps the port free
            reserved.bind(("127.0.0.1", 0))
            port = reserved.getsockname()[1]
            credentials.publish(tmp_path, "localhost", 1, port)
            link = Link(context, WorkerFile.read(tmp_path))
        try:
            link.send(b"too early")
            coordinator.curve_secretkey = credentials.secret_key.encode()
            coordinator.curve_server = True
            coordinator.bind(f"tcp://127.0.0.1:{port}")
            until(lambda: link.send(b"beat") or coordinator.poll(0), seconds=20)
            assert coordinator.recv_multipart() == [link.id, b"beat"]
        finally:
            link.close()
