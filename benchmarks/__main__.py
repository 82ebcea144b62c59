"""Every speed benchmark in turn, and then one table of their ratios. Keep the machine idle."""

import argparse
import json
import os
import subprocess
import sys
import tempfile

from rich.console import Console
from rich.table import Table

from benchmarks.rig import ROWS

BENCHMARKS = ("retina", "decomposition", "hexapod", "mnist", "own_tasks", "jobs", "utilisation")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    failed = []
    table = Table("Measure", "Cladon", "Against", "Its figure", "Ratio", box=None)
    with tempfile.NamedTemporaryFile("r") as rows:
        for name in parser.parse_args().names or BENCHMARKS:
            print(f"\n== {name}", file=sys.stderr, flush=True)
            command = [sys.executable, "-m", f"benchmarks.{name}"]
            if subprocess.call(command, stdout=sys.stderr, env=os.environ | {ROWS: rows.name}):
                failed.append(name)
        for measure, own, against, other in map(json.loads, rows):
            table.add_row(measure, _figure(own), against, _figure(other), f"{own / other:.1f}x")
    Console(width=120).print(table)
    sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


main()
