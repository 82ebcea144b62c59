"""`cladon.report`: from a study, a state folder or a coordinator to a folder of files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from cladon.client.results import Study
from cladon.protocol.errors import InputError
from cladon.results.finding import find_study

if TYPE_CHECKING:
    from cladon.analysis.report.contents import Contents


def report(
    source: Study | str | os.PathLike[str],
    /,
    output: str | os.PathLike[str] | None = None,
    *,
    study: str | None = None,
    baseline: str | None = None,
    solved_at: float | None = None,
) -> Path:
    """Write a study's report, and return the path of its page.

    Args:
        source: A study, a state folder, or a coordinator's client.json.
        output: A folder, or the page's own path if it ends in .html. The figures and data of
            NAME.html go in NAME-files. By default the folder report-ID, in the state folder if
            that is the source and else in the working folder.
        study: An id or name, by default the latest.
        baseline: The treatment that the curves' marks test against, by default the first.
        solved_at: The fitness that counts as solved, by default `stop.fitness` and at most that.
    """
    return make_report(source, output, study, baseline, solved_at)[0]


def make_report(
    source: Study | str | os.PathLike[str],
    output: str | os.PathLike[str] | None,
    key: str | None,
    baseline: str | None,
    solved_at: float | None,
) -> tuple[Path, Contents]:
    from cladon.analysis.records import Records
    from cladon.analysis.report.contents import Contents

    home = Path()
    if not isinstance(source, Study):
        path = Path(source).expanduser()
        source, home = find_study(path, key), path if path.is_dir() else home
    contents = Contents(
        Records(source.to_status(), source.archive, baseline=baseline, solved_at=solved_at)
    )
    target = Path(output).expanduser() if output else report_folder(home, source)
    return write_report(contents, target), contents


def report_folder(home: Path, study: Study) -> Path:
    return home / f"report-{study.id}"


def write_report(contents: Contents, target: Path, *, pdf: bool = True) -> Path:
    from cladon.analysis.report.files import PAGE, figure_files, report_files

    page = target if target.suffix == ".html" else target / PAGE
    folder = page.parent if page.name == PAGE else page.with_name(f"{page.stem}-files")
    files = report_files(contents, pdf=pdf)
    try:
        # An earlier report's figures would pass for this one's.
        for name in figure_files(page.read_bytes()) if page.is_file() else []:
            (folder / name).unlink(missing_ok=True)
        for name, content in files.items():
            path = page if name == PAGE else folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise InputError(
            f"The report can't be written to {page.parent}: {error.strerror}. Name another folder:"
            " cladon report PATH --output DIR"
        ) from None
    return page
