"""Any Python value as one run of bytes, from which its large arrays are read with no copy.

The bytes are the arrays, each aligned, then a pickle that refers to them, and then a trailer.
"""

from __future__ import annotations

import functools
import io
import itertools
import math
import pickle
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from ._array import Array, marked

_ALIGNMENT = 64
_TRAILER = struct.Struct("QQ")  # where the pickle starts, and the size of the largest array
# An array that is kept keeps all the bytes. So one that is small, or under an eighth of the
# largest, is copied out: a loop that collects its labels must not collect the images too.
LARGE_BYTES = 65536
_LARGEST_SHARE = 8
# Each use of this in a pickle gives the whole run of bytes when that is loaded.
_MEMORY = pickle.PickleBuffer(bytearray(1))

Reduction = tuple[Any, ...]
Lender = Callable[[Any], Reduction | None]


class Stack:
    """Arrays or CPU tensors of one shape and type, which arrive as one tensor with a leading axis.

    They are copied once, straight to where they are packed.
    """

    def __init__(self, rows: Sequence[Any]) -> None:
        self.rows = rows


def _array_in(memory: Any, offset: int, dtype: str, shape: tuple[int, ...]) -> npt.NDArray[Any]:
    array: npt.NDArray[Any] = np.ndarray(shape, dtype, memory, offset)
    largest = _TRAILER.unpack_from(memory, len(memory) - _TRAILER.size)[1]
    return array.copy() if array.nbytes < max(LARGE_BYTES, largest // _LARGEST_SHARE) else array


def _tensor_in(memory: Any, offset: int, dtype: str, shape: tuple[int, ...]) -> Any:
    import torch

    return torch.from_numpy(_array_in(memory, offset, dtype, shape))


def _tensor_of(array: npt.NDArray[Any]) -> Any:
    import torch

    return torch.from_numpy(array)


def _reinterpreted(tensor: Any, dtype: Any) -> Any:
    return tensor.view(dtype)


def as_subclass(tensor: Any, kind: type, attributes: dict[str, Any]) -> Any:
    made = tensor.as_subclass(kind)
    vars(made).update(attributes)
    return made


def _numpy_of(tensor: Any) -> npt.NDArray[Any] | None:
    """None for a tensor that is more than its values, or whose type NumPy lacks."""
    try:
        array: npt.NDArray[Any] = tensor.numpy()
    except (RuntimeError, TypeError):
        return None
    return array


class _Reducer:
    """The part of a pickler that takes arrays out of the pickle."""

    parts: list[tuple[int, Sequence[npt.NDArray[Any]]]]  # rows, by the offset of the first
    end: int
    largest: int
    lend: Lender | None

    def _add(self, rows: Sequence[npt.NDArray[Any]], shape: tuple[int, ...]) -> Reduction:
        offset, size = self.end, math.prod(shape) * rows[0].itemsize
        self.parts.append((offset, rows))
        self.end += -(-size // _ALIGNMENT) * _ALIGNMENT
        self.largest = max(self.largest, size)
        return _MEMORY, offset, rows[0].dtype.str, shape

    def _reduce_stack(self, stack: Stack) -> Reduction:
        rows = [row if isinstance(row, np.ndarray) else _numpy_of(row) for row in stack.rows]
        first = rows[0]
        if first is None or any(row is None for row in rows):
            return _reinterpreted, (whole := sys.modules["torch"].stack(stack.rows), whole.dtype)
        arrays = [row for row in rows if row is not None]
        if any(row.shape != first.shape or row.dtype != first.dtype for row in arrays):
            raise ValueError("the rows of a stack differ in shape or type")
        return _tensor_in, self._add(arrays, (len(arrays), *first.shape))

    def _reduce_tensor(self, tensor: Any, torch: Any) -> Any:
        kind = type(tensor)
        if tensor.requires_grad or kind.__reduce_ex__ is not torch.Tensor.__reduce_ex__:
            return NotImplemented
        if kind is not torch.Tensor or vars(tensor):
            return as_subclass, (tensor.as_subclass(torch.Tensor), kind, vars(tensor))
        is_odd_float = tensor.is_floating_point() and tensor.itemsize <= 2
        if is_odd_float and tensor.dtype != torch.float16 and tensor.layout == torch.strided:
            bits = tensor.view(torch.int16 if tensor.itemsize == 2 else torch.uint8)
            return _reinterpreted, (bits, tensor.dtype)
        if (array := _numpy_of(tensor)) is None:
            return NotImplemented
        if self.lend:
            return _tensor_of, (array,)
        return _tensor_in, self._add((array,), array.shape)

    def reducer_override(self, value: Any) -> Any:
        if self.lend and (reduction := self.lend(value)):
            return reduction
        kind = type(value)
        if kind is np.ndarray and value.dtype.kind in "biufc":
            return _array_in, self._add((value,), value.shape)
        if kind is Array:
            return marked, (value.view(np.ndarray), value.affine, value._space, value.label)
        if kind is Stack:
            return self._reduce_stack(value)
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return self._reduce_tensor(value, torch)
        return self._reduce_other(value)

    def _reduce_other(self, value: Any) -> Any:
        return NotImplemented


class _Pickler(_Reducer, pickle.Pickler):
    pass


@functools.cache
def _cloud_pickler() -> Any:
    """For values whose classes have no name that another process could look up."""
    import cloudpickle

    def reduce_other(self: Any, value: Any) -> Any:
        return cloudpickle.CloudPickler.reducer_override(self, value)

    bases = _Reducer, cloudpickle.CloudPickler
    return type("CloudPickler", bases, {"_reduce_other": reduce_other})


def _is_in_band(buffer: pickle.PickleBuffer) -> bool:
    return buffer is not _MEMORY


class Packed:
    """A value that is ready to be written. Its arrays must not change until then.

    `lend` sees each object first, and may give a reduction for one that travels another way.
    With `by_value`, the classes of the main module travel too.
    """

    def __init__(self, value: Any, lend: Lender | None = None, *, by_value: bool = False) -> None:
        try:
            self._dump(_cloud_pickler() if by_value else _Pickler, value, lend)
        except (pickle.PicklingError, AttributeError, ImportError) as error:
            try:
                self._dump(_Pickler if by_value else _cloud_pickler(), value, lend)
            except (pickle.PicklingError, ImportError):
                raise error from None

    def _dump(self, kind: Any, value: Any, lend: Lender | None) -> None:
        file = io.BytesIO()
        pickler = kind(file, 5, buffer_callback=_is_in_band)
        pickler.parts, pickler.end, pickler.largest, pickler.lend = [], 0, 0, lend
        pickler.dump(value)
        file.write(_TRAILER.pack(pickler.end, pickler.largest))
        self._parts, self._start, self._tail = pickler.parts, pickler.end, file.getvalue()
        self.nbytes: int = self._start + len(self._tail)

    def write(self, memory: Any) -> None:
        """`memory` has `nbytes`. The gaps between the arrays are left as they are."""
        for offset, rows in self._parts:
            stacked = np.ndarray((len(rows), *rows[0].shape), rows[0].dtype, memory, offset)
            for index, row in enumerate(rows):
                stacked[index] = row
        memory[self._start :] = self._tail

    def as_array(self) -> npt.NDArray[np.uint8]:
        """Equal values give equal bytes."""
        if not self._parts:
            return np.frombuffer(self._tail, np.uint8)
        array = np.zeros(self.nbytes, np.uint8)
        self.write(array.data)
        return array


def unpack(packed: Any) -> Any:
    """The value in a writable buffer, which its large arrays keep alive."""
    memory = memoryview(packed)
    start = _TRAILER.unpack_from(memory, len(memory) - _TRAILER.size)[0]
    return pickle.loads(memory[start:], buffers=itertools.repeat(memory))
