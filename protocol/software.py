"""The releases on which a run's random numbers and arithmetic depend."""

import functools
import platform


@functools.cache
def software() -> str:
    from importlib.metadata import version

    releases = [f"{name} {version(name)}" for name in ("cladon", "numpy", "numba")]
    return ", ".join([*releases, f"Python {platform.python_version()}"])
