"""Writing results to files: whole or not at all, in the format that the name asks for."""

import importlib.util
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cladon.analysis.spreadsheet import as_csv
from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.table import Array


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
    cells = zip(*(column.tolist() for column in columns.values()), strict=True)
    with replacing(path) as file:
        file.write(as_csv([list(columns), *cells]))
