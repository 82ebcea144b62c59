"""Creating and mutating graph genomes (Stanley and Miikkulainen 2002)."""

import numpy as np
from numpy.random import Generator

from cladon.networks.functions import FUNCTIONS
from cladon.protocol.description import Description
from cladon.protocol.encodings import GraphSettings, Neat
from cladon.protocol.graph import COLUMNS, FIRST_OUTPUT, innovation
from cladon.protocol.table import Array, Table, offsets_of
from cladon.server.evolution.variation import topology


class GraphVariation:
    columns = COLUMNS

    def __init__(
        self, settings: GraphSettings, inputs: int, outputs: int, *, recurrent: bool = False
    ) -> None:
        self.settings, self.inputs, self.outputs = settings, inputs, outputs
        self.recurrent = recurrent
        self._functions = np.array([FUNCTIONS.index(f) for f in settings.functions], np.uint8)
        self._timed = recurrent and settings.dynamics == "ctrnn"

    def create(self, count: int, rng: Generator) -> Table:
        genomes = self.minimal(count, rng)
        for _ in range(self.settings.initial_nodes):
            genomes = self._add_node(genomes, np.arange(count), rng)
        return genomes

    def minimal(self, count: int, rng: Generator) -> Table:
        """Genomes with no hidden nodes."""
        settings, nodes = self.settings, count * self.outputs
        possible = self.inputs * self.outputs
        links = round(possible * settings.initial_density)
        if links == possible:
            places = np.tile(np.arange(possible), count)
        else:
            drawn = [rng.choice(possible, links, replace=False) for _ in range(count)]
            places = np.sort(np.array(drawn, np.int64).reshape(count, links)).ravel()
        functions = rng.choice(self._functions, nodes)
        if settings.output_function != "any":
            functions[:] = FUNCTIONS.index(settings.output_function)
        output, source = np.divmod(places, self.inputs)
        return Table(
            {
                "nodes.id": np.tile(FIRST_OUTPUT + np.arange(self.outputs), count),
                "nodes.function": functions,
                "nodes.bias": self._draw(nodes, settings.initial_bias, rng),
                "nodes.tau": self._draw_taus(nodes, rng),
                "links.innovation": innovation(source, FIRST_OUTPUT + output),
                "links.weight": self._draw(len(places), settings.initial_weight, rng),
                "links.enabled": np.ones(len(places), np.bool_),
            },
            {
                "nodes": offsets_of(np.full(count, self.outputs)),
                "links": offsets_of(np.full(count, links)),
            },
        )

    def mutate(self, parents: Table, rng: Generator) -> Table:
        s = self.settings
        genomes = self._change_values(parents.only(COLUMNS), rng)
        for rate, mutation in (
            (s.add_link, self._add_link),
            (s.remove_link, topology.remove_link),
            (s.toggle_link, topology.toggle_link),
            # Removal comes first, so that it never takes a node whose link was just disabled.
            (s.remove_node, topology.remove_node),
            (s.add_node, self._add_node),
        ):
            if len(rows := _chosen(len(genomes), rate, rng)):
                genomes = mutation(genomes, rows, rng)
        return genomes

    def _change_values(self, genomes: Table, rng: Generator) -> Table:
        s, changed = self.settings, {}
        for name, rate, initial in (
            ("links.weight", s.change_weight, s.initial_weight),
            ("nodes.bias", s.change_bias, s.initial_bias),
        ):
            changed[name] = values = genomes[name].copy()
            some = _chosen(len(values), rate, rng)
            values[some] = self._perturb(values[some], -s.max_weight, s.max_weight, rng)
            some = some[_chosen(len(some), s.redraw, rng)]
            values[some] = self._draw(len(some), initial, rng)
        if self._timed:
            changed["nodes.tau"] = taus = genomes["nodes.tau"].copy()
            some = _chosen(len(taus), s.change_tau, rng)
            taus[some] = self._perturb(taus[some], s.tau[0], s.tau[1], rng)
        changed["nodes.function"] = functions = genomes["nodes.function"].copy()
        some = _chosen(len(functions), s.change_function, rng)
        if s.output_function != "any":
            some = some[genomes["nodes.id"][some] < FIRST_OUTPUT]
        functions[some] = rng.choice(self._functions, len(some))
        return genomes.with_columns(changed)

    def _perturb(self, values: Array, low: float, high: float, rng: Generator) -> Array:
        if self.settings.perturbation == "gaussian":
            steps = rng.normal(0, self.settings.sigma, len(values))
        else:
            steps = polynomial_steps(len(values), self.settings.eta, rng) * (high - low)
        # A network that a run starts from may bring larger values, which a nudge must not crush.
        return np.clip(values + steps, np.minimum(low, values), np.maximum(high, values))

    def _add_link(self, genomes: Table, rows: Array, rng: Generator) -> Table:
        weights = self._draw(len(rows), self.settings.initial_weight, rng)
        return topology.add_link(genomes, rows, weights, self.inputs, self.recurrent, rng)

    def _add_node(self, genomes: Table, rows: Array, rng: Generator) -> Table:
        functions, taus = rng.choice(self._functions, len(rows)), self._draw_taus(len(rows), rng)
        return topology.add_node(genomes, rows, functions, taus, rng)

    def _draw(self, count: int, spread: float, rng: Generator) -> Array:
        spread = min(spread, self.settings.max_weight)
        return rng.uniform(-spread, spread, count)

    def _draw_taus(self, count: int, rng: Generator) -> Array:
        shortest, longest = self.settings.tau
        return rng.uniform(shortest, longest, count) if self._timed else np.ones(count)


def neat_variation(settings: Neat, task: Description) -> GraphVariation:
    return GraphVariation(settings, task.inputs, task.outputs, recurrent=settings.recurrent)


def polynomial_steps(count: int, eta: float, rng: Generator) -> Array:
    """Deb's polynomial mutation, as shares of a gene's range."""
    draws = rng.uniform(-1, 1, count)
    return np.copysign(1 - abs(draws) ** (1 / (eta + 1)), draws)


def _chosen(count: int, rate: float, rng: Generator) -> Array:
    return (rng.random(count if rate else 0) < rate).nonzero()[0]
