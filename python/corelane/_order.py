"""An order of items that comes from the caller: a sampler's, or one drawn by weights."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from . import _native
from ._errors import InvalidError
from ._inputs import as_numpy
from ._values import count_or_default, quoted

_END = object()
_ONE_PASS_MODULES = ("builtins", "itertools")  # whose iterators cannot start again


class Batches:
    """A sampler's indices in lists of `size`."""

    def __init__(self, sampler: Iterable[Any], size: int, drop_last: bool) -> None:
        self.sampler, self._size, self._drop_last = sampler, size, drop_last

    def __len__(self) -> int:
        length = len(self.sampler)  # type: ignore[arg-type]
        return (length + (0 if self._drop_last else self._size - 1)) // self._size

    def __iter__(self) -> Iterator[list[Any]]:
        indices = iter(self.sampler)
        while batch := list(itertools.islice(indices, self._size)):
            if len(batch) == self._size or not self._drop_last:
                yield batch


class Pusher:
    """Hands one epoch's batches to a loader, no further ahead than it works. They may be endless.

    A batch that cannot be pushed raises in its turn, after those before it have been delivered.
    """

    def __init__(self, handle: _native.Loader, batches: Iterator[Any]) -> None:
        self._handle, self._batches = handle, batches
        self._failure: Exception | None = None

    def push(self) -> None:
        while self._failure is None and self._handle.wanted():
            try:
                batch: Any = next(self._batches, _END)
                picks = [] if batch is _END else _item_numbers(batch)
                if not picks and batch is not _END:
                    raise InvalidError("the batch sampler gave an empty batch")
                self._handle.push(picks)
            except Exception as error:
                self._failure = error

    def next(self, timeout_ms: int) -> Any:
        """As `_native.Loader.next`."""
        self.push()
        if self._failure is not None and not self._handle.waiting():
            failure, self._failure = self._failure, None
            raise failure
        batch = self._handle.next(timeout_ms)
        if batch:
            self.push()
        return batch


def _item_numbers(batch: Iterable[Any]) -> list[int]:
    try:
        return [operator.index(index) for index in batch]
    except TypeError:
        raise InvalidError(f"a sampler must give items' numbers, not {quoted(batch)}") from None


def batches_of(
    sampler: Iterable[Any] | None,
    batch_sampler: Iterable[Any] | None,
    batch_size: int,
    drop_last: bool,
) -> Iterable[Any] | None:
    for name, given in ("sampler", sampler), ("batch_sampler", batch_sampler):
        is_spent_once = isinstance(given, Iterator) and type(given).__module__ in _ONE_PASS_MODULES
        if is_spent_once or not isinstance(given, Iterable | None):
            raise InvalidError(
                f"{name} must be something that can be gone through in each epoch, such as a list, "
                f"not {type(given).__name__}"
            )
    if batch_sampler is None:
        return None if sampler is None else Batches(sampler, batch_size, drop_last)
    if sampler is not None or batch_size != 1 or drop_last:
        raise InvalidError("with a batch_sampler, leave out sampler, batch_size and drop_last")
    return batch_sampler


def weight_options(weights: Any, epoch_length: int | None, item_count: int) -> dict[str, Any]:
    packed = None
    if weights is not None:
        array = as_numpy(weights)
        if array.shape != (item_count,) or array.dtype.kind not in "biuf":
            raise InvalidError(
                f"weights must be one number for each of the {item_count} items, "
                f"not {array.dtype} of shape {array.shape}"
            )
        packed = array.astype(np.float64).tobytes()
    return {"weights": packed, "epoch_length": count_or_default("epoch_length", epoch_length)}
