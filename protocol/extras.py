"""Optional libraries, and what to tell a user who lacks one."""

import importlib.util

from cladon.protocol.errors import InputError

# For each built-in task that needs one, by what a worker offers: a module, and its extra.
TASK_EXTRAS = {
    "gym": ("gymnasium", "gym"),
    "hexapod:pybullet": ("pybullet", "hexapod"),
    "hexapod:mujoco": ("mujoco", "mujoco"),
    "mnist": ("torch", "mnist"),
}


def lack_of(module: str, purpose: str, extra: str | None = None) -> str | None:
    """What to install, unless the module is there. The extra has its name by default."""
    if importlib.util.find_spec(module):
        return None
    install = f'pip install ".[{extra or module}]"'
    return (
        f"{purpose} needs {module}. From the project folder, run: {install}\n"
        f"Without that folder, run: pip install {module}"
    )


def require(module: str, purpose: str, extra: str | None = None) -> None:
    if advice := lack_of(module, purpose, extra):
        raise InputError(advice)
