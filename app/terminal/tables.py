"""Studies, runs and workers as tables for a terminal. Users' text goes in as text, never markup."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.console import RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from cladon.analysis.wording import number_format, printable
from cladon.client.results import Run, Study
from cladon.protocol.status import StudySummary, WorkerStatus

_LISTED_RUNS = 12
_COLORS = {
    "running": "cyan",
    "finished": "green",
    "failed": "red",
    "cancelled": "yellow",
    "paused": "yellow",
}


def plain(text: str, style: str = "") -> Text:
    """Without the control characters that could drive a terminal."""
    return Text(printable(text), style)


def study_table(study: Study) -> Table:
    """A row for each run or, in a large study, for each treatment."""
    return runs_table(study.runs) if len(study.runs) <= _LISTED_RUNS else treatments_table(study)


def runs_table(runs: Sequence[Run]) -> Table:
    table = _table("Run", "Status", ">Gen.", ">Best", ">Median", ">Q", ">Evals/s")
    fitness = _or_dash(number_format([run.best_fitness for run in runs]))
    for run in runs:
        table.add_row(
            plain(f"{run.treatment} #{run.replicate}"),
            _bar(run.progress)
            if run.status == "running" and run.evaluations
            else _phase(run.status),
            f"{run.generations:,}",
            fitness(run.best_fitness),
            fitness(run.statistics.get("median_fitness")),
            _q(run.statistics.get("champion_q")),
            f"{run.evaluations / run.seconds:,.0f}" if run.seconds and run.evaluations else "-",
        )
    return table


def treatments_table(study: Study) -> Table:
    table = _table("Treatment", "Runs", ">Median gen.", ">Median best", ">Best", ">Median Q")
    treatments: dict[str, list[Run]] = defaultdict(list)
    for run in study.runs:
        treatments[run.treatment].append(run)
    scores = {
        treatment: [run.best_fitness for run in runs if run.best_fitness is not None]
        for treatment, runs in treatments.items()
    }
    medians = {treatment: _median(own) for treatment, own in scores.items()}
    bests = {treatment: max(own, default=None) for treatment, own in scores.items()}
    fitness = _or_dash(number_format(medians.values(), bests.values()))
    for treatment, runs in treatments.items():
        scored = [run for run in runs if run.best_fitness is not None]
        table.add_row(
            plain(treatment),
            _counts(Counter(run.status for run in runs).items()),
            f"{statistics.median(run.generations for run in scored):,.0f}" if scored else "-",
            fitness(medians[treatment]),
            fitness(bests[treatment]),
            _q(_median([r.statistics["champion_q"] for r in runs if "champion_q" in r.statistics])),
        )
    return table


def studies_table(studies: Iterable[StudySummary]) -> Table:
    table = _table("Study", "Name", "Status", "Runs", "Submitted (UTC)")
    for study in studies:
        table.add_row(
            study["id"],
            plain(study["name"]),
            _phase(study["status"]),
            _counts(study["counts"].items()),
            study["created"][:16].replace("T", " "),
        )
    return table


def workers_table(workers: Iterable[WorkerStatus]) -> Table:
    table = _table("Worker", "Host", "Device", "Tasks", ">Busy", ">Load", ">Evals/s", ">Oldest")
    for worker in workers:
        tasks = plain(", ".join(worker["tasks"]))
        for run, why in worker["set_aside"].items():
            tasks += plain(f"\nset aside by {run}: {why.rpartition(chr(10))[2]}", "red")
        table.add_row(
            worker["id"],
            plain(worker["name"]),
            plain(worker["device"]),
            tasks,
            f"{worker['busy']}/{worker['processes']}",
            f"{worker['load']:.0%}",
            f"{worker['rate']:,.{0 if worker['rate'] >= 100 else 1}f}",
            "-" if worker["oldest_seconds"] is None else f"{worker['oldest_seconds']:,.1f} s",
        )
    return table


def remarks(study: Study) -> list[Text]:
    """What the table can't say: what runs wait for, and each distinct failure."""
    notes = dict.fromkeys(note for run in study.runs for note in run.notes)
    lines = [plain(line, "yellow") for line in (*study.waiting, *notes)]
    shown: set[str] = set()
    for run in study.runs:
        said = run.waiting and run.waiting["cause"] == "store"
        if run.error and not said and run.error not in shown and len(shown) < 3:
            shown.add(run.error)
            what = f"had {run.failed_evaluations:,} failed evaluations. The first"
            what = "failed" if run.status == "failed" else what
            what = "is paused" if run.status == "paused" and not run.failed_evaluations else what
            lines.append(plain(f"{run.treatment} #{run.replicate} {what}: {run.error}", "red"))
    reasons = sorted({reason for run in study.runs for reason in run.not_reproducible_because})
    return lines + [plain(f"Not reproducible from its seed: {why}.", "dim") for why in reasons]


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(header.lstrip(">"), justify="right" if header[0] == ">" else "left")
    return table


def _bar(share: float) -> RenderableType:
    return ProgressBar(total=1, completed=share, width=16, complete_style="cyan")


def _phase(phase: str) -> Text:
    return Text(phase, _COLORS.get(phase, "dim"))


def _counts(counts: Iterable[tuple[str, int]]) -> Text:
    return Text(", ").join(Text(f"{n} {phase}", _COLORS.get(phase, "dim")) for phase, n in counts)


def _or_dash(write: Callable[[float], str]) -> Callable[[float | None], str]:
    return lambda value: "-" if value is None else write(value)


def _q(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _median(values: list[float]) -> float | None:
    return statistics.median(values) if values else None
