"""Kills, freezes and coordinator restarts, against the digest of an undisturbed run."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.cluster import Cluster
from tests.service.chaos import endure, outcome, undisturbed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        study, events = endure(cluster, options.events, options.seed)
        found, expected = outcome(study), outcome(undisturbed(cluster, study))
    print(", ".join(f"{event}: {count}" for event, count in sorted(events.items())))
    for run, own, calm in zip(study.runs, found, expected, strict=True):
        print(f"{run.treatment}: {own}\n  undisturbed: {calm}")
    sys.exit(0 if found == expected else "The results differ.")


if __name__ == "__main__":
    main()
