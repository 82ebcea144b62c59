"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cladon.protocol.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file, which takes that name once it is on the disk."""
    target = Path(path).expanduser()
    draft = target.with_name(f".cladon-{secrets.token_hex(4)}{target.suffix}")
    try:
        draft.touch(mode, exist_ok=False)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{target} can't be written: {error.strerror}.") from None


def write_private(path: Path, text: str) -> None:
    """Readable by its owner alone."""
    content = text.encode()
    if path.exists() and path.stat().st_mode & 0o777 == 0o600 and path.read_bytes() == content:
        return  # so that a coordinator can start on a full disk
    with replacing(path, 0o600) as file:
        file.write(content)
