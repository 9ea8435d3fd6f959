"""The exception for a failure in libcorelane. `_native` calls this too."""

import os

from . import _errors, _native
from ._remote_errors import rebuild

# By corelane_status.
_CLASSES: dict[int, type[_errors.Error]] = {
    1: _errors.InvalidError,
    2: _errors.FileError,
    3: _errors.FormatError,
    4: _errors.DataError,
    5: _errors.NoMemoryError,
    6: _errors.WaitTimeoutError,
    7: _errors.BusyError,
    9: _errors.CancelledError,
    10: _errors.JobTimeoutError,
    11: _errors.CrashedError,
    12: _errors.ClosedError,
    13: _errors.ResourceError,
}


def from_status(status: int, message: bytes, details: bytes = b"") -> Exception:
    """The exception for one of libcorelane's failures. With details, it is the user's own."""
    kind, text = _CLASSES.get(status, _errors.Error), os.fsdecode(message)
    if details:
        return rebuild(text, details)
    if kind is _errors.NoMemoryError and _native.fork_held_count():
        text += "; arrays that you dropped are still held for forked children, so let those exit"
    return kind(text)
