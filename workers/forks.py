"""Ending a child that a task has forked, should it leave the task's code.

Otherwise it would go on as a second copy of the evaluating process.
"""

import os
import sys
import traceback

_is_child = False


def note_fork() -> None:
    """For `os.register_at_fork`."""
    global _is_child
    _is_child = True


def exit_if_child() -> None:
    """Call this in a `finally` around a task's code. The status is what Python's own would be."""
    if not _is_child:
        return
    error, status = sys.exception(), 0
    if isinstance(error, SystemExit) and isinstance(error.code, int | None):
        status = error.code or 0
    elif error:
        traceback.print_exception(error)
        status = 1
    sys.stdout.flush()
    os._exit(status)
