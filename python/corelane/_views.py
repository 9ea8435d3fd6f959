"""Slices, transposes and reshapes of a result that may not exist yet."""

import enum
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ._errors import InvalidError
from ._values import MAX_AXES, quoted

_LARGEST = 2**63 - 1


class ChangeKind(enum.IntEnum):
    """By corelane_view_change_kind."""

    SLICE = 1
    SELECT = 2
    NEW_AXIS = 3
    SWAP_AXES = 4
    TRANSPOSE = 5
    RESHAPE = 6


Change = tuple[int, ...]  # its kind, and then its numbers


def _integer(value: Any) -> int:
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__") or np.ndim(value):
        raise InvalidError(
            f"a view of a Future takes whole numbers, not {quoted(value)}; use its result()"
        )
    return min(max(operator.index(value), -_LARGEST), _LARGEST)


def change(kind: ChangeKind, numbers: Sequence[Any]) -> Change:
    """The numbers may also come as one sequence, as NumPy takes a shape."""
    if len(numbers) == 1 and np.ndim(numbers[0]) == 1:
        numbers = numbers[0]
    if len(numbers) > MAX_AXES:
        raise InvalidError(f"an array has at most {MAX_AXES} axes, not {len(numbers)}")
    return (kind.value, *map(_integer, numbers))


def _slice(axis: int, part: slice) -> Change:
    step = 1 if part.step is None else _integer(part.step)
    if step == 0:
        raise InvalidError("a slice's step cannot be 0")
    first, last = (0, _LARGEST) if step > 0 else (_LARGEST, -_LARGEST)
    start = first if part.start is None else part.start
    return change(ChangeKind.SLICE, (axis, start, last if part.stop is None else part.stop, step))


def _along(items: Sequence[Any], axis: int, direction: int) -> Iterator[Change]:
    for item in items:
        if item is None:
            yield change(ChangeKind.NEW_AXIS, (axis,))
        elif not isinstance(item, slice):
            yield change(ChangeKind.SELECT, (axis, item))
            continue
        elif item != slice(None):
            yield _slice(axis, item)
        axis += direction


def indexing(index: Any) -> tuple[Change, ...]:
    """NumPy's basic indexing. The axes after `...` count from the end, so no rank is needed."""
    items = index if isinstance(index, tuple) else (index,)
    gaps = [place for place, item in enumerate(items) if item is Ellipsis]
    if len(gaps) > 1:
        raise InvalidError("an index can have only one ...")
    gap = gaps[0] if gaps else len(items)
    used = sum(item is not None and item is not Ellipsis for item in items)
    # This changes nothing, but fails if the array has too few axes.
    check = [_slice(used - 1, slice(None))] if used else []
    return (*check, *_along(items[:gap], 0, 1), *_along(items[:gap:-1], -1, -1))


def _applied(array: Any, kind: int, *numbers: int) -> Any:
    if kind == ChangeKind.NEW_AXIS:
        return np.expand_dims(array, numbers[0])
    if kind == ChangeKind.SWAP_AXES:
        return array.swapaxes(*numbers)
    if kind == ChangeKind.TRANSPOSE:
        return array.transpose(*numbers)
    if kind == ChangeKind.RESHAPE:
        view = array.reshape(numbers)
        if view.size and not np.may_share_memory(view, array):
            raise ValueError(f"it cannot take the shape {view.shape} without a copy")
        return view
    axis, *rest = numbers
    if not -array.ndim <= axis < array.ndim:
        raise ValueError(f"it has no axis {axis}")
    item = slice(*rest) if kind == ChangeKind.SLICE else rest[0]
    return array[(slice(None),) * (axis % array.ndim) + (item, ...)]


def viewed(value: Any, changes: Sequence[Change]) -> Any:
    """What a worker would see. A view of several outputs or patches is one of the first."""
    if not changes:
        return value
    while isinstance(value, list | tuple) and value:
        value = value[0]
    if not hasattr(value, "__array__"):
        raise InvalidError(f"the result is {quoted(value)}, which has no views")
    array = np.asanyarray(value)
    for each in changes:
        try:
            array = _applied(array, *each)
        except (IndexError, ValueError) as error:
            raise InvalidError(f"a view of shape {array.shape} is wrong: {error}") from None
    return array
