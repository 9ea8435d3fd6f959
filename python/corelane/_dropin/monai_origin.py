"""What a CacheDataset was built from.

MONAI fills its cache at once, so later changes to the items, the transform or `set_track_meta` do
not reach it. Ours is filled later, and must hold the same.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from monai.data import get_track_meta, set_track_meta
from monai.transforms import RandomizableTrait, Transform


def cached_transforms(compose: Any) -> list[Any]:
    """Those that MONAI's datasets cache."""
    transforms = list(getattr(compose, "transforms", ()))
    is_cached = [
        isinstance(each, Transform) and not isinstance(each, RandomizableTrait)
        for each in transforms
    ]
    return transforms[: [*is_cached, False].index(False)]


def is_list(data: Any) -> bool:
    """Whether it only holds its items. Programs pick folds from a NumPy array of dicts."""
    return type(data) in (list, tuple) or (type(data) is np.ndarray and data.dtype == object)


def _is_same(now: Any, then: Any) -> bool:
    if now is then or type(now) is not type(then):
        return now is then
    if isinstance(then, dict):
        return now.keys() == then.keys() and all(_is_same(now[key], then[key]) for key in then)
    return isinstance(then, str | int | float) and bool(now == then)


class Origin:
    def __init__(self, data: Sequence[Any], count: int, compose: Any) -> None:
        """The first `count` items are cached."""
        self.items = data
        if is_list(data):
            self.items = [copy.copy(x) if isinstance(x, dict) else x for x in data[:count]]
        self.compose = copy.copy(compose)
        self.tracks_meta: bool = get_track_meta()

    def has_items(self, data: Sequence[Any]) -> bool:
        return all(map(_is_same, data, self.items))

    def has_transforms(self, compose: Any) -> bool:
        now, then = cached_transforms(compose), cached_transforms(self.compose)
        return list(map(id, now)) == list(map(id, then))

    @contextlib.contextmanager
    def tracking(self) -> Iterator[None]:
        """Meanwhile, `set_track_meta` is as it was."""
        if get_track_meta() == self.tracks_meta:
            yield
            return
        set_track_meta(self.tracks_meta)
        try:
            yield
        finally:
            set_track_meta(not self.tracks_meta)
