"""The program that analyses for a coordinator, so that watching never slows its runs.

It reads the store itself, at a low priority. A request is a line of JSON, and an answer is a line
with an HTTP status and a length, followed by that many bytes. It ends with its standard input.
"""

import io
import json
import os
import sys
import zipfile
from pathlib import Path

from cladon.analysis.records import Records
from cladon.protocol.errors import CladonError, NotFoundError
from cladon.server.dashboard.view import Viewer
from cladon.server.store import Store


def main(folder: Path) -> None:
    os.nice(10)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    store = Store(folder)
    viewer = Viewer(store)
    for line in sys.stdin:
        kind, study = json.loads(line)
        try:
            if kind == "view":
                status, body = 200, json.dumps(viewer.view(study), allow_nan=False).encode()
            else:
                status, body = 200, _report(store, study, zipped=kind == "zip")
        except CladonError as error:
            status = 404 if isinstance(error, NotFoundError) else 503
            body = json.dumps({"error": str(error)}).encode()
        answers.write(b"%d %d\n%b" % (status, len(body), body))
        answers.flush()


def _report(store: Store, study: str, *, zipped: bool) -> bytes:
    from cladon.analysis.report.contents import Contents
    from cladon.analysis.report.files import PAGE, report_files

    files = report_files(Contents(Records(store.study(study), store)), pdf=zipped)
    if not zipped:
        return files[PAGE]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"report-{study}/{name}", content)
    return packed.getvalue()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
