"""A transform that has no match, as a Python step that gets what it would have got from MONAI."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _python_worker
from .._array import Array
from .._errors import InvalidError
from .._grids import History
from .forms import (
    Form,
    Removal,
    check_required,
    form_of,
    holds_numbers,
    in_form,
    is_array,
    is_meta_tensor,
    loaded_meta,
    numbers_tensor,
    without_removed,
)
from .lazy import LazyMode

# A sample that is no dict, in a pipeline whose transforms take dicts.
ITEM_KEY = "<item>"
# The files of a sample as its item spelt them, until the first Python step has taken them.
NAMES_KEY = "<names>"


def apply(transforms: tuple[tuple[Any, LazyMode], ...], data: Any) -> Any:
    """Calls them as their Composes would, but leaves an exception as it is."""
    if isinstance(data, list | tuple):
        return [_apply_to_one(transforms, each) for each in data]
    return _apply_to_one(transforms, data)


def _apply_to_one(transforms: tuple[tuple[Any, LazyMode], ...], data: Any) -> Any:
    from monai.transforms import LazyTrait
    from monai.transforms.lazy import functional as lazy

    (transform, mode), rest = transforms[0], transforms[1:]
    data = lazy.apply_pending_transforms_in_order(transform, data, mode.is_lazy, mode.overrides)
    options = {"lazy": mode.is_lazy} if isinstance(transform, LazyTrait) else {}
    data = transform(data, **options)
    return apply(rest, data) if rest else lazy.apply_pending_transforms(data, None, mode.overrides)


@dataclasses.dataclass(frozen=True)
class Adapter:
    """One transform, or a run of lazy ones that MONAI joins."""

    transforms: tuple[tuple[Any, LazyMode], ...] = dataclasses.field(compare=False)
    identities: tuple[int, ...] = dataclasses.field(repr=False)  # of those, for comparing
    removals: tuple[Removal, ...]  # these two are what kernels have done before it
    forms: Mapping[str, Form]
    bare_key: str  # of a sample that is no dict
    restarts: frozenset[str]  # the keys whose way back ends here, and begins anew after it
    typed: frozenset[str]  # the keys that the next kernels make tensors or arrays of
    placed: frozenset[str]  # the keys whose affine they read
    is_first: bool  # so its arrays are the item's, or the kernels'
    is_before_kernels: bool
    is_cached: bool

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the identities, which would also keep a folder cache from being used again."""
        fields = [getattr(self, field.name) for field in dataclasses.fields(self)]
        return Adapter, (fields[0], (), *fields[2:])

    def __call__(self, sample: dict[Any, Any]) -> dict[Any, Any] | list[dict[Any, Any]]:
        data = self._entered(sample)
        is_bare = self.bare_key in data and (len(data) == 1 or self.bare_key != ITEM_KEY)
        rest = {key: v for key, v in data.items() if key != self.bare_key} if is_bare else {}
        result = apply(self.transforms, data[self.bare_key] if is_bare else data)
        for key in self.restarts:
            _python_worker.restart(key)
        if isinstance(result, list):
            return [rest | self._left(each) for each in result]
        return rest | self._left(result)

    def _entered(self, sample: dict[Any, Any]) -> dict[Any, Any]:
        data, names = without_removed(sample, self.removals), sample.get(NAMES_KEY, {})
        data.pop(NAMES_KEY, None)
        for key, array in _python_worker.arrays_in_hand().items():
            form, value = form_of(self.forms, key), sample[key]
            if form is None and isinstance(value, Array):
                has_place = array.affine is not None and (array.affine != np.eye(4)).any()
                form = Form("meta" if self.is_first and has_place else "numpy")
            if form is None:
                continue
            history, like = _python_worker.history(array), form.like or key
            data[key] = in_form(
                array.array, form, history, sample.get(like, value), names.get(like, ())
            )
            if form.file and form.file.meta_key:
                data[form.file.meta_key] = loaded_meta(form.file, history, names.get(key, ()))
        check_required(data, self.removals)
        return data

    def _left(self, result: Any) -> dict[Any, Any]:
        is_dictionary = self.bare_key == ITEM_KEY
        if self.is_before_kernels and not (
            isinstance(result, Mapping) if is_dictionary else is_array(result)
        ):
            wanted = "a dict" if is_dictionary else "an array"
            raise InvalidError(f"the next step needs {wanted}, not {type(result).__name__}")
        sample = dict(result) if is_dictionary and isinstance(result, Mapping) else None
        sample = {self.bare_key: result} if sample is None else sample
        for key in self.typed & sample.keys():
            if holds_numbers(sample[key]):
                sample[key] = numbers_tensor(key, sample[key])
        for key in self.placed & sample.keys():
            if is_array(value := sample[key]) and not is_meta_tensor(value):
                sample[key] = in_form(np.asarray(value), Form("meta"), History(None))
        if self.is_cached:  # so that a later run's transforms accept the records
            from monai.transforms.utils import reset_ops_id

            for value in filter(is_meta_tensor, sample.values()):
                reset_ops_id(value)
        return sample
