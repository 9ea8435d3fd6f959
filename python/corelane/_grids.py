"""What a Python step did to the grid of each array in its sample."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from ._array import Affine, Array, marked
from ._inputs import marks_of
from ._samples import array_of, is_array_key


class Placed(NamedTuple):
    """An array of a sample, with what is known of it."""

    array: npt.NDArray[Any]
    affine: Affine | None
    space: int
    label: bool
    input: int = -1  # of the job, that it comes from
    lost_at: str | None = None  # the step that changed that input's grid


class Original(NamedTuple):
    """An array as it was before its first step, packed as the library gives it."""

    affine: bytes | None
    shape: bytes | None


class History(NamedTuple):
    """Where an array has come from."""

    affine: Affine | None  # as it is now
    way_back: bytes | None = None
    patch: int = -1
    path: str | None = None  # of its file
    lost_at: str | None = None  # a step that changed its grid after `way_back` was taken
    original: Original | None = None


def placed(value: Any, source: int = -1) -> Placed | None:
    """None if the value is opaque."""
    array = array_of(value)
    return None if array is None else Placed(array, *marks_of(value), source)


def _has_moved(now: Placed, before: Placed) -> bool:
    array, old = now.array, before.array
    if array.ndim != old.ndim or array.shape[1:] != old.shape[1:]:
        return True
    if now.affine is not None and before.affine is not None:
        return not np.allclose(now.affine, before.affine, rtol=0, atol=1e-7)
    # With no affine to go by, only a view shows that it was flipped or turned.
    axes = zip(array.shape[1:], array.strides[1:], old.strides[1:], strict=True)
    return any(n > 1 and a != b for n, a, b in axes) and np.may_share_memory(array, old)


def _followed(value: Any, now: Placed, before: Placed, step: str) -> Placed:
    if not isinstance(value, Array):
        now = now._replace(label=before.label)
        # A MetaTensor that knows no affine has the identity.
        if before.affine is None and now.affine is not None and (now.affine == np.eye(4)).all():
            now = now._replace(affine=None)
    if _has_moved(now, before):
        return now._replace(input=before.input, lost_at=before.lost_at or step)
    if before.affine is not None:
        now = now._replace(affine=before.affine, space=before.space)
    return now._replace(input=before.input, lost_at=before.lost_at)


def settle(
    result: Mapping[Any, Any], before: Mapping[str, Placed], step: str
) -> tuple[dict[Any, Any], dict[str, Placed]]:
    """The step's result as the next step would get it from another job, and its arrays."""
    sample, arrays = dict(result), {}
    for key, value in result.items():
        if not is_array_key(key) or (now := placed(value)) is None:
            continue
        arrays[key] = now = _followed(value, now, before[key], step) if key in before else now
        if isinstance(value, np.ndarray):
            sample[key] = marked(now.array, now.affine, now.space, now.label)
    return sample, arrays
