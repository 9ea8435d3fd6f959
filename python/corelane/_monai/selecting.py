"""CropForeground's select_fn. A threshold is a parameter of the step, and any other function
runs in Python, where it only makes a mask."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from .settings import is_monais, is_number

MASK_KEY = "<foreground>"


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


@dataclasses.dataclass(frozen=True)
class SelectForeground:
    """Adds the mask that the function gives."""

    select: Callable[[Any], Any]
    source_key: Any
    channels: tuple[int, ...] | None

    def __call__(self, sample: dict[Any, Any]) -> dict[Any, Any]:
        source = sample[self.source_key]
        mask = self.select(source if self.channels is None else source[list(self.channels)])
        return sample | {MASK_KEY: np.asarray(mask.any(0), np.uint8)[None]}


def split_selection(transform: Any) -> tuple[SelectForeground, list[Any]] | None:
    """If a CropForegroundd's function must run in Python: that, and the transforms after it."""
    if type(transform).__name__ != "CropForegroundd" or not is_monais(transform):
        return None
    cropper = transform.cropper
    if threshold_of(cropper.select_fn) is not None:
        return None
    from monai.transforms import DeleteItemsd
    from monai.transforms.utils import is_positive

    crop = copy.copy(transform)
    crop.cropper, crop.source_key = copy.copy(cropper), MASK_KEY
    crop.cropper.select_fn, crop.cropper.channel_indices = is_positive, None
    selection = SelectForeground(cropper.select_fn, transform.source_key, cropper.channel_indices)
    return selection, [crop, DeleteItemsd(MASK_KEY)]
