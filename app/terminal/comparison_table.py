"""A report's short table, for a terminal."""

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.table import Table
from rich.text import Text

from cladon.analysis.records import Treatment
from cladon.analysis.report.contents import Contents
from cladon.terminal.tables import plain

_GAP = 2  # between columns
_HEADERS = {
    "best_fitness": "Fitness",
    "assured_fitness": "Assured",
    "solved": "Solved",
    "generations_to_solve": "At gen.",
    "evaluations_to_solve": "At eval.",
    "metric:test_accuracy": "Test acc.",
    "metric:random_test_accuracy": "Random",
    "champion_q": "Q",
    "matches": "Match",
    "modular_diversity": "Mod. div.",
}


class _Columns:
    """Named rows of cells. Columns that the terminal has no room for go in a table beneath."""

    def __init__(self, names: list[Text], columns: dict[str, list[Text]]) -> None:
        self._names, self._columns = names, columns

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        room = options.max_width - len("Treatment")  # longer names are folded
        headers: list[str] = []
        used = 0
        for header, cells in self._columns.items():
            width = _GAP + max(len(header), *(cell.cell_len for cell in cells))
            if headers and used + width > room:
                yield from (self._table(headers), "")
                headers, used = [], 0
            headers.append(header)
            used += width
        yield self._table(headers)

    def _table(self, headers: list[str]) -> Table:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        table.add_column("Treatment", overflow="fold")
        for header in headers:
            table.add_column(header, justify="right", no_wrap=True)
        for row in zip(self._names, *(self._columns[header] for header in headers), strict=True):
            table.add_row(*row)
        return table


def comparison_table(contents: Contents) -> Group:
    keys = [measure.key for measure in contents.measures if measure.key in _HEADERS]
    treatments = contents.records.treatments
    columns = {"Finished": [Text(f"{len(t.finished)}/{len(t.runs)}") for t in treatments]}
    for key in keys:
        header = f"{_HEADERS[key]}\N{NO-BREAK SPACE}"
        columns[header] = [_cell(contents, treatment, key) for treatment in treatments]
    table = _Columns([plain(treatment.name) for treatment in treatments], columns)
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
