"""A Compose that is called on a sample, or asked to invert one. Its kernels run in the shared pool,
and its Python steps in the caller."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from monai.transforms import (
    Compose,
    MapTransform,
    ThreadUnsafe,
    allow_missing_keys_mode,
    apply_transform,
)
from torch.utils.data import get_worker_info

from . import _monai, _monai_python
from ._array import Array
from ._errors import KERNEL_FAULTS, InvalidError, NoMemoryError, PoolWarning
from ._grids import History
from ._inputs import as_numpy, names_files
from ._monai import Flat, Options
from ._monai_forms import is_meta_tensor, is_record, meta_tensor, only_record
from ._monai_lazy import LazyMode
from ._monai_samples import Converted, unreadable
from ._monai_settings import within
from ._results import by_patch
from ._shared_pool import is_forked_child, shared_pool

# On fewer elements, MONAI's own transforms are done before a job is.
_MIN_ELEMENTS = 1 << 16


def _values(data: Any) -> list[Any]:
    if isinstance(data, list | tuple):
        return [value for each in data for value in _values(each)]
    return list(data.values()) if isinstance(data, Mapping) else [data]


def is_worth_a_job(data: Any) -> bool:
    """Whether it names a file, or holds enough on the CPU."""
    if is_forked_child() or get_worker_info() is not None:
        return False
    values = _values(data)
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
        return _monai_python.apply(self._flat, data)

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
    values = []
    for each in (each for each, _ in flat if type(each).__name__.startswith("LoadImage")):
        keys = getattr(each, "keys", ())
        values += [data.get(key) for key in keys] if isinstance(data, Mapping) else [data]
    return next(filter(None, map(unreadable, values)), None)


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
    return History(array.affine, None if way_back is None else way_back.tobytes(), patch)


# ---- The way back ----


def has_record(data: Any) -> bool:
    tensors = filter(is_meta_tensor, _values(data))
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


def _invert_record(value: Any, record: Mapping[str, Any]) -> Any:
    if record["lost_at"] is not None:
        raise InvalidError(
            f"there is no way back across {record['lost_at']}, which changed the grid without a map"
        )
    if record["way_back"] is None:
        raise InvalidError(f"{record['transforms']} left no record to go back by")
    values = value.as_tensor().detach().cpu()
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
    axes = [*range(len(value.affine) - 1), 3]
    affine = np.eye(4) if result.affine is None else result.affine
    meta["affine"] = torch.from_numpy(affine[np.ix_(axes, axes)])
    inverted = torch.from_numpy(result).to(value.device)
    return meta_tensor(inverted, meta, value.applied_operations[:-1])
