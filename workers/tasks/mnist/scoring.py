"""Paper 2's composite fitness."""

import numpy as np

from cladon.protocol.images import CLASSES
from cladon.protocol.table import Array


def confusion(predicted: Array, labels: Array) -> Array:
    """Counts as (networks, true class, predicted class), from predictions (networks, images)."""
    cells = (np.arange(len(predicted))[:, None] * CLASSES + labels) * CLASSES + predicted
    counts = np.bincount(cells.ravel(), minlength=len(predicted) * CLASSES**2)
    return counts.reshape(-1, CLASSES, CLASSES)


def composite_fitness(outputs: Array, labels: Array) -> Array:
    """Seven terms of at most 1 each, from outputs (networks, classes, images).

    They are the true positive and negative rates, both predictive values and the accuracy, each
    averaged over the classes and 0 where undefined; the share classified rightly; and
    1 / (1 + mean squared error), against targets of 1 and -1.
    """
    counts, images = confusion(outputs.argmax(axis=1), labels), len(labels)
    hits, actual, claimed = counts.diagonal(0, 1, 2), counts.sum(axis=2), counts.sum(axis=1)
    rejections = images - actual - claimed + hits
    by_class = (
        hits / np.maximum(actual, 1)
        + rejections / np.maximum(images - actual, 1)
        + hits / np.maximum(claimed, 1)
        + rejections / np.maximum(images - claimed, 1)
        + (hits + rejections) / images
    )
    errors = outputs - np.where(np.arange(CLASSES)[:, None] == labels, 1.0, -1.0)
    squared = np.square(errors).reshape(len(outputs), -1).mean(axis=1)
    fitness: Array = np.ascontiguousarray(by_class).mean(axis=1) + hits.sum(axis=1) / images
    fitness += 1 / (1 + squared)
    return fitness
