"""An MNIST evaluation beside a plain PyTorch loop that takes one genome at a time. Under a minute.

python -m benchmarks.mnist [--device cuda] [--substrate dense]

Both paint the substrate, extract the features of 1,300 images, train the head for 250 full-batch
epochs with Adam, and score it. On the CPU they have one core, and are timed in CPU seconds.
"""

import argparse
import os
import sys
import time
from statistics import median

import numpy as np
import torch

from benchmarks.rig import finish, peak_megabytes, pin, record, service
from cladon.networks.arrays import query
from cladon.networks.development import development
from cladon.networks.images import THRESHOLD
from cladon.protocol.images import architecture
from cladon.workers.child import TUNING
from cladon.workers.evaluation import Evaluator
from cladon.workers.tasks.mnist.task import MnistTask
from cladon.workers.tasks.mnist.torch_settings import fixed_torch_settings
from tests.digits import genomes, mnist_plan
from tests.oracles import images as plain

ROUNDS = 3


class PlainLoop:
    """float32 torch.nn modules and autograd, with all that can be shared prepared beforehand."""

    def __init__(self, plan, task):
        self._task, self._develop = task, development(plan)
        self._shape = architecture(task.settings.substrate)
        pixels = np.concatenate([sample.pixels for sample in task.samples])
        self._pixels = self._tensor(pixels)[:, None]
        self._labels = self._tensor(task.samples.training.labels).long()
        layout = self._develop(genomes(plan, 1)).painters.layout
        self._points = [
            (self._tensor(sources.T)[:, None], self._tensor(targets.T)[..., None])
            for sources, targets in zip(layout.sources, layout.targets, strict=True)
        ]

    @fixed_torch_settings()
    def __call__(self, rows):
        painters = self._develop(rows).painters
        return np.array([self._fitness(painters.slice(i, i + 1)) for i in range(len(rows))])

    def _fitness(self, painters):
        task, taught = self._task, len(self._labels)
        with torch.no_grad():
            model = plain.extractor(list(self._paint(painters)), self._shape, task.mean)
            features = model(self._pixels) / self._shape.height
        head = plain.trained_head(task.start, features[:taught], self._labels, task.settings.epochs)
        outputs = head(features[taught:]).cpu().numpy()
        return plain.composite_fitness(outputs, task.samples.scoring.labels)

    def _paint(self, painters):
        cppn, layout, settings = painters.cppns(), painters.layout, painters.settings
        one = self._tensor([[1]])
        for (sources, targets), w, b in zip(self._points, layout.weight, layout.bias, strict=True):
            weight, expression = query(cppn, 0, [*sources, *targets, one], torch, [w, w + 1])
            weight = weight.clip(-1, 1) * (expression > THRESHOLD)
            weight = torch.nn.functional.normalize(weight, eps=1e-6)
            (bias,) = query(cppn, 0, [*targets, *[0 * one] * 4, one], torch, [b])
            yield weight * settings.weight_scale, bias[:, 0].clip(-1, 1) * settings.bias_scale

    def _tensor(self, array):
        return torch.tensor(np.array(array), dtype=torch.float32, device=self._task.device)


def compare(device, substrate):
    """Print the table, and return each contender's speed-up and mean fitness."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    contenders = {}
    for precision in ("float32", "bfloat16"):
        plan = mnist_plan({"name": "mnist", "substrate": substrate, "precision": precision})
        task = MnistTask(plan.settings.task, plan.seed, device)
        rows = genomes(plan, 2 * task.settings.chunk(device), mutations=30)
        contenders.setdefault("plain PyTorch loop", (PlainLoop(plan, task), rows.slice(0, 8)))
        evaluate = Evaluator(plan, task).evaluate
        contenders[f"Cladon, {precision}"] = lambda r, e=evaluate: e(r)[0]["fitness"], rows
    seconds, fitness = {name: [] for name in contenders}, {}
    for _ in range(ROUNDS + 1):  # the first warms up
        for name, (evaluate, rows) in contenders.items():
            start = clock()
            fitness[name] = evaluate(rows)[:8].mean()
            seconds[name].append((clock() - start) / len(rows))
    baseline = median(seconds["plain PyTorch loop"][1:])
    print(f"{substrate} features on {device:8}  ms a genome  speed-up  mean fitness of the same 8")
    for name, times in seconds.items():
        own = median(times[1:])
        print(f"{name:25} {1000 * own:11.1f} {baseline / own:8.1f}x  {fitness[name]:.4f}")
        if name.startswith("Cladon"):
            measure = f"MNIST {substrate}, {name.split()[1]}, evaluations/s"
            record(measure, 1 / own, "a plain PyTorch loop", 1 / baseline)
    return {name: (baseline / median(times[1:]), fitness[name]) for name, times in seconds.items()}


def worker_megabytes(substrate):
    """Through a real service, and including the final test on all the images."""
    task = {"name": "mnist", "substrate": substrate}
    with service() as (client, launcher):
        experiment = {"task": task, "algorithm": {"population": 16}, "stop": {"generations": 0}}
        finish(client, experiment)
        return peak_megabytes(launcher.children["worker"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--substrate", choices=["cnn", "dense"], default="cnn")
    options = parser.parse_args()
    if not TUNING.items() <= os.environ.items():  # both contenders get a worker's environment
        os.execve(sys.executable, sys.orig_argv, os.environ | TUNING)
    pin(1)
    compare(options.device, options.substrate)
    if options.device == "cpu":
        print(f"A worker with one process peaks at {worker_megabytes(options.substrate):,.0f} MB.")


if __name__ == "__main__":
    main()
