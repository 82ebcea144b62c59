"""The program of the launcher's children: a coordinator or a worker that ends with its parent.

It reads its options as one line of JSON. It answers with one line: null once it is ready, or why
it can't start.
"""

import base64
import contextlib
import json
import os
import signal
import sys
import tempfile
import threading
from pathlib import Path

from cladon import daemons
from cladon.logs import configure_logs
from cladon.plugins import load_plugins
from cladon.protocol.errors import CladonError


def _stop_when_orphaned() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main(role: str) -> None:
    options = json.loads(sys.stdin.readline())
    state = Path(options.pop("state"))
    parent = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a task prints must not mix with `--json`

    def answer(error: str | None = None) -> None:
        with contextlib.suppress(ValueError, OSError), parent:  # only the first answer is read
            parent.write(json.dumps(error) + "\n")

    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    configure_logs((state / f"{role}.log").open("a"), as_json=False)
    try:
        if role == "coordinator":
            from cladon.server.service import ServiceOptions

            search_path, plugins = options.pop("search_path"), options.pop("plugins")
            if plugins:
                sys.path[:] = dict.fromkeys([*search_path, *sys.path])
                load_plugins(plugins)
            daemons.serve(ServiceOptions(state=state, private=True, **options), answer)
        else:
            from cladon.workers.child import HANDED
            from cladon.workers.supervisor import WorkerOptions

            with tempfile.TemporaryDirectory(prefix="cladon-") as private:
                parcel = Path(private, "parcel")
                parcel.write_bytes(base64.b64decode(options.pop("parcel", "")))
                options["tasks"].insert(0, f"{HANDED}{parcel}")
                daemons.work(WorkerOptions(connect=state / "worker.json", **options), answer)
    except CladonError as error:
        if parent.closed:
            sys.exit(str(error))
        answer(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
