import numpy as np
import pytest

from cladon.networks.development import development
from cladon.networks.stepping import respond
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.plan import Plan
from cladon.protocol.reading import read_experiment
from cladon.protocol.table import Table
from cladon.server import checkpoint
from cladon.server.evolution.algorithms.crossover import cross
from cladon.server.evolution.algorithms.neat import allot, shared_fitness
from cladon.server.evolution.algorithms.speciation import Genes, speciate
from cladon.server.evolution.history import Samples
from cladon.server.evolution.loop import Evolution
from cladon.server.evolution.variation import variation
from tests.oracles import speciation as oracle


def neat_plan(seed=1, stop=None, encoding=None, **algorithm):
    task = Description(inputs=2, outputs=1)
    experiment = {
        "task": "xor",
        "encoding": {"name": "neat"} | (encoding or {}),
        "algorithm": {"name": "neat"} | algorithm,
        "stop": stop or {"generations": 30},
    }
    settings = read_experiment(experiment).settings("default", task)
    return Plan(settings=settings, task=task, seed=seed)


def xor(plan, rows):
    outputs = respond(development(plan)(rows), np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]))
    return -((outputs[..., 0] - [0, 1, 1, 0]) ** 2).mean(axis=1)


def evolve(plan, fitness=xor, restarts=False):
    """The finished evolution, and each generation's population."""
    evolution, populations = Evolution(plan), []
    while not evolution.finished:
        if restarts:
            evolution.ask()
            evolution = Evolution(
                plan, checkpoint.load(checkpoint.dump(evolution.state, Samples()))[0]
            )
        (rows,) = evolution.ask()
        results = Table({"id": rows["id"], "fitness": fitness(plan, rows)})
        failed = np.isnan(results["fitness"])
        for part in (results.take(np.flatnonzero(~failed)), Table({"id": rows["id"][failed]})):
            if len(part):
                evolution.tell(part)
        populations.append(evolution.state.population)
    return evolution, populations


@pytest.fixture(scope="module")
def varied():
    graphs = variation(neat_plan(encoding={"functions": ["tanh", "sine"], "toggle_link": 0.2}))
    rng = np.random.default_rng(0)
    genomes = graphs.create(60, rng)
    for _ in range(15):
        genomes = graphs.mutate(genomes, rng)
    return genomes


@pytest.mark.parametrize("seed", range(3))
def test_it_solves_xor(seed):
    evolution, _ = evolve(neat_plan(seed, {"generations": 300, "fitness": -0.02}))
    assert evolution.best_fitness >= -0.02


def test_a_restart_in_every_generation_leaves_the_digest_alone():
    plan = neat_plan(population=30)
    assert evolve(plan, restarts=True)[0].digest() == evolve(plan)[0].digest()


@pytest.mark.parametrize(("known", "most", "threshold"), [(0, 60, 9.0), (5, 8, 3.0), (5, 3, 0.0)])
def test_speciation_agrees_with_dictionaries(varied, known, most, threshold):
    nearest, _ = speciate(Genes.of(varied), known, most, threshold, 0.4)
    assert nearest.tolist() == oracle.speciate(varied, known, most, threshold, 0.4)
    assert 1 < len(set(nearest)) < 60


def test_a_child_has_the_fitter_parents_genes_and_half_the_matching_ones_from_its_mate(varied):
    fitter, mates = np.arange(60), np.roll(np.arange(60), 1)
    children, from_mate = cross(varied, fitter, mates, np.random.default_rng(0)), []
    for row, mate in zip(fitter, mates, strict=True):
        child, own, other = (
            oracle.genes(*which)[1] for which in ((children, row), (varied, row), (varied, mate))
        )
        assert list(child) == list(own)
        assert all(child[link] in (own[link], other.get(link)) for link in child)
        from_mate += [child[link] == other[link] for link in child.keys() & other]
    assert 0.35 < np.mean(from_mate) < 0.65
    copies = cross(varied, fitter, fitter, np.random.default_rng(0))
    assert all(np.array_equal(copies[name], varied[name]) for name in varied.columns)


def test_offspring_follow_a_species_mean_rank_and_not_its_size():
    fitness = np.array([1e300, 5, 5, 5, -1e300])
    shares = shared_fitness(fitness, np.array([0, 1, 4]), np.array([1, 3, 1]))
    assert np.bincount(allot(shares, 150, np.random.default_rng(0))).tolist() == [90, 50, 10]


@pytest.mark.parametrize("species", [4, 20])
def test_the_threshold_holds_the_species_near_their_target(species):
    _, populations = evolve(neat_plan(stop={"generations": 80}, species=species))
    counts = [len(set(population["species"])) for population in populations]
    assert 0.7 * species < np.mean(counts[20:]) < 1.3 * species


def test_the_best_is_never_lost_and_the_budget_is_exact():
    evolution, populations = evolve(neat_plan(stop={"evaluations": 607}, population=20))
    best = [population["fitness"].max() for population in populations]
    assert best == sorted(best)
    assert evolution.state.folded == 607
    assert {len(set(population["id"])) for population in populations} == {20}


@pytest.mark.parametrize("population", [2, 3, 50])
def test_a_run_in_which_every_species_stagnates_finishes_with_its_best_ever(population):
    plan = neat_plan(stop={"generations": 40}, population=population, stagnation=2)
    evolution, populations = evolve(plan, lambda _, rows: np.where(rows["id"] == 1, 1.0, 0.0))
    assert (evolution.generation, evolution.state.champion["id"][0]) == (40, 1)
    stagnant = [set(p["species"][p["species_stagnation"] > 2]) for p in populations]
    assert 1 <= max(map(len, stagnant)) <= 2


def test_failures_join_no_species_and_give_way_to_the_last_generation():
    def flaky(plan, rows):
        return np.where((rows["id"] % 3 == 0) | (rows["id"] // 30 == 4), np.nan, xor(plan, rows))

    evolution, populations = evolve(neat_plan(population=30), flaky)
    assert ((populations[0]["species"] < 0) == (populations[0]["id"] % 3 == 0)).all()
    assert not any(np.isnan(population["fitness"]).any() for population in populations[1:])
    assert evolution.generation == 30


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        ({"task": "maze", "objectives": ["q-modularity"]}, 'q-modularity. Set .* = "nsga2"'),
        ({"task": "retina"}, 'the layered encoding has none. Set encoding.name = "neat"'),
        (
            {"task": "maze", "algorithm": {"name": "neat", "population": 10, "species": 6}},
            "algorithm.species must be at most 5",
        ),
    ],
)
def test_what_neat_cannot_do_is_refused_with_the_fix(experiment, message):
    with pytest.raises(InputError, match=message):
        read_experiment({"algorithm": "neat"} | experiment).check()
