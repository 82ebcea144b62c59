"""Reading MNIST's file format, gzipped or not."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from cladon.protocol import limits
from cladon.protocol.errors import InputError
from cladon.protocol.images import SIDE
from cladon.protocol.table import Array

_REPLACE = "Replace it with a whole copy."


def read_idx(path: Path, shape: tuple[int, ...]) -> Array:
    """An IDX file of bytes, as (items, *shape)."""
    kind = f"{SIDE} x {SIDE} images" if shape else "labels"
    try:
        with path.open("rb") as raw:
            file = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
            magic, count, *sides = struct.unpack(
                f">{2 + len(shape)}I", file.read(8 + 4 * len(shape))
            )
            if magic != 0x801 + len(shape) or tuple(sides) != shape:
                raise InputError(f"{path} is not an IDX file of {kind}. Replace it with one.")
            if not 0 < count <= limits.IMAGES:
                raise InputError(f"{path} must hold from 1 to {limits.IMAGES:,} {kind}.")
            size = count * math.prod(shape)
            content = file.read(size + 1)
    except (EOFError, struct.error, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is cut short or damaged. {_REPLACE}") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    if len(content) != size:
        raise InputError(f"{path} doesn't hold the {count:,} {kind} that it promises. {_REPLACE}")
    return np.frombuffer(content, np.uint8).reshape(count, *shape)
