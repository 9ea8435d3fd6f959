"""Turns whatever a job takes as an input or a destination into a tensor."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native
from ._array import DTYPE_CODES, Affine, Array, checked_affine
from ._errors import InvalidError
from ._future import Future
from ._samples import OBJECTS_KEY, array_of, is_array_key, pack_objects
from ._values import PATH_TYPES, Path, absolute_path, plain_params

_SPACE_LPS = -1  # SPACE_LPS in proto/view.h


class File:
    """A file for a worker to read or write, where a bare path does not say enough.

    Several paths stack as channels. `params` are those of the operations `load` and `save`, such as
    `channel_dim`. Relative paths are resolved now.
    """

    def __init__(self, path: Path | Sequence[Path], *, label: bool = False, **params: Any) -> None:
        paths: Sequence[Any] = path if isinstance(path, list | tuple) else [path]
        self.paths = [os.fsdecode(absolute_path(item)) for item in paths]
        self.label = label
        self.params = plain_params(params)

    def __repr__(self) -> str:
        return f"File({self.paths!r}, label={self.label}, **{self.params!r})"

    def _tensor(self) -> _native.Tensor:
        return _native.file([os.fsencode(path) for path in self.paths], self.params, self.label)


def path_tensor(path: Path) -> _native.Tensor:
    """The same as File(path) gives, sooner."""
    return _native.file([absolute_path(path)], {}, False)


def names_files(value: Any) -> bool:
    """Is it a path, or a list of them?"""
    if isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, PATH_TYPES)


def dtype_code(dtype: np.dtype[Any]) -> int:
    code = DTYPE_CODES.get(dtype)
    if code is None:
        raise InvalidError(
            f"arrays of {dtype} are not supported; "
            "the types are bool, integers of 8 to 64 bits, float16, float32 and float64"
        )
    return code


def _is_picture(value: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def _picture(image: Any) -> npt.NDArray[Any]:
    """A PIL image as (C, H, W). CMYK becomes RGB, as it does in a file."""
    pixels = np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)
    if pixels.dtype == bool:  # Pillow keeps a set bit as 255, and C expects 1
        pixels = pixels.view(np.uint8) != 0
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def as_numpy(value: Any) -> npt.NDArray[Any]:
    """`value` as an array over the same memory, wherever it has any."""
    if isinstance(value, np.ma.MaskedArray):
        raise InvalidError("a masked array would lose its mask; pass its filled()")
    if isinstance(value, np.ndarray):
        return value
    torch = sys.modules.get("torch")
    if getattr(value, "pending_operations", None):
        raise InvalidError(
            "this MetaTensor has lazy transforms pending; run MONAI's ApplyPending on it first"
        )
    try:
        if _is_picture(value):
            return _picture(value)
        if torch is not None and isinstance(value, torch.Tensor):
            # DLPack refuses a tensor that requires a gradient, and bool before NumPy 1.25.
            return np.asarray(value.detach().resolve_neg().numpy())
        if hasattr(value, "__dlpack__"):
            return np.from_dlpack(value)
        array = np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidError(f"cannot use this {type(value).__name__} as an array: {error}") from None
    if array.dtype == object:
        raise InvalidError(f"cannot use this {type(value).__name__} as an array")
    return array


def marks_of(value: Any) -> tuple[Affine | None, int, bool]:
    """The affine, its NIfTI code and the label mark. MONAI's MetaTensor has an affine too."""
    if isinstance(value, Array):
        return value.affine, value._space, value.label
    if _is_picture(value):
        return None, 0, value.mode == "P"  # a blend of a palette's indices means nothing
    affine = getattr(value, "affine", None)
    if affine is None or np.ndim(affine) != 2:  # a batch has one for each item
        return None, 0, False
    meta = getattr(value, "meta", None)
    is_lps = isinstance(meta, Mapping) and meta.get("space") == "LPS"
    affine = as_numpy(affine)
    if affine.shape == (2, 2):  # MONAI's for one spatial axis
        affine = np.array([[affine[0, 0], 0, affine[0, 1]], [0, 1, 0], [0, 0, 1]])
    return checked_affine(affine), _SPACE_LPS if is_lps else 0, False


def as_tensor(pool: _native.Pool | None, value: Any) -> _native.Tensor:
    """A tensor that stands for `value`. Nothing is copied here but bytes in a foreign order."""
    if isinstance(value, Future):
        return value._tensor(pool)
    array = value
    if type(value) is not Array and type(value) is not np.ndarray:
        if isinstance(value, File):
            return value._tensor()
        if names_files(value):
            return File(value)._tensor()
        array = as_numpy(value)
    code = DTYPE_CODES.get(array.dtype)
    if code is None or not array.flags.aligned:
        array = array.astype(array.dtype.newbyteorder("="))
        code = dtype_code(array.dtype)
    affine, space, is_label = marks_of(value)
    packed = None if affine is None else affine.tobytes()
    return _native.borrow(pool, array, code, packed, space, is_label)


def as_destination(pool: _native.Pool, value: Any) -> _native.Tensor:
    if not isinstance(value, (File, *PATH_TYPES)):
        array = as_numpy(value)
        if not array.flags.writeable:
            raise InvalidError("out is read-only")
    return as_tensor(pool, value)


def with_channels_first(sample: Mapping[Any, Any], keys: Mapping[str, bool]) -> dict[Any, Any]:
    """EnsureChannelFirst for MetaTensors, whose metadata no worker sees. It only makes views.

    `keys` says for each whether a value must state where its channels are.
    """
    moved = dict(sample)
    for key in keys.keys() & sample.keys():
        value = sample[key]
        axis = getattr(value, "meta", {}).get("original_channel_dim")
        if axis is None:
            if keys[key]:
                raise InvalidError(
                    f"EnsureChannelFirst needs a channel_dim, as {key} is no MetaTensor with an "
                    "original_channel_dim"
                )
        elif axis == "no_channel" or axis != axis:
            moved[key] = value[None]
        elif -value.ndim <= axis < value.ndim:
            moved[key] = value.movedim(int(axis), 0)
        else:
            raise InvalidError(f"{key} has {value.ndim} axes, and the original_channel_dim {axis}")
    return moved


def _is_opaque(key: object, value: Any, plain_keys: frozenset[str]) -> bool:
    if not is_array_key(key):
        return True
    if isinstance(value, Future | File):
        return False
    if key in plain_keys:
        return array_of(value) is None
    protocols = "__array__", "__array_interface__", "__dlpack__"
    is_usual = isinstance(value, (*PATH_TYPES, int, float, list, tuple))
    return not is_usual and not any(hasattr(value, name) for name in protocols)


def split_item(
    item: Mapping[Any, Any], plain_keys: frozenset[str], taken: frozenset[str] | None = None
) -> dict[str, Any]:
    """An item for a pipeline with Python steps: its opaque values are packed under one more key.

    A converted pipeline has `taken`, the keys that kernels get first. Its Python steps get any
    other value as it is, and a tensor as a tensor.
    """
    if taken is not None:
        plain_keys = frozenset(item.keys() - taken)
    values = {key: v for key, v in item.items() if not _is_opaque(key, v, plain_keys)}
    # Numbers come back as numbers, and all else as arrays.
    known = {
        key: v if taken is not None or key not in values or np.isscalar(v) else None
        for key, v in item.items()
    }
    try:
        packed = pack_objects(known, values)
    except Exception as error:
        raise InvalidError(f"a value that is no array or path must pickle: {error}") from error
    return {**values, OBJECTS_KEY: packed.as_array()}
