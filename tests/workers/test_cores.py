"""The default number of processes, with made-up cgroups in a mount namespace of the test's own."""

import os
import subprocess
import sys

import pytest

from tests.service.hosts import needs_namespaces

CORES = len(os.sched_getaffinity(0))
pytestmark = [needs_namespaces, pytest.mark.skipif(CORES < 2, reason="needs two cores")]

MOUNT = 'mount --bind "$0" /sys/fs/cgroup && mount --bind "$0/own" /proc/$$/cgroup && exec "$@"'
COUNT = "from cladon.workers.cores import available_cores; print(available_cores())"


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/a", {"a/cpu.max": "max 100000"}, CORES),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/slice/unit", {"slice/cpu.max": "100000 100000", "slice/unit/cpu.max": "max 1"}, 1),
        ("2:cpu,cpuacct:/docker/1", version_1("cpu", "100000"), 1),
        ("3:cpuset:/\n2:cpu:/unit", version_1("cpu", "-1") | version_1("cpu/unit", "90000"), 1),
    ],
    ids=["no quota", "container", "fraction", "systemd", "container, v1", "systemd, v1"],
)
def test_the_default_number_of_processes_is_within_the_cpu_quota(tmp_path, own, files, cores):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    command = ["unshare", "--mount", "sh", "-c", MOUNT, tmp_path, sys.executable, "-Pc", COUNT]
    assert int(subprocess.check_output(command)) == cores
