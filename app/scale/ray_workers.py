"""Workers as Ray actors."""

import contextlib
import logging
import os
import signal
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
import structlog
from ray.exceptions import RayActorError, RayTaskError

from cladon.logs import configure_logs
from cladon.protocol.connection import WorkerFile
from cladon.protocol.errors import CladonError, InputError
from cladon.workers.devices import require_gpu
from cladon.workers.supervisor import Supervisor, WorkerOptions

log = structlog.get_logger()

_ROUND_SECONDS = 2


class Host:
    """One worker, in an actor. Its processes die with the actor."""

    def __init__(self, options: WorkerOptions) -> None:
        configure_logs(sys.stderr, as_json=False)
        self._folder = tempfile.TemporaryDirectory(prefix="cladon-")
        self._supervisor = Supervisor(replace(options, connect=Path(self._folder.name)))
        self._thread = threading.Thread(target=self._work, args=(options.device,), daemon=True)
        self._error: str | None = None

    def _work(self, device: str) -> None:
        try:
            if device != "cpu":
                require_gpu()
            self._supervisor.work()
        except CladonError as error:
            self._error = str(error)

    def keep(self, coordinator: WorkerFile) -> tuple[str, str | None]:
        """Work for that coordinator. Returns this node's id, and why the worker can't, if so."""
        coordinator.write(Path(self._folder.name))  # the node needn't share our file system
        if not self._thread.ident:
            self._thread.start()
        elif not self._thread.is_alive() and not self._error:
            os._exit(1)  # for Ray to start a new actor
        return ray.get_runtime_context().get_node_id(), self._error

    def leave(self) -> None:
        self._supervisor.stop()
        if self._thread.ident:
            self._thread.join()
        self._folder.cleanup()


def keep_workers(options: WorkerOptions, count: int, gpus: float, address: str) -> None:
    """Keep that many workers on the cluster until interrupted."""
    coordinator = WorkerFile.read(options.connect)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as why:
        raise InputError(f'No Ray cluster answers at "{address}": {why}') from None
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray puts in its own, which dumps a stack
    # An actor holds no CPU, and is never restarted, unless it asks.
    host = ray.remote(Host).options(
        num_cpus=options.processes, num_gpus=gpus, max_restarts=-1, scheduling_strategy="SPREAD"
    )
    actors: list[Any] = [host.remote(options) for _ in range(count)]
    try:
        calls = {actor.keep.remote(coordinator): number for number, actor in enumerate(actors)}
        nodes: dict[int, str] = {}
        said = None
        while True:
            time.sleep(_ROUND_SECONDS)
            with contextlib.suppress(InputError):
                coordinator = WorkerFile.read(options.connect)
            for call in ray.wait(list(calls), num_returns=count, timeout=0)[0]:
                number = calls.pop(call)
                try:
                    nodes[number], error = ray.get(call)
                except RayTaskError as failure:
                    error = str(failure)
                except RayActorError as failure:
                    error = str(failure) if failure.actor_init_failed else None
                    nodes.pop(number, None)
                if error:
                    raise CladonError(f"A worker can't run on its Ray node: {error}")
                calls[actors[number].keep.remote(coordinator)] = number
            if nodes != said:
                said = nodes.copy()
                waiting = count - len(nodes)
                log.info(
                    "workers", placed=len(nodes), nodes=len({*nodes.values()}), waiting=waiting
                )
    finally:
        ray.wait([actor.leave.remote() for actor in actors], num_returns=count, timeout=5)
        ray.shutdown()
