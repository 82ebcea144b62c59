"""A report's short table, for a terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from cladon.analysis.records import Treatment
from cladon.analysis.report.contents import Contents
from cladon.terminal.tables import plain

_HEADERS = {
    "best_fitness": "Fitness",
    "solved": "Solved",
    "generations_to_solve": "At gen.",
    "evaluations_to_solve": "At eval.",
    "metric:test_accuracy": "Test acc.",
    "metric:random_test_accuracy": "Random",
    "champion_q": "Q",
    "matches": "Match",
    "modular_diversity": "Mod. div.",
}


def comparison_table(contents: Contents) -> Group:
    keys = [measure.key for measure in contents.measures if measure.key in _HEADERS]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Treatment", overflow="fold")
    table.add_column("Finished", justify="right")
    for key in keys:
        table.add_column(f"{_HEADERS[key]}\N{NO-BREAK SPACE}", justify="right", no_wrap=True)
    for treatment in contents.records.treatments:
        cells = (_cell(contents, treatment, key) for key in keys)
        table.add_row(
            plain(treatment.name), f"{len(treatment.finished)}/{len(treatment.runs)}", *cells
        )
    marked = f" A * marks p < 0.05 against {contents.records.baseline.name}, after Holm."
    matching = " Match counts champions with the task's recommended modules." * ("matches" in keys)
    legend = f"Medians and counts.{matching}{marked if contents.comparisons else ''}"
    return Group(table, plain(legend, "dim"))


def _cell(contents: Contents, treatment: Treatment, key: str) -> Text:
    text = contents.estimates[treatment.name][key].text
    found = contents.comparisons.get((key, treatment.name, contents.records.baseline.name))
    return (
        Text(f"{text}*", "bold")
        if found and found.significant
        else Text(f"{text}\N{NO-BREAK SPACE}")
    )
