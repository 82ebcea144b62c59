"""msgpack with arrays and tables, for the wire and the store."""

from typing import Any

import msgpack
import numpy as np
from pydantic import BaseModel

from cladon.protocol.table import Table

DTYPES = frozenset(
    ["|b1", "|i1", "|u1", "<i2", "<i4", "<i8", "<u2", "<u4", "<u8", "<f2", "<f4", "<f8"]
)
_LONGEST_LIST = 2**20


class MalformedError(ValueError):
    """The bytes aren't what the protocol says."""


def pack(value: object) -> bytes:
    packed: bytes = msgpack.Packer(default=_encode, buf_size=4096).pack(value)
    return packed


def unpack(packed: bytes) -> Any:
    try:
        return msgpack.unpackb(
            packed,
            object_hook=_decode,
            max_array_len=min(len(packed), _LONGEST_LIST),
            max_map_len=min(len(packed), _LONGEST_LIST),
            max_ext_len=0,
        )
    except (ValueError, TypeError, KeyError, OverflowError, msgpack.UnpackException) as error:
        raise MalformedError(f"{type(error).__name__}: {error}") from None


def _encode(value: object) -> object:
    if isinstance(value, np.ndarray):
        data = np.ascontiguousarray(value).data
        return {"$array": data, "dtype": value.dtype.str, "shape": value.shape}
    if isinstance(value, Table):
        return {"$table": value.columns, "offsets": value.offsets}
    if isinstance(value, BaseModel):
        return value.model_dump()
    raise TypeError(f"{type(value).__name__} can't be packed")


def _decode(fields: dict[str, Any]) -> object:
    if "$array" in fields:
        if fields["dtype"] not in DTYPES:
            raise ValueError("an array has an unknown dtype")
        # The copy is aligned and writable, so numba needs no second version of each kernel.
        return np.frombuffer(fields["$array"], fields["dtype"]).reshape(fields["shape"]).copy()
    if "$table" in fields:
        columns, offsets = dict(fields["$table"]), dict(fields["offsets"])
        for name, array in (*columns.items(), *offsets.items()):
            if not (isinstance(name, str) and isinstance(array, np.ndarray) and array.ndim):
                raise ValueError("a table holds something other than named arrays")
        table = Table(columns, offsets)
        table.check()
        return table
    return fields
