"""What the conversions from MONAI and from torchvision share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from ._array import DTYPE_CODES
from ._errors import InvalidError
from ._steps import name_of
from ._values import plain

Params = dict[str, Any]
Step = dict[str, Params]

_MAX_SHOWN_CHARACTERS = 60


class Unmatched(Exception):
    """Says what corelane lacks for one transform."""


def unmatched(name: str, value: Any) -> Unmatched:
    """The refusal of one value."""
    text = " ".join(repr(value).split())
    cut = text if len(text) <= _MAX_SHOWN_CHARACTERS else text[:_MAX_SHOWN_CHARACTERS] + "..."
    return Unmatched(f"{name}={cut}")


def plain_setting(name: str, value: Any) -> Any:
    try:
        return plain(name, value)
    except InvalidError:
        raise unmatched(name, value) from None


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def dtype_name(value: Any) -> str | None:
    """The name of a type that steps take."""
    name = plain_setting("dtype", value)
    if name is None:
        return None
    try:
        dtype = np.dtype(name)
    except TypeError:
        raise unmatched("dtype", name) from None
    if dtype not in DTYPE_CODES:
        raise unmatched("dtype", name)
    return str(dtype.name)


def refuse(refusals: Iterable[tuple[int, Any, str]]) -> NoReturn:
    """A strict conversion's error, from each transform's place from 0, itself, and the reason."""
    lines = "".join(f"\n  transform {at + 1}, {name_of(t)}: {reason}" for at, t, reason in refusals)
    raise InvalidError(
        f"corelane has no match for:{lines}\nWithout strict=True, they run in Python."
    )
