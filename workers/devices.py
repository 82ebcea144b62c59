"""Which device a worker's tasks compute on."""

import ctypes
import re
import subprocess
import sys

from cladon.protocol.errors import InputError, show

# A context on each device, since torch counts some that it was not built for.
_PROBE = """
import sys, torch
torch.ones(1, device=sys.argv[1]).add_(1).item()
"""


def choose_device(wanted: str | None) -> str:
    """The device that was asked for or, by default, a GPU that works if there is one."""
    if wanted == "cpu":
        return wanted
    if wanted and not re.fullmatch(r"cuda(:[0-9]{1,3})?", wanted):
        raise InputError(f"--device must be cpu, cuda or cuda:N, not {show(wanted)}.")
    trouble = _trouble_with(wanted or "cuda")
    if wanted and trouble:
        raise InputError(f"--device {wanted} can't be used: {trouble}. Use --device cpu.")
    return "cpu" if trouble else wanted or "cuda"


def _trouble_with(device: str) -> str | None:
    """Without a driver this takes no time. With one, torch is tried in a process of its own."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "this machine has no CUDA driver"
    command = [sys.executable, "-P", "-c", _PROBE, device]
    probe = subprocess.run(command, capture_output=True, text=True, check=False)
    if probe.returncode == 0:
        return None
    errors = re.findall(r"^[\w.]+Error: (.*?)\.?$", probe.stderr, re.MULTILINE)
    return errors[-1] if errors else f"torch ended with status {probe.returncode}"
