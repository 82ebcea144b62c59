"""`make gpu-check` must notice the faults that it is there for. Here they are made on the CPU."""

import sys

import pytest
import torch

from benchmarks.gpu_check import __main__ as gpu_check
from benchmarks.gpu_check import checks
from cladon.workers.tasks.mnist.extractor import Extractor
from tests.digits import small_task, write_digits


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = write_digits(tmp_path_factory.mktemp("digits"))
    return [small_task(folder, substrate="cnn", mode="direct")]


def holds(findings):
    return [bool(finding.holds) for finding in findings]


def test_agreement_fails_if_products_are_rounded_as_in_tf32(settings, monkeypatch):
    assert holds(checks.check_agreement("cpu", settings)) == [True]

    def rounded(left, right):
        return torch.matmul(left.half().float(), right.half().float())  # TF32's ten bits

    monkeypatch.setattr(torch.Tensor, "__matmul__", rounded)
    assert holds(checks.check_agreement("cpu", settings)) == [False]


def test_batches_fails_if_a_result_depends_a_little_on_the_others(settings, monkeypatch):
    assert holds(checks.check_batches("cpu", settings, ["float32"])) == [True]
    extract = Extractor.__call__

    def mixed(self, pixels):
        values = extract(self, pixels)
        return values + 1e-6 * values.mean(dim=0)

    monkeypatch.setattr(Extractor, "__call__", mixed)
    assert holds(checks.check_batches("cpu", settings, ["float32"])) == [False]


@pytest.mark.parametrize(
    ("code", "seconds", "verdict"),
    [
        ("", 60, "passed"),
        ("raise RuntimeError", 60, "FAILED"),
        ("import signal; signal.pause()", 0.1, "FAILED: out of time"),
    ],
)
def test_a_check_that_crashes_or_hangs_has_failed(code, seconds, verdict):
    assert gpu_check.verdict_of([sys.executable, "-c", code], seconds) == verdict


def test_the_copied_checkout_imports_and_knows_its_release_without_an_install(tmp_path):
    gpu_check.copy_checkout(tmp_path)
    code = "import cladon, tests; print(cladon.__version__, cladon.__file__)"
    said = gpu_check.output(sys.executable, "-E", "-S", "-c", code, cwd=tmp_path)
    assert said == f"{gpu_check.PYPROJECT['project']['version']} {tmp_path}/cladon/__init__.py"
