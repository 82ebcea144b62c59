"""Developing graph genomes into the networks that they spell."""

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.ragged import kept_offsets, locate, rows_of
from cladon.protocol.champion import Dynamics
from cladon.protocol.description import Description
from cladon.protocol.encodings import Neat
from cladon.protocol.graph import ends
from cladon.protocol.table import Array, Table


class NeatDevelopment:
    def __init__(self, settings: Neat, task: Description) -> None:
        self._settings, self._task = settings, task

    def __call__(self, genomes: Table) -> Networks:
        task, settings = self._task, self._settings
        return develop_graphs(genomes, task.inputs, task.outputs, settings.dynamics, settings.gain)


def develop_graphs(
    genomes: Table, inputs: int, outputs: int, dynamics: Dynamics = "feed-forward", gain: float = 1
) -> Networks:
    """Each genome's nodes and enabled links. Both are already in evaluation order."""
    node_offsets, enabled = genomes.offsets["nodes"], genomes["links.enabled"]
    link_offsets = kept_offsets(genomes.offsets["links"], enabled)
    neuron_offsets = node_offsets + inputs * np.arange(len(node_offsets))
    rows = rows_of(link_offsets)
    nodes = np.arange(node_offsets[-1]) + inputs * (rows_of(node_offsets) + 1)

    def numbers(ids: Array) -> Array:
        places, found = locate(genomes["nodes.id"], node_offsets, rows, ids)
        if not (found | (ids < inputs)).all():
            raise ValueError("a link ends at a node that its genome lacks")
        return np.where(found, places - node_offsets[rows] + inputs, ids).astype(np.int32)

    def with_inputs(column: Array, blank: float) -> Array:
        full = np.full(neuron_offsets[-1], blank, column.dtype)
        full[nodes] = column
        return full

    source, target = ends(genomes["links.innovation"][enabled])
    return Networks(
        inputs=inputs,
        outputs=outputs,
        dynamics=dynamics,
        neuron_offsets=neuron_offsets,
        function=with_inputs(genomes["nodes.function"], 0),
        gain=np.full(neuron_offsets[-1], gain, np.float64),
        bias=with_inputs(genomes["nodes.bias"], 0),
        tau=with_inputs(genomes["nodes.tau"], 1) if dynamics == "ctrnn" else None,
        link_offsets=link_offsets,
        source=numbers(source),
        target=numbers(target),
        weight=genomes["links.weight"][enabled],
    )
