"""Users' problems for `benchmarks.own_tasks`, as Cladon's tasks."""

import numpy as np

import cladon

XOR_ROWS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
XOR_ANSWERS = np.array([0.0, 1, 1, 0])
XOR_SOLVED = -0.025  # neat-python's example: a summed squared error of 0.1

# Eight features, of which three decide the class, along a border that no straight cut follows.
ROWS = np.random.default_rng(0).uniform(-1, 1, (256, 8))
CLASSES = abs(ROWS[:, 0]) + ROWS[:, 1] / 2 - ROWS[:, 2] / 2 > 0.5
CLASSIFIED = 0.9


@cladon.task(inputs=2, outputs=1)
def xor(net):
    return -((net(XOR_ROWS)[:, 0] - XOR_ANSWERS) ** 2).mean()


@cladon.task(inputs=8, outputs=1)
def classification(net):
    return np.count_nonzero((net(ROWS)[:, 0] > 0) == CLASSES) / len(ROWS)
