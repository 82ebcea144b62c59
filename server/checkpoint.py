"""A run's evolution and unfinished samples, as bytes for the store."""

from dataclasses import fields

from isal import isal_zlib as zlib  # the same format as zlib's, at many times the speed

from cladon.protocol.codec import pack, unpack
from cladon.protocol.table import Table
from cladon.server.evolution.history import Samples
from cladon.server.evolution.loop import State
from cladon.server.evolution.pending import Pending


def dump(state: State, samples: Samples) -> bytes:
    parts = [{f.name: getattr(part, f.name) for f in fields(part)} for part in (state, samples)]
    return zlib.compress(pack(parts), level=1)  # zlib's checksum also catches a damaged file


def load(checkpoint: bytes) -> tuple[State, Samples]:
    first, second = unpack(zlib.decompress(checkpoint))
    state, samples = State(**first), Samples(**second)
    state.steps = [Pending(*step) for step in state.steps]
    samples.waiting = [Pending(*sample) for sample in samples.waiting]
    return state, samples


def population(checkpoint: bytes) -> Table | None:
    return load(checkpoint)[0].population
