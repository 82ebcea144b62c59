"""A task's error as text for its author."""

import traceback
from types import FrameType

from cladon.protocol import limits
from cladon.protocol.errors import CladonError


def explain(error: BaseException) -> str:
    """The traceback from the first frame that isn't Cladon's, or else Cladon's own message."""
    frames = error.__traceback__
    while frames and _is_ours(frames.tb_frame):
        frames = frames.tb_next
    if isinstance(error, CladonError) and not frames:
        return shorten(str(error))
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return shorten("".join(lines).rstrip())


def _is_ours(frame: FrameType) -> bool:
    return (frame.f_globals.get("__package__") or "").partition(".")[0] in ("cladon", "importlib")


def shorten(text: str) -> str:
    """A traceback's end says the most."""
    return text.encode(errors="backslashreplace").decode()[-limits.ERROR_LENGTH :]
