"""DICOM for a converted LoadImage. The worker's side is kernels/io/dicom/monai.c."""

import functools
import os
from typing import Any

import numpy as np

from .._grids import Original

_MAX_TRIED_FILES = 32
_KEPT_PATHS = 4096


def _has_signature(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(132)[128:] == b"DICM"


@functools.lru_cache(maxsize=_KEPT_PATHS)
def _holds_dicom(path: str, _changed_ns: int) -> bool:
    names = sorted(os.listdir(path))[:_MAX_TRIED_FILES] if os.path.isdir(path) else []
    return any(map(_has_signature, [path, *(os.path.join(path, name) for name in names)]))


def is_dicom(path: str) -> bool:
    """Whether it is such a file, or a folder of them."""
    try:
        return _holds_dicom(os.path.abspath(path), os.stat(path).st_mtime_ns)
    except OSError:
        return False


def dicom_meta(
    original: Original, may_have_channels: bool
) -> tuple[dict[str, Any], tuple[int, ...]]:
    """As read_meta, from what the worker loaded. It has no tags, which may name the patient."""
    if not original.affine or not original.shape:
        return {}, ()
    affine = np.frombuffer(original.affine).reshape(4, 4).copy()
    channels, *shape = memoryview(original.shape).cast("q")
    spacing = np.linalg.norm(affine[:3, : min(len(shape), 3)], axis=0)
    meta = {"spacing": spacing, "original_affine": affine, "spatial_shape": np.array(shape)}
    return meta, (*shape, channels) if may_have_channels and channels > 1 else tuple(shape)
