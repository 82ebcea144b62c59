"""Painting the weights of a batch of image networks from their CPPNs, on any device."""

from collections.abc import Iterator
from itertools import pairwise
from types import ModuleType, SimpleNamespace
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from cladon.networks.functions import apply
from cladon.networks.images import THRESHOLD, ImageLayout, Painters
from cladon.networks.separation import Joint, separate
from cladon.networks.stepping import respond
from cladon.protocol.table import Array
from cladon.workers.tasks.mnist.tensors import ALIGNMENT, aligned, bipolar_sigmoid_

# Values of joint nodes held at once: what a CPU's cache holds, or what keeps a GPU busy.
_CPU_VALUES, _GPU_VALUES = 2**20, 2**25

_TORCH = cast(
    ModuleType,
    SimpleNamespace(
        tanh=lambda x: bipolar_sigmoid_(2 * x),
        exp=torch.exp,
        sin=torch.sin,
        clip=torch.clip,
    ),
)


class Stage(NamedTuple):
    weight: Tensor  # float32 (networks, targets, sources)
    bias: Tensor  # float32 (networks, targets)


def paint(painters: Painters, device: torch.device, count: int) -> list[Stage]:
    """The stages of `count` networks. Those that have no CPPN are blank."""
    cppns, layout, settings = painters.cppns(), painters.layout, painters.settings
    stages = []
    for sources, targets, output, bias in zip(
        layout.sources, layout.targets, layout.weight, layout.bias, strict=True
    ):
        joint = separate(cppns, [output, output + 1], _padded(sources), _padded(targets))
        weight = torch.zeros(count, len(targets), len(sources), device=device)
        for rows, weights, expressions in _answers(joint, device):
            block = weight[: len(cppns), rows]
            within = np.s_[:, : block.shape[1], : block.shape[2]]
            expressed = expressions.gt_(THRESHOLD)
            torch.mul(weights.clip_(-1, 1)[within], expressed[within], out=block)
        # As in any other substrate, a neuron is the source of its own bias, and the target is 0.
        queries = np.column_stack([targets, np.zeros_like(targets), np.ones(len(targets))])
        biases = np.zeros((count, len(targets)), np.float32)
        biases[: len(cppns)] = respond(cppns, queries)[..., bias].clip(-1, 1) * settings.bias_scale
        weight = _with_length(weight, settings.weight_scale)
        stages.append(Stage(weight, torch.as_tensor(biases, device=device)))
    return stages


def gaussian(
    count: int, layout: ImageLayout, length: float, rng: np.random.Generator, device: torch.device
) -> list[Stage]:
    """The control: networks with random weights, scaled as painted ones are, and no biases."""
    stages = []
    for sources, targets in zip(layout.sources, layout.targets, strict=True):
        drawn = rng.standard_normal((count, len(targets), len(sources)), np.float32)
        weight = _with_length(torch.tensor(drawn, device=device), length)
        stages.append(Stage(weight, weight.new_zeros(count, len(targets))))
    return stages


def _with_length(weight: Tensor, length: float) -> Tensor:
    """Each neuron's weights scaled to that length, so that no layer fades or saturates."""
    norms = torch.linalg.vector_norm(weight, dim=2, keepdim=True)
    return weight.mul_(length / norms.clip_(min=1e-6))


def _answers(joint: Joint, device: torch.device) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Both outputs of all the CPPNs, as (CPPNs, targets, sources), for some targets at a time."""
    from_source, from_target, outputs, source, target, weight = (
        torch.as_tensor(array, device=device)
        for array in (
            joint.from_source[:, None, :],
            joint.from_target[:, :, None],
            joint.outputs.T,
            joint.source,
            joint.target,
            joint.weight[:, None, None],
        )
    )
    link_depth = joint.depth[joint.target]
    turns, kinds = _runs(link_depth, joint.turn), _runs(joint.depth, joint.function)
    budget = _CPU_VALUES if device.type == "cpu" else _GPU_VALUES
    step = max(1, budget // (ALIGNMENT * joint.from_source.size)) * ALIGNMENT
    for start in range(0, from_target.shape[1], step):
        rows = slice(start, start + step)
        values = from_source + from_target[:, rows]
        for depth, runs in kinds.items():
            # One link into each node at a time, so that the order of a sum is fixed on a GPU too.
            for links in turns.get(depth, ()):
                terms = values.index_select(0, source[links]).mul_(weight[links])
                values.index_add_(0, target[links], terms)
            for nodes in runs:
                values[nodes] = apply(int(joint.function[nodes.start]), values[nodes], _TORCH)
        yield rows, values.index_select(0, outputs[0]), values.index_select(0, outputs[1])


def _runs(depth: Array, key: Array) -> dict[int, list[slice]]:
    """For each depth, the runs of equal keys."""
    changes = (np.diff(depth, prepend=-1) != 0) | (np.diff(key.astype(int), prepend=-1) != 0)
    runs: dict[int, list[slice]] = {}
    for start, stop in pairwise([*np.flatnonzero(changes).tolist(), len(depth)]):
        runs.setdefault(int(depth[start]), []).append(slice(start, stop))
    return runs


def _padded(points: Array) -> Array:
    return points[np.arange(aligned(len(points))) % len(points)]
