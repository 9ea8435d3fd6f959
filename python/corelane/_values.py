"""Checks users' numbers, paths and parameters, and brings them to the forms that C takes."""

import enum
import math
import operator
import os
import re
import reprlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from ._errors import InvalidError

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

PATH_TYPES = (str, bytes, os.PathLike)
SCALAR_TYPES = frozenset({type(None), bool, int, float, str})
INT32_MAX = 2**31 - 1
UINT64_MAX = 2**64 - 1
MAX_AXES = 8  # CORELANE_MAX_DIMS
MAX_NESTING = 48
MAX_QUOTED = 80
# How long Ctrl-C can go unnoticed.
WAIT_SLICE_SECONDS = 0.05


def quoted(value: Any) -> str:
    """What a message may quote of a user's value: the start of the first line of its repr."""
    text = repr(value[:MAX_QUOTED]) if isinstance(value, str | bytes) else reprlib.repr(value)
    start = re.split(r"\n|\\n", text[:MAX_QUOTED])[0]
    return text if start == text else start + "..."


def whole(name: str, value: Any, low: int = 0, high: int = INT32_MAX) -> int:
    """`value` as an int, if it is one from `low` to `high`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidError(f"{name} must be an integer, not {quoted(value)}") from None
    if not low <= number <= high:
        raise InvalidError(f"{name} must be from {low} to {high}, not {number}")
    return number


def count_or_default(name: str, value: int | None) -> int:
    """A count of at least 1, or 0, the library's word for the default."""
    return 0 if value is None else whole(name, value, 1)


def byte_count(name: str, size: int | float | str | None) -> int:
    """Bytes from a number or from text such as "512M" or "1.5 GiB"; 0 for None."""
    if size is None:
        return 0
    if isinstance(size, str):
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMGT])i?)?B?", size.strip(), re.IGNORECASE)
        if not match:
            raise InvalidError(f'{name} must be a size such as "512M" or "4G", not {quoted(size)}')
        size = float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper())
    if isinstance(size, float) and math.isfinite(size):
        size = int(size)
    return whole(name, size, 1, UINT64_MAX)


def wait_seconds(timeout: float | None) -> float:
    """How long to wait, with -1 for ever."""
    if timeout is None:
        return -1.0
    if not hasattr(timeout, "__float__") or math.isnan(timeout):
        raise InvalidError(f"timeout must be a number of seconds or None, not {quoted(timeout)}")
    return max(timeout, 0.0)


def limit_ms(timeout: float) -> int:
    if not 0 < wait_seconds(timeout) * 1000 < 2**32 - 1:
        raise InvalidError(f"timeout must be above 0 seconds and under 49 days, not {timeout}")
    return math.ceil(timeout * 1000)


def path_bytes(path: Path) -> bytes:
    if not isinstance(path, PATH_TYPES):
        raise InvalidError(f"expected a path, not {type(path).__name__}")
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidError(
            f"the path {quoted(path)} holds a NUL; if this is a file's content, "
            "write it to a file and pass that file's path"
        )
    return encoded


def absolute_path(path: Path) -> bytes:
    # Not abspath, which would take the wrong way back from a symbolic link.
    given = path_bytes(path)
    return given if os.path.isabs(given) or not given else os.path.join(os.getcwdb(), given)


def plain(name: str, value: Any, depth: int = 0) -> Any:
    """A parameter's value in JSON's types: tuples and arrays become lists, dtypes names."""
    if type(value) in SCALAR_TYPES:
        return value
    if depth > MAX_NESTING:
        raise InvalidError(f"{name} is nested more than {MAX_NESTING} deep")
    if isinstance(value, list | tuple | range):
        return [plain(name, item, depth + 1) for item in value]
    if isinstance(value, enum.Enum):
        return plain(name, value.value, depth + 1)
    if isinstance(value, np.dtype) or (
        isinstance(value, type) and issubclass(value, np.generic | int | float)
    ):
        return np.dtype(value).name
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    if isinstance(value, PATH_TYPES) and not isinstance(value, np.generic):
        return str(os.fsdecode(value))
    if hasattr(value, "tolist") and not isinstance(value, type):
        return plain(name, value.tolist(), depth + 1)
    raise InvalidError(f"{name} cannot be a {type(value).__name__}")


def plain_params(params: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value if type(value) in SCALAR_TYPES else plain(name, value)
        for name, value in params.items()
    }
