"""`cladon export`: a champion or a history, in the format of each file's name."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cladon.analysis.spreadsheet import as_csv
from cladon.analysis.wording import counted, number
from cladon.client.champion import SUFFIXES, load, require_writer
from cladon.client.results import fittest, histories
from cladon.protocol import limits
from cladon.protocol.errors import InputError
from cladon.protocol.files import replacing
from cladon.protocol.starting import read_network_file
from cladon.results.finding import choose_runs, find_study


def export(
    source: Path,
    files: Sequence[Path],
    key: str | None,
    treatment: str | None,
    replicate: int | None,
    float64: bool,
) -> Iterator[str]:
    """Yields a line about each file, once it is written."""
    for file in files:
        if file.suffix.lower() not in (*SUFFIXES, ".csv"):
            raise InputError(f"{file} must end in one of {', '.join(SUFFIXES)} or .csv.")
        require_writer(file.suffix.lower())
        if file.suffix.lower() == ".json" and file.exists() and not _holds_network(file):
            raise InputError(f"{file} holds something other than a network. Use another name.")
    if _holds_network(source):
        network = load(source)
        for file in files:
            network.save(file, float64=float64)
            yield f"{file}: the network of {source}"
        return
    study = find_study(source, key)
    runs = choose_runs(study, treatment, replicate)
    for file in files:
        if file.suffix.lower() == ".csv":
            columns = histories(runs)
            cells = zip(*(column.tolist() for column in columns.values()), strict=True)
            with replacing(file) as sheet:
                sheet.write(as_csv([list(columns), *cells]))
            yield f"{file}: the history of {counted(len(runs), 'run')}"
        else:
            best = fittest(runs, study)
            best.network.save(file, float64=float64)
            who = f"{best.treatment} #{best.replicate}"
            yield f"{file}: the champion of {who}, with fitness {number(best.best_fitness or 0)}"


def _holds_network(path: Path) -> bool:
    try:
        return bool(read_network_file(path, limits.NETWORK_FILE_BYTES))
    except InputError:
        return False
