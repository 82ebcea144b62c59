"""A task in one function. Run it with: python examples/xor.py"""

import cladon


@cladon.task(inputs=2, outputs=1)
def xor(net):
    out = net([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 0]
    return -((out - [0, 1, 1, 0]) ** 2).mean()


study = cladon.run(xor, objectives=["modular-diversity"], stop={"generations": 100})
print(study.best.best_fitness, study.best.network([1, 0]))
