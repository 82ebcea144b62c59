"""The global random number generators of Python, numpy, numba and torch."""

import importlib.abc
import importlib.machinery
import random
import secrets
import sys
from collections.abc import Sequence
from types import ModuleType

import numpy as np

from cladon.networks.compiled import kernel

_latest_seed = 0


def seed_globals(seed: int) -> None:
    global _latest_seed
    _latest_seed = seed
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    _seed_numba(seed % 2**32)
    if torch := sys.modules.get("torch"):
        # torch.manual_seed takes as long as several quick evaluations.
        (torch if torch.cuda.is_initialized() else torch.default_generator).manual_seed(seed)


def seed_new_generators(seeded: bool) -> None:
    """Whether `numpy.random.default_rng()` takes its seed from `random`, or from the system.

    The first suits a trial. A generator that outlives one would repeat itself in each process.
    """
    entropy = random.getrandbits if seeded else secrets.randbits
    vars(np.random.bit_generator)["randbits"] = entropy


def global_states() -> tuple[object, ...]:
    """Equal before and after any code that neither draws from them nor seeds them."""
    _, key, *position = np.random.get_state()  # noqa: NPY002
    states: tuple[object, ...] = random.getstate(), np.asarray(key).tobytes(), position
    if torch := sys.modules.get("torch"):
        on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        states += tuple(state.numpy().tobytes() for state in (torch.get_rng_state(), *on_gpus))
    return states


class SeedTorchOnImport(importlib.abc.MetaPathFinder):
    """For `sys.meta_path`, since a task may import torch after the others have been seeded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name) if name == "torch" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(torch: ModuleType) -> None:
                execute(torch)
                torch.manual_seed(_latest_seed)

            vars(spec.loader)["exec_module"] = execute_and_seed
        return spec


@kernel
def _seed_numba(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
