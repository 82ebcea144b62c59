"""A worker's connection to its coordinator."""

import contextlib
import secrets

import zmq

from cladon.protocol import limits
from cladon.protocol.connection import WorkerFile

_NOW = int(zmq.NOBLOCK)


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
        socket.linger, socket.ipv6 = 0, "[" in coordinator.address
        socket.connect(coordinator.address)

    def send(self, frame: bytes) -> None:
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
        self.socket.close(linger=int(1000 * linger_seconds))
