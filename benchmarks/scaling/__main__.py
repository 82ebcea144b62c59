"""How cost grows with size, through the real service on one core. Keep the machine idle.

Ten times the size should cost about ten times as much.
"""

import argparse

from benchmarks.rig import pin
from benchmarks.scaling import graphs, histories, interfaces, populations, shapes

PARTS = {
    "selection": populations.selection,
    "tasks": populations.tasks,
    "memory": populations.memory,
    "shapes": shapes.main,
    "interfaces": interfaces.sizes,
    "cases": interfaces.cases,
    "histories": histories.main,
    "graphs": graphs.main,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PARTS))
names = parser.parse_args().names or PARTS
if unknown := set(names) - PARTS.keys():
    parser.error(f"no part is called {min(unknown)}")
pin(cores=1)
for name in names:
    PARTS[name]()
