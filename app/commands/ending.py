"""What `cladon run` prints and leaves in the state folder once its study has ended."""

from __future__ import annotations

import importlib
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cladon.protocol.errors import InputError

if TYPE_CHECKING:
    from cladon.client.results import Study

_SLOW_TO_IMPORT = (
    "cladon.analysis.report.files",
    "matplotlib.backends.backend_svg",
)
_AFTER_SECONDS = 1.5  # the coordinator and workers need the cores until they have started


@contextmanager
def getting_ready() -> Iterator[None]:
    """Import what the end needs while the study runs, since this process only waits."""
    loader = threading.Timer(
        _AFTER_SECONDS, lambda: [*map(importlib.import_module, _SLOW_TO_IMPORT)]
    )
    loader.start()
    try:
        yield
    finally:
        loader.cancel()
        loader.join()


def conclude(study: Study, folder: Path, *, as_json: bool) -> None:
    from cladon.analysis.network_figure import save_network_figure
    from cladon.analysis.records import Records
    from cladon.analysis.report.contents import Contents
    from cladon.analysis.wording import number
    from cladon.results import reporting
    from cladon.terminal import outcome
    from cladon.terminal.comparison_table import comparison_table

    contents = Contents(Records(study.to_status(), study.archive))
    table = comparison_table(contents) if study.experiment.replicates > 1 else None
    outcome.print_study(study, as_json=as_json, table=table)
    outcome.say(f"Results: {folder}", stderr=as_json)
    try:
        # PDFs would double the wait for a lone run, which is a trial. `cladon report` adds them.
        target, pdf = reporting.report_folder(folder, study), len(study.runs) > 1
        outcome.say(f"Report: {reporting.write_report(contents, target, pdf=pdf)}", stderr=as_json)
    except InputError as error:  # the study itself is safe, and decides the exit status
        outcome.say(str(error), stderr=True)
    if any(run.champion for run in study.runs) and (best := study.best).champion:
        fitness = number(best.best_fitness or 0)
        title = f"{study.name}: fitness {fitness} in generation {best.best_generation}"
        save_network_figure(best.champion, folder / "champion.png", title)
        outcome.say(f"Champion: {folder / 'champion.png'}", stderr=as_json)
        if "confusion" in best.arrays:
            from cladon.analysis.digits import save_digit_figures

            pictures = ", ".join(map(str, save_digit_figures(best.arrays, folder)))
            outcome.say(f"Pictures: {pictures}", stderr=as_json)
        if "footfalls" in best.arrays:
            command = shlex.join(["cladon", "replay", str(folder)])
            outcome.say(f"To watch it walk: {command}", stderr=as_json)
