"""NumPy arrays that know where their voxels lie."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import InvalidError

# By corelane_dtype, which counts from 1.
_NAMES = ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")
DTYPES: dict[int, np.dtype[Any]] = {
    code: np.dtype(name) for code, name in enumerate(_NAMES, start=1)
}
DTYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}

Affine = npt.NDArray[np.float64]

# A forked child shares these arrays' memory, so it is not reused until that child is gone.
os.register_at_fork(
    before=_native.fork_before,
    after_in_parent=_native.fork_after_in_parent,
    after_in_child=_native.fork_after_in_child,
)


def _address(array: npt.NDArray[Any]) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


class _Grid(NamedTuple):
    """An affine, and the memory of the array for which it was stated."""

    affine: Affine
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def index_at(self, address: int) -> npt.NDArray[np.int64] | None:
        spans = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        left = address - self.address - sum(span for span in spans if span < 0)
        index = np.zeros(len(spans), np.int64)
        for axis in sorted(np.flatnonzero(spans), key=lambda axis: -abs(self.strides[axis])):
            steps, left = divmod(left, abs(self.strides[axis]))
            index[axis] = steps if spans[axis] > 0 else self.shape[axis] - 1 - steps
        return None if left else index

    def affine_of(self, view: npt.NDArray[Any]) -> Affine | None:
        """The affine of a crop, flip or permutation of the grid; None for any other view."""
        address = _address(view)
        if (address, view.shape, view.strides) == self[1:]:
            return self.affine
        start = self.index_at(address)
        if start is None or view.ndim != len(self.shape) or not 2 <= view.ndim <= 4:
            return None
        steps = np.zeros((view.ndim, view.ndim), np.int64)  # a column for each axis of the view
        for axis in np.flatnonzero(np.array(view.shape) > 1).tolist():
            following = self.index_at(address + view.strides[axis])
            if following is None:
                return None
            steps[:, axis] = following - start
        unused = [axis for axis in range(1, view.ndim) if not steps[axis].any()]
        for axis in range(1, view.ndim):
            if view.shape[axis] == 1 and unused:
                steps[unused.pop(0), axis] = 1
        last = start + steps @ (np.array(view.shape) - 1)
        is_inside = ((np.minimum(start, last) >= 0) & (np.maximum(start, last) < self.shape)).all()
        moves = np.count_nonzero(steps[1:, 1:], axis=0)
        if not is_inside or steps[0, 1:].any() or steps[1:, 0].any() or (moves != 1).any():
            return None
        to_grid = np.eye(4)
        to_grid[: view.ndim - 1, : view.ndim - 1] = steps[1:, 1:]
        to_grid[: view.ndim - 1, 3] = start[1:]
        return checked_affine(self.affine @ to_grid)


def checked_affine(affine: npt.ArrayLike) -> Affine:
    """A read-only 4x4 copy. A 3x3 affine, for two spatial axes, gets a third axis."""
    matrix = np.asarray(affine, np.float64).copy()
    if matrix.shape == (3, 3):
        flat, matrix = matrix, np.eye(4)
        matrix[np.ix_([0, 1, 3], [0, 1, 3])] = flat
    if matrix.shape != (4, 4):
        raise InvalidError(f"an affine must be 4x4, not of shape {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise InvalidError("an affine must be finite")
    matrix.flags.writeable = False
    return matrix


def affine_for(axes: int, affine: Affine) -> Affine:
    """A copy of a 4x4 affine for only that many spatial axes, as a MetaTensor keeps it."""
    kept = [*range(axes), 3]
    return affine.copy() if axes == 3 else affine[np.ix_(kept, kept)]


class Array(np.ndarray[Any, np.dtype[Any]]):
    """A NumPy array with an `affine` and a `label` mark. Those that a pool gives are shared.

    Axis 0 holds the channels. Crops, flips and transposes get the affine that is right for them;
    copies and element-wise arithmetic keep it. After anything else, it is None.
    """

    label: bool = False
    """Holds categories, so it is never blended."""
    _grid: _Grid | None = None
    _space: int = 0  # the NIfTI code of the affine's world

    @property
    def affine(self) -> Affine | None:
        """The 4x4 map from voxel indices to the world, or None."""
        return None if self._grid is None else self._grid.affine_of(self)

    @affine.setter
    def affine(self, affine: npt.ArrayLike | None) -> None:
        self._place(None if affine is None else checked_affine(affine))

    @property
    def way_back(self) -> npt.NDArray[np.uint8] | None:
        """A small vector that stands for this array in the step `invert`, and can be pickled.

        Only the array that a job gave has one, not its views or copies.
        """
        return way_back_of(self.base) if isinstance(self.base, _native.Tensor) else None

    def _place(self, affine: Affine | None) -> None:
        self._grid = (
            None if affine is None else _Grid(affine, _address(self), self.shape, self.strides)
        )

    def __array_finalize__(self, parent: Any) -> None:
        if isinstance(parent, Array):
            self.label = parent.label
            if parent._grid is not None and np.may_share_memory(self, parent):
                self._grid, self._space = parent._grid, parent._space

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        is_out = context is None or len(context[1]) > context[0].nin
        if is_out and isinstance(array, Array):  # which has its own marks
            return array
        array = np.asarray(array)  # NumPy 1 has already made it an Array
        if array.ndim == 0:
            return array[()]
        is_elementwise = context is not None and context[0].signature is None
        if self._grid is None or not is_elementwise or array.shape != self.shape:
            return array
        return marked(array, self.affine, self._space, label=False)

    def _marked_like_self(self, array: Any) -> Any:
        if isinstance(array, Array) and array is not self:
            array._space = self._space
            array._place(self.affine)
        return array

    def copy(self, order: Any = "C") -> Any:
        return self._marked_like_self(super().copy(order))

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        return self._marked_like_self(super().astype(*args, **kwargs))

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        return marked, (np.asarray(self), self.affine, self._space, self.label)


def marked(array: npt.NDArray[Any], affine: npt.ArrayLike | None, space: int, label: bool) -> Array:
    """A view of `array` with these marks."""
    view = array.view(Array)
    view.affine, view._space, view.label = affine, space, label
    return view


def way_back_of(tensor: _native.Tensor) -> npt.NDArray[np.uint8] | None:
    record = tensor.way_back()
    return None if record is None else np.frombuffer(record, np.uint8).copy()


def array_over(tensor: _native.Tensor) -> Array | None:
    """The tensor's memory as an array that keeps it alive; None if it went to a file."""
    description = tensor.describe()
    assert description is not None
    code, shape, has_data, offset, strides, affine, space, is_label = description
    if has_data:
        array = Array(shape, DTYPES[code], tensor, offset, strides)
    elif 0 in shape:
        array = Array(shape, DTYPES[code])
    else:
        return None
    if is_label:
        array.label = True
    if affine is not None:
        array._space = space
        array._place(np.ndarray((4, 4), np.float64, affine))
    return array
