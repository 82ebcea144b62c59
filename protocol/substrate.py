"""A HyperNEAT substrate as data: planes of neurons, and the planes that feed each."""

import math
from collections import Counter
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from cladon.protocol import limits
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError, show, suggest
from cladon.protocol.schema import Model, Name, problem
from cladon.protocol.table import Array

Role: TypeAlias = Literal["input", "hidden", "output"]
ROLES: tuple[Role, ...] = ("input", "hidden", "output")

Coordinates = Annotated[list[Annotated[float, Field(ge=-1e3, le=1e3)]], Field(min_length=1)]


class Plane(Model):
    """Neurons at listed `positions`, or on a `grid` of coordinates whose last axis runs fastest."""

    name: Name
    role: Role = "hidden"
    positions: Annotated[list[Coordinates], Field(min_length=1)] | None = None
    grid: Annotated[list[Coordinates], Field(min_length=1)] | None = None
    sources: list[Name] = []

    @classmethod
    def place(cls) -> str:
        return "in a plane, under [[encoding.substrate]]"

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        if self.positions is None and self.grid is None:
            raise problem("positions", "is missing. Give positions = [[x, y], ...], or a grid.")
        if self.positions and self.grid:
            raise problem("grid", "can't stand beside positions: keep one.")
        key = "grid" if self.grid else "positions"
        if len(lengths := sorted({len(position) for position in self.positions or ()})) > 1:
            raise problem(key, f"mixes {lengths[0]} and {lengths[-1]} coordinates: use one number.")
        if self.axes > limits.SUBSTRATE_AXES:
            raise problem(key, f"has {self.axes} axes, and the limit is {limits.SUBSTRATE_AXES}.")
        if self.role == "input" and self.sources:
            raise problem("sources", "must be left out: no link ends at an input.")
        if self.role != "input" and not self.sources:
            raise problem("sources", "is missing. List the planes that feed this one.")
        if len(set(self.sources)) < len(self.sources):
            raise problem("sources", "names a plane twice: keep one.")
        return self

    @property
    def axes(self) -> int:
        return len(self.positions[0] if self.positions else self.grid or ())

    @property
    def size(self) -> int:
        return math.prod(map(len, self.grid)) if self.grid else len(self.positions or ())

    def points(self) -> Array:
        """float64 (neurons, axes)."""
        if self.grid:
            mesh = np.meshgrid(*self.grid, indexing="ij")
            return np.stack(mesh, axis=-1, dtype=np.float64).reshape(-1, self.axes)
        return np.array(self.positions, np.float64)


class Substrate:
    """Planes in the order of their neurons: the inputs, the hidden ones, then the outputs."""

    def __init__(self, planes: list[Plane]) -> None:
        self.planes = sorted(planes, key=lambda plane: ROLES.index(plane.role))
        self.axes = planes[0].axes

    @classmethod
    def generate(cls, task: Description, recurrent: bool) -> Self:
        """Three rows in a square, for a task that knows of no geometry."""

        def row(role: Role, size: int, y: float, sources: list[str]) -> Plane:
            xs = np.linspace(-1, 1, size).tolist() if size > 1 else [0]
            return Plane(name=role, role=role, grid=[xs, [y]], sources=sources)

        hidden = min(16, max(4, task.inputs, task.outputs))
        return cls(
            [
                row("input", task.inputs, -1, []),
                row("hidden", hidden, 0, ["input", "hidden"] if recurrent else ["input"]),
                row("output", task.outputs, 1, ["input", "hidden"]),
            ]
        )

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The (source, target) planes that connect, sorted by target and then by source."""
        number = {plane.name: index for index, plane in enumerate(self.planes)}
        return [
            (source, target)
            for target, plane in enumerate(self.planes)
            for source in sorted(number[name] for name in plane.sources)
        ]

    @property
    def possible_links(self) -> int:
        return sum(self.planes[a].size * self.planes[b].size for a, b in self.pairs)

    def check(self) -> None:
        """Raise InputError unless the planes agree with one another."""
        names = Counter(plane.name for plane in self.planes)
        for plane in self.planes:
            name = show(plane.name)
            if names[plane.name] > 1:
                raise InputError(f"has two planes named {name}: rename one.")
            if plane.axes != self.axes:
                raise InputError(
                    f"has planes with {self.axes} axes, but {name} has {plane.axes}. Give every"
                    " plane the same number."
                )
            for source in plane.sources:
                if source not in names:
                    raise InputError(
                        f"feeds {name} from {show(source)}, which is not a plane."
                        f" {suggest(source, names)}"
                    )
        feeding = {source for source, target in self.pairs if source != target}
        for index, plane in enumerate(self.planes):
            if plane.role != "output" and index not in feeding:
                raise InputError(
                    f"has a plane {show(plane.name)} that feeds no other. Add it to another"
                    " plane's sources."
                )

    def check_against(self, task: Description, recurrent: bool) -> None:
        for role, wanted in (("input", task.inputs), ("output", task.outputs)):
            count = sum(plane.size for plane in self.planes if plane.role == role)
            if count != wanted:
                raise InputError(
                    f"encoding.substrate has {count:,} neurons in planes with role = {show(role)},"
                    f" but the task has {wanted:,} {role}s. Give it one position for each."
                )
        for source, target in self.pairs:
            if source >= target and not recurrent:
                raise InputError(
                    f"encoding.substrate feeds {show(self.planes[target].name)} from"
                    f" {show(self.planes[source].name)}, which doesn't come before it. Reorder the"
                    ' planes, or set encoding.dynamics = "recurrent" or "ctrnn".'
                )
