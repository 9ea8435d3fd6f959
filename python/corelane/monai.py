"""MONAI's loader, cached datasets and Compose on corelane's lanes:

    from corelane.monai import CacheDataset, Compose, DataLoader, PersistentDataset

docs/drop-in.md says what runs where.
"""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Sequence
from typing import Any

import monai.data
import monai.transforms
from monai.data import Dataset
from torch.utils.data import get_worker_info

from . import _monai, _monai_calls
from . import torch as _torch
from ._dropin_datasets import Cache
from ._errors import PoolWarning
from ._monai_settings import within
from ._python_worker import worker_id

__all__ = ["CacheDataset", "Compose", "DataLoader", "Dataset", "PersistentDataset"]


class DataLoader(_torch.DataLoader[Any], monai.data.DataLoader):  # type: ignore[misc]
    """corelane.torch.DataLoader with the arguments, collation and seeding of MONAI's."""


class Compose(_monai_calls.OnKernels):
    """MONAI's Compose, whose transforms run on corelane's kernels where it has them.

    In a forked child, such as a loader's worker, MONAI's own transforms run. They also run on small
    arrays, and on tensors that are on a GPU or need gradients.
    """

    def _may_draw(self, flat: _monai.Flat) -> bool:
        """Programs keep an image and its label in step by seeding a Compose for each alike, as
        ArrayDataset does. That needs MONAI's own draws. A dict with both needs none."""
        transforms = within([transform for transform, _ in flat])
        return len({key for t in transforms if _monai.takes_dicts(t) for key in t.keys}) > 1

    def flatten(self) -> Compose:
        flat: list[Any] = []
        for each in self.transforms:
            flat += Compose.flatten(each).transforms if _monai.is_compose(each) else [each]
        return Compose(flat)

    def inverse(self, data: Any) -> Any:
        """Takes a sample back, through kernels' steps and through those that MONAI ran."""
        if not _monai_calls.has_record(data):
            return super().inverse(data)
        self._raise_if_not_invertible(data)
        return _monai_calls.inverse(list(self.flatten().transforms), data)


class CacheDataset(monai.data.CacheDataset):  # type: ignore[misc]
    """MONAI's CacheDataset, which computes each item when it is first needed.

    Our loaders keep the items once, in shared memory, for all their workers.
    """

    def set_data(self, data: Sequence[Any]) -> None:
        super().set_data(data)
        is_all = self.hash_as_key and self.set_rate >= 1 and self.set_num >= self.cache_num
        self._lanes_cache = Cache(None, len(data) if is_all else self.cache_num)

    def _fill_cache(self, indices: Sequence[int] | None = None) -> list[Any]:
        """A subclass runs as Python, so it is filled at once, as MONAI's is."""
        if type(self) is CacheDataset and not self.hash_as_key:
            return [None] * self.cache_num
        entries: list[Any] = super()._fill_cache(indices)
        return entries

    def _fill_here(self) -> None:
        if self.runtime_cache in (False, None):
            missing = [index for index, entry in enumerate(self._cache) if entry is None]
            entries = super()._fill_cache(missing) if missing else []
            for index, entry in zip(missing, entries, strict=True):
                self._cache[index] = entry

    def _load_cache_item(self, idx: int) -> Any:
        is_lazy = self.runtime_cache in (False, None)
        if is_lazy and get_worker_info() is not None and worker_id() is None:
            message = (
                "corelane.monai.CacheDataset is filled anew in each worker of this loader; "
                "import DataLoader from corelane.monai too"
            )
            warnings.warn(message, PoolWarning, stacklevel=1)
        return copy.deepcopy(super()._load_cache_item(idx))  # out of the pool's memory


class PersistentDataset(monai.data.PersistentDataset):  # type: ignore[misc]
    """MONAI's PersistentDataset. Our loaders keep their entries in a folder inside `cache_dir`.

    Those are named by the files, the transforms and their code, so none of them goes stale.
    """

    @property
    def _lanes_cache(self) -> Cache | None:
        if self.cache_dir is None:
            return None
        return Cache(os.path.join(os.path.abspath(self.cache_dir), "corelane"), len(self.data))
