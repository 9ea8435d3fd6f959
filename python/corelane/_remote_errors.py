"""An exception's way from a Python worker to the caller, with its own type and traceback."""

from __future__ import annotations

import contextlib
import pickle
import traceback
from typing import Any

from ._packing import Packed, unpack

# Together they stay under MAX_DETAILS_BYTES in proto/message.h.
_MAX_PACKED_BYTES = 65536
_MAX_TEXT_BYTES = 49152
_MAX_MESSAGE_BYTES = 900


class WorkerTraceback(Exception):
    """The cause of an exception that was raised in a Python worker. Its text is the traceback."""


def _clipped(text: str) -> str:
    encoded, half = text.encode(errors="backslashreplace"), _MAX_TEXT_BYTES // 2
    if len(encoded) > _MAX_TEXT_BYTES:
        encoded = encoded[:half] + b"\n...\n" + encoded[-half:]
    return encoded.decode(errors="ignore")


def _packed(value: Any) -> bytes | None:
    try:
        packed = Packed(value)
        return packed.as_array().tobytes() if packed.nbytes <= _MAX_PACKED_BYTES else None
    except Exception:
        return None


def _text_of(error: BaseException) -> str:
    try:
        return _clipped(str(error))
    except Exception:
        return "(it has no text)"


def describe(error: BaseException, where: str) -> tuple[bytes, bytes]:
    """The message and the details of the failure."""
    name, text = type(error).__name__[:100], _text_of(error)
    trace = error.__traceback__
    while trace and trace.tb_next and trace.tb_frame.f_globals.get("__package__") == __package__:
        trace = trace.tb_next
    lines = "".join(traceback.format_exception(type(error), error, trace))
    message = f"{where}: raised {name}{': ' if text else ''}{text}".replace("\0", " ")
    encoded = message.encode(errors="backslashreplace")[:_MAX_MESSAGE_BYTES]
    details = _packed(error), _packed(type(error)), name, text, _clipped(lines)
    return encoded.decode(errors="ignore").encode(), pickle.dumps(details)


def _revived(whole: bytes | None, kind: bytes | None, name: str, text: str) -> Exception:
    """Pickling fails for many exceptions, or changes their text. The type matters most."""
    with contextlib.suppress(Exception):
        error = unpack(bytearray(whole or b""))
        if isinstance(error, Exception) and _text_of(error) == text:
            return error
    with contextlib.suppress(Exception):
        error_type = unpack(bytearray(kind or b""))
        error = error_type.__new__(error_type)
        error.args = (text,)
        if isinstance(error, Exception) and str(error) is not None:
            return error
    return RuntimeError(f"{name}: {text}")


def rebuild(message: str, details: bytes) -> Exception:
    """`message` is the job's, which names the item and the step before what was raised."""
    whole, kind, name, text, lines = pickle.loads(details)
    error = _revived(whole, kind, name, text)
    if isinstance(error, StopIteration):  # which would end the caller's loop with no word
        error = RuntimeError(f"raised {name}")
    where = message.partition(f": raised {name}")[0]
    has_plain_text = type(error).__str__ is BaseException.__str__
    if has_plain_text and len(error.args) <= 1 and all(type(arg) is str for arg in error.args):
        error.args = (": ".join(filter(None, (where, *error.args))),)
    else:
        error.add_note(f"It was raised in {where}.")
    error.__cause__ = WorkerTraceback("\n" + lines.rstrip())
    return error
