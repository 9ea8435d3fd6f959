"""The pool: its workers, its shared memory and the jobs sent to it."""

from __future__ import annotations

import array as packed
import collections
import json
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import numpy.typing as npt

from . import _native, _ranks
from ._array import Array, array_over, marked
from ._errors import ClosedError, InvalidError, WaitTimeoutError
from ._folders import folders_with_files
from ._future import Future
from ._inputs import (
    File,
    as_destination,
    as_numpy,
    as_tensor,
    dtype_code,
    marks_of,
    split_item,
    with_channels_first,
)
from ._pipeline import Pipeline
from ._pool_base import PoolBase, Report
from ._results import ResultForm
from ._text import texts_of
from ._values import (
    INT32_MAX,
    PATH_TYPES,
    UINT64_MAX,
    WAIT_SLICE_SECONDS,
    Path,
    absolute_path,
    byte_count,
    count_or_default,
    limit_ms,
    path_bytes,
    plain_params,
    quoted,
    wait_seconds,
    whole,
)

if TYPE_CHECKING:
    from ._python_group import PythonGroups

# These take their arrays as one list too, as in NumPy.
_JOINS = frozenset({"concatenate", "stack"})


class Pool(PoolBase):
    """Worker processes, each pinned to its own cores. Use it in a `with` block, or `close` it.

    Every option has a good default: one single-threaded worker for each core that this process may
    use, and half of the memory. docs/python.md lists them. A pool is safe to use from any thread.
    """

    def __init__(
        self,
        workers: int | None = None,
        threads_per_worker: int | None = None,
        *,
        cores: int | None = None,
        spare_cores: int = 0,
        cpus: str | Iterable[int] | None = None,
        share: tuple[int, int] | None = None,
        memory: int | float | str | None = None,
        queue_limit: int | None = None,
        max_attempts: int | None = None,
        plugins: Path | Iterable[Path] = (),
        trace: Path | None = None,
        socket: Path | None = None,
        oversubscribe: bool = False,
        profile: Path | None = None,
    ) -> None:
        if cpus is not None and not isinstance(cpus, str):
            if not isinstance(cpus, Iterable):
                raise InvalidError(
                    f'cpus must be a list or text such as "0-3"; is it cores={cpus}?'
                )
            cpus = ",".join(str(whole("each of cpus", cpu)) for cpu in cpus)
        if cpus == "":
            raise InvalidError("cpus is empty")
        if share is not None and not (isinstance(share, tuple | list) and len(share) == 2):
            raise InvalidError(f"share must be a pair (index, count), not {quoted(share)}")
        if isinstance(plugins, PATH_TYPES):
            plugins = [plugins]
        self._handle = _native.Pool(
            workers=count_or_default("workers", workers),
            threads_per_worker=count_or_default("threads_per_worker", threads_per_worker),
            cores=count_or_default("cores", cores),
            spare_cores=whole("spare_cores", spare_cores),
            cpus=cpus,
            share_index=0 if share is None else whole("share's index", share[0]),
            share_count=0 if share is None else whole("share's count", share[1], 1),
            memory=byte_count("memory", memory),
            queue_limit=count_or_default("queue_limit", queue_limit),
            max_attempts=count_or_default("max_attempts", max_attempts),
            plugins=[path_bytes(plugin) for plugin in plugins],
            trace=None if trace is None else path_bytes(trace),
            socket=None if socket is None else path_bytes(socket),
            oversubscribe=oversubscribe,
            profile=None if profile is None else path_bytes(profile),
            rank=_ranks.Rank() if share else _ranks.for_cores(),
        )
        self._all.add(self)
        self._warn(stacklevel=3)

    def close(self) -> None:
        """Cancels unfinished jobs and ends the workers. Arrays stay valid."""
        try:
            self._warn(stacklevel=3)
        finally:
            if self._python_groups is not None:
                self._python.close()
            self._handle.close()

    @property
    def _python(self) -> PythonGroups:
        """Programs with no Python step do not wait for its import."""
        from ._python_group import PythonGroups

        return PythonGroups.of(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise InvalidError("a Pool cannot be copied or pickled; open one in each process")

    def __repr__(self) -> str:
        try:
            return f"<corelane.Pool workers={self.workers} threads={self.threads}>"
        except ClosedError:
            return "<corelane.Pool closed>"

    # ---- Arrays ----

    def empty(
        self,
        shape: int | Sequence[int],
        dtype: npt.DTypeLike = np.float32,
        *,
        affine: npt.ArrayLike | None = None,
        label: bool = False,
    ) -> Array:
        """An array in shared memory, for you to fill. It must not change while a job reads it."""
        lengths = [whole("a length", n, 0, 2**63 - 1) for n in np.atleast_1d(shape).tolist()]
        code = dtype_code(np.dtype(dtype).newbyteorder("="))
        array = array_over(self._handle.allocate(code, packed.array("q", lengths).tobytes()))
        assert array is not None
        array.affine, array.label = affine, label
        return array

    def array(
        self,
        values: Any,
        dtype: npt.DTypeLike | None = None,
        *,
        affine: npt.ArrayLike | None = None,
        label: bool | None = None,
    ) -> Array:
        """A copy of `values` in shared memory. By default it keeps their affine and label mark."""
        source = as_numpy(values)
        own_affine, space, own_label = marks_of(values)
        array = self.empty(
            source.shape,
            source.dtype if dtype is None else dtype,
            affine=own_affine if affine is None else affine,
            label=own_label if label is None else label,
        )
        array._space = space
        np.copyto(array, source, casting="unsafe")
        return array

    def load(self, path: Path | Sequence[Path], *, label: bool = False, **params: Any) -> Array:
        """Reads a file, with its affine. Several paths stack as channels."""
        array: Array = self.submit(Pipeline(), File(path, label=label, **params)).result()
        return array

    def list_series(self, folder: Path) -> list[dict[str, Any]]:
        """The DICOM series that have pixels, in a folder and below it. Each has the `path` that
        loads it, and its `uid`, `number`, `modality`, `description`, `files`, `frames`, `columns`
        and `rows`."""
        parents = folders_with_files(os.fsdecode(path_bytes(folder)))
        found = [(each, self.submit("list_series", folder=absolute_path(each))) for each in parents]
        return [
            {"path": os.path.join(parent, name) if name else parent, **entry}
            for parent, listing in found
            for entry in json.loads(bytes(listing.result()))
            if (name := entry.pop("name")) is not None
        ]

    def save(
        self, values: Any, path: Path, *, affine: npt.ArrayLike | None = None, **params: Any
    ) -> None:
        """Writes an array or a future's result, with its affine. The file is whole or absent."""
        destination = File(path, **params)
        if affine is not None:
            values = values.result() if isinstance(values, Future) else values
            values = marked(as_numpy(values), affine, *marks_of(values)[1:])
        self.submit(Pipeline(), values, out=destination).result()

    # ---- Jobs ----

    def submit(
        self,
        work: str | Pipeline | Callable[..., Any],
        /,
        *inputs: Any,
        out: Any = None,
        priority: int = 0,
        timeout: float | None = None,
        seed: int = 0,
        epoch: int = 0,
        sample_index: int = 0,
        block: bool = True,
        **params: Any,
    ) -> Future:
        """Starts an operation on its inputs, or a pipeline on one sample (a dict, or one input).

        An input is an array, a tensor, a number, a path or a future. Shared arrays and their views
        are read in place, and must not change until the job ends; others are copied now.
        `out` is a shared array or a path for the first output, or a dict of them by name.
        Higher `priority` runs first. `timeout` limits each attempt, in seconds. Random steps draw
        from (seed, epoch, sample_index). Without `block`, a full queue raises BusyError.

        A callable runs in a Python worker, as `work(*inputs, **params)`, with each future among
        those replaced by its result.
        """
        handle = self._handle
        what: str | _native.Pipeline | None
        python: tuple[tuple[Any, ...], ...] = ()
        tensors: list[_native.Tensor] | dict[str, _native.Tensor]
        texts = None
        if isinstance(work, str):
            what, form = work, ResultForm.OPERANDS
            if work in _JOINS and len(inputs) == 1 and isinstance(inputs[0], list | tuple):
                inputs = tuple(inputs[0])
            tensors = [as_tensor(handle, value) for value in inputs]
        elif callable(work):
            if out is not None:
                raise InvalidError("a function has no `out`; pass its future to Pool.save")
            tensors, call = self._python.call(self, work, inputs, params)
            what, form, params, python = None, ResultForm.ARGUMENTS, {}, (call,)
        else:
            sample, form = _sample_for(work, inputs, params)
            what = work._handle
            if work._stated_channels:
                sample = with_channels_first(sample, work._stated_channels)
            if steps := work.python_steps:
                sample = split_item(sample, work._plain, work._taken)
                python = (self._python.steps(self, steps),)
            elif work._plain and (texts := texts_of(sample, work._plain)):
                sample = {key: value for key, value in sample.items() if key not in texts}
            tensors = {key: as_tensor(handle, value) for key, value in sample.items()}
        destinations = None
        if out is not None:
            named = out if isinstance(out, Mapping) else {None: out}
            destinations = {key: as_destination(handle, value) for key, value in named.items()}
        job = handle.submit(
            what,
            tensors,
            params and plain_params(params),
            destinations,
            priority and whole("priority", priority, -INT32_MAX),
            0 if timeout is None else limit_ms(timeout),
            seed and whole("seed", seed, 0, UINT64_MAX),
            epoch and whole("epoch", epoch, 0, UINT64_MAX),
            sample_index and whole("sample_index", sample_index, 0, UINT64_MAX),
            block,
            *python,
        )
        return Future(self, job, form, None, texts)

    def map(
        self, work: str | Pipeline | Callable[..., Any], /, *inputs: Iterable[Any], **options: Any
    ) -> Iterator[Any]:
        """Yields `work`'s result for each item, in order, and keeps the workers busy meanwhile.

        Give one iterable for each input. `options` are submit's; `sample_index` counts the items.
        """
        ahead = 2 * self.workers
        running: collections.deque[Future] = collections.deque()
        try:
            for index, items in enumerate(zip(*inputs, strict=True)):
                running.append(self.submit(work, *items, sample_index=index, **options))
                if len(running) > ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future._job.cancel()

    def as_completed(
        self, futures: Iterable[Future], timeout: float | None = None
    ) -> Iterator[Future]:
        """Yields each of this pool's `futures` when its job ends, within `timeout` seconds."""
        deadline = math.inf if timeout is None else time.monotonic() + wait_seconds(timeout)
        waiting: dict[int, list[Future]] = {}
        for future in dict.fromkeys(futures):
            if future._pool is not self:
                raise InvalidError("as_completed was given a Future of another pool")
            waiting.setdefault(future._job.id(), []).append(future)
        ended = None
        while waiting:
            if ended is None:
                # The pool names a job only once, and not after somebody has waited for it.
                for job in [job for job, group in waiting.items() if group[0].done()]:
                    yield from waiting.pop(job)
                if waiting and time.monotonic() >= deadline:
                    raise WaitTimeoutError(f"{len(waiting)} jobs have not ended after {timeout} s")
            else:
                yield from waiting.pop(ended, ())
            if waiting:
                left = min(max(deadline - time.monotonic(), 0.0), WAIT_SLICE_SECONDS)
                ended = self._handle.next(math.ceil(left * 1000))

    # ---- Reports ----

    @property
    def workers(self) -> int:
        return self._handle.size()[0]

    @property
    def threads(self) -> int:
        """Compute threads in all the workers together."""
        return self._handle.size()[1]

    def plan(self) -> Any:
        """Each worker's CPUs and threads, as `corelane plan --json` prints them."""
        return self._report(Report.PLAN)

    def operations(self) -> Any:
        """Every operation, with its parameters and help."""
        return self._report(Report.OPERATIONS)

    def worker_info(self) -> Any:
        """The workers' instruction set and BLAS."""
        return self._report(Report.WORKER)

    def counters(self) -> Any:
        """Time, queue wait, bytes and retries by step, and each worker's use, so far."""
        return self._report(Report.COUNTERS)

    def status(self) -> Any:
        """The coordinator now: lanes, clients, queues and memory."""
        return self._report(Report.STATUS)

    def _report(self, report: int) -> Any:
        return json.loads(self._handle.report(report))


def _sample_for(
    work: object, inputs: tuple[Any, ...], params: dict[str, Any]
) -> tuple[Mapping[str, Any], ResultForm]:
    if not isinstance(work, Pipeline):
        raise InvalidError(
            f"submit takes an operation's name, a Pipeline or a callable, not {quoted(work)}"
        )
    if params:
        raise InvalidError(f"{next(iter(params))} is not an option; a step holds its parameters")
    if len(inputs) != 1:
        raise InvalidError(f"a pipeline takes one sample, not {len(inputs)} inputs; use a dict")
    if isinstance(inputs[0], Mapping):
        return inputs[0], ResultForm.SAMPLE
    if isinstance(inputs[0], Future) and inputs[0]._is_whole_sample():
        raise InvalidError(
            'this Future is a whole sample; pass {"image": future["image"], ...} or its result()'
        )
    return {"image": inputs[0]}, ResultForm.LONE_VALUE
