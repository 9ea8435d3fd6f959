"""CropForeground's select_fn. A threshold is a parameter of the step, and any other function
runs in Python."""

from __future__ import annotations

import dataclasses
import inspect
import types
from typing import Any

from ._monai_settings import is_number


class _Image:
    """Stands for an image, and can only be compared with a number."""

    __hash__ = None  # type: ignore[assignment]

    def __gt__(self, number: Any) -> _Above:
        return _Above(number)

    def __eq__(self, other: object) -> bool:
        raise TypeError


@dataclasses.dataclass
class _Above:
    number: Any

    def __bool__(self) -> bool:
        raise TypeError


def threshold_of(select: Any) -> float | None:
    """The t of a function that returns `x > t`. It is tried only if all it names are numbers."""
    if not isinstance(select, types.FunctionType):
        return None
    try:
        outer = inspect.getclosurevars(select)
        known = {**outer.globals, **outer.nonlocals}
        values = [
            *known.values(),
            *(select.__defaults__ or ()),
            *(select.__kwdefaults__ or {}).values(),
        ]
        has_inner = any(isinstance(each, types.CodeType) for each in select.__code__.co_consts)
        if (
            has_inner
            or set(select.__code__.co_names) - known.keys()
            or not all(map(is_number, values))
        ):
            return None
        result = select(_Image())
    except (TypeError, ValueError):
        return None
    return float(result.number) if isinstance(result, _Above) and is_number(result.number) else None
