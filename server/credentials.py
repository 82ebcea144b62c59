"""The token, keys and ports that a state folder keeps across restarts."""

import secrets
from pathlib import Path
from typing import ClassVar, Self

import zmq

from cladon.protocol.connection import Key, SecretFile, Token, WorkerFile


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
    def of(cls, folder: Path, *, new_token: bool = False, new_keys: bool = False) -> Self:
        kept = cls.read(folder).model_dump() if (folder / cls.filename).exists() else {}
        if new_token or not kept:
            kept["token"] = secrets.token_urlsafe(32)
        if new_keys or "secret_key" not in kept:
            for owner in ("", "worker_"):
                pair = map(bytes.decode, zmq.curve_keypair())
                kept[f"{owner}public_key"], kept[f"{owner}secret_key"] = pair
        return cls(**kept)

    def publish(self, folder: Path, host: str, port: int, worker_port: int) -> None:
        """Keep these for the next start, and write the file for workers that reach `host`."""
        self.model_copy(update={"port": port, "worker_port": worker_port}).write(folder)
        WorkerFile(
            address=f"tcp://{bracketed(host)}:{worker_port}",
            coordinator_key=self.public_key,
            public_key=self.worker_public_key,
            secret_key=self.worker_secret_key,
        ).write(folder)


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
