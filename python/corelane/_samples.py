"""A sample on its way to and from Python: arrays for kernels, and one packed value beside them.

That value has the order of the keys, all that is no array, and what each array was in Python.
"""

from __future__ import annotations

import enum
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from ._array import DTYPE_CODES, Array, affine_for
from ._errors import InvalidError
from ._packing import Packed, as_subclass, unpack
from ._values import MAX_AXES

OBJECTS_KEY = "<objects>"  # as in proto/task.h
RESULT_KEY = "result"  # of a function's result that is no dict


class _Kind(enum.IntEnum):
    NUMBER = 1
    NUMPY_SCALAR = 2
    TENSOR = 3


class _Subclass(NamedTuple):
    """Of a tensor, such as MONAI's MetaTensor."""

    kind: type
    attributes: dict[str, Any]


class Objects(NamedTuple):
    """What lies under OBJECTS_KEY."""

    order: list[Any]  # of all keys
    values: dict[Any, Any]  # that are no arrays
    kinds: dict[str, int | _Subclass]  # what each array last was in Python, if not an array
    is_bare: bool  # it stands for a function's result that is no dict


def array_of(value: Any) -> npt.NDArray[Any] | None:
    """The value as kernels see it, over the same memory; None if it is opaque to them."""
    if isinstance(value, np.ndarray):
        if isinstance(value, np.ma.MaskedArray):
            return None
        array = value.view(np.ndarray)
    elif type(value) in (bool, float) or isinstance(value, np.generic):
        array = np.asarray(value)
    elif type(value) is int and -(2**63) <= value < 2**63:
        array = np.asarray(value, np.int64)
    elif (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        if getattr(value, "pending_operations", None):
            raise InvalidError("a MetaTensor has lazy transforms pending; end with ApplyPending")
        try:
            array = value.as_subclass(torch.Tensor).detach().resolve_neg().numpy()
        except (RuntimeError, TypeError):
            return None
    else:
        return None
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return array if array.dtype in DTYPE_CODES and array.ndim <= MAX_AXES else None


def is_array_key(key: object) -> bool:
    return isinstance(key, str) and key not in ("", OBJECTS_KEY) and key.isprintable()


def _kind_of(value: Any) -> _Kind | _Subclass | None:
    if isinstance(value, np.generic):
        return _Kind.NUMPY_SCALAR
    if type(value) in (bool, int, float):
        return _Kind.NUMBER
    if not (torch := sys.modules.get("torch")) or not isinstance(value, torch.Tensor):
        return None
    return _Kind.TENSOR if type(value) is torch.Tensor else _Subclass(type(value), vars(value))


def restored(array: Array, kind: int | _Subclass) -> Any:
    if kind in (_Kind.NUMBER, _Kind.NUMPY_SCALAR):
        if array.ndim > 0:
            return array
        return array.item() if kind == _Kind.NUMBER else array.view(np.ndarray)[()]
    import torch

    tensor = torch.from_numpy(array)
    if not isinstance(kind, _Subclass):
        return tensor
    tensor = as_subclass(tensor, *kind)
    own, affine = getattr(tensor, "affine", None), array.affine
    if own is not None and affine is not None:
        tensor.affine = torch.from_numpy(affine_for(len(own) - 1, affine))
    return tensor


def pack_objects(sample: Mapping[Any, Any], arrays: Any, *, is_bare: bool = False) -> Packed:
    """All of the sample but the values under the keys in `arrays`."""
    kinds = {key: kind for key in arrays if (kind := _kind_of(sample[key]))}
    objects = {key: value for key, value in sample.items() if key not in arrays}
    return Packed((list(sample), objects, _plain(kinds), is_bare))


def _plain(kinds: dict[str, _Kind | _Subclass]) -> dict[str, int | _Subclass]:
    return {key: int(kind) if isinstance(kind, _Kind) else kind for key, kind in kinds.items()}


def joined(outputs: Mapping[str, Any], *, restores: bool) -> Any:
    """The sample that a job's outputs stand for, or a function's bare result.

    With `restores`, each array becomes what it last was in Python: a number, or a tensor.
    """
    values = dict(outputs)
    if (packed := values.pop(OBJECTS_KEY, None)) is None:
        return values
    order, objects, kinds, is_bare = objects_of(packed)
    for key, kind in kinds.items() if restores else ():
        if key in values:
            values[key] = restored(values[key], kind)
    values = objects | values
    if is_bare:
        return values[RESULT_KEY]
    return {key: values.pop(key) for key in order if key in values} | values


def objects_of(packed: Any) -> Objects:
    return Objects(*unpack(packed))
