"""The MNIST task (Verbancsics and Harguess 2013): evolve a classifier, or features for one."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cladon.networks.batch import Networks
from cladon.networks.development import development
from cladon.networks.export.image import as_arrays
from cladon.networks.images import ImageLayout, Painters
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.images import architecture
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table
from cladon.protocol.tasks import Mnist
from cladon.workers.task import Findings, Scores, Task
from cladon.workers.tasks.mnist import data
from cladon.workers.tasks.mnist.extractor import Extractor
from cladon.workers.tasks.mnist.heads import Heads, Start
from cladon.workers.tasks.mnist.painting import Stage, gaussian, paint
from cladon.workers.tasks.mnist.scoring import composite_fitness, confusion
from cladon.workers.tasks.mnist.torch_settings import fixed_torch_settings

CONTROLS = 3  # random networks behind each figure for the control
LENET_ZERO = 20  # the shade of a pixel that LeNet-5 reads as 0


class Samples(NamedTuple):
    training: data.Images
    scoring: data.Images


class MnistTask(Task[Mnist]):
    """Genomes go through in chunks of one size, since torch rounds differently for other shapes."""

    def __init__(self, settings: Mnist, seed: int, device: str) -> None:
        super().__init__(settings, seed, device)
        self._device, self._dtype = torch.device(device), getattr(torch, settings.precision)
        self._shape, self._chunk = architecture(settings.substrate), settings.chunk(device)
        self._learns = settings.mode == "features"
        self._data = data.load(settings.data)
        rng = np.random.default_rng(seed)
        self.start = Start.draw(self._shape, rng)
        samples = data.balanced_samples(self._data.training, settings.samples, rng)
        self.samples = Samples(samples[0], samples[-1])
        # Here, a device that is missing is the worker's failure and no genome's.
        self._pixels = self._tensor(np.concatenate([sample.pixels for sample in samples]))
        self.mean = self._tensor(self._data.training.pixels.mean(axis=0, dtype=np.float32))
        self._labels = self._tensor(samples[0].labels)

    def describe(self) -> Description:
        """With the data's fingerprint, so that a run never mixes workers with different data."""
        version = f"1 with data {self._data.fingerprint}"
        return self.settings.outline().model_copy(update={"version": version})

    def evaluate(self, networks: Networks, seeds: Array) -> Scores:
        labels, fitness, right = self.samples.scoring.labels, [], []
        for start in range(0, len(networks), self._chunk):
            painters = _painters(networks).slice(start, min(start + self._chunk, len(networks)))
            outputs = self.respond(painters)[: len(painters.genomes)].cpu().numpy()
            fitness.append(composite_fitness(outputs * self._shape.height, labels))
            right.append(outputs.argmax(axis=1) == labels)
        return Scores(np.concatenate(fitness), behavior=np.concatenate(right))

    @fixed_torch_settings()
    @torch.inference_mode()
    def respond(self, painters: Painters) -> Tensor:
        """A chunk's outputs for the scoring images, from -1 to 1: (chunk, classes, images)."""
        stages = paint(painters, self._device, self._chunk)
        values = Extractor(stages, self._shape, self.mean, self._dtype)(self._pixels)
        if not self._learns:
            return values
        split = len(self._labels)
        return self._small_heads(values[..., :split].contiguous())(values[..., split:])

    @fixed_torch_settings()
    @torch.inference_mode()
    def finalize(self, champion: Networks, seed: int) -> Findings:
        painters, labels = _painters(champion), self._data.test.labels
        stages = paint(painters, self._device, 1)
        predictions, layers = self._test(stages, self.mean)
        metrics = {name: float((p == labels).mean()) for name, p in predictions.items()}
        arrays = {"confusion": confusion(predictions["test_accuracy"], labels)[0]}
        arrays |= self._weights(layers)
        return Findings(metrics | self._control, arrays | self._portrait(stages))

    @fixed_torch_settings()
    @torch.inference_mode()
    def classifier(self, network: Networks) -> dict[str, Array]:
        """The weights that `finalize` would store for it, with its head trained."""
        return self._weights(self._test(paint(_painters(network), self._device, 1), self.mean)[1])

    def _weights(self, layers: list[tuple[Tensor, Tensor]]) -> dict[str, Array]:
        margin = (self._shape.layers[0].side - len(self.mean)) // 2
        plain = [(weight.cpu().numpy(), bias.cpu().numpy()) for weight, bias in layers]
        return as_arrays(self.mean.cpu().numpy(), margin, plain)

    @cached_property
    def _control(self) -> dict[str, float]:
        """Random weights at their best on held-out images, which for a CNN is without centring."""
        if not self._learns:
            return {}
        length, zero = 2, self.mean
        if self.settings.substrate == "cnn":
            length, zero = 1, torch.full_like(self.mean, LENET_ZERO)
        layout = ImageLayout(self.settings.layers, multi_spatial=False)
        rng = np.random.default_rng([1, self.seed])
        predictions, _ = self._test(gaussian(CONTROLS, layout, length, rng, self._device), zero)
        labels = self._data.test.labels
        return {f"random_{name}": float((p == labels).mean()) for name, p in predictions.items()}

    def _test(
        self, stages: list[Stage], mean: Tensor
    ) -> tuple[dict[str, Array], list[tuple[Tensor, Tensor]]]:
        """The classes given to the test images, (networks, images), under each metric's name.

        With them come the layers of the first network, as it was for `test_accuracy`.
        """
        extract = Extractor(stages, self._shape, mean, self._dtype)
        test = extract(self._tensor(self._data.test.pixels))
        outputs, layers = {"test_accuracy": test}, extract.plain()
        if self._learns:
            pixels, labels = map(self._tensor, self._data.training)
            features, rng = extract(pixels), np.random.default_rng([2, self.seed])
            full = Heads(self.start, features, self._dtype).train_fully(features, labels, rng)
            small = self._small_heads(extract(self._pixels[: len(self._labels)]))
            outputs = {"test_accuracy": full(test), "small_head_accuracy": small(test)}
            layers += full.plain()
        return {name: v.cpu().numpy().argmax(axis=1) for name, v in outputs.items()}, layers

    def _portrait(self, stages: list[Stage]) -> dict[str, Array]:
        """The first test image, and for each layer with an extent its kernels and its maps."""
        digit, layers = self._data.test.pixels[:1], self._shape.layers
        extractor, pixels = (
            Extractor(stages, self._shape, self.mean, torch.float32),
            self._tensor(digit),
        )
        convolved = extractor.convolved(extractor.inputs(pixels))
        values = [maps[0] for maps in convolved] + [v[0, :, 0] for v in extractor.layers(pixels)]
        arrays = {"digit": digit[0], "label": self._data.test.labels[:1]}
        for index, (stage, maps) in enumerate(zip(stages, values, strict=True), start=1):
            below, layer = layers[index - 1 : index + 1]
            if layer.side > 1:
                # Without shared weights, a map's middle neuron stands for it.
                side, neurons = layer.kernel or below.side, 1 if layer.kernel else layer.side
                kernels = stage.weight.view(layer.maps, neurons, neurons, below.maps, side, side)
                arrays[f"kernels_{index}"] = kernels[:, neurons // 2, neurons // 2].cpu().numpy()
                arrays[f"maps_{index}"] = maps.reshape(-1, layer.side, layer.side).cpu().numpy()
        return arrays

    def _small_heads(self, features: Tensor) -> Heads:
        heads = Heads(self.start, features, self._dtype)
        return heads.train(features, self._labels, self.settings.epochs)

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self._device)


def classifier_weights(plan: Plan, genome: Table) -> dict[str, Array]:
    """For a client, since a run stores the weights of its champion alone."""
    assert isinstance(plan.settings.task, Mnist)
    task = MnistTask(plan.settings.task, plan.seed, "cpu")
    if task.describe().version != plan.task.version:
        raise InputError(
            "This classifier's head must be trained on the run's images, and those found here are"
            " others. Put the run's where task.data or CLADON_MNIST points."
        )
    return task.classifier(development(plan)(genome))


def _painters(networks: Networks) -> Painters:
    assert networks.painters
    return networks.painters
