"""Live progress on standard error: a redrawn table on a terminal, and plain lines in a log."""

import time
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner

from cladon.analysis.wording import number
from cladon.client.results import Study
from cladon.terminal.tables import plain, runs_table, study_table

_LINE_SECONDS = 5
_MOST_REASONS = 5
_SLOW_START_SECONDS = 3
_SLOW_START = (
    "Starting. The first run after installing compiles Cladon's kernels. They are then kept, if the"
    " install, your home folder or NUMBA_CACHE_DIR can be written."
)


class Display:
    def __init__(self, *, shown: bool = True) -> None:
        """Why a run waits is said even if progress isn't `shown`."""
        self._console, self._shown = Console(stderr=True, highlight=False), shown
        self._spinner = Spinner("dots", "Starting.")
        self._live = Live(
            self._spinner, console=self._console, refresh_per_second=5, transient=True
        )
        self._animated = shown and self._console.is_terminal
        self._began = self._written = time.monotonic()
        self._evolving = False
        self._said: set[str] = set()

    def __enter__(self) -> Self:
        if self._animated:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self, study: Study) -> None:
        now, runs = time.monotonic(), study.runs
        first = not self._evolving and any(run.evaluations for run in runs)
        self._evolving |= first
        notes = [plain(reason, "yellow") for reason in study.waiting[:_MOST_REASONS]]
        if paused := [run for run in runs if run.status == "paused" and not run.waiting]:
            notes.append(plain(f"Paused. {paused[0].error or ''}".strip(), "yellow"))
        if (
            self._shown
            and not (self._evolving or notes)
            and now - self._began > _SLOW_START_SECONDS
        ):
            notes.append(plain(_SLOW_START))
        running = [run for run in runs if run.status == "running" and run.evaluations]
        if self._animated:
            self._spinner.update(
                text=plain(f"{study.name} ({study.id}), {now - self._began:.0f} s")
            )
            table = study_table(study)
            parts: list[RenderableType] = [self._spinner, table, *notes]
            if running and table.columns[0].header != "Run":
                parts += ["", runs_table(running[:8])]
            self._live.update(Group(*parts))
            return
        for note in notes:
            if note.plain not in self._said:
                self._said.add(note.plain)
                self._console.print(note, soft_wrap=True)
        if self._shown and (first or now - self._written >= _LINE_SECONDS):
            self._written = now
            for run in running[:8] or [run for run in runs if run.evaluations][:1]:
                best = "not yet known" if run.best_fitness is None else number(run.best_fitness)
                line = (
                    f"{run.treatment} #{run.replicate}: generation {run.generations}, best {best}"
                )
                self._console.print(plain(line), soft_wrap=True)
