"""Small data sets in MNIST's format, and runs on them without a service."""

import gzip
import struct

import numpy as np

from cladon.protocol.plan import Plan
from cladon.protocol.reading import read_experiment
from cladon.server.evolution.variation import variation


def idx(array):
    return struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def write_digits(folder, seed=0, zipped=False, test_seed=None, sizes=(200, 50)):
    """Each class is a bright square in a place of its own, under noise."""
    folder.mkdir(parents=True, exist_ok=True)
    seeds = seed, test_seed or seed + 1
    for part, count, own_seed in zip(("train", "t10k"), sizes, seeds, strict=True):
        labels = (np.arange(count) % 10).astype(np.uint8)
        pixels = np.random.default_rng(own_seed).integers(0, 128, (count, 28, 28), np.uint8)
        for image, label in zip(pixels, labels, strict=True):
            row, column = divmod(int(label), 4)
            image[2 + 8 * row :][:7, 7 * column :][:, :7] += 127
        for name, array in (("images-idx3", pixels), ("labels-idx1", labels)):
            content = gzip.compress(idx(array)) if zipped else idx(array)
            (folder / f"{part}-{name}-ubyte{'.gz' * zipped}").write_bytes(content)
    return folder


def small_task(folder, **task):
    sizes = {"training_images": 30, "scoring_images": 70, "epochs": 20}
    return {"name": "mnist", "data": str(folder)} | sizes | task


def mnist_plan(task, seed=1, **experiment):
    experiment = read_experiment({"task": task} | experiment)
    outline = experiment.task_of("default").outline()
    return Plan(settings=experiment.settings("default", outline), task=outline, seed=seed)


def genomes(plan, count, mutations=0):
    cppns, rng = variation(plan), np.random.default_rng(plan.seed)
    rows = cppns.create(count, rng)
    for _ in range(mutations):
        rows = cppns.mutate(rows, rng)
    return rows.with_columns({"id": np.arange(count), "seed": np.arange(count)})
