"""The iterator of a drop-in loader. Its base class draws the seeds as PyTorch's own does."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory
from torch.utils.data.dataloader import _BaseDataLoaderIter

from .._errors import WaitTimeoutError
from .feeds import END, Epoch, Feed, Options
from .workers import WorkerStart


class LoaderTimeoutError(WaitTimeoutError, RuntimeError):
    """A batch did not come within `timeout`. PyTorch's loader raises RuntimeError for that."""


class Pass(_BaseDataLoaderIter):  # type: ignore[misc]
    """One epoch, or with `persistent_workers` one after another."""

    feed: Feed | None = None

    def __init__(
        self, loader: Any, open_feed: Callable[[Options], Feed], seed: int | None = None
    ) -> None:
        super().__init__(loader)
        self._seed = self._base_seed if seed is None else seed
        count = self._num_workers
        if count > 0 and loader.prefetch_factor <= 0:
            raise ValueError(f"prefetch_factor must be above 0, not {loader.prefetch_factor}")
        start = WorkerStart(
            self._dataset,
            count,
            self._base_seed,
            loader.worker_init_fn,
            self._rank,
            self._world_size,
        )
        self._options = Options(
            self._dataset,
            self._auto_collation,
            self._drop_last,
            self._collate_fn,
            count,
            (loader.prefetch_factor or 0) * count,
            getattr(loader, "in_order", True),
            start,
        )
        self._open_feed, self._is_open, self._epochs = open_feed, False, 0
        self._pinner = _Pinner() if self._pin_memory else None
        if count > 0:
            self._reset(loader, first_iter=True)
        else:  # the sampler is first read for the first batch
            self._begin()

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        super()._reset(loader, first_iter)
        self._begin().fill()

    def _begin(self) -> Feed:
        if self.feed is None or not self._is_open:
            self.feed, self._is_open = self._open_feed(self._options), True
        if self._pinner:
            self._pinner.ahead = None
        number = self._epochs * self._world_size + self._rank
        self._epochs += 1
        self.feed.begin(Epoch(self._sampler_iter, self._seed, number, self._shared_seed))
        return self.feed

    def _next_data(self) -> Any:
        if self.feed is None or not self._is_open:
            raise StopIteration
        batch = self._pinner.take(self._take) if self._pinner else self._take(True)
        if batch is END:
            if not self._persistent_workers:
                self._close()
            raise StopIteration
        return batch

    def _take(self, may_wait: bool) -> Any:
        assert self.feed is not None
        self.feed.fill()
        try:
            batch = self.feed.take((self._timeout or None) if may_wait else 0.0)
        except WaitTimeoutError as error:
            if error.__cause__ is not None:  # the user's code raised it
                raise
            if not may_wait:
                return _NOT_YET
            awaited = self.feed.awaited()
            self._close()
            raise LoaderTimeoutError(
                f"DataLoader timed out after {self._timeout} seconds, waiting for {awaited}"
            ) from None
        self.feed.fill()
        return batch

    def _close(self) -> None:
        if self.feed is not None and self._is_open:
            self._is_open = False
            self.feed.close()

    # Programs call this on PyTorch's iterator to end its workers early.
    _shutdown_workers = _close

    def __del__(self) -> None:
        self._close()


_NOT_YET = object()


class _Pinner:
    """Copies the next batch to page-locked memory on a thread, while the loop works on this one."""

    def __init__(self) -> None:
        device = torch.accelerator.current_device_index()
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "corelane-pin", _settle, (device,))
        self.ahead: concurrent.futures.Future[Any] | None = None

    def take(self, take: Callable[[bool], Any]) -> Any:
        pinned, self.ahead = self.ahead or self._thread.submit(pin_memory, take(True)), None
        batch = pinned.result()
        try:
            if batch is not END and (following := take(False)) is not _NOT_YET:
                self.ahead = self._thread.submit(pin_memory, following)
        except Exception as error:
            self.ahead = concurrent.futures.Future()
            self.ahead.set_exception(error)
        return batch


def _settle(device: int) -> None:
    torch.set_num_threads(1)
    torch.accelerator.set_device_index(device)
