"""A worker's connection to its coordinator."""

import contextlib
import ipaddress
import secrets
import threading
from socket import NI_NUMERICHOST, create_connection, getnameinfo

import zmq

from cladon.protocol import limits
from cladon.protocol.connection import WorkerFile

_NOW = int(zmq.NOBLOCK)
_CONNECT_SECONDS = 2  # for each address of a name
_RETRY_SECONDS = 0.2


class Link:
    """Made anew after a silence: an old socket may hold stale messages, or never reconnect."""

    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", coordinator: WorkerFile) -> None:
        self.coordinator = coordinator
        self.id = b"\1" + secrets.token_bytes(5)  # ZeroMQ reserves those that start with 0
        self.socket = socket = context.socket(zmq.DEALER)
        socket.routing_id = self.id
        socket.curve_serverkey = coordinator.coordinator_key.encode()
        socket.curve_publickey = coordinator.public_key.encode()
        socket.curve_secretkey = coordinator.secret_key.encode()
        socket.maxmsgsize, socket.hwm = limits.MESSAGE_BYTES, limits.QUEUED_MESSAGES
        socket.linger = 0
        self._closed = threading.Event()
        self._endpoint: str | None = None  # with a numeric address, from when it's known until used
        host, _, port = coordinator.address.removeprefix("tcp://").rpartition(":")
        try:
            ipaddress.ip_address(host.strip("[]"))
        except ValueError:
            # In a thread, since a name server or an address may take long to answer.
            search = threading.Thread(target=self._find_address, args=(host, port), daemon=True)
            search.start()
            search.join(_RETRY_SECONDS)
        else:
            self._endpoint = coordinator.address
        self._connect_if_found()

    def _find_address(self, name: str, port: str) -> None:
        """Try a name's addresses until one accepts. ZeroMQ would try only one, of one family."""
        while not self._closed.is_set():
            try:
                with create_connection((name, int(port)), _CONNECT_SECONDS) as connection:
                    address, _ = getnameinfo(connection.getpeername(), NI_NUMERICHOST)
            except (OSError, UnicodeError):
                self._closed.wait(_RETRY_SECONDS)
            else:
                host = f"[{address}]" if ":" in address else address
                self._endpoint = f"tcp://{host}:{port}"
                return

    def _connect_if_found(self) -> None:
        if endpoint := self._endpoint:
            self._endpoint, self.socket.ipv6 = None, "[" in endpoint
            self.socket.connect(endpoint)

    def send(self, frame: bytes) -> None:
        self._connect_if_found()
        # If the queue is full the coordinator is gone, and it hands the lease to someone else.
        with contextlib.suppress(zmq.Again):
            self.socket.send(frame, _NOW)

    def receive(self) -> list[bytes]:
        """What has arrived, without waiting."""
        frames: list[bytes] = []
        with contextlib.suppress(zmq.Again):
            while len(frames) < limits.QUEUED_MESSAGES:
                frames.append(self.socket.recv(_NOW))
        return frames

    def close(self, linger_seconds: float = 0) -> None:
        self._closed.set()
        self.socket.close(linger=int(1000 * linger_seconds))
