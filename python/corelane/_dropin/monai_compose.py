"""A Compose that is called on a sample. Its kernels run in the shared pool, and its Python steps in
the caller."""

from __future__ import annotations

import copy
import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from monai.transforms import (
    Compose,
    ThreadUnsafe,
    apply_transform,
)
from torch.utils.data import get_worker_info

from .. import _monai, _native
from .._array import Array
from .._errors import KERNEL_FAULTS, InvalidError, NoMemoryError, PoolWarning
from .._grids import History, Original
from .._inputs import names_files
from .._monai import Flat, Options
from .._monai.forms import only_record, values_in
from .._monai.lazy import LazyMode
from .._monai.loading import readers_of
from .._monai.python_step import apply
from .._results import by_patch
from .._shared_pool import is_forked_child, shared_pool
from .monai_recipe import Converted, unreadable

# On fewer elements, MONAI's own transforms are done before a job is.
_MIN_ELEMENTS = 1 << 16


def is_worth_a_job(data: Any) -> bool:
    """Whether it names a file, or holds enough on the CPU."""
    if is_forked_child() or get_worker_info() is not None:
        return False
    values = values_in(data)
    sizes = (v.size for v in values if isinstance(v, np.ndarray))
    counts = (v.numel() for v in values if isinstance(v, torch.Tensor) and v.is_cpu)
    return sum(sizes) + sum(counts) >= _MIN_ELEMENTS or any(map(names_files, values))


def _in_python(flat: Flat, data: Any) -> Any:
    """With MONAI's own wrapping of an exception."""
    if not flat:
        return data
    return apply_transform(_Run(flat), data, map_items=False)


class _Run:
    def __init__(self, flat: Flat) -> None:
        self._flat = tuple(flat)

    def __call__(self, data: Any) -> Any:
        return apply(self._flat, data)

    def __repr__(self) -> str:
        return ", ".join(repr(transform) for transform, _ in self._flat)


class OnKernels(Compose):  # type: ignore[misc]
    """What corelane.monai.Compose is, but for its way back."""

    def _may_draw(self, flat: Flat) -> bool:
        """Whether kernels may run the random transforms, and so draw other numbers than MONAI."""
        return True

    @classmethod
    def over(cls, compose: Any) -> OnKernels:
        """One that shares the settings and random state of a Compose, whether MONAI's or ours."""
        twin = cls.__new__(cls)
        twin.__dict__ = compose.__dict__
        return twin

    def __call__(
        self,
        input_: Any,
        start: int = 0,
        end: int | None = None,
        threading: bool = False,
        lazy: bool | None = None,
    ) -> Any:
        count = len(self.transforms)
        is_range = start is not None and 0 <= start < (count if end is None else end) <= count
        if not is_range or not _monai.maps_plainly(self) or not is_worth_a_job(input_):
            return super().__call__(input_, start, end, threading, lazy)
        mode = LazyMode(self.lazy if lazy is None else lazy, self.overrides)
        flat = _monai.flattened(self.transforms[start:end], mode)
        if threading:
            flat = [(copy.deepcopy(t) if isinstance(t, ThreadUnsafe) else t, m) for t, m in flat]
        return _call(flat, input_, self.R, may_draw=self._may_draw(flat), is_kept=threading)


@dataclasses.dataclass(frozen=True)
class _Caller:
    random_state: np.random.RandomState  # which gives each job its seed
    # A dataset may keep the result. In the pool's memory it would count against the budget, and a
    # loader's forked workers would change it for good where they think that they have a copy.
    is_keeping: bool


def _call(
    flat: Flat, data: Any, random_state: np.random.RandomState, *, may_draw: bool, is_kept: bool
) -> Any:
    options = Options(
        is_exact=True,
        unreadable=first_unreadable(flat, data),
        may_draw=may_draw,
        records=_records(data),
    )
    whole, place = _monai.convert(flat, options), 0
    loads = any(type(each).__name__.startswith("LoadImage") for each, _ in flat)
    caller = _Caller(random_state, is_kept or loads)
    for begin, end, _ in [*whole.spans, (len(flat), len(flat), "")]:
        if place < begin:
            part = _monai.convert(flat[place:begin], options) if whole.spans else whole
            data = _in_kernels(flat[place:begin], part, data, caller)
        data, place = _in_python(flat[begin:end], data), end
    return data


def _records(data: Any) -> dict[str, Any]:
    """The first sample speaks for a list of them."""
    if isinstance(data, list | tuple):
        return _records(data[0]) if data else {}
    values = data if isinstance(data, Mapping) else {"image": data}
    return {key: record for key, value in values.items() if (record := only_record(value))}


def first_unreadable(flat: Flat, data: Any) -> str | None:
    for each in (each for each, _ in flat if type(each).__name__.startswith("LoadImage")):
        keys, readers = getattr(each, "keys", ()), readers_of(each)
        for value in [data.get(key) for key in keys] if isinstance(data, Mapping) else [data]:
            if path := unreadable(value, readers):
                return path
    return None


def _in_kernels(flat: Flat, conversion: _monai.Conversion, data: Any, caller: _Caller) -> Any:
    if conversion.spans or not conversion.has_work:
        return _in_python(flat, data)
    if not isinstance(data, list | tuple):
        return _submit(flat, Converted(conversion), data, caller)
    return [_submit(flat, Converted(conversion), each, caller) for each in data]


def _submit(flat: Flat, converted: Converted, item: Any, caller: _Caller) -> Any:
    try:
        inputs = converted.inputs(item)
    except InvalidError:  # such as a tensor on a GPU, which is best left there
        inputs = {}
    if not is_worth_a_job(inputs):
        return _in_python(flat, item)
    try:
        seed = int(caller.random_state.randint(2**63))
        future = shared_pool().submit(converted.pipeline, inputs, seed=seed)
        future.result()
    except (*KERNEL_FAULTS, NoMemoryError) as fault:
        result = _in_python(flat, item)
        message = f"MONAI's own transforms take each sample that corelane cannot: {fault}"
        warnings.warn(message, PoolWarning, stacklevel=5)
        return result
    patches = by_patch(future._job.outputs())
    arrays = [
        {
            key: (a.copy() if caller.is_keeping else a, _history(a, patch))
            for key, a in each.items()
            if a is not None
        }
        for patch, each in patches.items()
    ]
    return converted.result(item, arrays, is_cut=-1 not in patches)


def _history(array: Array, patch: int) -> History:
    way_back = array.way_back
    original = Original(*array.base.original()) if isinstance(array.base, _native.Tensor) else None
    record = None if way_back is None else way_back.tobytes()
    return History(array.affine, record, patch, original=original)
