"""Each task's own pictures, from the arrays that it recorded of a finished champion."""

from collections.abc import Callable, Iterator, Mapping

from matplotlib.figure import Figure

from cladon.analysis import digits
from cladon.analysis.gait import Gait, footfall_diagram
from cladon.protocol.table import Array

# From (the arrays, a title) come each picture's name, caption and figure.
Pictures = Callable[[Mapping[str, Array], str], Iterator[tuple[str, str, Figure]]]


def _hexapod(arrays: Mapping[str, Array], title: str) -> Iterator[tuple[str, str, Figure]]:
    caption = f"{title}: when each foot is on the ground, and the distance covered."
    yield "footfalls", caption, footfall_diagram(Gait.from_arrays(arrays), title)


def _mnist(arrays: Mapping[str, Array], title: str) -> Iterator[tuple[str, str, Figure]]:
    yield "confusion", f"{title}: how it classes the test images.", digits.confusion_matrix(arrays)
    yield "kernels", f"{title}: the weights that its CPPN paints.", digits.kernels(arrays)
    yield "feature-maps", f"{title}: its layers' answer to one image.", digits.feature_maps(arrays)


PICTURES: dict[str, Pictures] = {"hexapod": _hexapod, "mnist": _mnist}
