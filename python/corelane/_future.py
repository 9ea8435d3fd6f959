"""A submitted job and its results."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

from . import _native
from ._errors import CancelledError, Error, InvalidError, WaitTimeoutError
from ._failures import from_status
from ._pool_base import PoolBase
from ._results import Patches, ResultForm, by_patch, shaped
from ._samples import RESULT_KEY
from ._values import quoted, wait_seconds
from ._views import Change, ChangeKind, change, indexing, viewed


class JobStats(NamedTuple):
    """How a job ran."""

    queue_seconds: float
    """From the coordinator's receipt to the start on a worker."""
    run_seconds: float
    """From the first part's start to the last part's end."""
    output_bytes: int
    scratch_bytes: int
    attempts: int
    parts: int
    """More than 1 if the job was split over workers."""
    worker: int
    """Where the first part ran; -1 if nowhere."""


class Future:
    """A job's result to come. It can be another job's input at once.

    Dropping it does not cancel the job. It holds the result's memory while it is referenced.
    """

    __slots__ = ("__weakref__", "_changes", "_form", "_job", "_key", "_patches", "_pool", "_texts")

    def __init__(
        self,
        pool: PoolBase,
        job: _native.Job,
        form: ResultForm,
        key: str | None = None,
        texts: dict[str, Any] | None = None,
        changes: tuple[Change, ...] = (),
    ) -> None:
        self._pool = pool
        self._job = job
        self._form = form
        self._key = key
        self._texts = texts  # under plain keys
        self._changes = changes  # of its view
        self._patches: Patches | None = None

    def result(self, timeout: float | None = None) -> Any:
        """Waits for the job, and returns its outputs as arrays over shared memory, or raises.

        An operation gives an array, or a named tuple if it has several outputs. A sample gives a
        dict. Where a step cuts patches, the result is a list with one of those for each patch.
        A function gives what it returned.
        """
        error = self.exception(timeout)
        if error is not None:
            try:
                raise error
            finally:
                del error  # or this frame and the traceback would keep each other alive
        if self._patches is None:
            self._patches = by_patch(self._job.outputs())
        return viewed(shaped(self._patches, self._form, self._key, self._texts), self._changes)

    def exception(self, timeout: float | None = None) -> Exception | None:
        """Waits for the job, and returns why it failed, or None."""
        ending = self._job.wait(wait_seconds(timeout))
        self._pool._warn()
        if ending is False:
            raise WaitTimeoutError(f"the job has not ended after {timeout} s")
        return None if ending is None else from_status(*ending)

    def done(self) -> bool:
        """Has the job ended, well or not?"""
        return self._job.poll() is not None

    def cancel(self) -> bool:
        """Ends the job and its dependants, unless it ends first. Returns whether it was stopped."""
        self._job.cancel()
        return isinstance(self.exception(), CancelledError)

    def cancelled(self) -> bool:
        return self.done() and isinstance(self.exception(), CancelledError)

    def stats(self, timeout: float | None = None) -> JobStats:
        """Waits for the job, and says how it ran."""
        error = self.exception(timeout)
        stats = self._job.stats()
        if stats is None:
            raise error or Error("the job has no statistics")
        return JobStats(*stats)

    def __getitem__(self, key: Any) -> Future:
        """The future of one output, `solved["lu"]`, or of a view of it, `product[:64, ::2]`.

        A view takes numbers, slices, None and `...`, as in NumPy, and is never a copy.
        """
        if not isinstance(key, str):
            return self._view(*indexing(key))
        if self._changes:
            raise InvalidError(f"a view has no output {quoted(key)}; name the output first")
        return Future(self._pool, self._job, self._form, key, self._texts)

    def __iter__(self) -> NoReturn:
        raise InvalidError("a Future cannot be unpacked or iterated; its result() can")

    def reshape(self, *shape: Any) -> Future:
        """The future of a view with this shape. It fails where NumPy would make a copy."""
        return self._view(change(ChangeKind.RESHAPE, shape))

    def transpose(self, *axes: Any) -> Future:
        """The future of a view with its axes in this order, or reversed."""
        return self._view(change(ChangeKind.TRANSPOSE, axes))

    def swapaxes(self, axis1: int, axis2: int) -> Future:
        return self._view(change(ChangeKind.SWAP_AXES, (axis1, axis2)))

    @property
    def T(self) -> Future:
        return self.transpose()

    def _view(self, *changes: Change) -> Future:
        if self._is_whole_sample():
            raise InvalidError('this Future is a whole sample; take a view of future["image"]')
        changes = self._changes + changes
        return Future(self._pool, self._job, self._form, self._key, self._texts, changes)

    def __reduce__(self) -> tuple[Any, ...]:
        raise InvalidError("a Future cannot be copied or pickled; its result() can")

    def __repr__(self) -> str:
        state = {None: "pending", False: "failed", True: "finished"}[self._job.poll()]
        return f"<corelane.Future {state}>"

    def _is_whole_sample(self) -> bool:
        return self._form is ResultForm.SAMPLE and self._key is None

    def _tensor(self, pool: _native.Pool | None) -> _native.Tensor:
        if pool is not self._pool._handle:
            raise InvalidError("this Future belongs to another pool; pass its result() instead")
        if self._texts and self._key in self._texts:
            raise InvalidError(f"{quoted(self._key)} is text, not an array; pass its result()")
        is_whole_result = self._form is ResultForm.ARGUMENTS and self._key is None
        return self._job.output(RESULT_KEY if is_whole_result else self._key, self._changes)
