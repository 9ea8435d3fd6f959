"""A converted Compose that takes MONAI's items and gives MONAI's samples and batches."""

from __future__ import annotations

import dataclasses
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.data import list_data_collate
from monai.utils import TraceKeys
from torch.utils.data import default_collate

from .. import _native
from .._array import Array, array_over
from .._batch import array_keys, row_objects
from .._errors import InvalidError
from .._grids import History, Original
from .._inputs import names_files, split_item, with_channels_first
from .._monai import Conversion
from .._monai.forms import (
    WAY_BACK_SUFFIX,
    Form,
    check_required,
    form_of,
    holds_numbers,
    in_form,
    is_array,
    is_meta_tensor,
    loaded_meta,
    meta_tensor,
    numbers_tensor,
    only_record,
    without_removed,
)
from .._monai.python_step import ITEM_KEY, NAMES_KEY
from .._monai.readers import reader_of
from .._pipeline import Pipeline
from .._samples import OBJECTS_KEY, restored
from .._values import quoted

_AS_IT_WAS = Form()

Arrays = Mapping[str, tuple[Array, History]]


def _paths(value: Any) -> list[str]:
    """As LoadImage spells them."""
    given = value if isinstance(value, list | tuple) else [value]
    return [str(pathlib.Path(path).expanduser()) for path in given]


def unreadable(value: Any, readers: str = "") -> str | None:
    """The first of these files that MONAI reads with a library whose results we do not match."""
    if not names_files(value):
        return None
    return next((path for path in _paths(value) if not reader_of(path, readers)), None)


class Converted:
    default_collate: Callable[[Any], Any] | None = staticmethod(list_data_collate)
    finish: Callable[[Any], Any] | None = None

    def __init__(self, conversion: Conversion) -> None:
        self._conversion = conversion
        # `inputs` moves those channels, so `submit` must not move them again.
        self.pipeline = Pipeline._of_monai(dataclasses.replace(conversion, stated_channels={}))
        self._bare_key = ITEM_KEY if conversion.is_dictionary else "image"

    # ---- Items ----

    def _keyed(self, item: Any) -> Mapping[Any, Any]:
        if isinstance(item, list | tuple):  # of which MONAI would transform each member
            raise InvalidError(f"the item is a {type(item).__name__}")
        is_keyed = self._conversion.is_dictionary and isinstance(item, Mapping)
        return item if is_keyed else {self._bare_key: item}

    def _input(self, key: str, value: Any) -> Any:
        if key in self._conversion.read:
            if not names_files(value) or isinstance(value, bytes) or unreadable(value):
                raise InvalidError(f"corelane does not read {quoted(value)}")
            paths = _paths(value)
            return paths if len(paths) > 1 else paths[0]
        if holds_numbers(value):
            return numbers_tensor(key, value)
        if type(value) in (bool, int) or (is_array(value) and not _has_more_than_values(value)):
            return value
        raise InvalidError(f"corelane takes no such {type(value).__name__} as is under {key}")

    def inputs(self, item: Any) -> dict[str, Any]:
        sample, taken = self._keyed(item), self._conversion.taken
        if any(not isinstance(key, str) and str(key) in taken for key in sample):
            raise InvalidError("a key is no text")
        inputs = {key: self._input(key, sample[key]) for key in taken if key in sample}
        for key in (key for key in taken if key.endswith(WAY_BACK_SUFFIX)):
            if (record := only_record(sample.get(key.removesuffix(WAY_BACK_SUFFIX)))) is None:
                raise InvalidError(f"the item has no {key}")
            inputs[key] = np.frombuffer(record["way_back"], np.uint8)
        inputs = with_channels_first(inputs, self._conversion.stated_channels)
        if self._bare_key in sample.keys() - inputs.keys() and taken:
            raise InvalidError(f"the item is a {type(item).__name__}, and no dict")
        if not self.pipeline.python_steps:
            return inputs
        names = {key: _paths(sample[key]) for key in self._conversion.read if key in sample}
        return split_item({**sample, **inputs, NAMES_KEY: names}, frozenset(), taken)

    # ---- Samples ----

    def sample(self, former: Mapping[Any, Any], arrays: Arrays) -> dict[Any, Any]:
        """`former` is the sample as it last was in Python, and `arrays` what kernels gave."""
        conversion, has_python = self._conversion, bool(self.pipeline.python_steps)
        gone = set() if has_python else conversion.taken - arrays.keys()
        sample = {key: value for key, value in former.items() if key not in gone}
        sample = without_removed(sample, conversion.removals) if conversion.removals else sample
        for key, (array, history) in arrays.items():
            if key.endswith(WAY_BACK_SUFFIX):
                continue
            form = form_of(conversion.forms, key) or _AS_IT_WAS
            value = former.get(form.like or key)
            names = _paths(value) if form.file else []
            if form is _AS_IT_WAS and value is not None and not isinstance(value, Array):
                continue
            sample[key] = in_form(array, form, history, value, names)
            if form.file and form.file.meta_key:
                sample[form.file.meta_key] = loaded_meta(form.file, history, names)
        check_required(sample, conversion.removals)
        return sample

    def result(self, item: Any, patches: Sequence[Arrays], is_cut: bool) -> Any:
        """What the Compose would give, for a pipeline with no Python steps."""
        former = self._keyed(item)
        samples = [self._bare(self._moved(self.sample(former, arrays))) for arrays in patches]
        return samples if is_cut else samples[0]

    def _bare(self, sample: dict[Any, Any]) -> Any:
        is_bare = not self._conversion.is_dictionary or list(sample) == [ITEM_KEY]
        return sample[self._bare_key] if is_bare else sample

    def _moved(self, sample: dict[Any, Any]) -> dict[Any, Any]:
        for key, device in self.pipeline._devices.items():
            if isinstance(sample.get(key), torch.Tensor):
                sample[key] = sample[key].to(device)
        return sample

    def _rows(self, batch: _native.Batch, items: Sequence[Any]) -> list[tuple[int, dict[Any, Any]]]:
        """Each row's patch number, and its sample."""
        keys, objects, rows, place = array_keys(batch), row_objects(batch), [], -1
        for row in range(batch.row_count()):
            arrays = {key: array for key in keys if (array := _array_at(batch, key, row))}
            patch = next((history.patch for _, history in arrays.values()), None)
            patch = _described(batch, OBJECTS_KEY, row)[1] if patch is None else patch
            place += patch <= 0
            if objects:
                order, values, kinds, _ = objects[row]
                known = {k: restored(arrays[k][0], kinds[k]) for k in kinds if k in arrays}
                known |= {key: arrays[key][0] for key in order if key in arrays.keys() - kinds}
                known |= values
                former: Mapping[Any, Any] = {key: known[key] for key in order if key in known}
            else:
                former = self._keyed(items[place])
            rows.append((patch, self.sample(former, arrays)))
        return rows

    def samples(self, batch: _native.Batch, items: Sequence[Any]) -> list[Any]:
        samples: list[Any] = []
        for patch, row in self._rows(batch, items):
            sample = self._bare(self._moved(row))
            if patch > 0:
                samples[-1].append(sample)
            else:
                samples.append(sample if patch < 0 else [sample])
        return samples

    # ---- Batches ----

    def batch(self, batch: _native.Batch, items: Sequence[Any]) -> Any:
        patches, rows = zip(*self._rows(batch, items), strict=True)
        stacked = set(array_keys(batch))
        if len({patch < 0 for patch in patches}) > 1 or any(
            r.keys() != rows[0].keys() for r in rows
        ):
            raise InvalidError("the rows are not alike")
        collated = {}
        for key in rows[0]:
            column = [row[key] for row in rows]
            if key in stacked and _are_alike(column):
                collated[key] = _stacked(array_over(batch.tensor(key)), column)
            elif key == self._bare_key:
                raise InvalidError("the samples are no arrays")
            else:
                collated[key] = list_data_collate([{key: value} for value in column])[key]
        return self._bare(self._moved(collated))


def _has_more_than_values(value: Any) -> bool:
    is_many = getattr(value, "is_batch", False) or value.ndim > 4
    return bool(is_many or getattr(value, "requires_grad", False))


def _described(batch: _native.Batch, key: str, row: int) -> tuple[Any, ...]:
    description = batch.describe(key, row)
    assert description is not None
    return description


def _array_at(batch: _native.Batch, key: str, row: int) -> tuple[Array, History] | None:
    if (tensor := batch.tensor(key, row)) is None or (array := array_over(tensor)) is None:
        return None
    _, patch, _, _, *original = _described(batch, key, row)
    return array, History(array.affine, tensor.way_back(), patch, original=Original(*original))


def _are_alike(column: list[Any]) -> bool:
    first = column[0]
    is_known = type(first) in (np.ndarray, torch.Tensor) or is_meta_tensor(first)
    return is_known and all(type(row) is type(first) for row in column)


def _collated(values: list[Any]) -> Any:
    first = values[0]
    if type(first) is np.ndarray and first.dtype.kind in "biuf":
        form = np.ndarray, first.shape, first.dtype
        if all(type(v) is np.ndarray and (np.ndarray, v.shape, v.dtype) == form for v in values):
            return torch.from_numpy(np.array(values))
    return default_collate(values)


def _stacked(array: Any, column: list[Any]) -> Any:
    tensor = torch.from_numpy(array)
    if not is_meta_tensor(column[0]):
        return tensor
    metas = [row.meta for row in column]
    shared = [name for name in metas[0] if all(name in meta for meta in metas)]
    meta = {name: _collated([each[name] for each in metas]) for name in shared}
    operations = [row.applied_operations or TraceKeys.NONE for row in column]
    return meta_tensor(tensor, meta, operations, is_batch=True)
