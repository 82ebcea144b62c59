"""How many processes can compute at once here."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

from cladon.protocol import limits

_CGROUPS = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """The machine's cores, or fewer if this process's affinity or CPU quota allows fewer."""
    import loky  # only here, since a given number of processes needn't wait for it

    cores: int = loky.cpu_count()
    return min(cores, limits.PROCESSES, *_nested_quotas())


def _nested_quotas() -> Iterator[int]:
    """The quotas of this process's cgroup and of those above it, in whole cores.

    loky reads the root cgroup alone, which holds a container's quota but not a systemd unit's.
    """
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers:  # version 2
                root, files = _CGROUPS, ["cpu.max"]
            elif "cpu" in controllers.split(","):
                root, files = _CGROUPS / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with contextlib.suppress(OSError):  # no CPU controller at this level
                    text = " ".join((root / group / file).read_text() for file in files)
                    quota, period = text.split()
                    if quota not in ("max", "-1"):
                        yield math.ceil(int(quota) / int(period))
