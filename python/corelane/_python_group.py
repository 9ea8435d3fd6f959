"""A group of Python workers, as the host sees it, and the calls that it sends them."""

from __future__ import annotations

import itertools
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native, _os, _template
from ._array import DTYPE_CODES, Array
from ._errors import InvalidError, PoolWarning
from ._fingerprint import fingerprint
from ._future import Future
from ._inputs import File, as_tensor
from ._packing import LARGE_BYTES, Packed, Reduction
from ._pipeline import Pipeline
from ._pool_base import PoolBase, Report
from ._python_worker import Program, ProgramKind, lent_array, lent_result
from ._results import ResultForm
from ._samples import OBJECTS_KEY
from ._steps import PythonStep, name_of
from ._values import INT32_MAX, MAX_AXES, whole

_MAX_WORKERS = 1024
# Of a job's 256 inputs, these many may be arrays and futures. Further arrays are copied.
_MAX_LENT_ARRAYS = 126
_MAX_FUTURES = 128


def _end(handle: _native.Pool, group: int, template: int, host: int) -> None:
    if os.getpid() == host:
        handle.close_group(group)
        _template.expect_end(template)


def _kept_on_disk(steps: Sequence[PythonStep]) -> tuple[int, bytes]:
    """How many of their pipeline's steps a folder may keep, and a digest of those callables."""
    digest = b""
    for step in itertools.takewhile(lambda step: step.cacheable, steps):
        try:
            digest += fingerprint(step.function)
        except Exception as error:
            message = (
                f"the cache folder keeps only the steps before {step.name}, since a change to that "
                f"step could go unnoticed: {error}"
            )
            warnings.warn(message, PoolWarning, stacklevel=4)
            return step.index or 0, digest
    return INT32_MAX, digest


class PythonWorkers:
    """Workers in the pool's lanes, which have `functions` and all they reach as those are now.

    `init(worker_id)` runs in each before its first job. If they are `stateful`, no job is tried
    twice and no worker is replaced.
    """

    def __init__(
        self,
        pool: PoolBase,
        functions: Sequence[Any],
        count: int | None = None,
        *,
        init: Callable[[int], object] | None = None,
        stateful: bool = False,
    ) -> None:
        self.stateful, self._handle = stateful, pool._handle
        lanes, threads = self._handle.size()
        self.count = lanes if count is None else whole("Python workers", count, 1, _MAX_WORKERS)
        self._functions = list(functions)
        task = _template.Task(self._functions, init, stateful, threads // lanes, threads > lanes)
        self.template, socket = _template.fork(task, list(pool._all))
        try:
            with socket:
                self.group = self._handle.open_group(socket.fileno(), self.count, stateful)
                if _os.LOSES_SOCKETS_IN_FLIGHT:
                    self._handle.report(Report.STATUS)  # answered once the socket has arrived
        except BaseException:
            _template.expect_end(self.template)
            raise
        self._end = weakref.finalize(
            self, _end, self._handle, self.group, self.template, os.getpid()
        )
        PythonGroups.of(pool).groups.add(self)

    def close(self) -> None:
        """Cancels their jobs and ends them, without waiting for that."""
        self._end()

    def is_lost(self) -> bool:
        """Has their template been killed? Only new workers can then go on."""
        return not _os.child_is_running(self.template)

    def serve(self, loader: _native.Loader, function: int, *, on_disk: bool) -> None:
        """Has them run the loader's Python steps, which are that one of their functions."""
        steps = self._functions[function]
        count, digest = _kept_on_disk(steps) if on_disk else (INT32_MAX, b"")
        program = Program(ProgramKind.STEPS, function, steps[0].name).encoded()
        loader.use(self.group, self.count, program, count, digest)

    def work(
        self,
        program: bytes,
        title: str = "",
        *,
        pinned: int | None = None,
        sent: _native.Tensor | None = None,
        jobs: Sequence[_native.Job] = (),
    ) -> tuple[Any, ...]:
        """The last argument of _native.Pool.submit."""
        worker = 0 if pinned is None else whole("worker", pinned, 0, self.count - 1) + 1
        return self.group, worker, int(self.stateful), program, sent, title, list(jobs)


class Arguments:
    """A call's arguments as a job's inputs: futures and large or shared arrays go by reference."""

    def __init__(
        self,
        pool: PoolBase,
        args: Sequence[Any],
        named: Mapping[str, Any],
        *,
        by_value: bool = False,
    ) -> None:
        self._pool = pool
        self.tensors: dict[str, _native.Tensor] = {}
        self.jobs: list[_native.Job] = []
        packed = Packed((args, named), self._lend, by_value=by_value)
        self.tensors[OBJECTS_KEY] = as_tensor(None, packed.as_array())

    def _copy(self, tensor: _native.Tensor) -> Future:
        """A job with no steps, which reads the file or the array."""
        inputs = {"image": tensor}
        job = self._pool._handle.submit(Pipeline()._handle, inputs, {}, None, 0, 0, 0, 0, 0, True)
        return Future(self._pool, job, ResultForm.LONE_VALUE)

    def _lend_array(self, array: Any) -> Reduction | None:
        if array.dtype not in DTYPE_CODES or array.ndim > MAX_AXES:
            return None
        tensor = as_tensor(self._pool._handle, array)
        if not tensor.is_in_place() and array.nbytes < LARGE_BYTES:
            return None
        if len(self.tensors) < _MAX_LENT_ARRAYS:
            self.tensors[str(len(self.tensors))] = tensor
            return lent_array, (len(self.tensors) - 1, type(array) is np.ndarray)
        if tensor.is_in_place():  # it is copied now, so earlier jobs must have written it
            self._copy(tensor).result()
        return None

    def _lend(self, value: Any) -> Reduction | None:
        kind = type(value)
        if kind is Array or kind is np.ndarray:
            return self._lend_array(value)
        if kind is File:
            value = self._copy(value._tensor())
        elif kind is not Future:
            return None
        if value._pool is not self._pool:
            raise InvalidError("this Future belongs to another pool; pass its result() instead")
        if len(self.jobs) == _MAX_FUTURES:
            raise InvalidError(f"a function takes at most {_MAX_FUTURES} futures and files")
        self.jobs.append(value._job)
        place = len(self.jobs) - 1
        return lent_result, (place, value._form, value._key, value._texts, value._changes)


class PythonGroups:
    """A pool's groups of Python workers, and the one for the callables that it is given."""

    def __init__(self) -> None:
        self.groups: weakref.WeakSet[PythonWorkers] = weakref.WeakSet()
        self._lock = threading.Lock()
        self._own: PythonWorkers | None = None
        self._inherited: Any = None  # the first callable, if that does not pickle

    @classmethod
    def of(cls, pool: PoolBase) -> PythonGroups:
        groups: PythonGroups | None = pool._python_groups
        return groups or vars(pool).setdefault("_python_groups", cls())

    def call(
        self, pool: PoolBase, function: Any, args: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[dict[str, _native.Tensor], tuple[Any, ...]]:
        """The inputs and the work of a job that calls the function."""
        inputs = Arguments(pool, args, named, by_value=True)
        return inputs.tensors, self._work(
            pool, ProgramKind.FUNCTION, function, name_of(function), inputs.jobs
        )

    def steps(self, pool: PoolBase, steps: Sequence[PythonStep]) -> tuple[Any, ...]:
        return self._work(pool, ProgramKind.STEPS, steps, steps[0].name)

    def _work(
        self,
        pool: PoolBase,
        kind: ProgramKind,
        function: Any,
        name: str,
        jobs: Sequence[_native.Job] = (),
    ) -> tuple[Any, ...]:
        """The callable travels as it is now. The first use forks the workers."""
        with self._lock:
            if self._own is not None and self._own.is_lost():
                self._own = self._inherited = None
            sent = None if function is self._inherited else self._pickled(function, name)
            if self._own is None:
                inherited = function if sent is None else None
                self._own = PythonWorkers(pool, [inherited])
                self._inherited = inherited
            own = self._own
        program = Program(kind, 0 if sent is None else None, name).encoded()
        return own.work(program, name, sent=sent, jobs=jobs)

    def _pickled(self, function: Any, name: str) -> _native.Tensor | None:
        try:
            import cloudpickle

            return as_tensor(None, np.frombuffer(cloudpickle.dumps(function), np.uint8))
        except Exception as error:
            if self._own is None:
                return None
            raise InvalidError(
                f"cannot send {name} to the pool's Python workers, which have started already: "
                f"{error}. Only the first callable that a pool is given need not pickle"
            ) from error

    def close(self) -> None:
        for group in list(self.groups):
            group.close()
        _template.await_ends()
