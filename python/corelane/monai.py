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

from . import _monai
from . import torch as _torch
from ._dropin import monai_compose, monai_inverse
from ._dropin.datasets import leaves
from ._dropin.monai_origin import Origin
from ._dropin.sources import Cache
from ._errors import PoolWarning
from ._monai.settings import within
from ._python_worker import worker_id

__all__ = ["CacheDataset", "Compose", "DataLoader", "Dataset", "PersistentDataset"]


class DataLoader(_torch.DataLoader[Any], monai.data.DataLoader):  # type: ignore[misc]
    """corelane.torch.DataLoader with the arguments, collation and seeding of MONAI's."""

    def _draw_seed(self) -> int | None:
        """With no workers, MONAI draws from the Compose's state. PyTorch's would not do: building
        another such loader resets it, as validation may in each epoch."""
        transforms = (getattr(leaf, "transform", None) for leaf in leaves(self.dataset))
        compose = next(filter(_monai.is_compose, transforms), None)
        return None if compose is None or self.num_workers else int(compose.R.randint(2**63))


class Compose(monai_compose.OnKernels):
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
        if not monai_inverse.has_record(data):
            return super().inverse(data)
        self._raise_if_not_invertible(data)
        return monai_inverse.inverse(list(self.flatten().transforms), data)


class CacheDataset(monai.data.CacheDataset):  # type: ignore[misc]
    """MONAI's CacheDataset, which computes each item when it is first needed.

    Our loaders keep the items once, in shared memory, for all their workers.
    """

    _origin: Origin | None = None

    def set_data(self, data: Sequence[Any]) -> None:
        self._origin = None
        super().set_data(data)
        if type(self) is CacheDataset:
            is_all = self.hash_as_key and self.set_rate >= 1 and self.set_num >= self.cache_num
            self._lanes_cache = Cache(None, len(data) if is_all else self.cache_num)
            self._origin = Origin(data, self._lanes_cache.count, self.transform)

    def __copy__(self) -> CacheDataset:
        """A copy is often given other random transforms, and a native loader has one pipeline."""
        twin = type(self).__new__(type(self))
        twin.__dict__ = dict(vars(self))
        if self._origin is not None:
            twin._lanes_cache = Cache(None, self._lanes_cache.count)
        return twin

    @property
    def _is_filled_late(self) -> bool:
        """Where MONAI fills it at once. A subclass runs as Python, so it gains nothing by that."""
        is_eager = self.runtime_cache in (False, None)
        return is_eager and type(self) is CacheDataset and not self.hash_as_key

    def _fill_cache(self, indices: Sequence[int] | None = None) -> list[Any]:
        return [None] * self.cache_num if self._is_filled_late else super()._fill_cache(indices)

    def _fill_here(self) -> None:
        missing = [index for index, entry in enumerate(self._cache) if entry is None]
        if missing and self._origin is not None:
            with self._origin.tracking():
                entries = super()._fill_cache(missing)
            for index, entry in zip(missing, entries, strict=True):
                self._cache[index] = entry

    def _load_cache_item(self, idx: int) -> Any:
        if (origin := self._origin) is None or not self._is_filled_late:
            return super()._load_cache_item(idx)
        if get_worker_info() is not None and worker_id() is None:
            message = (
                "corelane.monai.CacheDataset is filled anew in each worker of this loader; "
                "import DataLoader from corelane.monai too"
            )
            warnings.warn(message, PoolWarning, stacklevel=1)
        as_built = copy.copy(self)
        as_built.data = origin.items
        if not origin.has_transforms(self.transform):
            as_built.transform = origin.compose
        with origin.tracking():
            return monai.data.CacheDataset._load_cache_item(as_built, idx)


class PersistentDataset(monai.data.PersistentDataset):  # type: ignore[misc]
    """MONAI's PersistentDataset. Our loaders keep their entries in a folder inside `cache_dir`.

    Those are named by the files, the transforms and their code, so none of them goes stale.
    """

    @property
    def _lanes_cache(self) -> Cache | None:
        if self.cache_dir is None:
            return None
        return Cache(os.path.join(os.path.abspath(self.cache_dir), "corelane"), len(self.data))
