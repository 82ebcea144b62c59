"""Each task's own pictures, from the arrays that it recorded of a finished champion."""

from collections.abc import Callable, Iterator, Mapping

from matplotlib.figure import Figure

from cladon.analysis.gait import Gait, footfall_diagram
from cladon.protocol.table import Array

# From (the arrays, a title) come each picture's name, caption and figure.
Pictures = Callable[[Mapping[str, Array], str], Iterator[tuple[str, str, Figure]]]


def _hexapod(arrays: Mapping[str, Array], title: str) -> Iterator[tuple[str, str, Figure]]:
    caption = "When each foot is on the ground, and the distance covered."
    yield "footfalls", caption, footfall_diagram(Gait.from_arrays(arrays), title)


PICTURES: dict[str, Pictures] = {"hexapod": _hexapod}
