"""Paper 2: HyperNEAT as a classifier of MNIST's digits, and as a learner of their features."""
