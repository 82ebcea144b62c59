import os

import numpy as np
import pytest
import torch

from cladon.networks.development import development
from cladon.networks.modules.decomposition import decompose
from cladon.protocol.images import architecture
from cladon.workers.devices import device_fault
from cladon.workers.evaluation import Evaluator
from cladon.workers.tasks.mnist.extractor import Extractor
from cladon.workers.tasks.mnist.heads import Heads, Start
from cladon.workers.tasks.mnist.painting import paint
from cladon.workers.tasks.mnist.scoring import composite_fitness
from cladon.workers.tasks.mnist.task import MnistTask
from tests.digits import genomes, mnist_plan, small_task, write_digits
from tests.oracles import images as oracle

CPU = torch.device("cpu")
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
SETTINGS = [(substrate, mode) for substrate in ("cnn", "dense") for mode in ("features", "direct")]
TANGLED = {"add_link": 1, "add_node": 0.5, "change_bias": 0.3, "output_function": "any"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("digits"))


def evaluator(plan, device="cpu"):
    return Evaluator(plan, MnistTask(plan.settings.task, plan.seed, device))


@pytest.mark.parametrize("substrate", ["cnn", "dense"])
@pytest.mark.parametrize("encoding", [{}, {"multi_spatial": False, "locality": [0, 1]}])
def test_painting_agrees_with_a_query_for_each_link(substrate, encoding):
    task = {"name": "mnist", "substrate": substrate, "mode": "direct"}
    plan = mnist_plan(task, encoding=TANGLED | encoding)
    painters = development(plan)(genomes(plan, 3, mutations=30)).painters
    rng, links = np.random.default_rng(0), 0
    for stage, (weights, biases) in enumerate(paint(painters, CPU, 4)):
        assert not weights[3].any()
        for index in range(3):
            for target in (0, rng.integers(weights.shape[1]), weights.shape[1] - 1):
                weight, bias = oracle.neuron_weights(painters, index, stage, target)
                assert weights[index, target].numpy() == pytest.approx(weight, abs=1e-4)
                assert biases[index, target].item() == pytest.approx(bias, abs=1e-6)
                links += np.count_nonzero(weight)
    assert links > 1000


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("substrate", "mode"), SETTINGS)
def test_an_evaluation_agrees_with_torch_nn_and_autograd(folder, substrate, mode, device):
    plan = mnist_plan(small_task(folder, substrate=substrate, mode=mode))
    task, networks = MnistTask(plan.settings.task, 1, device), development(plan)(genomes(plan, 3))
    scores, stages = task.evaluate(networks, np.arange(3)), paint(networks.painters, CPU, 3)
    shape, outputs = architecture(substrate), task.respond(networks.painters).cpu()
    for index in range(3):
        model = oracle.extractor([(w[index], b[index]) for w, b in stages], shape, task.mean.cpu())
        taught, scored = (
            model(torch.tensor(sample.pixels)[:, None].float()).detach() for sample in task.samples
        )
        if mode == "features":
            labels = torch.tensor(task.samples.training.labels).long()
            head = oracle.trained_head(task.start, taught / shape.height, labels, 20)
            scored = head(scored / shape.height)
        own = outputs[index].T.numpy() * shape.height
        assert own == pytest.approx(scored.numpy(), abs=2e-3)
        labels = task.samples.scoring.labels
        assert scores.fitness[index] == pytest.approx(oracle.composite_fitness(own, labels))
        assert (scores.behavior[index] == (own.argmax(axis=1) == labels)).all()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.03)])
def test_batched_heads_agree_with_autograd_after_250_epochs(dtype, tolerance):
    rng, labels = np.random.default_rng(0), torch.arange(300) % 10
    means = rng.normal(size=(2, 120, 10))[..., labels]
    features = torch.tensor(means + 2 * rng.normal(size=means.shape), dtype=torch.float32)
    start = Start.draw(architecture("cnn"), rng)
    outputs = Heads(start, features, dtype).train(features, labels, 250)(features) * start.height
    for own, some in zip(outputs, features, strict=True):
        plain = oracle.trained_head(start, some.T, labels, 250)(some.T)
        assert (own.T - plain).abs().mean() < tolerance
        assert (own.argmax(dim=0) == labels).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(("substrate", "mode"), SETTINGS)
def test_a_result_has_the_same_bits_in_any_batch(folder, substrate, mode, precision, device):
    task = small_task(folder, substrate=substrate, mode=mode, precision=precision)
    plan = mnist_plan(task, encoding=TANGLED, objectives=["q-modularity"], algorithm="nsga2")
    rows, evaluate = genomes(plan, 11, mutations=10), evaluator(plan, device).evaluate
    together, _ = evaluate(rows)
    for some in ([7], [10, 3], [1, 2, 3, 4, 5, 6, 7, 0], [9, 8, 7, 6, 5, 4, 3, 2, 1]):
        apart, _ = evaluate(rows.take(some))
        for name in together.columns:
            assert apart[name].tobytes() == together[name][some].tobytes()
    assert len(set(together["fitness"])) > 5


@pytest.mark.parametrize(("substrate", "mode"), SETTINGS)
def test_no_tensor_is_left_on_the_cpu_when_another_device_is_chosen(folder, substrate, mode):
    """The meta device computes only shapes, but refuses to mix with the CPU as a GPU does."""
    plan = mnist_plan(small_task(folder, substrate=substrate, mode=mode, epochs=2))
    task = MnistTask(plan.settings.task, 1, "meta")
    outputs = task.respond(development(plan)(genomes(plan, 2)).painters)
    assert (outputs.device.type, outputs.shape) == ("meta", (64, 10, plan.behavior.length))


def test_a_network_without_links_scores_as_a_guess(folder):
    plan = mnist_plan(small_task(folder), encoding={"initial_density": 0})
    results, _ = evaluator(plan).evaluate(genomes(plan, 1))
    assert np.unpackbits(results["behavior"]).sum() == 7
    assert 2.5 < results["fitness"][0] < 4


def test_a_perfect_answer_has_a_fitness_of_seven():
    labels = np.arange(20) % 10
    assert composite_fitness(2 * np.eye(10)[None, :, labels] - 1, labels).tolist() == [7]


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), "memory"),
        (torch.AcceleratorError("CUDA error: unspecified launch failure"), "device"),
    ],
)
def test_a_fault_of_the_device_is_no_genomes(folder, monkeypatch, error, fault):
    def fail(*_):
        raise error

    monkeypatch.setattr(Extractor, "__call__", fail)
    plan = mnist_plan(small_task(folder))
    for job in (evaluator(plan).evaluate, evaluator(plan).finalize):
        with pytest.raises(RuntimeError, match="CUDA") as raised:
            job(genomes(plan, 1))
        assert device_fault(raised.value) == fault


def torch_settings():
    backends = torch.backends
    operations = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul
    return (
        [operation.fp32_precision for operation in operations],
        (backends.cudnn.deterministic, backends.cudnn.benchmark),
        (torch.get_default_dtype(), torch.get_num_threads()),
    )


@pytest.fixture
def restored_torch():
    threads = torch.get_num_threads()
    yield
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"
    torch.backends.fp32_precision, torch.backends.cudnn.benchmark = "none", False
    torch.set_default_dtype(torch.float32)
    torch.set_num_threads(threads)


@pytest.mark.usefixtures("restored_torch")
def test_another_tasks_torch_settings_neither_change_a_result_nor_are_changed(folder, monkeypatch):
    plan = mnist_plan(small_task(folder))
    rows, seen, extract = genomes(plan, 2), [], Extractor.__call__
    alone, _ = evaluator(plan).evaluate(rows)

    torch.set_float32_matmul_precision("medium")  # TF32 on a GPU, and bfloat16 on a CPU
    torch.backends.cudnn.benchmark = True
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(2)
    others = torch_settings()
    monkeypatch.setattr(
        Extractor, "__call__", lambda *given: seen.append(torch_settings()) or extract(*given)
    )
    beside = evaluator(plan)
    assert beside.evaluate(rows)[0]["fitness"].tobytes() == alone["fitness"].tobytes()
    beside.finalize(rows.take([0]))
    assert seen == [(["ieee"] * 3, (True, False), (torch.float32, 1))] * len(seen) != []
    assert torch_settings() == others
    assert torch.get_float32_matmul_precision() == "medium"  # raises if the two APIs disagree


@pytest.mark.usefixtures("restored_torch")
def test_a_precision_that_was_inherited_still_is_after_an_evaluation(folder):
    plan = mnist_plan(small_task(folder))
    torch.backends.fp32_precision = "tf32"
    evaluator(plan).evaluate(genomes(plan, 1))
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    torch.backends.fp32_precision = "ieee"
    assert torch.backends.cuda.matmul.fp32_precision == "ieee"


@pytest.mark.parametrize("substrate", ["cnn", "dense"])
def test_decompositions_of_the_maps_vary_in_a_population(substrate):
    plan = mnist_plan({"name": "mnist", "substrate": substrate})
    q, modules = decompose(development(plan)(genomes(plan, 64)))
    assert len(np.unique(modules.reshape(64, 22), axis=0)) > 56
    assert q.std() > 0.03


def test_a_map_links_to_those_that_it_gives_more_than_an_even_share():
    plan = mnist_plan("mnist")
    networks = development(plan)(genomes(plan, 4))
    energy = paint(networks.painters, CPU, 4)[1].weight.view(4, 16, 6, 25).square().sum(dim=3)
    for index, own in enumerate(energy):
        targets, sources = (own > own.mean(dim=1, keepdim=True) * 1.00001).nonzero().T.tolist()
        graph = networks.one(index)
        assert (graph.source.tolist(), (graph.target - 6).tolist()) == (sources, targets)


@pytest.mark.skipif("CLADON_MNIST" not in os.environ, reason="needs the real data")
def test_the_best_of_a_few_cppns_reads_real_digits():
    plan = mnist_plan("mnist")
    rows, real = genomes(plan, 16), evaluator(plan)
    best = real.evaluate(rows)[0]["fitness"].argmax()
    findings = real.finalize(rows.take([best]))
    assert findings.metrics["test_accuracy"] > 0.95
    assert 0.75 < findings.metrics["small_head_accuracy"] < 0.92
    assert 0.96 < findings.metrics["random_test_accuracy"] < 0.98
    assert findings.arrays["confusion"].trace() == round(findings.metrics["test_accuracy"] * 10_000)
