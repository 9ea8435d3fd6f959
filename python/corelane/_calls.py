"""Calls of one function in Python workers, made ahead and taken in turn, as a dataset's batches."""

from __future__ import annotations

import collections
import dataclasses
import math
import time
from typing import Any

from . import _native
from ._errors import WaitTimeoutError
from ._failures import from_status
from ._packing import unpack
from ._pool import Pool
from ._python_group import Arguments, PythonWorkers
from ._python_worker import Program, ProgramKind
from ._steps import shortened
from ._values import WAIT_SLICE_SECONDS, limit_ms

_AHEAD_SHARE = 4  # of the budget, as for any loader
_WAITING_SHARE = 0.1


@dataclasses.dataclass(slots=True, eq=False)
class _Call:
    tag: Any
    job: _native.Job | None
    result: Any = None  # packed, once there is no job


class Calls:
    """Calls of `workers`' function number `function`. `timeout` limits each attempt."""

    def __init__(
        self,
        pool: Pool,
        workers: PythonWorkers,
        function: int,
        name: str,
        timeout: float | None = None,
    ) -> None:
        self._pool, self._workers, self._name = pool, workers, shortened(name)
        self._programs = [
            Program(ProgramKind.CALL, function, self._name, is_seeded).encoded()
            for is_seeded in (False, True)
        ]
        self._timeout_ms = limit_ms(timeout) if timeout else 0
        self._calls: collections.deque[_Call] = collections.deque()
        self._max_bytes = self._pool.status()["memory"]["budget_bytes"] // _AHEAD_SHARE
        self._last_bytes = 0
        self.last_tag: Any = None
        """Of the call that `get` last returned or raised for."""
        self._count = self._retries = 0
        self._first = self._waited = self._looped = self._worked = self._delivered = 0.0

    def __len__(self) -> int:
        return len(self._calls)

    def has_room(self, limit: int) -> bool:
        """Are there fewer than `limit`, and would one more stay within their share of memory?"""
        count = len(self._calls)
        return count == 0 or (count < limit and (count + 1) * self._last_bytes <= self._max_bytes)

    def put(
        self,
        *args: Any,
        worker: int | None = None,
        seed: tuple[int, int, int] | None = None,
        tag: Any = None,
    ) -> None:
        """Calls that name one `worker` run in order. With no `seed`, random states stay."""
        workers = self._workers
        inputs = Arguments(self._pool, args, {})
        program = self._programs[seed is not None]
        work = workers.work(program, self._name, pinned=worker, jobs=inputs.jobs)
        job = workers._handle.submit(
            None, inputs.tensors, {}, None, 0, self._timeout_ms, *(seed or (0, 0, 0)), True, work
        )
        self._calls.append(_Call(tag, job))

    def get(self, timeout: float | None = None, in_order: bool = True) -> tuple[Any, Any]:
        """The tag and result of the oldest call, or of any that has ended; or its exception."""
        began = time.monotonic()
        deadline = began + (math.inf if timeout is None else timeout)
        left = WAIT_SLICE_SECONDS if timeout is None else min(timeout, WAIT_SLICE_SECONDS)
        while (call := self._wait(left, in_order)) is None:
            if (left := min(deadline - time.monotonic(), WAIT_SLICE_SECONDS)) <= 0:
                raise WaitTimeoutError(f"{self._name} has given no result after {timeout} s")
            self._give_way()
        self._calls.remove(call)
        self.last_tag = call.tag
        self._pool._warn(stacklevel=3)
        if call.job is not None and (failure := call.job.wait(0.0)):
            raise from_status(*failure)
        result = unpack(self._take(call))
        self._count_wait(began)
        return call.tag, result

    def _wait(self, seconds: float, in_order: bool) -> _Call | None:
        first = self._calls[0]
        if in_order:
            return first if first.job is None or first.job.wait(seconds) is not False else None
        for may_wait in True, False:
            for call in self._calls:
                if call.job is None or call.job.wait(0.0) is not False:
                    return call
            if may_wait:
                self._workers._handle.next(math.ceil(seconds * 1000))
        return None

    def _take(self, call: _Call) -> Any:
        """The packed result of a call that ended well."""
        if call.job is not None and (stats := call.job.stats()):
            _, seconds, self._last_bytes, _, attempts, _, _ = stats
            self._worked += seconds
            self._retries += attempts - 1
            call.result, call.job = call.job.outputs()[0][2], None
        return call.result

    def _give_way(self) -> None:
        """Later results must not keep the awaited one from its memory. They may not be repeatable,
        so they move to the heap instead of being dropped."""
        ended = [call for call in self._calls if call.job and call.job.wait(0.0) is None]
        if ended and any(c["waiting_for_memory"] for c in self._pool.status()["clients"]):
            for call in ended:
                call.result = bytearray(self._take(call))

    def clear(self) -> None:
        """Drops the calls that have not been taken. Stateful workers still finish theirs."""
        while self._calls:
            job = self._calls.pop().job
            if job is not None and not self._workers.stateful:
                job.cancel()
        self._delivered = 0.0

    def _count_wait(self, began: float) -> None:
        now = time.monotonic()
        if self._count == 0:
            self._first = now - began
        else:
            self._waited += now - began
            self._looped += now - (self._delivered or began)
        self._count, self._delivered = self._count + 1, now

    def stats(self) -> dict[str, Any]:
        """As a DataLoader's, but that only the caller knows how many items a call makes."""
        share = self._waited / self._looped if self._looped else 0.0
        name = self._name if self._count else None
        summary = (
            f"The loop waits for data {share:.0%} of the time; "
            f"{name} takes 100% of the workers' time, in Python."
        )
        return {
            "summary": summary if name else "No batch has been delivered yet.",
            "is_waiting": share > _WAITING_SHARE,
            "wait_seconds": self._waited,
            "loop_seconds": self._looped,
            "first_batch_seconds": self._first,
            "slowest_step": name,
            "worth_replacing": name,
            "steps": [{"name": name, "seconds": self._worked, "python": True}] if name else [],
            "batches": self._count,
            "items": None,
            "retries": self._retries,
            "skipped": 0,
            "errors": [],
            "cache": None,
        }
