"""Drawing one moment of a gait, with no display and no physics engine."""

import math
from functools import cache

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from cladon.analysis.gait import LEG_COLOURS, Gait
from cladon.protocol.table import Array

WIDTH, HEIGHT = 640, 400
_FINE = 2  # drawn this much larger and then reduced, which smooths the edges
_STRIP = 60  # the height of the footfalls under the picture

_PAPER, _TILE, _SHADOW, _INK, _TORSO = "#f7f6f2", "#e9e7e0", "#cfccc3", "#333333", "#6b7280"

_TARGET = np.array([0, 0, 0.55])
_EYE = np.array([1.2, -4.6, 2.3])
_FOCAL = 700 * _FINE
_FORWARD = (_TARGET - _EYE) / np.linalg.norm(_TARGET - _EYE)
_RIGHT = np.cross(_FORWARD, (0, 0, 1)) / math.hypot(*_FORWARD[:2])
_VIEW = np.array([_RIGHT, np.cross(_FORWARD, _RIGHT), _FORWARD])


class Scene:
    """A camera that travels beside the robot, over ground with tiles of one metre."""

    def __init__(self, gait: Gait, title: str) -> None:
        self._gait, self._title = gait, title
        self._font = ImageFont.load_default(14 * _FINE)
        self._colours = [_TORSO, *LEG_COLOURS, *LEG_COLOURS]
        # Averaged over a stride or so, or else the ground would shake instead of the robot.
        padded = np.pad(gait.torso * (1, 1, 0), ((20, 20), (0, 0)), "reflect", reflect_type="odd")
        self._track = np.lib.stride_tricks.sliding_window_view(padded, 41, axis=0).mean(axis=-1)

    def draw(self, step: int) -> Image.Image:
        image = Image.new("RGB", (WIDTH * _FINE, HEIGHT * _FINE), _PAPER)
        pen, centre = ImageDraw.Draw(image), self._track[step]
        self._draw_ground(pen, centre)
        self._draw_robot(pen, self._gait.capsules[step] - centre)
        self._draw_footfalls(pen, step)
        margin, gait = 10 * _FINE, self._gait
        pen.text((margin, margin), self._title, _INK, self._font)
        reading = f"{gait.seconds[step]:.2f} s\n{gait.torso[step, 0]:.2f} m"
        pen.text((image.width - margin, margin), reading, _INK, self._font, "ra", align="right")
        return image.reduce(_FINE)

    def _draw_ground(self, pen: ImageDraw.ImageDraw, centre: Array) -> None:
        square = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
        middle, near = math.floor(centre[0]), math.floor(centre[1])
        tiles = [
            (x, y, 0)
            for x in range(middle - 16, middle + 8)
            for y in range(near - 3, near + 20)
            if (x + y) % 2
        ]
        corners, depths = _project(np.array(tiles)[:, None] + square - centre)
        for tile in corners[depths.min(axis=1) > 0.1]:
            pen.polygon(tile.ravel().tolist(), _TILE)
        for x in range(middle - 3, middle + 4):
            place, _ = _project(np.array([x - centre[0], -1.1, 0]))
            pen.text(tuple(place.tolist()), f"{x} m", _TORSO, self._font, "mm")

    def _draw_robot(self, pen: ImageDraw.ImageDraw, capsules: Array) -> None:
        """Each part as a string of beads, farthest first, so that parts can pass through others."""
        along = np.linspace(0, 1, 40)[:, None]
        beads = capsules[:, None, 0] * (1 - along) + capsules[:, None, 1] * along
        radii = self._gait.radii[:, None]
        places, depths = _project(beads * (1, 1, 0))
        flattened = np.array([1, -_FORWARD[2]]) * (_FOCAL * radii / depths)[..., None]
        for box in np.concatenate([places - flattened, places + flattened], -1).reshape(-1, 4):
            pen.ellipse(box.tolist(), _SHADOW)
        places, depths = _project(beads)
        sizes = _FOCAL * radii / depths
        # A lit layer is a smaller bead that lies nearer, on the surface of the one beneath it.
        strokes = [
            (depth - radius * math.sqrt(1 - share**2), x, y, size, share, _lit(colour, light))
            for part, (colour, radius) in enumerate(zip(self._colours, radii[:, 0], strict=True))
            for share, light in ((1, 0.75), (0.8, 1), (0.35, 1.25))
            for (x, y), depth, size in zip(places[part], depths[part], sizes[part], strict=True)
        ]
        for _, x, y, size, share, shade in sorted(strokes, reverse=True):
            shift = 0.5 * size * (1 - share)
            pen.circle((x - shift, y - shift), size * share, shade)

    def _draw_footfalls(self, pen: ImageDraw.ImageDraw, step: int) -> None:
        gait, width, bottom = self._gait, WIDTH * _FINE, HEIGHT * _FINE
        top, now, scale = bottom - _STRIP * _FINE, gait.seconds[step], width / gait.seconds[-1]
        row = _STRIP * _FINE / (len(LEG_COLOURS) + 1)
        pen.rectangle((0, top, width, bottom), "white")
        for leg, colour in enumerate(LEG_COLOURS):
            y = top + (leg + 0.6) * row
            for start, end in gait.stances(leg):
                if start < now:
                    pen.rectangle((start * scale, y, min(end, now) * scale, y + 0.8 * row), colour)
        pen.line((now * scale, top, now * scale, bottom), _INK, _FINE)


def _project(points: Array) -> tuple[Array, Array]:
    """(..., 3) around the camera's track -> pixels (..., 2) and depths (...)."""
    seen = (points - _EYE) @ _VIEW.T
    middle = np.array([WIDTH, HEIGHT - _STRIP]) * _FINE / 2
    return middle + _FOCAL * seen[..., :2] / np.maximum(seen[..., 2:], 0.1), seen[..., 2]


@cache
def _lit(colour: str, light: float) -> tuple[int, ...]:
    channels = ImageColor.getrgb(colour)
    return tuple(round(c * light if light <= 1 else c + (255 - c) * (light - 1)) for c in channels)
