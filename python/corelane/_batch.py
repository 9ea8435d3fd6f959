"""What a DataLoader yields."""

from __future__ import annotations

import itertools
import operator
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native
from ._array import DTYPES, array_over
from ._errors import InvalidError
from ._samples import OBJECTS_KEY, Objects, joined, objects_of


class Rows(list[dict[str, Any] | None]):
    """A dict for each row, or None if it lacks the key. `rows["affine"]` lists one member."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return [row and row[index] for row in self]
        return super().__getitem__(index)


class _LastRead(threading.local):
    """The batch whose keys or values this thread went through last."""

    batch: weakref.ref[Batch] | None = None


_last_read = _LastRead()


class Batch(dict[str, Any]):
    """Each key's rows, stacked, or in a list if their shapes differ and the loader allows that."""

    _handle: _native.Batch | None = None
    _meta: dict[str, Rows] | None = None

    def __init__(self, *args: Any, **named: Any) -> None:
        # Lightning, DistributedDataParallel and Accelerate move or cast a batch by going through
        # its items, and calling its type on the results. They pass on nothing else, so the batch
        # that was just read is the only trace of where the values came from.
        super().__init__(*args, **named)
        source = None if _last_read.batch is None else _last_read.batch()
        _last_read.batch = None
        if self and source is not None and _row_counts(self) == _row_counts(source):
            self._handle, self._meta = source._handle, source._meta

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> Any:
        _last_read.batch = weakref.ref(self)
        return super().keys()

    def items(self) -> Any:
        _last_read.batch = weakref.ref(self)
        return super().items()

    @property
    def meta(self) -> dict[str, Rows]:
        """For each key and row: affine, original_affine, original_shape, path, index and patch."""
        if self._meta is None:
            handle, self._handle = self._handle, None
            self._meta = {} if handle is None else _describe(handle)
        return self._meta

    def __getstate__(self) -> dict[str, Any]:
        return {"_meta": self.meta}


def _row_counts(batch: Batch) -> dict[str, int]:
    return {key: operator.length_hint(rows) for key, rows in dict.items(batch)}


def array_keys(handle: _native.Batch) -> list[Any]:
    return [key for key in _all_keys(handle) if key != OBJECTS_KEY]


def _all_keys(handle: _native.Batch) -> list[Any]:
    return list(
        itertools.takewhile(lambda key: key is not None, map(handle.key, itertools.count()))
    )


def _affine(packed: bytes | None) -> npt.NDArray[np.float64] | None:
    return None if packed is None else np.frombuffer(packed).reshape(4, 4).copy()


def _describe_row(handle: _native.Batch, key: str, row: int) -> dict[str, Any] | None:
    if (description := handle.describe(key, row)) is None:
        return None
    index, patch, path, affine, original_affine, shape = description
    return {
        "affine": _affine(affine),
        "original_affine": _affine(original_affine),
        "original_shape": None if shape is None else tuple(memoryview(shape).cast("q")),
        "path": None if path is None else os.fsdecode(path),
        "index": index,
        "patch": None if patch < 0 else patch,
    }


def _describe(handle: _native.Batch) -> dict[str, Rows]:
    rows = range(handle.row_count())
    return {
        key: Rows(_describe_row(handle, key, row) for row in rows) for key in array_keys(handle)
    }


def _array(tensor: _native.Tensor) -> npt.NDArray[Any]:
    description = tensor.describe()
    assert description is not None
    code, shape, has_data = description[:3]
    return np.ndarray(shape, DTYPES[code], tensor if has_data else None)


def row_items(handle: _native.Batch) -> list[int]:
    """The number of each row's item."""
    keys = _all_keys(handle)
    rows = range(handle.row_count())
    return [next(filter(None, (handle.describe(key, row) for key in keys)))[0] for row in rows]


def row_objects(handle: _native.Batch) -> list[Objects]:
    """What each row has beside its arrays. Only a pipeline with Python steps gives any."""
    if OBJECTS_KEY not in _all_keys(handle):
        return []
    return [objects_of(handle.tensor(OBJECTS_KEY, row)) for row in range(handle.row_count())]


def row_sample(handle: _native.Batch, row: int) -> Any:
    """One row, as a further Python step would get it."""
    tensors = ((key, handle.tensor(key, row)) for key in _all_keys(handle))
    return joined({key: array_over(t) for key, t in tensors if t is not None}, restores=True)


def collate(
    handle: _native.Batch,
    convert: Callable[[npt.NDArray[Any]], Any],
    allows_lists: bool,
    texts: dict[str, dict[int, Any]],
) -> Batch:
    """The batch's memory, with no copy, as what `convert` makes of arrays, and its items' text."""
    batch = Batch()
    batch._handle = handle
    for key in array_keys(handle):
        try:
            batch[key] = convert(_array(handle.tensor(key)))
        except InvalidError as error:
            if not allows_lists:
                raise InvalidError(f'{error}, or pass unequal="list"') from None
            rows = (handle.tensor(key, row) for row in range(handle.row_count()))
            batch[key] = [None if row is None else convert(_array(row)) for row in rows]
    opaque = [objects.values for objects in row_objects(handle)]
    for key in dict.fromkeys(key for values in opaque for key in values):
        if key in batch:
            raise InvalidError(f"cannot stack {key!r}: it is an array in only some rows of a batch")
        batch[key] = [values.get(key) for values in opaque]
    if texts:
        items = row_items(handle)
        for key, column in texts.items():
            if any(item in column for item in items):
                batch.setdefault(key, [column.get(item) for item in items])
    return batch
