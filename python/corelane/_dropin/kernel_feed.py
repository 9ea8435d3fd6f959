"""Where a drop-in loader's batches come from when it knows its dataset: libcorelane's loader.

A batch goes through up to two stages. The kernels make its rows. If the user's code must then
collate them, or if the kernels cannot take one of its items, it becomes a call in a Python worker.
"""

from __future__ import annotations

import collections
import dataclasses
import hashlib
import json
import math
import os
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from .. import _native
from .._calls import Calls
from .._errors import KERNEL_FAULTS, ClosedError, InvalidError, PoolWarning, WaitTimeoutError
from .._inputs import as_tensor, path_tensor
from .._pool import Pool
from .._python_group import PythonWorkers
from .._shared_pool import shared_pool
from .._values import WAIT_SLICE_SECONDS
from .datasets import KnownDataset
from .feeds import END, Epoch, Options
from .sources import Cache, Recipe, Source
from .workers import MapFetcher, for_workers, items_text

_MAX_AHEAD = 4096


class _RecipeLoader:
    """A native loader for one recipe. A cached source has one to itself, with its items in it."""

    def __init__(self, pool: Pool, source: Source, batch_size: int, ahead: int) -> None:
        self.pool, self.recipe, cache = pool, source.recipe, source.cache
        self.is_on_disk = bool(cache and cache.folder)
        self.handle = _native.Loader(
            pool._handle,
            self.recipe.pipeline._handle,
            **dict.fromkeys(("seed", "rank", "sharding", "timeout_ms", "epoch_length"), 0),
            **dict.fromkeys(("prefetch_bytes", "cache_bytes"), 0),
            **dict.fromkeys(("shuffle", "drop_last", "unordered", "skip_errors"), False),
            batch_size=batch_size,
            prefetch_batches=min(ahead, _MAX_AHEAD),
            world_size=1,
            weights=None,
            pushed=True,
            keep_types=True,
            cache_in_memory=cache is not None and cache.folder is None,
            cache_folder=os.fsencode((cache and cache.folder) or ""),
        )
        self._numbers: dict[int, int] = {}  # of the appended items, by their place in the source
        for place in range(min(cache.count, len(source.items)) if cache else 0):
            try:
                self.handle.append(self._tensors(source.items[place]))
            except KERNEL_FAULTS:
                continue  # its own turn deals with that
            self._numbers[place] = len(self._numbers)

    def _tensors(self, item: Any) -> dict[str, _native.Tensor]:
        return {
            key: path_tensor(value) if type(value) is str else as_tensor(self.pool._handle, value)
            for key, value in self.recipe.inputs(item).items()
        }

    def pick(self, place: int, item: Any) -> int | tuple[int, dict[str, _native.Tensor]]:
        number = self._numbers.get(place)
        return (place, self._tensors(item)) if number is None else number


def _loader_for(pool: Pool, source: Source, batch_size: int, ahead: int) -> _RecipeLoader:
    idle = source.cache.idle if source.cache else []
    while idle:
        loader: _RecipeLoader = idle.pop()
        if loader.pool is pool and loader.recipe.pipeline == source.recipe.pipeline:
            loader.recipe = source.recipe
            return loader
    return _RecipeLoader(pool, source, batch_size, ahead)


@dataclasses.dataclass
class _Part:
    """The items of one batch that one loader has."""

    places: list[int] = dataclasses.field(default_factory=list)  # in the batch
    items: list[Any] = dataclasses.field(default_factory=list)
    picks: list[Any] = dataclasses.field(default_factory=list)
    rows: _native.Batch | None = None


@dataclasses.dataclass
class _Batch:
    number: int
    indices: Any
    parts: dict[_RecipeLoader, _Part] = dataclasses.field(default_factory=dict)
    waiting: list[_RecipeLoader] = dataclasses.field(default_factory=list)
    fault: Exception | None = None  # for which the dataset's own code makes it
    error: Exception | None = None
    is_call: bool = False


@dataclasses.dataclass(frozen=True)
class _Finisher:
    """The second stage. It takes samples, each with the number of its `finish`, or else indices."""

    fetch: MapFetcher
    finishes: Sequence[Callable[[Any], Any] | None]

    def __call__(self, samples: list[tuple[int, Any]] | None, indices: Any) -> Any:
        if samples is None:
            return self.fetch(indices)
        done = [sample if (f := self.finishes[n]) is None else f(sample) for n, sample in samples]
        return self.fetch.collate_fn(done if self.fetch.is_batched else done[0])


class KernelFeed:
    def __init__(self, known: KnownDataset, batch_size: int, options: Options) -> None:
        self._known, self._options = known, options
        self._pool = shared_pool(options.num_workers)
        # Kernels run on all lanes. With fewer workers than those, the library decides.
        ahead = options.ahead if options.num_workers >= self._pool.workers else 0
        loaders: dict[Cache | Recipe, _RecipeLoader] = {}
        for source in known.sources:
            if (owner := source.cache or source.recipe) not in loaders:
                loaders[owner] = _loader_for(self._pool, source, batch_size, ahead)
        self._owners, self._loaders = loaders, list(loaders.values())
        collate_fn = for_workers(options.collate_fn) if options.num_workers else options.collate_fn
        self._finisher = _Finisher(
            MapFetcher(options.dataset, options.is_batched, collate_fn),
            [loader.recipe.finish for loader in self._loaders],
        )
        self._workers: PythonWorkers | None = None
        self._calls: Calls | None = None
        self._pushed: collections.deque[_Batch] = collections.deque()
        self._made: collections.deque[_Batch] = collections.deque()
        self._has_warned = False
        self._stats: dict[str, Any] | None = None  # once it is closed
        is_plain = len(loaders) == 1 and self._is_collated_by(self._loaders[0].recipe)
        if options.num_workers and (known.python_steps or not is_plain):
            self._start_workers()

    def _is_collated_by(self, recipe: Recipe) -> bool:
        is_default = self._options.collate_fn is recipe.default_collate
        return is_default and self._options.is_batched and recipe.finish is None

    def _start_workers(self) -> Calls:
        options = self._options
        steps = [loader.recipe.pipeline.python_steps for loader in self._loaders]
        self._workers = PythonWorkers(
            self._pool, [*steps, self._finisher], options.num_workers, init=options.start
        )
        for number, loader in enumerate(self._loaders):
            if steps[number]:
                self._workers.serve(loader.handle, number, on_disk=loader.is_on_disk)
        self._calls = Calls(self._pool, self._workers, len(steps), "collate_fn")
        return self._calls

    def begin(self, epoch: Epoch) -> None:
        self._drop_work()
        self._epoch, self._batches = epoch, enumerate(epoch.indices)
        for number, loader in enumerate(self._loaders):
            numbers = f"{epoch.seed} {epoch.number} {number}".encode()
            loader.handle.set_epoch(int.from_bytes(hashlib.blake2b(numbers).digest()[:7], "little"))

    def _drop_work(self) -> None:
        self._pushed.clear()
        self._made.clear()
        if self._calls is not None:
            self._calls.clear()

    # ---- The kernels ----

    def fill(self) -> None:
        while self._has_room() and (given := next(self._batches, None)):
            batch = _Batch(*given)
            try:
                self._push(batch)
            except (*KERNEL_FAULTS, LookupError, TypeError) as fault:
                batch.fault = fault
            self._pushed.append(batch)

    def _has_room(self) -> bool:
        if self._pushed and not self._pushed[-1].waiting:  # no loader counts such a batch
            return len(self._pushed) < self._options.ahead
        return all(loader.handle.wanted() for loader in self._loaders)

    def _push(self, batch: _Batch) -> None:
        indices = batch.indices if self._options.is_batched else [batch.indices]
        for place, index in enumerate(indices):
            source, own = self._known.find(index)
            loader = self._owners[source.cache or source.recipe]
            part = batch.parts.get(loader) or batch.parts.setdefault(loader, _Part())
            part.places.append(place)
            part.items.append(item := source.items[own])
            part.picks.append(loader.pick(own, item))
        if not batch.parts:
            raise InvalidError("the batch is empty")
        for loader, part in batch.parts.items():
            loader.handle.push(part.picks)
            part.picks.clear()
            batch.waiting.append(loader)

    def _advance(self, seconds: float) -> bool:
        """Moves the oldest batch on to the second stage, if its rows come in that time."""
        batch = self._pushed[0]
        while batch.waiting:
            loader = batch.waiting[-1]
            try:
                if (rows := loader.handle.next(math.ceil(seconds * 1000))) is False:
                    return False
                batch.parts[loader].rows = rows
            except Exception as error:
                if isinstance(error, KERNEL_FAULTS):
                    batch.fault = error
                else:
                    batch.error = error
            batch.waiting.pop()
        self._made.append(self._pushed.popleft())
        if self._options.num_workers and batch.error is None and not self._is_whole(batch):
            self._call(batch)
        return True

    def _is_whole(self, batch: _Batch) -> bool:
        if batch.fault is not None or len(batch.parts) > 1:
            return False
        return self._is_collated_by(next(iter(batch.parts)).recipe)

    # ---- Python ----

    def _samples(self, batch: _Batch) -> list[tuple[int, Any]] | None:
        if batch.fault is not None:
            return None
        samples: dict[int, tuple[int, Any]] = {}
        for loader, part in batch.parts.items():
            assert part.rows is not None
            made = loader.recipe.samples(part.rows, part.items)
            number = self._loaders.index(loader)
            samples |= {place: (number, s) for place, s in zip(part.places, made, strict=True)}
        return [samples[place] for place in range(len(samples))]

    def _call(self, batch: _Batch) -> None:
        calls = self._start_workers() if self._calls is None else self._calls
        try:
            seed = self._epoch.seed, self._epoch.number, batch.number
            calls.put(self._samples(batch), batch.indices, seed=seed)
            batch.is_call = True
        except Exception as error:
            batch.error = error
        batch.parts.clear()

    def _finish_here(self, batch: _Batch) -> Any:
        if self._is_whole(batch):
            ((loader, part),) = batch.parts.items()
            assert part.rows is not None
            try:
                return loader.recipe.batch(part.rows, part.items)
            except InvalidError:  # the usual collation says why, in its own way
                samples = loader.recipe.samples(part.rows, part.items)
            return self._options.collate_fn(samples)
        return self._finisher(self._samples(batch), batch.indices)

    # ---- Delivery ----

    def take(self, timeout: float | None) -> Any:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self._made:
            if not self._pushed:
                return END
            left = max(deadline - time.monotonic(), 0)
            if not self._advance(min(left, WAIT_SLICE_SECONDS)) and left == 0:
                raise WaitTimeoutError("no batch is ready")
        self._pool._warn(stacklevel=6)
        batch = self._made[0]
        if batch.is_call:
            result = self._take_call(None if timeout is None else deadline - time.monotonic())
        elif self._made.popleft().error is not None:
            raise batch.error  # type: ignore[misc]
        else:
            result = self._finish_here(batch)
        if isinstance(batch.fault, KERNEL_FAULTS) and not self._has_warned:
            self._has_warned = True
            message = f"the dataset's own code makes each batch that corelane cannot: {batch.fault}"
            warnings.warn(message, PoolWarning, stacklevel=5)
        return result

    def _take_call(self, timeout: float | None) -> Any:
        assert self._calls is not None
        while self._pushed and self._calls.has_room(self._options.ahead):
            if len(self._made) > self._options.ahead or not self._advance(0):
                break
            self.fill()
        count = len(self._calls)
        try:
            return self._calls.get(None if timeout is None else max(timeout, 0.0))[1]
        finally:
            if len(self._calls) < count:
                self._made.popleft()

    def awaited(self) -> str:
        return items_text((self._made or self._pushed)[0].indices)

    def stats(self) -> dict[str, Any]:
        """The first loader's, with the steps of all."""
        if self._stats is not None:
            return self._stats
        reports = [json.loads(loader.handle.stats()) for loader in self._loaders]
        if self._calls is not None:
            reports.append(self._calls.stats())
        steps = sorted((s for r in reports for s in r["steps"]), key=lambda s: -s["seconds"])
        stats: dict[str, Any] = reports[0] | {"steps": steps}
        stats["retries"] = sum(report["retries"] for report in reports)
        return stats

    def close(self) -> None:
        self._drop_work()
        try:
            self._stats = self.stats()
        except ClosedError:  # this is a forked child, or the coordinator has gone
            return
        for owner, loader in self._owners.items():
            if isinstance(owner, Cache) and owner.folder is None:
                loader.handle.set_epoch(loader.handle.epoch() + 1)  # which drops its work ahead
                owner.idle.append(loader)
            else:
                loader.handle.close()
        self._owners, self._loaders = {}, []
        if self._workers is not None:
            self._workers.close()
