"""A walking champion's stored episode, and its footfall diagram."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np

from cladon.protocol.errors import InputError
from cladon.protocol.table import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Anticlockwise from the leg that starts out pointing at the goal.
LEG_NAMES = ("front", "front left", "rear left", "rear", "rear right", "front right")
LEG_COLOURS = ("#d55e00", "#e69f00", "#009e73", "#56b4e9", "#0072b2", "#cc79a7")


@dataclass(frozen=True, slots=True)
class Gait:
    """The parts are the torso, each leg's thigh, and then each leg's shin."""

    seconds: Array  # (steps,)
    footfalls: Array  # bool (steps, legs)
    capsules: Array  # (steps, parts, 2, 3), the ends of each part's axis
    radii: Array  # (parts,)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Gait:
        names = [field.name for field in fields(cls)]
        if not arrays.keys() >= set(names):
            raise InputError("These arrays hold no gait. Only a finished hexapod run stores one.")
        return cls(*(arrays[name] for name in names))

    @property
    def torso(self) -> Array:
        """(steps, 3)."""
        centres: Array = self.capsules[:, 0].mean(axis=1)
        return centres

    def stances(self, leg: int) -> list[tuple[float, float]]:
        """When each of a foot's spells on the ground starts and ends, in seconds."""
        edges = np.flatnonzero(np.diff(self.footfalls[:, leg], prepend=False, append=False))
        times = np.append(0, self.seconds)[edges].tolist()
        return list(zip(times[::2], times[1::2], strict=True))


def footfall_diagram(gait: Gait, title: str) -> Figure:
    """A bar wherever a foot is on the ground, above the distance covered."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    feet, path = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    for leg, colour in enumerate(LEG_COLOURS):
        bars = [(start, end - start) for start, end in gait.stances(leg)]
        feet.broken_barh(bars, (leg - 0.35, 0.7), color=colour, linewidth=0)
    shares = zip(LEG_NAMES, gait.footfalls.mean(axis=0), strict=True)
    feet.set_yticks(range(len(LEG_NAMES)), [f"{name} ({share:.0%})" for name, share in shares])
    feet.set(ylabel="Foot on the ground", ylim=(len(LEG_NAMES) - 0.5, -0.5))
    feet.set_title(title, loc="left", parse_math=False)
    path.plot(gait.seconds, gait.torso[:, 0], color="#333333")
    path.set(xlabel="Time (s)", ylabel="Distance (m)", xlim=(0, gait.seconds[-1]))
    for axes in (feet, path):
        axes.spines[["top", "right"]].set_visible(False)
    figure.align_ylabels()
    return figure
