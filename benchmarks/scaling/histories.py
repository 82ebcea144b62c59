"""Long runs, and reading them back."""

import tempfile
from pathlib import Path

import cladon
from benchmarks.rig import finish, peak_megabytes, service
from benchmarks.scaling.interfaces import over_http, python
from benchmarks.scaling.populations import MODDIV
from benchmarks.scaling.timing import heading, row, seconds, sized

GENERATIONS = (1000, 10_000, 100_000)


def measure(generations):
    with tempfile.TemporaryDirectory() as folder, service() as (client, launcher):
        state, command = launcher.state, ("-m", "cladon")
        finish(client, sized(MODDIV, 20, 2))  # loads the kernels
        evolving = seconds(finish, client, sized(MODDIV, 20, generations))
        run = cladon.open(state).best
        return {
            "Evolving a population of 20, s": evolving,
            "The coordinator's peak, MB": peak_megabytes(launcher.children["coordinator"]),
            "The store, kB": (state / "cladon.sqlite").stat().st_size / 1000,
            "The history over HTTP, ms": 1000 * seconds(over_http, state, f"runs/{run.id}/history"),
            "`run.history` from the folder, ms": 1000 * seconds(lambda: run.history),
            "`cladon export` as CSV, s": seconds(
                python, *command, "export", state, Path(folder, "history.csv")
            ),
            "`cladon report`, s": seconds(python, *command, "report", state),
        }


def main():
    heading("Generations", GENERATIONS)
    figures = list(map(measure, GENERATIONS))
    for name in figures[0]:
        row(name, [column[name] for column in figures])
