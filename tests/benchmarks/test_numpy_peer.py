"""The baseline must do the same work as Cladon, or its speed means nothing."""

import numpy as np
import pytest

from benchmarks import numpy_peer
from cladon.networks.modules.distance import renumber
from cladon.server.evolution.objectives import score
from cladon.server.evolution.variation import variation
from tests.plans import retina_evaluator, retina_plan


def test_the_numpy_baseline_finds_the_same_fitness_modules_and_diversity():
    plan, rng = retina_plan(objectives=["modular-diversity"]), np.random.default_rng(0)
    ids = np.arange(300)
    rows = variation(plan).create(300, rng).with_columns({"id": ids, "seed": ids})
    results = retina_evaluator(plan).evaluate(rows)[0]
    assert (numpy_peer.fitness(rows["links"], rows["biases"] - 2) == results["fitness"]).all()

    labels = numpy_peer.modules(rows["links"])[:, :8]
    same = (renumber(labels) == results["modules"][:, :8]).all(axis=1)
    assert same.mean() > 0.95  # it has no rule for ties
    expected = score(plan, results, rng)[:, 1]
    assert numpy_peer.diversity(results["modules"][:, :8]) == pytest.approx(expected)
