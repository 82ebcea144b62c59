"""Users' tasks of any size."""

import numpy as np

import cladon


class Rows(cladon.Task):
    """Random points, classed by the signs of their first two features."""

    outputs = 2

    def setup(self, rows=256, features=8, behaves=False):
        self.inputs, self.behaves = features, behaves
        self.points = np.random.default_rng(0).normal(size=(rows, features))
        self.labels = self.points[:, 0] * self.points[:, 1] > 0

    def score(self, net):
        answers = net(self.points)[:, 0]
        right = np.count_nonzero((answers > 0) == self.labels) / len(answers)
        return cladon.Result(right, behavior=answers) if self.behaves else right
