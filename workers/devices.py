"""The device that a worker's tasks compute on: choosing it, naming it and telling its faults."""

import ctypes
import errno
import functools
import importlib.util
import platform
import re
import runpy
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from cladon.protocol.errors import InputError, show

_PLATFORM_LENGTH = 299  # within a heartbeat's limit

# A context on each device, since torch counts some that it was not built for.
_PROBE = """
import sys, torch
torch.ones(1, device=sys.argv[1]).add_(1).item()
"""

# These calls make no context, and they number the GPUs as torch does.
_PRINT_GPU_MODEL = """
import ctypes, sys
driver, gpu, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(100)
if not (driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(gpu), int(sys.argv[1]))):
    driver.cuDeviceGetName(name, len(name), gpu)
print(name.value.decode())
"""

# Libraries raise most of these as a plain RuntimeError, so only the text tells them apart.
_OUT_OF_MEMORY = re.compile(
    r"CUDA (driver )?(error: )?out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation"
    r"|\bCU[A-Z]+_\w*ALLOC(ATION)?_FAILED|RESOURCE_EXHAUSTED: Out of memory"
    r"|DefaultCPUAllocator: |std::bad_alloc"
)
_FROM_CUDA = re.compile(
    r"\b(CUDA( driver)?|cuDNN( Frontend)?|cuFFT|cusolver) error: |Triton Error \[CUDA\]"
    r"|\bCU(BLAS|DNN|SOLVER|SPARSE|RAND)_STATUS_|\bCUDA_ERROR_|\bcudaError[A-Z]"
)
# CUDA refused one call because of its arguments. The context is intact.
_REFUSED_CALL = re.compile(
    r"invalid (configuration )?argument|invalid device ordinal|too many resources requested"
    r"|_(INVALID_VALUE|INVALID_SIZE|BAD_PARAM|NOT_SUPPORTED)"
)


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


def require_gpu() -> None:
    """For a worker that `cladon scale --gpus` has placed on this node."""
    if trouble := _trouble_with("cuda"):
        raise InputError(
            f"--gpus can't be used on {socket.gethostname()}: {trouble}. Give the nodes a driver"
            " and a CUDA build of torch, or leave out --gpus."
        )


def platform_of(device: str) -> str:
    """The hardware and the releases that decide how this process rounds its arithmetic.

    On the CPU, torch's release is included only if torch is loaded. This never imports torch or
    initialises CUDA, and only the first call for a device takes any time.
    """
    kind, _, index = device.partition(":")
    gpu = f" {_gpu_model(int(index or 0))}" if kind == "cuda" else ""
    torch = f", {_torch_release()}" if gpu or sys.modules.get("torch") else ""
    return f"{_machine()} {kind}{gpu}, {_cladon_release()}{torch}"[:_PLATFORM_LENGTH]


def device_fault(error: BaseException) -> Literal["memory", "device"] | None:
    """Whether the hardware failed, in this error or in one that led to it.

    "memory" means that an allocation failed, and the process can go on. "device" means that CUDA
    or one of its libraries failed. After most such errors every later CUDA call fails too, so the
    process must be replaced. None means that the error is the task's or the genome's own.
    """
    faults = {_fault_in(each) for each in _with_causes(error, set())}
    return "device" if "device" in faults else "memory" if "memory" in faults else None


def _fault_in(error: BaseException) -> Literal["memory", "device"] | None:
    if isinstance(error, MemoryError):
        return "memory"
    if isinstance(error, OSError) and error.errno == errno.ENOMEM:
        return "memory"
    if not isinstance(error, RuntimeError):
        return None
    torch, text = sys.modules.get("torch"), str(error)
    if isinstance(error, getattr(torch, "OutOfMemoryError", ())) or _OUT_OF_MEMORY.search(text):
        return "memory"
    if isinstance(error, getattr(torch, "AcceleratorError", ())) or _FROM_CUDA.search(text):
        return None if _REFUSED_CALL.search(text) else "device"
    return None


def _with_causes(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        for cause in (error.__cause__, error.__context__, *members):
            yield from _with_causes(cause, seen)


@functools.cache
def _machine() -> str:
    import llvmlite.binding

    return f"{platform.system()} {platform.machine()} {llvmlite.binding.get_host_cpu_name()}"


@functools.cache
def _cladon_release() -> str:
    from importlib.metadata import version

    return f"cladon {version('cladon')}"


@functools.cache
def _torch_release() -> str:
    """From torch's version.py, since its package metadata needn't name the CUDA build."""
    spec = importlib.util.find_spec("torch")
    if not (spec and spec.origin):
        return "no torch"
    build = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    cuda = f" for CUDA {build['cuda']}" if build.get("cuda") else ""
    return f"torch {build['__version__']}{cuda}"


@functools.cache
def _gpu_model(index: int) -> str:
    """Asked in another process: after `cuInit`, a child that a task forks can't use CUDA."""
    command = [sys.executable, "-I", "-S", "-c", _PRINT_GPU_MODEL, str(index)]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return answer.stdout.strip() or "unknown GPU"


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
