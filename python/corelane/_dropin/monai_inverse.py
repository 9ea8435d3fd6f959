"""Compose.inverse, for a sample that kernels have made in whole or in part."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from monai.transforms import (
    MapTransform,
    allow_missing_keys_mode,
    apply_transform,
)

from .. import _monai
from .._array import affine_for
from .._errors import InvalidError
from .._inputs import as_numpy
from .._monai.forms import is_meta_tensor, is_record, meta_tensor, values_in
from .._monai.settings import within
from .._shared_pool import shared_pool


def has_record(data: Any) -> bool:
    tensors = filter(is_meta_tensor, values_in(data))
    return any(is_record(operation) for each in tensors for operation in each.applied_operations)


def inverse(transforms: list[Any], data: Any) -> Any:
    """Each key goes back by itself, since a record of ours stands for several transforms."""
    if isinstance(data, list | tuple):
        return [inverse(transforms, each) for each in data]
    if not isinstance(data, Mapping):
        return _invert_key(transforms, None, data)
    for transform in transforms:
        own = transform.keys if _monai.takes_dicts(transform) else ()
        keys = _monai.inverted_keys(transform, own)
        missing = [key for key in keys if key not in data]
        if missing and not transform.allow_missing_keys:
            raise KeyError(f"the data has no key {missing[0]!r} for {type(transform).__name__}")
    return {key: _invert_key(transforms, key, value) for key, value in data.items()}


def _invert_key(transforms: list[Any], key: Any, value: Any) -> Any:
    left = [each for each in transforms if _monai.inverted_keys(each, [key])]
    while left and isinstance(value, torch.Tensor | np.ndarray):
        last = getattr(value, "applied_operations", [])[-1:]
        if last and is_record(last[0]):
            names = last[0]["extra_info"]["transforms"].split()
            if [type(each).__name__ for each in left[-len(names) :]] != names:
                own = ", ".join(type(each).__name__ for each in left)
                raise InvalidError(
                    f"{key or 'the data'} was made by {', '.join(names)}, but this Compose would "
                    f"invert {own}"
                )
            value, left = _invert_record(value, last[0]["extra_info"]), left[: -len(names)]
        else:
            value = _invert_in_python(left.pop(), key, value)
    return value


def _invert_in_python(transform: Any, key: Any, value: Any) -> Any:
    if key is None:
        return apply_transform(transform.inverse, value, lazy=False)
    with contextlib.ExitStack() as stack:
        for each in within([transform]):
            if isinstance(each, MapTransform):
                stack.enter_context(allow_missing_keys_mode(each))
        return apply_transform(transform.inverse, {key: value}, lazy=False)[key]


def _on_recorded_grid(values: Any, affine: Any, recorded: bytes | None) -> Any:
    """The inverse of pad_list_data_collate can crop one voxel beside what it padded. Only the
    affine tells, and a way back goes by the voxels."""
    if recorded is None or affine.ndim != 2:
        return values
    grid = affine_for(len(affine) - 1, np.frombuffer(recorded).reshape(4, 4))
    change, shift = np.linalg.pinv(grid) @ affine, np.eye(len(affine))
    shift[:-1, -1] = offsets = change[:-1, -1].round().clip(-1, 1)
    if np.allclose(change, shift, rtol=0, atol=1e-4):
        for axis, (size, offset) in enumerate(zip(values.shape[1:], offsets, strict=False), 1):
            if offset:
                places = (torch.arange(size) - int(offset)).clamp(0, size - 1)
                values = values.index_select(axis, places)
    return values


def _invert_record(value: Any, record: Mapping[str, Any]) -> Any:
    if record["lost_at"] is not None:
        raise InvalidError(
            f"there is no way back across {record['lost_at']}, which changed the grid without a map"
        )
    if record["way_back"] is None:
        raise InvalidError(f"{record['transforms']} left no record to go back by")
    values = value.as_tensor().detach().cpu()
    values = _on_recorded_grid(values, value.affine.numpy(), record["affine"])
    result = (
        shared_pool()
        .submit(
            "invert",
            as_numpy(values.float() if values.dtype == torch.bfloat16 else values),
            np.frombuffer(record["way_back"], np.uint8),
            mode="nearest" if record["mode"] == "nearest" else "linear",
            dtype="float32",
        )
        .result()
    )
    meta = copy.copy(value.meta)
    affine = np.eye(4) if result.affine is None else result.affine
    meta["affine"] = torch.from_numpy(affine_for(len(value.affine) - 1, affine))
    inverted = torch.from_numpy(result).to(value.device)
    return meta_tensor(inverted, meta, value.applied_operations[:-1])
