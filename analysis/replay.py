"""Writing a gait as an animation and a footfall diagram."""

import shutil
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from PIL import Image

from cladon.analysis.gait import Gait, footfall_diagram
from cladon.analysis.scene import HEIGHT, WIDTH, Scene
from cladon.protocol.errors import CladonError, InputError

FRAMES_A_SECOND = 50  # the most that browsers play in a GIF
_VIDEOS = (".mp4", ".webm")


def write_replay(gait: Gait, title: str, path: Path) -> tuple[Path, Path]:
    """Write the animation to `path`, and the diagram beside it. Returns both paths."""
    suffix = path.suffix.lower()
    if suffix not in (".gif", *_VIDEOS):
        raise InputError(f"{path}: a replay's name must end in .gif, .mp4 or .webm.")
    if suffix in _VIDEOS and not shutil.which("ffmpeg"):
        raise InputError(f"{path}: a video needs the ffmpeg program. Install it, or write a .gif.")
    diagram = path.with_name(f"{path.stem}-footfalls.png")
    stride = max(1, round(1 / FRAMES_A_SECOND / gait.seconds[0]))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        footfall_diagram(gait, title).savefig(diagram, dpi=120)
        scene = Scene(gait, title)
        frames = [scene.draw(step) for step in range(stride - 1, len(gait.seconds), stride)]
        (_write_video if suffix in _VIDEOS else _write_gif)(frames, path)
    except OSError as error:
        raise InputError(f"{error.filename or path} can't be written: {error.strerror}.") from None
    return path, diagram


def _write_gif(frames: list[Image.Image], path: Path) -> None:
    # One palette for all frames, or else the colours flicker.
    seen: Counter[Any] = Counter()
    for frame in frames[::25]:
        seen.update({colour: count for count, colour in frame.getcolors(WIDTH * HEIGHT) or ()})
    palette = Image.new("P", (1, 1))
    palette.putpalette([channel for colour, _ in seen.most_common(256) for channel in colour])
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, save_all=True, append_images=rest, duration=1000 // FRAMES_A_SECOND, loop=0)


def _write_video(frames: list[Image.Image], path: Path) -> None:
    raw = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {FRAMES_A_SECOND} -i -"
    command = f"ffmpeg -y -loglevel error {raw} -pix_fmt yuv420p".split()
    pixels = b"".join(frame.tobytes() for frame in frames)
    # An absolute path can't be taken for an option or a protocol.
    done = subprocess.run([*command, path.absolute()], input=pixels, capture_output=True)
    if done.returncode:
        raise CladonError(f"ffmpeg couldn't write {path}: {done.stderr.decode().strip()}")
