"""The report and the dashboard's analysis on 250 runs of 25,000 generations, which are made up.

python -m benchmarks.report [--keep DIR]
"""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from cladon.server.dashboard.view import Viewer
from cladon.server.store import Store
from tests.cluster import command
from tests.stores import Made, write_study

GENERATIONS = 25_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the store")
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args().keep or Path(scratch))


def measure(folder):
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    treatments = {
        name: [
            Made(
                GENERATIONS,
                since=int(rng.lognormal(5.5 + k / 2, 0.7)),
                q=rng.normal(0.2 + k / 20, 0.05),
            )
            for _ in range(50)
        ]
        for k, name in enumerate("ABCDE")
    }
    id = write_study(folder, treatments, stop={"generations": GENERATIONS})
    store = Store(folder)
    print(f"store: {store.path.stat().st_size / 1e6:.0f} MB")

    start = time.process_time()
    for run in store.study(id)["runs"]:
        store.history(run["id"])
    reading = time.process_time() - start
    print(f"reading every history: {reading:.2f} s of CPU")

    start, result = time.perf_counter(), command("report", folder)
    wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert result.returncode == 0, result.stderr
    cpu, size = used.ru_utime + used.ru_stime, next(folder.glob("*/report.html")).stat().st_size
    print(
        f"cladon report: {wall:.1f} s, {cpu:.1f} s of CPU ({cpu / reading:.1f} times that reading),"
        f" for a page of {size / 1e6:.1f} MB"
    )

    viewer = Viewer(store)
    for which in ("first", "next"):
        start, view = time.process_time(), json.dumps(viewer.view(id))
        seconds = time.process_time() - start
        print(f"the dashboard's {which} view: {seconds:.2f} s of CPU, {len(view) / 1e3:.0f} kB")


if __name__ == "__main__":
    main()
