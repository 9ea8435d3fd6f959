"""Gives a kernel's array the form that it has in MONAI: its container, type, metadata and record.

MONAI, PyTorch and the readers' libraries are imported only by what needs them.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from .._array import affine_for
from .._errors import InvalidError
from .._grids import History, Original
from .._samples import array_of
from .dicom import dicom_meta, is_dicom
from .readers import read_meta, reader_of

# MONAI's message for a record that is not its own shows the class.
RECORD_CLASS = "corelane's steps (to invert them, import Compose from corelane.monai)"
_KEPT_HEADERS = 2048
# Follows a key's name, for the input that holds the way back in its record.
WAY_BACK_SUFFIX = "<way back>"


@dataclasses.dataclass(frozen=True)
class FileForm:
    """How LoadImage read a key."""

    channel_dim: str | None  # as in `sample.Reader`
    names_nifti_axis: bool
    first_axis: str | None  # None if it is as stored, and so may have no channel axis
    meta_key: str | None  # under which the sample also has the metadata
    readers: str  # as the `load` section spells them


@dataclasses.dataclass(frozen=True)
class Form:
    """What kernel steps have made of one key since the sample was last in Python."""

    container: str | None = None  # "meta", "tensor" or "numpy"; None if that is as it was
    is_float32: bool = False
    is_patch: bool = False  # of a crop that numbers them
    file: FileForm | None = None
    inverts: tuple[str, ...] = ()  # the transforms that its way back stands for
    is_nearest: bool = False  # they sampled it so
    like: str | None = None  # the key whose metadata it has taken
    is_inverted: bool = False  # so it has none of that key's records
    squeezed_axes: int = 0  # that its affine has lost
    channel_dim: str | None = None  # that EnsureChannelFirst has put in its metadata


def parts_of(key: str) -> str:
    """Stands for KEY_0, KEY_1 and so on, of which only the data says how many there are."""
    return f"{key}_<number>"


def form_of(forms: Mapping[str, Form], key: str) -> Form | None:
    whole, _, number = key.rpartition("_")
    return forms.get(key) or (forms.get(parts_of(whole)) if number.isdigit() else None)


@dataclasses.dataclass(frozen=True)
class Removal:
    """A step drops only arrays, so Python drops the other values that it would."""

    names: tuple[str, ...]
    keeps: bool = False  # these, and drops the others
    are_patterns: bool = False
    required: tuple[str, ...] = ()  # those of them that the sample must have

    def drops(self, key: Any) -> bool:
        if self.are_patterns:
            return any(re.search(name, f"{key}") for name in self.names)
        return (f"{key}" in self.names) != self.keeps


def check_required(sample: Mapping[Any, Any], removals: Sequence[Removal]) -> None:
    """`sample` is what the removals and the steps among them have left."""
    for place, removal in enumerate(removals):
        for name in removal.required:
            is_dropped_later = any(each.drops(name) for each in removals[place + 1 :])
            if not is_dropped_later and name not in map(str, sample):
                raise InvalidError(f"SelectItemsd: the sample has no key {name!r}")


def without_removed(sample: Mapping[Any, Any], removals: Sequence[Removal]) -> dict[Any, Any]:
    return {key: v for key, v in sample.items() if not any(each.drops(key) for each in removals)}


# ---- What LoadImage puts in the metadata ----


@functools.lru_cache(maxsize=_KEPT_HEADERS)
def _file_meta(
    path: str, _changed_ns: int, form: FileForm, is_stacked: bool, dicom: Original | None
) -> dict[str, Any]:
    reader = reader_of(path, form.readers)
    meta, shape = (
        dicom_meta(dicom, reader == "itk" and not is_stacked) if dicom else read_meta(path, reader)
    )
    if not meta:
        return {}
    is_named = reader == "numpy" or (reader != "pil" and form.names_nifti_axis)
    named = form.channel_dim if is_named else None
    axis: float = math.nan if named or len(shape) == len(meta["spatial_shape"]) else -1
    if named not in (None, "none"):
        axis = int(named or 0)
        if reader != "nrrd":
            lengths = np.delete(np.array(shape), int(axis))
            meta["spatial_shape"] = lengths if reader == "numpy" else lengths[:3]
    if axis != axis and is_stacked:
        axis = 0
    if form.first_axis not in (None, "auto", "usual", "0"):
        axis = math.nan if form.first_axis == "none" else int(form.first_axis or 0)
    return meta | {"original_channel_dim": axis}


def loaded_meta(form: FileForm, history: History, names: Sequence[str]) -> dict[str, Any]:
    """The metadata just after loading. `names` are its files as the item spelt them."""
    import torch
    from monai.utils import SpaceKeys

    meta, kept = {}, {}
    if path := (names[0] if names else history.path):
        dicom = (history.original or Original(None, None)) if is_dicom(path) else None
        changed_ns = os.stat(path).st_mtime_ns
        kept = _file_meta(os.path.abspath(path), changed_ns, form, len(names) > 1, dicom)
        meta = {key: v.copy() if type(v) is np.ndarray else v for key, v in kept.items()}
        meta["filename_or_obj"] = path
    affine = meta.get("original_affine") if kept or not path else history.affine
    meta["affine"] = torch.from_numpy(np.eye(4) if affine is None else affine.copy())
    if reader_of(path or "", form.readers) != "pil":
        meta.setdefault("space", SpaceKeys.RAS)
    return meta


# ---- Records for Compose.inverse ----


def record_of(form: Form, history: History) -> dict[str, Any]:
    """An entry of `applied_operations`. Invertd sets its mode, if it wants the nearest voxel."""
    mode = "nearest" if form.is_nearest else "bilinear"
    details = {"way_back": history.way_back, "transforms": " ".join(form.inverts), "mode": mode}
    origin = {"lost_at": history.lost_at, "has_file": form.file is not None}
    grid = {"affine": None if history.affine is None else history.affine.tobytes()}
    return {"class": RECORD_CLASS, "id": 0, "extra_info": details | origin | grid}


def is_record(operation: Any) -> bool:
    return isinstance(operation, dict) and operation.get("class") == RECORD_CLASS


def only_record(value: Any) -> dict[str, Any] | None:
    """The details of a record of ours that leads all the way back, if the value has one."""
    operations = value.applied_operations if is_meta_tensor(value) else []
    if len(operations) != 1 or not is_record(operations[0]):
        return None
    details: dict[str, Any] = operations[0]["extra_info"]
    return details if details["way_back"] and details["lost_at"] is None else None


# ---- Values ----


def values_in(data: Any) -> list[Any]:
    """Of a sample, or of a list of them."""
    if isinstance(data, list | tuple):
        return [value for each in data for value in values_in(each)]
    return list(data.values()) if isinstance(data, Mapping) else [data]


def is_meta_tensor(value: Any) -> bool:
    module = sys.modules.get("monai.data.meta_tensor")
    return module is not None and isinstance(value, module.MetaTensor)


def meta_tensor(tensor: Any, meta: Any, operations: list[Any], is_batch: bool = False) -> Any:
    """Over the same memory, and without the constructor's copies."""
    from monai.data import MetaTensor

    made = tensor.as_subclass(MetaTensor)
    vars(made).update(
        _meta=meta, _applied_operations=operations, _pending_operations=[], _is_batch=is_batch
    )
    return made


def _container_of(form: Form, former: Any) -> str:
    import torch
    from monai.data import get_track_meta

    if form.container is not None:
        return "tensor" if form.container == "meta" and not get_track_meta() else form.container
    if isinstance(former, torch.Tensor):
        return "meta" if is_meta_tensor(former) else "tensor"
    return "numpy"


def _meta_of(form: Form, history: History, former: Any, names: Sequence[str]) -> dict[str, Any]:
    import torch
    from monai.utils import SpaceKeys

    if form.file is not None:
        meta = loaded_meta(form.file, history, names)
        if form.file.first_axis is None:
            return meta
    elif is_meta_tensor(former):
        meta = dict(former.meta)
    else:
        meta = {"affine": torch.eye(4, dtype=torch.float64), "space": SpaceKeys.RAS}
    if history.affine is not None:
        rank = min(len(meta.get("affine", history.affine)), 4) - 1 - form.squeezed_axes
        meta["affine"] = torch.from_numpy(affine_for(rank, history.affine))
    if form.channel_dim is not None:
        is_added = form.channel_dim == "none"
        meta["original_channel_dim"] = math.nan if is_added else int(form.channel_dim)
    if form.is_patch:
        meta["patch_index"] = history.patch
    return meta


def in_form(
    array: npt.NDArray[Any],
    form: Form,
    history: History,
    former: Any = None,
    names: Sequence[str] = (),
) -> Any:
    """The array as MONAI would have it.

    `former` is what the key last was in Python, and `names` its files as the item spelt them.
    """
    import torch

    array = array.view(np.ndarray)
    if form.is_float32 and array.dtype != np.float32:
        array = array.astype(np.float32)
    if (container := _container_of(form, former)) == "numpy":
        is_number = form.container is None and former is not None and np.isscalar(former)
        return type(former)(array) if is_number and array.ndim == 0 else array
    tensor = torch.from_numpy(array)
    if container == "tensor":
        return tensor
    has_records = is_meta_tensor(former) and not form.is_inverted
    operations = list(former.applied_operations) if has_records else []
    if form.inverts:
        operations.append(record_of(form, history))
    return meta_tensor(tensor, _meta_of(form, history, former, names), operations)


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") and array_of(value) is not None


def holds_numbers(value: Any) -> bool:
    """Is it a float, or a list of numbers? MONAI's transforms make a float32 tensor of floats."""
    if type(value) in (list, tuple):
        return all(isinstance(each, int | np.number) or holds_numbers(each) for each in value)
    return type(value) is float


def numbers_tensor(key: str, numbers: Any) -> Any:
    import torch

    try:
        return torch.as_tensor(numbers)
    except (RuntimeError, TypeError, ValueError):
        raise InvalidError(f"what is under {key} is no array") from None
