"""Pictures of an image network, from the arrays that its run stored."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cladon.protocol.errors import InputError
from cladon.protocol.table import Array


def save_digit_figures(arrays: Mapping[str, Array], folder: Path) -> list[Path]:
    if "confusion" not in arrays:
        raise InputError(
            "These arrays hold no image network. Only a finished mnist run stores one."
        )
    figures = {"kernels": kernels, "feature-maps": feature_maps, "confusion": confusion_matrix}
    paths = [folder / f"{name}.png" for name in figures]
    for path, draw in zip(paths, figures.values(), strict=True):
        draw(arrays).savefig(path, dpi=130)
    return paths


def kernels(arrays: Mapping[str, Array]) -> Figure:
    """A column for each map, and a row for each map that feeds it."""
    layers = _layers(arrays, "kernels")
    widest = max(len(layer) for layer in layers)
    heights = [layer.shape[1] for layer in layers]
    cell = min(0.6, 9 / widest)
    figure = Figure(figsize=(max(6, cell * widest), cell * sum(heights) + 0.5 * len(layers) + 0.4))
    figure.set_layout_engine("constrained")
    figure.suptitle("Kernels: red excites, blue inhibits, white has no link")
    rows = figure.subplots(len(layers), height_ratios=heights)
    for number, (axes, layer) in enumerate(zip(rows, layers, strict=True), start=1):
        _show_tiles(axes, layer.swapaxes(0, 1), f"Layer {number}", "RdBu_r")
    return figure


def feature_maps(arrays: Mapping[str, Array]) -> Figure:
    """Each map has a scale of its own, since biases would otherwise hide its pattern."""
    layers = _layers(arrays, "maps")
    figure = Figure(figsize=(9, 1.3 * (len(layers) + 1)), layout="constrained")
    top, *rows = figure.subplots(len(layers) + 1)
    _show_tiles(top, arrays["digit"][None, None] - 127.5, f"Class {arrays['label'][0]}", "gray_r")
    for number, (axes, maps) in enumerate(zip(rows, layers, strict=True), start=1):
        centred = maps - np.median(maps, axis=(1, 2), keepdims=True)
        scaled = centred / np.maximum(abs(centred).max(axis=(1, 2), keepdims=True), 1e-9)
        _show_tiles(axes, scaled[None], f"Layer {number}", "RdBu_r")
    return figure


def confusion_matrix(arrays: Mapping[str, Array]) -> Figure:
    """Shaded by the errors, which the diagonal would otherwise drown."""
    counts = arrays["confusion"]
    right = np.eye(len(counts), dtype=bool)
    errors = np.where(right, 0, counts)
    figure = Figure(figsize=(6, 5.6), layout="constrained")
    axes = figure.subplots()
    axes.imshow(errors, cmap="Oranges", vmin=0, vmax=1.5 * max(1, errors.max()))
    for (row, column), count in np.ndenumerate(counts):
        weight = "bold" if right[row, column] else "normal"
        axes.text(column, row, str(count or ""), ha="center", va="center", size=9, weight=weight)
    axes.set(xticks=range(len(counts)), yticks=range(len(counts)))
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.set_title(f"{counts.trace() / counts.sum():.2%} of {counts.sum():,} test images right")
    return figure


def _layers(arrays: Mapping[str, Array], kind: str) -> list[Array]:
    return [arrays[name] for name in sorted(arrays) if name.startswith(f"{kind}_")]


def _show_tiles(axes: Axes, tiles: Array, title: str, colours: str) -> None:
    """Tiles (rows, columns, side, side) on a scale around 0, with grey between them."""
    rows, _, side, _ = tiles.shape
    spaced = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    mosaic = spaced.swapaxes(1, 2).reshape(rows * (side + 1), -1)[:-1, :-1]
    largest = max(float(abs(tiles).max()), 1e-9)
    axes.imshow(mosaic, cmap=colours, vmin=-largest, vmax=largest, interpolation="nearest")
    axes.set(xticks=[], yticks=[], facecolor="#bbbbbb", anchor="W")
    axes.set_title(title, loc="left", size=10)
