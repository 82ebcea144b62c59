"""How the coordinator and the workers write their logs."""

import contextlib
import io
from pathlib import Path
from typing import TextIO

import structlog


class LogFile(io.TextIOBase):
    """Opened for each line, so that its folder needn't exist yet."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, text: str) -> int:
        with self._path.open("a") as file:
            return file.write(text)


class _Lines:
    """A log that can't be written, as on a full disk, must not stop the service."""

    def __init__(self, stream: TextIO | LogFile) -> None:
        self._stream = stream

    def _write(self, line: str) -> None:
        with contextlib.suppress(OSError):
            self._stream.write(line + "\n")
            self._stream.flush()

    info = warning = error = exception = _write


def configure_logs(stream: TextIO | LogFile, *, as_json: bool) -> None:
    renderer: structlog.typing.Processor = (
        structlog.processors.JSONRenderer()
        if as_json
        # Quoted values can't forge a line, and a plain traceback shows no secret in a local.
        else structlog.dev.ConsoleRenderer(
            colors=stream.isatty(),
            repr_native_str=True,
            exception_formatter=structlog.dev.plain_traceback,
        )
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            renderer,
        ],
        logger_factory=lambda *_: _Lines(stream),
        cache_logger_on_first_use=True,
    )
