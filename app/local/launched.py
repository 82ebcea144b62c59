"""The program of the launcher's children: a coordinator or a worker that ends with its parent.

It reads its options as one line of JSON, loads its code, and says so. It leaves the state folder
alone until it reads a second line, and then says when it is ready. Its answers are lines of JSON
on a pipe of their own: a table, or else the message of an error that ends it.
"""

import base64
import contextlib
import gc
import json
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cladon import daemons
from cladon.logs import LogFile, configure_logs
from cladon.plugins import load_plugins
from cladon.protocol.errors import CladonError

_LONGEST_ERROR = 10_000  # characters, so that it fits in a pipe that nobody reads yet

Answer = Callable[[object], None]


def _follow_parent(on_go: Callable[[], object]) -> None:
    def follow() -> None:
        while os.read(0, 1):
            on_go()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow, daemon=True).start()


def _coordinate(state: Path, options: dict[str, Any], answer: Answer) -> None:
    go = threading.Event()
    _follow_parent(go.set)
    from cladon.server.service import ServiceOptions

    if options["plugins"]:
        sys.path[:] = dict.fromkeys([*options["search_path"], *sys.path])
        load_plugins(options["plugins"])
    answer({})
    go.wait()
    daemons.serve(ServiceOptions(state=state, private=True), lambda: answer({}))


def _work(state: Path, options: dict[str, Any], answer: Answer) -> None:
    with tempfile.TemporaryDirectory(prefix="cladon-") as private:
        # Until then the folder's worker.json may be that of someone else's coordinator.
        connect, parcel = Path(private, "worker.json"), Path(private, "parcel")
        _follow_parent(lambda: connect.symlink_to(state.absolute() / connect.name))
        from cladon.workers.child import HANDED
        from cladon.workers.supervisor import WorkerOptions

        parcel.write_bytes(base64.b64decode(options.pop("parcel", "")))
        options["tasks"].insert(0, f"{HANDED}{parcel}")
        daemons.work(
            WorkerOptions(connect=connect, **options),
            on_loaded=lambda offer: answer(offer.model_dump()),
            on_joined=lambda: answer({}),
        )


def main(role: str, answers: int) -> None:
    def answer(value: object) -> None:
        with contextlib.suppress(OSError):
            os.write(answers, json.dumps(value).encode() + b"\n")

    options = json.loads(sys.stdin.readline())
    state = Path(options.pop("state"))
    configure_logs(LogFile(state / f"{role}.log"), as_json=False)
    try:
        (_coordinate if role == "coordinator" else _work)(state, options, answer)
    except CladonError as error:
        answer(str(error)[-_LONGEST_ERROR:])
        sys.exit(1)
    gc.freeze()  # or the parent would wait while Python collects numba's objects


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
