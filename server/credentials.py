"""The token, keys and ports that a state folder keeps across restarts."""

import secrets
from pathlib import Path
from typing import ClassVar, Self

import zmq

from cladon.protocol.connection import ClientFile, Key, SecretFile, Token, WorkerFile


class Credentials(SecretFile):
    filename: ClassVar[str] = "coordinator.json"

    token: Token
    public_key: Key
    secret_key: Key
    worker_public_key: Key
    worker_secret_key: Key
    port: int = 0
    worker_port: int = 0

    @classmethod
    def of(cls, folder: Path) -> Self:
        if (folder / cls.filename).exists():
            return cls.read(folder)
        public, secret = map(bytes.decode, zmq.curve_keypair())
        worker_public, worker_secret = map(bytes.decode, zmq.curve_keypair())
        return cls(
            token=secrets.token_urlsafe(32),
            public_key=public,
            secret_key=secret,
            worker_public_key=worker_public,
            worker_secret_key=worker_secret,
        )

    def publish(self, folder: Path, host: str, port: int, worker_port: int) -> None:
        """Write the folder's three files, for a coordinator that is reached at `host`."""
        host = bracketed(host)
        self.model_copy(update={"port": port, "worker_port": worker_port}).write(folder)
        WorkerFile(
            address=f"tcp://{host}:{worker_port}",
            coordinator_key=self.public_key,
            public_key=self.worker_public_key,
            secret_key=self.worker_secret_key,
        ).write(folder)
        ClientFile(url=f"http://{host}:{port}", token=self.token).write(folder)


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
