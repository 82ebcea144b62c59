"""The errors that Cladon raises for its users."""

import difflib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class CladonError(Exception):
    """Something went wrong that the message explains in full."""


class InputError(CladonError, ValueError):
    """An experiment, file or argument is wrong. Exit status 2, or HTTP 400."""


class OptionError(InputError):
    """A task or plugin refuses what the experiment asks of it, which may show only on a worker."""


class NotFoundError(InputError):
    """No study or run has that id. Exit status 2, or HTTP 404."""


class OutdatedError(InputError):
    """A result's run has gone on, and the part that was asked for is no longer stored."""

    def __init__(self, run: str) -> None:
        super().__init__(
            f"Run {run} has gone on since this result was taken, and that part of it is no longer"
            " stored. For the present one, use study.refresh()."
        )


class RunError(CladonError):
    """Every run of a study failed. The message has the first one's cause or traceback."""


class UnreachableError(CladonError, ConnectionError):
    """The coordinator doesn't answer."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """If the source is a file, put its name before each line of an InputError."""
    try:
        yield
    except InputError as error:
        if not isinstance(source, str | os.PathLike):
            raise
        lines = (f"{os.fspath(source)}: {line}" for line in str(error).splitlines())
        raise InputError("\n".join(lines)) from None


def show(value: object) -> str:
    """A user's value as a short line, fit for a message."""
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), list(known), 1, cutoff)), None)


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the right spelling, or else every choice."""
    known = list(known)
    if match := closest(word, known):
        return f'Did you mean "{match}"?'
    return f"Choose from: {', '.join(known)}."
