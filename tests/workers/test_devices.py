import errno
import os
import re
import shutil
import subprocess
import sys

import pytest
import torch

from cladon.workers.devices import device_fault, platform_of

# As cudaGetErrorString words the errors that leave a context unusable.
FATAL = [
    "an illegal memory access was encountered",
    "the launch timed out and was terminated",
    "device-side assert triggered",
    "hardware stack error",
    "an illegal instruction was encountered",
    "misaligned address",
    "operation not supported on global/shared address space",
    "invalid program counter",
    "unspecified launch failure",
    "uncorrectable ECC error encountered",
]


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        *[(torch.AcceleratorError(f"CUDA error: {text}"), "device") for text in FATAL],
        (RuntimeError("CUDA driver error: unknown error"), "device"),
        (RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"), "device"),
        (RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED_CUDART"), "device"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_INTERNAL_ERROR when calling `gemm`"), "device"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED"), "device"),
        (RuntimeError("cusolver error: CUSOLVER_STATUS_INTERNAL_ERROR"), "device"),
        (MemoryError(), "memory"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "memory"),
        (torch.OutOfMemoryError("Tried to allocate 2.00 GiB"), "memory"),
        (torch.AcceleratorError("CUDA error: out of memory"), "memory"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), "memory"),
        (RuntimeError("CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"), "memory"),
        (torch.AcceleratorError("CUDA error: invalid configuration argument"), None),
        (RuntimeError("cuDNN error: CUDNN_STATUS_BAD_PARAM"), None),
        (RuntimeError("Expected all tensors to be on the same device, but found cuda:0"), None),
        (RuntimeError("the agent ran out of memory cells"), None),
        (FileNotFoundError(errno.ENOENT, "No such file"), None),
    ],
    ids=str,
)
def test_faults_of_the_hardware_are_told_from_a_tasks_own_errors(error, fault):
    assert device_fault(error) == fault


def test_an_allocation_that_torch_refuses_is_a_memory_fault():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**60, dtype=torch.uint8)
    assert device_fault(raised.value) == "memory"


def test_a_fault_is_found_behind_a_tasks_own_error_and_a_broken_device_comes_first():
    broken, own = RuntimeError("CUDA error: misaligned address"), ValueError("The episode failed.")
    own.__cause__, broken.__context__ = broken, own
    assert device_fault(own) == "device"
    assert device_fault(ExceptionGroup("both", [MemoryError(), own])) == "device"


def test_a_cpus_platform_names_torch_only_while_it_is_loaded(monkeypatch):
    loaded = platform_of("cpu")
    monkeypatch.delitem(sys.modules, "torch")
    assert re.fullmatch(r"Linux \S+ \S+ cpu, cladon [^ ,]+", platform_of("cpu"))
    assert loaded.startswith(f"{platform_of('cpu')}, torch {torch.__version__}")


DRIVER = """
#include <stdio.h>
int cuInit(unsigned flags) { return 0; }
int cuDeviceGet(int *gpu, int index) { *gpu = 7 + index; return index > 1 ? 101 : 0; }
int cuDeviceGetName(char *name, int size, int gpu) { snprintf(name, size, "M%d", gpu); return 0; }
"""
PLATFORMS = """
import sys
from cladon.workers.devices import device_fault, platform_of
for device in ("cuda", "cuda:1", "cuda:2"):
    print(platform_of(device))
assert device_fault(RuntimeError("CUDA error: misaligned address")) == "device"
assert "libcuda" not in open("/proc/self/maps").read()
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_gpus_platform_has_its_model_and_torchs_build_without_loading_either(tmp_path):
    compiler = ["cc", "-shared", "-fPIC", "-o", tmp_path / "libcuda.so.1", "-x", "c", "-"]
    subprocess.run(compiler, input=DRIVER, text=True, check=True)
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text("raise SystemExit('torch was imported')")
    (tmp_path / "torch/version.py").write_text("__version__ = '2.9.0'\ncuda = '12.8'")
    env = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    said = subprocess.check_output(
        [sys.executable, "-c", PLATFORMS], cwd=tmp_path, env=env, text=True
    )
    models = re.findall(r" cuda (.*), cladon \S+, torch 2\.9\.0 for CUDA 12\.8\n", said)
    assert models == ["M7", "M8", "unknown GPU"]
