"""Cladon: neuroevolution as a service.

Each public name is imported on first use, so that `cladon --help` answers at once.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cladon.client.asynchronous import AsyncClient as AsyncClient
    from cladon.client.blocking import Client as Client
    from cladon.client.champion import Champion as Champion
    from cladon.client.champion import load as load
    from cladon.client.results import Run as Run
    from cladon.client.results import Study as Study
    from cladon.front_door import connect as connect
    from cladon.front_door import connect_async as connect_async
    from cladon.front_door import open as open
    from cladon.front_door import run as run
    from cladon.networks.modules.distance import decomposition_distance as decomposition_distance
    from cladon.networks.modules.modularity import modularity as modularity
    from cladon.networks.network import Network as Network
    from cladon.networks.network import each_network as each_network
    from cladon.protocol.errors import CladonError as CladonError
    from cladon.protocol.errors import InputError as InputError
    from cladon.protocol.errors import RunError as RunError
    from cladon.protocol.experiment import Experiment as Experiment
    from cladon.results.reporting import report as report
    from cladon.server.evolution.plugins import algorithm as algorithm
    from cladon.server.evolution.plugins import objective as objective
    from cladon.workers.function import task as task
    from cladon.workers.task import Findings as Findings
    from cladon.workers.task import Result as Result
    from cladon.workers.task import Scores as Scores
    from cladon.workers.task import Task as Task

_HOMES = {
    "Result": "workers.task",
    "Scores": "workers.task",
    "Findings": "workers.task",
    "Task": "workers.task",
    "task": "workers.function",
    "objective": "server.evolution.plugins",
    "algorithm": "server.evolution.plugins",
    "RunError": "protocol.errors",
    "each_network": "networks.network",
    "load": "client.champion",
    "Champion": "client.champion",
    "AsyncClient": "client.asynchronous",
    "Client": "client.blocking",
    "Run": "client.results",
    "Study": "client.results",
    "connect": "front_door",
    "connect_async": "front_door",
    "open": "front_door",
    "run": "front_door",
    "report": "results.reporting",
    "decomposition_distance": "networks.modules.distance",
    "modularity": "networks.modules.modularity",
    "Network": "networks.network",
    "CladonError": "protocol.errors",
    "InputError": "protocol.errors",
    "Experiment": "protocol.experiment",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("cladon")
    if name not in _HOMES:
        raise AttributeError(f"module 'cladon' has no attribute {name!r}")
    return getattr(importlib.import_module(f"cladon.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
