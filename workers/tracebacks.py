"""A task's error as text for its author."""

import re
import traceback
from pathlib import Path
from types import FrameType

from cladon.protocol import limits
from cladon.protocol.errors import CladonError
from cladon.protocol.version import is_installed

_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_OUR_FOLDERS = tuple(f"{Path(__file__).parents[1] / name}/" for name in ("workers", "networks"))


def explain(error: BaseException) -> str:
    """The traceback from the first frame that isn't Cladon's, or else Cladon's own message."""
    frames = error.__traceback__
    while frames and _is_ours(frames.tb_frame):
        frames = frames.tb_next
    if isinstance(error, CladonError) and not frames:
        return shorten(str(error))
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return shorten("".join(lines).rstrip())


def place_in(stack: str) -> str:
    """The innermost line of the user's own in a stack that `faulthandler` wrote, or else any."""
    frames = _FRAME.findall(stack)
    outside = [frame for frame in frames if not frame[0].startswith(_OUR_FOLDERS)]
    own = [frame for frame in outside if not is_installed(frame[0])]
    if not frames:
        return "a place that it doesn't report"
    file, line, function = (own or frames)[0]
    return f"{file[-150:]}, line {line}, in {function[:100]}"


def _is_ours(frame: FrameType) -> bool:
    return (frame.f_globals.get("__package__") or "").partition(".")[0] in ("cladon", "importlib")


def shorten(text: str) -> str:
    """A traceback's end says the most."""
    return text.encode(errors="backslashreplace").decode()[-limits.ERROR_LENGTH :]
