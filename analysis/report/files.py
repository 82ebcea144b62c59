"""A report's files, by their paths in its folder."""

import io
import re

from matplotlib.figure import Figure

from cladon.analysis.report.contents import Contents
from cladon.analysis.report.page import Image, page
from cladon.analysis.report.plates import plates
from cladon.analysis.report.sheets import sheets
from cladon.analysis.style import house_style

PAGE = "report.html"


def report_files(contents: Contents, *, pdf: bool = True) -> dict[str, bytes]:
    experiment = contents.records.experiment.model_dump_json(exclude_unset=True, indent=2)
    data = {"experiment.json": f"{experiment}\n".encode()} | sheets(contents)
    files, images = {f"data/{name}": content for name, content in data.items()}, []
    with house_style():
        for section, name, caption, figure in plates(contents):
            files[f"figures/{name}.svg"] = svg = _render(figure, "svg", "Date")
            if pdf:
                files[f"figures/{name}.pdf"] = _render(figure, "pdf", "CreationDate")
            images.append(Image(section, name, caption, figure.get_figwidth(), svg))
    return files | {PAGE: page(contents, images, data).encode()}


def figure_files(page: bytes) -> list[str]:
    """The paths of the figures that were written with that page."""
    names = (
        re.findall(rb'<figure id="([a-z0-9-]+)"', page)
        if b": Cladon report</title>" in page
        else []
    )
    return [f"figures/{name.decode()}.{format}" for name in names for format in ("svg", "pdf")]


def _render(figure: Figure, format: str, date_key: str) -> bytes:
    """Without a date, so that the same results give the same bytes."""
    file = io.BytesIO()
    figure.savefig(file, format=format, metadata={date_key: None})
    return file.getvalue()
