"""A run's evolution and unfinished samples, as bytes for the store."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from isal import isal_zlib as zlib  # the same format as zlib's, at several times the speed

from cladon.protocol.codec import pack, unpack
from cladon.protocol.table import Table

if TYPE_CHECKING:
    from cladon.server.evolution.history import Samples
    from cladon.server.evolution.loop import State


def dump(state: State, samples: Samples) -> bytes:
    parts = [{f.name: getattr(part, f.name) for f in fields(part)} for part in (state, samples)]
    return zlib.compress(pack(parts), level=1)  # zlib's checksum also catches a damaged file


def load(checkpoint: bytes) -> tuple[State, Samples]:
    # These import numba, which reading a population doesn't need.
    from cladon.server.evolution.history import Samples
    from cladon.server.evolution.loop import State
    from cladon.server.evolution.pending import Pending

    first, second = _parts(checkpoint)
    state, samples = State(**first), Samples(**second)
    state.steps = [Pending(*step) for step in state.steps]
    samples.waiting = [Pending(*sample) for sample in samples.waiting]
    return state, samples


def population_in(checkpoint: bytes | None) -> Table | None:
    return _parts(checkpoint)[0]["population"] if checkpoint else None


def _parts(checkpoint: bytes) -> Any:
    return unpack(zlib.decompress(checkpoint))
