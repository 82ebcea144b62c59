"""Graph genomes, networks and substrates, worked out one link at a time."""

import math
from collections import defaultdict

import numpy as np

from cladon.networks.development import DEVELOPMENTS
from cladon.networks.functions import FUNCTIONS
from cladon.protocol.description import Description
from cladon.protocol.encodings import EncodingSettings
from cladon.server.evolution.variation import VARIATIONS

FORMULAS = {
    "tanh": math.tanh,
    "sigmoid": lambda x: 1 / (1 + math.exp(min(-x, 700))),
    "bipolar-sigmoid": lambda x: 2 / (1 + math.exp(min(-x, 700))) - 1,
    "sine": math.sin,
    "gaussian": lambda x: math.exp(-(x**2)),
    "ramp": lambda x: max(-3, min(3, x)) / 3,
    "relu": lambda x: max(0, min(1e9, x)),
    "identity": lambda x: max(-1e9, min(1e9, x)),
}


def encoding(inputs=3, outputs=2, **table):
    """The variation and the development of that [encoding] table."""
    settings, task = EncodingSettings.choose(table), Description(inputs=inputs, outputs=outputs)
    settings.check(task, 2)
    return VARIATIONS[settings.name](settings, task), DEVELOPMENTS[settings.name](settings, task)


def drift(variation, count=12, generations=40, seed=0):
    rng = np.random.default_rng(seed)
    genomes = variation.create(count, rng)
    for _ in range(generations):
        genomes = variation.mutate(genomes, rng)
    return genomes


def genes(genomes, row):
    """{id: (function, bias, tau)} and {(source, target): (weight, enabled)}."""
    own = {name: c.tolist() for name, c in genomes.slice(row, row + 1).columns.items()}
    functions = [FUNCTIONS[index] for index in own["nodes.function"]]
    nodes = zip(functions, own["nodes.bias"], own["nodes.tau"], strict=True)
    pairs = [divmod(number, 2**32)[::-1] for number in own["links.innovation"]]
    links = zip(own["links.weight"], own["links.enabled"], strict=True)
    return dict(zip(own["nodes.id"], nodes, strict=True)), dict(zip(pairs, links, strict=True))


def run(genomes, row, outputs, sequence, ctrnn=False, gain=1):
    """The outputs after each of a sequence of inputs."""
    nodes, links = genes(genomes, row)
    values, states, answers = defaultdict(float), defaultdict(float), []
    for point in sequence:
        values.update(enumerate(point))
        seen = values.copy() if ctrnn else values
        for node, (function, bias, tau) in sorted(nodes.items()):
            x = sum(w * seen[a] for (a, b), (w, enabled) in links.items() if b == node and enabled)
            if ctrnn:
                x = states[node] = states[node] + (x - states[node]) / tau
            values[node] = FORMULAS[function](gain * (x + bias))
        answers.append([values[node] for node in sorted(nodes)[-outputs:]])
    return np.array(answers)
