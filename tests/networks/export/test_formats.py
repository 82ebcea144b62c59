import json
import subprocess
import sys

import networkx
import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import cladon
from cladon.client.champion import ImageChampion
from cladon.networks.champions import champion_document
from cladon.networks.development import development
from cladon.networks.functions import FUNCTIONS
from cladon.networks.network import Network
from cladon.protocol.description import Description
from cladon.protocol.plan import Plan
from cladon.protocol.reading import read_experiment
from cladon.server.evolution.variation import variation
from cladon.workers.tasks.mnist import data
from cladon.workers.tasks.mnist.painting import paint
from cladon.workers.tasks.mnist.task import MnistTask
from tests.digits import genomes, mnist_plan, small_task, write_digits

TANGLED = {"functions": FUNCTIONS, "output_function": "any", "add_link": 1, "add_node": 0.4}
ENCODINGS = {
    "layered": {"name": "layered", "hidden": [5, 4], "gain": 1},
    "continuous": {"name": "layered", "continuous": True},
    "feed-forward": {"name": "neat", "gain": 1.5, **TANGLED},
    "recurrent": {"name": "neat", "dynamics": "recurrent", **TANGLED},
    "ctrnn": {"name": "neat", "dynamics": "ctrnn", "gain": 2, **TANGLED},
    "painted": {"name": "hyperneat", "dynamics": "ctrnn"},
    "unlinked": {"name": "neat", "initial_density": 0, "add_link": 0},
}


def evolved(encoding, seed=0):
    """A network as a worker runs it, and as a result hands it out."""
    task = Description(inputs=3, outputs=2)
    settings = read_experiment({"task": "T", "encoding": ENCODINGS[encoding]}).settings(
        "default", task
    )
    plan, rng = Plan(settings=settings, task=task, seed=seed), np.random.default_rng(seed)
    genome = variation(plan).create(1, rng)
    for _ in range(20):
        genome = variation(plan).mutate(genome, rng)
    return Network(development(plan)(genome)), cladon.Champion.from_document(
        champion_document(plan, genome)
    )


def run_onnx(path, steps):
    session = onnxruntime.InferenceSession(path)
    _, *state = session.get_inputs()
    given = {port.name: np.zeros((steps.shape[1], port.shape[1]), steps.dtype) for port in state}
    for rows in steps:
        outputs, *kept = session.run(None, {"inputs": rows, **given})
        given = dict(zip(given, kept, strict=True))
        yield outputs


def run_torch(module, steps):
    state = None
    for rows in torch.tensor(steps):
        outputs, state = module(rows, state) if module.state_size else (module(rows), None)
        yield outputs.detach().numpy()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_each_export_gives_the_networks_outputs(tmp_path, encoding, seed):
    original, champion = evolved(encoding, seed)
    steps = np.random.default_rng(seed).normal(size=(4, 5, 3))
    expected = np.array([original(rows) for rows in steps])
    for name in ("n.json", "n.onnx", "n.pt"):
        champion.save(tmp_path / name, float64=True)
    champion.save(tmp_path / "single.onnx")
    onnx.checker.check_model(tmp_path / "n.onnx", full_check=True)
    loaded, module = cladon.load(tmp_path / "n.json"), champion.to_torch(float64=True)
    for parameter in module.parameters():
        parameter.data.zero_()
    module.load_state_dict(torch.load(tmp_path / "n.pt"))

    assert (np.array([loaded(rows) for rows in steps]) == expected).all()
    assert np.array([*run_onnx(tmp_path / "n.onnx", steps)]) == pytest.approx(expected, abs=1e-9)
    assert np.array([*run_torch(module, steps)]) == pytest.approx(expected, abs=1e-9)
    single = run_onnx(tmp_path / "single.onnx", steps.astype(np.float32))
    assert next(single) == pytest.approx(expected[0], rel=1e-4, abs=1e-4)


def test_a_torch_program_runs_without_cladon(tmp_path):
    plain, timed = evolved("feed-forward")[1], evolved("ctrnn")[1]
    plain.save(tmp_path / "plain.pt2")
    timed.save(tmp_path / "timed.pt2")
    script = f"""
import sys, torch
plain, timed = (torch.export.load(name).module() for name in ("plain.pt2", "timed.pt2"))
x, state = torch.ones(1, 3), torch.zeros(1, {timed.to_torch().state_size})
_, state = timed(x, state)
print([plain(x.repeat(7, 1))[6].tolist(), timed(x, state)[0][0].tolist()])
assert "cladon" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    timed([1, 1, 1])
    expected = np.array([plain([1, 1, 1]), timed([1, 1, 1])])
    assert np.array(json.loads(printed)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("substrate", ["cnn", "dense"])
@pytest.mark.parametrize("mode", ["features", "direct"])
def test_an_image_network_is_exported_as_it_was_tested(tmp_path, substrate, mode):
    plan = mnist_plan(small_task(write_digits(tmp_path), substrate=substrate, mode=mode))
    task, genome = MnistTask(plan.settings.task, 1, "cpu"), genomes(plan, 1)
    task._control, networks = {}, development(plan)(genome)
    champion = ImageChampion(
        champion_document(plan, genome), task.finalize(networks, 0).arrays.copy
    )
    with torch.inference_mode():
        stages = paint(networks.painters, torch.device("cpu"), 1)
        classes = task._test(stages, task.mean)[0]["test_accuracy"]
    pixels = data.load(str(tmp_path)).test.pixels
    champion.save(tmp_path / "n.onnx")
    (outputs,) = run_onnx(tmp_path / "n.onnx", pixels[None].astype(np.float32))
    assert len(set(classes[0])) > 1
    assert (champion(pixels).argmax(axis=1) == classes[0]).all()
    assert outputs == pytest.approx(champion(pixels), abs=2e-3)
    if mode == "direct":
        scored = task.respond(networks.painters)[0].T.numpy()
        assert champion(task.samples.scoring.pixels) == pytest.approx(scored, abs=1e-4)


def loop(**changes):
    nodes = [
        {"id": "<in & 'out'>", "role": "input"},
        {"id": "h", "role": "hidden", "activation": "relu", "bias": 1, "gain": 1e9},
        {"id": "o", "role": "output", "activation": "identity"},
    ]
    ends = [(nodes[0]["id"], "h"), ("h", "h"), ("h", "o"), ("o", "o")]
    links = [{"source": a, "target": b, "weight": 1e9} for a, b in ends]
    return {"format": 1, "dynamics": "recurrent", "nodes": nodes, "links": links} | changes


def test_an_unstable_loop_stays_finite_for_1000_steps_and_text_stays_text(tmp_path):
    (tmp_path / "n.json").write_text(json.dumps(loop()))
    network, steps = cladon.load(tmp_path / "n.json"), np.ones((1000, 1, 1), np.float32)
    network.save(tmp_path / "n.onnx")
    network.save(tmp_path / "n.graphml")
    assert [network(rows) for rows in steps][-1] == 1e9
    assert [*run_onnx(tmp_path / "n.onnx", steps)][-1] == 1e9
    assert [*run_torch(network.to_torch(), steps)][-1] == 1e9
    graph = networkx.read_graphml(tmp_path / "n.graphml")
    assert graph.edges["<in & 'out'>", "h"]["weight"] == 1e9
    assert graph.nodes["h"]["activation"] == "relu"


def test_a_wide_sparse_network_costs_in_step_with_its_links():
    inputs = [{"id": f"i{n}", "role": "input"} for n in range(5000)]
    outputs = [{"id": f"o{n}", "role": "output"} for n in range(5000)]
    links = [{"source": f"i{n}", "target": f"o{n}", "weight": 1} for n in range(5000)]
    wide = cladon.Champion.from_document({"format": 1, "nodes": inputs + outputs, "links": links})
    assert sum(p.numel() for p in wide.to_torch().parameters()) < 300 * 5000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nonsense", "isn't a network in JSON"),
        ("[]", "holds no network"),
        (loop(format=2), "has format 2, and this release reads 1"),
        (loop(dynamics="feed-forward"), "links[1] leads backwards"),
        (loop(links=[{"source": "h", "target": "x", "weight": 1}]), '"x", which is not a node'),
        (loop(links=[{"source": "h", "target": "o", "weight": float("nan")}]), "a finite number"),
        (loop(nodes=loop()["nodes"][::-1]), "nodes must list inputs, then"),
    ],
)
def test_a_damaged_file_is_refused_with_its_name(tmp_path, text, message):
    (path := tmp_path / "n.json").write_text(text if isinstance(text, str) else json.dumps(text))
    with pytest.raises(cladon.InputError, match=r"n\.json") as raised:
        cladon.load(path)
    assert message in str(raised.value)
