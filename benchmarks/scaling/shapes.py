"""Networks and data that grow tenfold, and tenfold again."""

import numpy as np

from benchmarks.rig import finish, service
from benchmarks.scaling.populations import MODDIV
from benchmarks.scaling.tasks import Rows
from benchmarks.scaling.timing import heading, microseconds, row, sized


def layers(*hidden):
    return MODDIV | {"encoding": {"hidden": hidden}}


def substrate(side):
    line = np.linspace(-1, 1, side)
    planes = [
        {"name": "eye", "role": "input", "grid": [np.linspace(-1, 1, 8), [0], [-1]]},
        {"name": "sheet", "grid": [line, line, [0]], "sources": ["eye"]},
        {"name": "answer", "role": "output", "positions": [[0, 0, 1]], "sources": ["sheet"]},
    ]
    return MODDIV | {"encoding": {"name": "hyperneat", "substrate": planes}}


def own(*objectives, **options):
    return {"task": {"name": "Rows", **options}, "objectives": objectives}


SHAPES = {
    "Layers with 106, 1,140 and 11,100 possible links": (
        layers(8, 4, 2),
        layers(40, 20),
        layers(125, 80),
    ),
    "A substrate of 9, 100 and 900 hidden neurons": map(substrate, (3, 10, 30)),
    "Your own task on 1,000, 10,000 and 100,000 rows": (own(rows=10**n) for n in (3, 4, 5)),
    "With 8, 80 and 800 inputs": (own(features=n) for n in (8, 80, 800)),
    "The same with modular diversity": (own("modular-diversity", features=n) for n in (8, 80, 800)),
    "Behavioural diversity of 100, 1,000 and 10,000 numbers": (
        own("behavioral-diversity", rows=10**n, behaves=True) for n in (2, 3, 4)
    ),
}


def main():
    heading("Microseconds an evaluation, in a population of 200", ("Small", "Middle", "Large"))
    with service(tasks=[Rows]) as (client, _):
        for name, (small, *others) in SHAPES.items():
            finish(client, sized(small, 20, 2))  # compiles
            row(name, [microseconds(client, sized(case, 200, 20)) for case in (small, *others)])
