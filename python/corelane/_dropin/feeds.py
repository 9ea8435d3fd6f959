"""Where a drop-in loader's batches come from when its dataset runs as Python."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from torch.utils.data import _DatasetKind

from .._calls import Calls
from .._errors import CrashedError
from .._python_group import PythonWorkers
from .._shared_pool import shared_pool
from .workers import IterableFetcher, MapFetcher, WorkerStart, for_workers, items_text

END: Any = object()


@dataclasses.dataclass(frozen=True)
class Options:
    """A loader's attributes, as they were when its pass began."""

    dataset: Any
    is_batched: bool
    drop_last: bool
    collate_fn: Callable[[Any], Any]
    num_workers: int
    ahead: int  # batches in Python workers
    in_order: bool
    start: WorkerStart


@dataclasses.dataclass(frozen=True)
class Epoch:
    indices: Iterator[Any]
    seed: int
    number: int  # which differs between the ranks, and between passes with one seed
    shared_seed: int | None  # of a DataPipe


class Feed(Protocol):
    def begin(self, epoch: Epoch) -> None:
        """Drops the work ahead. It does not read the sampler."""

    def fill(self) -> None:
        """Reads the sampler, and starts as much work as may be ahead."""

    def take(self, timeout: float | None) -> Any:
        """The next batch or END. After WaitTimeoutError, that batch is still the next."""

    def awaited(self) -> str:
        """What `take` waits for."""

    def stats(self) -> dict[str, Any]: ...

    def close(self) -> None:
        """Only `stats` works afterwards."""


class _CallFeed:
    def __init__(self, options: Options, fetcher: Any, *, stateful: bool) -> None:
        count, self._options = options.num_workers, options
        pool = shared_pool(count)
        self._workers = PythonWorkers(pool, [fetcher], count, init=options.start, stateful=stateful)
        self._calls = Calls(pool, self._workers, 0, type(options.dataset).__name__)

    def stats(self) -> dict[str, Any]:
        return self._calls.stats()

    def close(self) -> None:
        self._calls.clear()
        self._workers.close()


class MapFeed(_CallFeed):
    """Each batch is one job, for whichever worker is free, and is seeded by its place."""

    def __init__(self, options: Options) -> None:
        fetcher = MapFetcher(options.dataset, options.is_batched, for_workers(options.collate_fn))
        super().__init__(options, fetcher, stateful=False)
        self._awaited: dict[int, Any] = {}

    def begin(self, epoch: Epoch) -> None:
        self._calls.clear()
        self._awaited.clear()
        self._epoch, self._batches = epoch, enumerate(epoch.indices)

    def fill(self) -> None:
        while self._calls.has_room(self._options.ahead) and (batch := next(self._batches, None)):
            number, indices = batch
            self._calls.put(
                indices, seed=(self._epoch.seed, self._epoch.number, number), tag=number
            )
            self._awaited[number] = indices

    def take(self, timeout: float | None) -> Any:
        if not self._calls:
            return END
        try:
            return self._calls.get(timeout, self._options.in_order)[1]
        finally:
            if len(self._calls) < len(self._awaited):
                self._awaited.pop(self._calls.last_tag, None)

    def awaited(self) -> str:
        return items_text(next(iter(self._awaited.values())))


class IterableFeed(_CallFeed):
    """Each worker goes through its own copy of the dataset, and they deliver in turn."""

    def __init__(self, options: Options) -> None:
        collate_fn = for_workers(options.collate_fn)

        def create(dataset: Any) -> Any:
            return _DatasetKind.create_fetcher(
                _DatasetKind.Iterable, dataset, options.is_batched, collate_fn, options.drop_last
            )

        super().__init__(options, IterableFetcher(create, options.dataset), stateful=True)

    def begin(self, epoch: Epoch) -> None:
        self._calls.clear()
        self._epoch, count = epoch, self._options.num_workers
        self._turns = collections.deque(turn % count for turn in range(self._options.ahead))
        self._ended: set[int] = set()

    def fill(self) -> None:
        epoch = self._epoch
        while self._turns and self._calls.has_room(self._options.ahead):
            if (worker := self._turns.popleft()) not in self._ended:
                arguments = epoch.number, epoch.shared_seed, next(epoch.indices)
                self._calls.put(*arguments, worker=worker, tag=worker)

    def take(self, timeout: float | None) -> Any:
        while count := len(self._calls):
            try:
                worker, batches = self._calls.get(timeout, self._options.in_order)
            except CrashedError as error:
                error.add_note("An iterable dataset has state, so its work is not tried again.")
                raise
            finally:
                if len(self._calls) < count:
                    self._turns.append(self._calls.last_tag)
            if batches:
                return batches[0]
            self._ended.add(worker)
            self.fill()
        return END

    def awaited(self) -> str:
        return f"the next batch of {type(self._options.dataset).__name__}"
