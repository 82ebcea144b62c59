"""Verify the GPU path in under ten minutes, or the same code on the CPU where there is no GPU.

python benchmarks/gpu_check/__main__.py [PYTHON ...]

The checks run in the first of those Pythons that has torch, on a copy of this checkout, so Cladon
needn't be installed. This file uses the standard library alone.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())

SECONDS = 570  # for everything
# A check of checks.py, and the most seconds that it may take from the ones after it.
CHECKS = {"device": 60, "agreement": 150, "batches": 180, "service": 300, "benchmark": 240}

PRINT_MISSING = """
import importlib.metadata, sys
print(*(name for name in sys.argv[1:] if not any(importlib.metadata.distributions(name=name))))
"""
WRITE_IMAGES = """
import pathlib, sys, tests.digits
tests.digits.write_digits(pathlib.Path(sys.argv[1]), sizes=(6000, 1000))
"""


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options).strip()


def choose_python(candidates):
    needed = [re.match(r"[\w-]+", line)[0] for line in PYPROJECT["project"]["dependencies"]]
    advice = f"There is no torch in {' or '.join(candidates)}. Run: make gpu-check PYTHON=PATH"
    for python in filter(None, map(shutil.which, candidates)):
        missing = output(python, "-c", PRINT_MISSING, "torch", *needed).split()
        if not missing:
            return os.path.abspath(python)  # noqa: PTH100  # resolving would leave the venv
        if "torch" not in missing:
            advice = f"{python} has torch, but lacks Cladon's dependencies: {' '.join(missing)}"
    sys.exit(advice)


def copy_checkout(folder):
    """Lay the packages out in that folder as pip would, with the checks beside them."""
    places = PYPROJECT["tool"]["setuptools"]["package-dir"]
    for package, source in (places | {"benchmarks": "benchmarks", "tests": "tests"}).items():
        target = folder.joinpath(*package.split("."))
        shutil.copytree(ROOT / source, target, ignore=shutil.ignore_patterns("__pycache__"))
        (target / "__init__.py").touch()  # or an installed package named `tests` would come first
    (folder / "cladon.dist-info").mkdir()
    metadata = f"Metadata-Version: 2.1\nName: cladon\nVersion: {PYPROJECT['project']['version']}\n"
    (folder / "cladon.dist-info/METADATA").write_text(metadata)


def real_images():
    """The folder that CLADON_MNIST names, or else Cladon's own download if it is complete."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cladon/mnist"
    if named := os.environ.get("CLADON_MNIST"):
        return Path(named).expanduser().absolute()
    return cache if len([*cache.glob("*-ubyte.gz")]) == 4 else None


def verdict_of(command, seconds, **options):
    """Run a check, and afterwards end whatever it has left running."""
    with subprocess.Popen(command, process_group=0, **options) as check:
        try:
            return "FAILED" if check.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            return "FAILED: out of time"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(check.pid, signal.SIGKILL)


def main(candidates):
    deadline, python = time.monotonic() + SECONDS, choose_python(candidates)
    with tempfile.TemporaryDirectory(prefix="cladon-gpu-check-") as scratch:
        folder, images = Path(scratch), real_images()
        copy_checkout(folder)
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        path = [folder, *(Path(entry).absolute() for entry in inherited if entry)]
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, path)),
            "PYTHONUNBUFFERED": "1",
            "CLADON_MNIST": str(images or folder / "images"),
            "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1",  # as in NVIDIA's containers
        }
        options = {"cwd": folder, "env": env, "stdin": subprocess.DEVNULL}
        if not images:
            output(python, "-c", WRITE_IMAGES, folder / "images", **options)
        choose = "from cladon.workers.devices import choose_device; print(choose_device(None))"
        device = output(python, "-c", choose, **options)
        if device == "cpu" and any(Path("/dev").glob("nvidia[0-9]*")):
            device = "cuda"  # a GPU that torch can't use must fail the checks, not skip them
        print(f"Python: {python}\nDevice: {device}\nImages: {images or 'generated, not MNIST'}")
        verdicts = {}
        for name, limit in CHECKS.items():
            print(f"\n== {name}", flush=True)
            start = time.monotonic()
            command = [python, "-m", "benchmarks.gpu_check.checks", name, device]
            verdict = verdict_of(command, min(limit, deadline - start), **options)
            verdicts[name] = verdict, time.monotonic() - start

    print()
    for name, (verdict, seconds) in verdicts.items():
        print(f"{name:10} {seconds:4.0f} s  {verdict}")
    failed = any(verdict != "passed" for verdict, _ in verdicts.values())
    if device == "cpu":
        print("NO GPU was found. These checks ran on the CPU, so the GPU path is not verified.")
    else:
        print("The GPU path FAILED." if failed else "The GPU path is verified.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or [sys.executable]))
