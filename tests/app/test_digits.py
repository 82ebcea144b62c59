import json
import re

import pytest
import torch

import cladon
from cladon.protocol.errors import InputError
from cladon.protocol.reading import read_experiment, read_runnable
from cladon.workers import devices
from cladon.workers.tasks.mnist import data
from tests.cluster import ROOT, command, until
from tests.digits import small_task, write_digits


def experiment(folder, **changes):
    run = {"algorithm": {"population": 8}, "stop": {"generations": 4}}
    return {"task": small_task(folder)} | run | changes


def test_a_run_reports_its_tests_and_draws_its_champion(tmp_path):
    file = tmp_path / "mnist.json"
    file.write_text(json.dumps(experiment(write_digits(tmp_path / "digits"))))
    result = command("run", file, "--state", tmp_path / "state", "--workers", 1, "--json")
    assert result.returncode == 0, result.stderr
    (shown,), (run,) = json.loads(result.stdout)["runs"], cladon.open(tmp_path / "state").runs
    assert shown["metrics"]["test_accuracy"] == run.arrays["confusion"].trace() / 50 > 0.9
    assert [node["role"] for node in shown["champion"]["nodes"]].count("input") == 9
    assert run.arrays["generations"].tolist() == [0, 3, 4]
    first, *_, last = run.arrays["small_head_accuracy_by_generation"]
    assert first == run.metrics["first_small_head_accuracy"]
    assert last == run.metrics["small_head_accuracy"]
    assert run.arrays["kernels_2"].shape == (16, 6, 5, 5)
    assert run.arrays["maps_1"].shape == (6, 14, 14)
    assert run.statistics["modular_diversity"] > 0
    for name in ("champion", "kernels", "feature-maps", "confusion"):
        assert (tmp_path / "state" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_test_set_has_no_say_in_selection_under_paper_1s_objectives(service, tmp_path):
    guided = {
        "objectives": ["modular-diversity", "behavioral-diversity", "connection-cost"],
        "algorithm": {"name": "nsga2", "population": 8},
    }
    folders = (write_digits(tmp_path / str(seed), test_seed=seed) for seed in (7, 8))
    one, other = (service.run(experiment(folder, **guided)) for folder in folders)
    assert (one.status, one.failed_evaluations, one.digest) == ("finished", 0, other.digest)
    assert (one.arrays["digit"] != other.arrays["digit"]).any()

    test, (first, *_, last) = data.load(str(tmp_path / "7")).test, one.front_networks
    assert first(test.pixels).shape == last(test.pixels).shape == (50, 10)
    assert (first(test.pixels) != last(test.pixels)).any()
    assert (first(test.pixels).argmax(axis=1) == test.labels).mean() > 0.8


def test_a_worker_with_other_data_is_set_aside(cluster, tmp_path):
    cluster.serve()
    cluster.add_worker(env={"CLADON_MNIST": str(write_digits(tmp_path / "one"))})
    task = small_task(None, data=None, substrate="dense", mode="direct")
    study = cluster.client.submit(experiment(None, task=task, stop={"generations": 10**6}))
    until(lambda: any(worker["evaluations"] for worker in cluster.client.workers()))
    cluster.add_worker(env={"CLADON_MNIST": str(write_digits(tmp_path / "other", seed=3))})
    (aside,) = until(lambda: [w for w in cluster.client.workers() if w["set_aside"]])
    assert re.search("version.*with data", *aside["set_aside"].values())
    assert aside["evaluations"] == study.cancel().runs[0].failed_evaluations == 0


def test_missing_data_is_bad_input(tmp_path):
    file = tmp_path / "mnist.json"
    file.write_text(json.dumps(experiment(tmp_path)))
    result = command("run", file, "--workers", 1, cwd=tmp_path)
    assert result.returncode == 2
    assert f"{tmp_path} lacks train-images-idx3-ubyte" in result.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"encoding": "neat"}, 'encoding.name must be "hyperneat" for mnist'),
        ({"encoding": {"dynamics": "ctrnn"}}, "encoding.dynamics is fixed by task.substrate"),
        ({"encoding": {"locality": [4]}}, "use 0 to 3"),
        ({"objectives": ["modular-diversity"]}, 'Set algorithm.name = "nsga2"'),
        ({"task": {"name": "mnist", "scoring_images": 15}}, "must be a multiple of 10, not 15"),
    ],
)
def test_a_mistake_is_refused_without_a_worker(change, message):
    with pytest.raises(InputError, match=message):
        read_experiment({"task": "mnist"} | change).check()


@pytest.mark.parametrize(("device", "message"), [("cuda:99", "can't be used"), ("gpu", "must be")])
def test_a_worker_without_its_device_never_joins(tmp_path, device, message):
    result = command("worker", "--connect", tmp_path, "--device", device)
    assert result.returncode == 2
    assert message in result.stderr


def test_a_driver_alone_does_not_make_cuda_the_default(monkeypatch):
    monkeypatch.setattr(devices.ctypes, "CDLL", lambda name: None)
    assert devices.choose_device(None) == ("cuda" if torch.cuda.is_available() else "cpu")
    monkeypatch.setattr(devices, "_PROBE", "")
    assert devices.choose_device(None) == "cuda"


def test_the_example_and_the_tasks_own_algorithm_are_known_without_a_worker():
    experiment = read_runnable(ROOT / "examples/mnist.toml", algorithm={"species": 3})
    task = experiment.task_of("default").outline()
    assert experiment.settings("default", task).algorithm.target_species == 3
