"""What runs in a drop-in loader's Python workers: their start, a dataset's code, and collation."""

from __future__ import annotations

import dataclasses
import importlib
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterDataPipe, MapDataPipe, graph_settings
from torch.utils.data._utils import worker as torch_worker

from .._packing import LARGE_BYTES, Stack
from .._python_worker import announce

torch_collate: Any = importlib.import_module("torch.utils.data._utils.collate")
_stack_in_dev_shm = torch_collate.collate_tensor_fn


@dataclasses.dataclass(frozen=True)
class WorkerStart:
    """Makes a worker look like one of PyTorch's, and calls the user's `worker_init_fn`."""

    dataset: Any
    count: int
    base_seed: int
    worker_init_fn: Callable[[int], object] | None
    rank: int
    world_size: int

    def __call__(self, worker_id: int) -> None:
        seed = self.base_seed + worker_id
        random.seed(seed)
        torch.manual_seed(seed)
        np.random.seed(torch_worker._generate_state(self.base_seed, worker_id))
        torch_worker._worker_info = torch_worker.WorkerInfo(
            id=worker_id, num_workers=self.count, seed=seed, dataset=self.dataset
        )
        _keep_stacks_private()
        if isinstance(self.dataset, IterDataPipe | MapDataPipe):
            share = worker_id * self.world_size + self.rank
            graph_settings.apply_sharding(self.dataset, self.count * self.world_size, share)
        if self.worker_init_fn is not None:
            self.worker_init_fn(worker_id)


# ---- Collation ----


def _stack(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    first = batch[0]
    if first.is_nested or first.layout != torch.strided:
        return _stack_in_dev_shm(batch)
    return torch.stack(batch, out=first.new_empty((len(batch), *first.shape)))


def _keep_stacks_private() -> None:
    """In a worker, PyTorch stacks into a new file in /dev/shm, which would only be copied again."""
    torch_collate.collate_tensor_fn = _stack
    if torch_collate.default_collate_fn_map[torch.Tensor] is _stack_in_dev_shm:
        torch_collate.default_collate_fn_map[torch.Tensor] = _stack


def _stack_later(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    """Large rows that are alike are stacked as they are written to shared memory."""
    first = batch[0]
    kind, is_array = type(first), isinstance(first, np.ndarray)
    if is_array:
        is_plain = kind is np.ndarray and first.dtype.kind in "biufc" and first.dtype.isnative
    else:
        is_plain = kind is torch.Tensor and not first.is_nested and first.layout == torch.strided
    if is_plain and first.nbytes * len(batch) >= LARGE_BYTES:
        form = kind, first.shape, first.dtype
        if all(type(row) is kind and (kind, row.shape, row.dtype) == form for row in batch):
            return Stack(batch)
    if is_array:
        return torch_collate.collate_numpy_array_fn(batch, collate_fn_map=collate_fn_map)
    return _stack(batch)


def _collate_in_place(batch: Sequence[Any]) -> Any:
    """PyTorch's default_collate, for a result that goes straight back to the caller."""
    own = _stack, torch_collate.collate_numpy_array_fn
    functions = {
        kind: _stack_later if function in own else function
        for kind, function in torch_collate.default_collate_fn_map.items()
    }
    return torch_collate.collate(batch, collate_fn_map=functions)


def for_workers(collate_fn: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return _collate_in_place if collate_fn is torch_collate.default_collate else collate_fn


# ---- Datasets ----


@dataclasses.dataclass(frozen=True)
class MapFetcher:
    """Gives the batch for a sampler's indices."""

    dataset: Any
    is_batched: bool
    collate_fn: Callable[[Any], Any]

    def __call__(self, indices: Any) -> Any:
        if not self.is_batched:
            samples = self._get(indices)
        elif get_many := getattr(self.dataset, "__getitems__", None):
            announce(items_text(indices))
            samples = get_many(indices)
        else:
            samples = [self._get(index) for index in indices]
        announce("the collation of a batch")
        return self.collate_fn(samples)

    def _get(self, index: Any) -> Any:
        announce(index if type(index) is int else f"item {index!s:.100}")
        return self.dataset[index]


def items_text(indices: Any, shown: int = 8) -> str:
    if not isinstance(indices, list | tuple):
        return f"item {indices!s:.100}"
    text = ", ".join(f"{index!s:.20}" for index in indices[:shown])
    return f"item{'s' * (len(indices) != 1)} {text}{', ...' * (len(indices) > shown)}"


class IterableFetcher:
    """Gives this worker's next batch in a list, which is empty once its epoch is over."""

    def __init__(self, create: Callable[[Any], Any], dataset: Any) -> None:
        self._create, self._dataset = create, dataset
        self._epoch: int | None = None
        self._fetcher: Any = None

    def __call__(self, epoch: int, shared_seed: int | None, indices: Any) -> list[Any]:
        if epoch != self._epoch:
            self._epoch, self._fetcher = epoch, None
            if shared_seed is not None:
                generator = torch.Generator().manual_seed(shared_seed)
                graph_settings.apply_random_seed(self._dataset, generator)
            self._fetcher = self._create(self._dataset)
        try:
            return [] if self._fetcher is None else [self._fetcher.fetch(indices)]
        except StopIteration:
            self._fetcher = None
            return []
