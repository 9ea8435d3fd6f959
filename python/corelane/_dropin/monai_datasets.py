"""MONAI's Dataset, and corelane.monai's cached ones, for a drop-in loader."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from typing import Any

import monai.data

from .. import _monai
from .._conversion import Unmatched
from . import monai_compose
from .monai_origin import Origin, cached_transforms, is_list
from .monai_recipe import Converted
from .sources import Cache, Recipe, Source


def _recipe_of(dataset: Any, is_cached: bool, origin: Origin | None) -> Recipe:
    if not _monai.is_compose(dataset.transform):
        raise Unmatched(f"its transform is a {type(dataset.transform).__name__}")
    flat = _monai.flattened(dataset.transform)
    cached_count = len(cached_transforms(dataset.transform)) if is_cached else 0
    options = _monai.Options(
        is_exact=True,
        cached_count=cached_count,
        unreadable=monai_compose.first_unreadable(
            flat, dataset.data[0] if len(dataset.data) else None
        ),
    )
    conversion = _monai.convert(flat, options)
    if not conversion.has_work:
        raise Unmatched("none of its transforms has a kernel")
    is_tracked_otherwise = origin and origin.tracks_meta != monai.data.get_track_meta()
    if is_tracked_otherwise and any(span.begin < cached_count for span in conversion.spans):
        raise Unmatched("set_track_meta has changed since it was built")
    return Converted(conversion)


def source_of(dataset: Any, recipes: dict[Hashable, Recipe]) -> Source:
    kind = type(dataset)
    if kind is not monai.data.Dataset and kind.__module__ != "corelane.monai":
        raise Unmatched(f"corelane does not look into MONAI's {kind.__name__}")
    if not is_list(dataset.data):
        raise Unmatched(f"its data is a {type(dataset.data).__name__}, and no list")
    cache: Cache | None = getattr(dataset, "_lanes_cache", None)
    origin: Origin | None = getattr(dataset, "_origin", None)
    if origin and not (origin.has_items(dataset.data) and origin.has_transforms(dataset.transform)):
        raise Unmatched("its cached items or transforms have changed since it was built")
    if (key := (Converted, id(dataset.transform), cache is None)) not in recipes:
        recipes[key] = _recipe_of(dataset, cache is not None, origin)
    # A twin shares the dataset's own cache.
    twin = copy.copy(dataset)
    twin.transform = monai_compose.OnKernels.over(dataset.transform)
    return Source(dataset.data, recipes[key], cache, twin.__getitem__)
