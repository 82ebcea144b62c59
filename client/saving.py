"""Writing results to files: whole or not at all, in the format that the name asks for."""

import csv
import importlib.util
import io
import math
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.table import Array

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    target = Path(path).expanduser()
    draft = target.with_name(f".cladon-{secrets.token_hex(4)}{target.suffix}")
    try:
        with draft.open("xb") as file:
            try:
                yield file
                file.close()
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{target} can't be written: {error.strerror}.") from None


def require(module: str, purpose: str) -> None:
    if not importlib.util.find_spec(module):
        raise CladonError(
            f'{purpose} needs {module}. From the project folder, run: pip install ".[{module}]"'
        )


def write_csv(columns: Mapping[str, Array], path: str | os.PathLike[str]) -> None:
    """A gap is an empty cell, and text that a spreadsheet would run gets a leading apostrophe."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return f"'{value}" if value.lstrip(" ").startswith(_STARTS_A_FORMULA) else value
        return "" if isinstance(value, float) and not math.isfinite(value) else value

    with replacing(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(columns)
        cells = (map(cell, column.tolist()) for column in columns.values())
        writer.writerows(zip(*cells, strict=True))
