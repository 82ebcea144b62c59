"""The report as one HTML page, which runs no script and loads nothing."""

import base64
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import jinja2

from cladon.analysis import wording
from cladon.analysis.records import Record, Records
from cladon.analysis.report.contents import Contents
from cladon.protocol.software import software

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"
_MOST_ERRORS = 10


class Image(NamedTuple):
    section: str
    name: str
    caption: str
    inches: float  # its width
    svg: bytes


def page(contents: Contents, images: Sequence[Image], files: Mapping[str, bytes]) -> str:
    """`files` are put in the page too, so that it can be sent on alone."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("cladon.analysis.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    pages.filters |= {
        "base64": lambda data: base64.b64encode(data).decode(),
        "settings": lambda plan: json.dumps(
            plan.settings.model_dump(mode="json"), indent=2, ensure_ascii=False
        ),
        "decimals": wording.decimals,
        "p_value": wording.p_value,
        "counted": wording.counted,
    }
    records = contents.records
    errors = list(_errors(records).items())
    statuses = [run.status for run in records.runs.values()]
    return pages.get_template("page.html").render(
        contents=contents,
        records=records,
        study=records.status,
        images=images,
        files=files,
        errors=errors[:_MOST_ERRORS],
        more_errors=len(errors[_MOST_ERRORS:]),
        fitness=wording.number_format(
            (run.fitness for run in records.runs.values()), targets=records.targets
        ),
        evaluations=sum(status["evaluations"] for status in statuses),
        platforms=sorted({name for status in statuses for name in status["platforms"]}),
        run_with=sorted({status.get("software", "not recorded") for status in statuses}),
        software=software(),
        now=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        policy=POLICY,
    )


def _printable(value: object) -> object:
    return wording.printable(value) if type(value) is str else value


def _errors(records: Records) -> dict[str, list[Record]]:
    found = defaultdict(list)
    for run in records.runs.values():
        if error := run.status["error"]:
            found[error].append(run)
    return found
