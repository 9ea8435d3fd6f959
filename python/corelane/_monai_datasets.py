"""MONAI's Dataset, and corelane.monai's cached ones, for a drop-in loader."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from typing import Any

import monai.data
from monai.transforms import RandomizableTrait, Transform

from . import _monai, _monai_calls
from ._dropin_datasets import Cache, Recipe, Source
from ._monai_samples import Converted
from ._monai_settings import Unmatched


def cached_count(compose: Any) -> int:
    """How many of its transforms MONAI's datasets cache."""
    is_cached = [
        isinstance(each, Transform) and not isinstance(each, RandomizableTrait)
        for each in compose.transforms
    ]
    return [*is_cached, False].index(False)


def _recipe_of(dataset: Any, is_cached: bool) -> Recipe:
    if not _monai.is_compose(dataset.transform):
        raise Unmatched(f"its transform is a {type(dataset.transform).__name__}")
    flat = _monai.flattened(dataset.transform)
    options = _monai.Options(
        is_exact=True,
        cached_count=cached_count(dataset.transform) if is_cached else 0,
        unreadable=_monai_calls.first_unreadable(flat, dataset.data[0] if dataset.data else None),
    )
    conversion = _monai.convert(flat, options)
    if not conversion.has_work:
        raise Unmatched("none of its transforms has a kernel")
    return Converted(conversion)


def source_of(dataset: Any, recipes: dict[Hashable, Recipe]) -> Source:
    kind = type(dataset)
    if kind is not monai.data.Dataset and kind.__module__ != "corelane.monai":
        raise Unmatched(f"corelane does not look into MONAI's {kind.__name__}")
    if type(dataset.data) not in (list, tuple):
        raise Unmatched(f"its data is a {type(dataset.data).__name__}, and no list")
    cache: Cache | None = getattr(dataset, "_lanes_cache", None)
    if (key := (Converted, id(dataset.transform), cache is None)) not in recipes:
        recipes[key] = _recipe_of(dataset, cache is not None)
    # A twin shares the dataset's own cache.
    twin = copy.copy(dataset)
    twin.transform = _monai_calls.OnKernels.over(dataset.transform)
    return Source(dataset.data, recipes[key], cache, twin.__getitem__)
