"""Timing a run, and printing Markdown tables."""

import time

from benchmarks.rig import finish


def heading(title, columns):
    columns = [f"{column:,}" if isinstance(column, int) else column for column in columns]
    print(f"\n| {' | '.join([title, *columns])} |\n{'|---' * (1 + len(columns))}|")


def row(name, figures):
    cells = ("" if f is None else f"{f:,.0f}" if f >= 10 else f"{f:.2g}" for f in figures)
    print(f"| {' | '.join([name, *cells])} |", flush=True)


def seconds(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def sized(experiment, population, generations):
    algorithm = experiment.get("algorithm", {}) | {"population": population}
    stop = {"generations": generations, "fitness": None}
    return {"task": "retina", **experiment, "algorithm": algorithm, "stop": stop}


def microseconds(client, experiment):
    """For each evaluation, from submission to the stored result."""
    started = time.perf_counter()
    run = finish(client, experiment)
    return 1e6 * (time.perf_counter() - started) / run.evaluations
