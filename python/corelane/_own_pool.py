"""The pool that a DataLoader opens for itself."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from typing import Any

from . import _native, _os, _ranks
from ._pool import Pool
from ._values import whole


class OwnPool(Pool):
    """A Pool that takes its cores and budget at its first use, since a rank may be known late.

    It is open from the start, to check a pipeline and to hold a loader's arrays. If the rank has
    changed by its first use, it is opened anew, and each loader then brings its items over.
    """

    def __init__(
        self,
        workers: int | None = None,
        threads_per_worker: int | None = None,
        *,
        is_at_most: bool = False,
        **options: Any,
    ) -> None:
        """With `is_at_most`, there are fewer `workers` if there are not cores for all."""
        self._arguments = workers, threads_per_worker, options
        self._is_at_most = is_at_most
        self._lock = threading.RLock()
        self._is_settled = self._is_held = False
        self._settled_as: tuple[int, int] | None = None
        self._process = os.getpid()
        self._open(circumstances())

    def _open(self, now: object) -> None:
        workers, threads, options = self._arguments
        if self._is_at_most and workers is not None and workers > 1:
            plan = _native.plan(whole("threads_per_worker", threads or 1, 1), _ranks.for_cores())
            workers = min(workers, len(json.loads(plan)["workers"]))
        with self.unsettled():
            super().__init__(workers, threads, **options)
        self._opened_in = now

    @property
    def _handle(self) -> _native.Pool:
        """Every call on a Pool goes through this. In a forked child, the handle refuses it."""
        if not self._is_settled and self._process == os.getpid():
            with self._lock:
                if not (self._is_settled or self._is_held):
                    self._settle()
        return self._current

    @_handle.setter
    def _handle(self, handle: _native.Pool) -> None:
        self._current = handle

    def _settle(self) -> None:
        earlier, now = self._current, circumstances()
        if now != self._opened_in:
            self._open(now)
            earlier.close()
        self._is_settled, self._settled_as = True, _world_rank()

    @contextlib.contextmanager
    def unsettled(self) -> Iterator[None]:
        """This thread's calls meanwhile do not count as a use."""
        with self._lock:
            was_held, self._is_held = self._is_held, True
            try:
                yield
            finally:
                self._is_held = was_held

    def close(self) -> None:
        self._is_settled = True
        super().close()

    def __repr__(self) -> str:
        with self.unsettled():
            return super().__repr__()


def _world_rank() -> tuple[int, int]:
    return _ranks.completed(_ranks.for_items())[:2]


def circumstances() -> object:
    """What a launcher may change in a running process, and a pool's cores depend on."""
    found = _ranks.completed(_ranks.for_cores())
    share = (found.local_rank, found.local_world_size) if found.local_world_size > 1 else None
    return share, _os.allowed_cpus()


def unsettled(pool: Pool) -> contextlib.AbstractContextManager[None]:
    """OwnPool.unsettled, for any pool."""
    return pool.unsettled() if isinstance(pool, OwnPool) else contextlib.nullcontext()


def may_suit_this_rank(pool: Pool) -> bool:
    """False if it took its cores and budget before this process had the rank that it has now."""
    return isinstance(pool, OwnPool) and pool._settled_as in (None, _world_rank())
