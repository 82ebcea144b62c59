"""The checks of `make gpu-check`. Each takes a device, and yields what it measured as findings.

python -m benchmarks.gpu_check.checks NAME DEVICE
"""

import itertools
import os
import sys
from typing import NamedTuple

import numpy as np
import torch

from benchmarks import mnist, rig
from cladon.networks.development import development
from cladon.protocol.images import architecture
from cladon.workers.child import TUNING
from cladon.workers.devices import choose_device, device_fault, platform_of
from cladon.workers.evaluation import Evaluator
from cladon.workers.tasks.mnist import data
from cladon.workers.tasks.mnist.painting import paint
from cladon.workers.tasks.mnist.task import MnistTask
from tests.digits import genomes, mnist_plan
from tests.oracles import images as plain

CPU = torch.device("cpu")
SETTINGS = [
    {"name": "mnist", "substrate": substrate, "mode": mode}
    for substrate in ("cnn", "dense")
    for mode in ("features", "direct")
]
# On a CPU this error is under 1e-5 in float32, and over 3e-4 if products are rounded as in TF32.
RELATIVE_ERROR = 1e-4


class Finding(NamedTuple):
    holds: bool
    text: str


def check_device(device):
    """The platform names the hardware, and the errors that it really raises are recognised."""
    choose_device(device)
    platform = platform_of(device)
    model = "cpu" if device == "cpu" else torch.cuda.get_device_name(device)
    yield Finding(model in platform and torch.__version__ in platform, f"platform: {platform}")

    fault = _fault_of(lambda: torch.empty(2**50, dtype=torch.uint8, device=device))
    yield Finding(fault == "memory", f"allocating a petabyte is a fault of: {fault}")
    # A GPU checks an index within its kernel, which leaves the context unusable.
    ones, expected = torch.ones(2, device=device), None if device == "cpu" else "device"
    fault = _fault_of(lambda: ones[torch.tensor([2], device=device)].item())
    yield Finding(fault == expected, f"an index out of range is a fault of: {fault or 'the task'}")


def check_agreement(device, settings=SETTINGS):
    """Weights beside the CPU's, and outputs beside those of plain torch.nn on the CPU."""
    for setting in settings:
        plan = mnist_plan(setting | {"epochs": 20})  # longer training magnifies any rounding
        task = MnistTask(plan.settings.task, plan.seed, device)
        painters = development(plan)(genomes(plan, 8, mutations=10)).painters
        painted = paint(painters, torch.device(device), task.settings.chunk(device))
        stages = [(weight[:8].cpu(), bias[:8].cpu()) for weight, bias in painted]

        # Rounding may decide whether a rare link is expressed, so not every weight need agree.
        share = min(
            torch.isclose(own, cpus.weight, atol=1e-4).float().mean().item()
            for (own, _), cpus in zip(stages, paint(painters, CPU, 8), strict=True)
        )
        errors = []
        for index, own in enumerate(task.respond(painters)[:8].cpu()):
            expected = _plain_outputs(task, [(w[index], b[index]) for w, b in stages])
            errors.append(((own.T - expected).abs().mean() / expected.abs().mean()).item())
        error = np.median(errors)
        yield Finding(
            share > 0.99 and error < RELATIVE_ERROR and max(errors) < 100 * RELATIVE_ERROR,
            f"{_label(setting)}: {share:.2%} of weights agree, and outputs differ by {error:.1e}"
            f" (the median of 8 networks; at most {max(errors):.1e})",
        )


def check_batches(device, settings=SETTINGS, precisions=("float32", "bfloat16")):
    """A genome's result has the same bits in another batch, another place and a new task."""
    for setting, precision in itertools.product(settings, precisions):
        plan = mnist_plan(
            setting | {"precision": precision},
            objectives=["behavioral-diversity"],
            algorithm="nsga2",
        )
        chunk = plan.settings.task.chunk(device)
        rows = genomes(plan, chunk + 3, mutations=10)
        first, second = (
            Evaluator(plan, MnistTask(plan.settings.task, plan.seed, device)) for _ in range(2)
        )
        together, differing = first.evaluate(rows)[0], set()
        for some in ([chunk - 1], [chunk + 2, 3], list(range(chunk, 0, -1))):
            apart = second.evaluate(rows.take(some))[0]
            for name, (place, row) in itertools.product(together.columns, enumerate(some)):
                if apart[name][place].tobytes() != together[name][row].tobytes():
                    differing.add(row)
        distinct = len(set(together["fitness"]))  # equal or failed results would prove nothing
        yield Finding(
            not differing and distinct > 1 and np.isfinite(together["fitness"]).all(),
            f"{_label(setting)} {precision}: {len(differing)} of {len(rows)} results depend on"
            f" the batch ({distinct} distinct scores)",
        )


def check_service(device):
    """One seed through a real coordinator and worker, with one process and then with two."""
    population = 24 if device == "cpu" else 160  # several chunks
    experiment = {
        "task": {"name": "mnist", "device": device},
        "algorithm": {"population": population},
        "stop": {"generations": 2},
        "seed": 1,
    }
    test, digests = data.load(None).test, []
    for processes in (1, 2):
        with rig.service(processes, device=device) as (client, _):
            run = rig.finish(client, experiment)
            digests.append(run.digest)
            reported = run.metrics["test_accuracy"]
            exported = np.mean(run.network(test.pixels).argmax(axis=1) == test.labels)
        model = "cpu" if device == "cpu" else torch.cuda.get_device_name(device)
        yield Finding(
            run.reproducible and [model in platform for platform in run.platforms] == [True],
            f"processes: {processes}, reproducible: {run.reproducible}, on {run.platforms}",
        )
        yield Finding(
            reported > 0.9 and abs(exported - reported) < 0.002,
            f"test accuracy is {reported:.2%}, and {exported:.2%} for the export on the CPU",
        )
    yield Finding(digests[0] == digests[1], f"digests: {digests[0]} and {digests[1]}")


def check_benchmark(device):
    """benchmarks.mnist. Cladon must beat the plain loop, and reach the same fitness."""
    results = mnist.compare(device, "cnn")
    (_, expected), (speed_up, fitness), (_, rounded) = results.values()
    yield Finding(speed_up > 1, f"float32 is {speed_up:.1f} times as fast as the plain loop")
    for name, own, tolerance in (("float32", fitness, 0.02), ("bfloat16", rounded, 0.2)):
        gap = abs(own - expected)
        yield Finding(gap < tolerance, f"{name} fitness is {gap:.4f} from the plain loop's")


def _fault_of(action):
    try:
        action()
    except Exception as error:
        return device_fault(error)
    return "nothing, as it didn't fail"


def _plain_outputs(task, stages):
    shape = architecture(task.settings.substrate)
    model = plain.extractor(stages, shape, task.mean.cpu())
    taught, scored = (
        model(torch.tensor(sample.pixels)[:, None].float()).detach() / shape.height
        for sample in task.samples
    )
    if task.settings.mode == "direct":
        return scored
    labels = torch.tensor(task.samples.training.labels).long()
    head = plain.trained_head(task.start, taught, labels, task.settings.epochs)
    return head(scored) / shape.height


def _label(setting):
    return f"{setting['substrate']} {setting['mode']}"


def main(name, device):
    if not TUNING.items() <= os.environ.items():  # the checks get a worker's environment
        os.execve(sys.executable, sys.orig_argv, os.environ | TUNING)
    failed = False
    for holds, text in globals()[f"check_{name}"](device):
        print("ok    " if holds else "FAILED", text)
        failed |= not holds
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
