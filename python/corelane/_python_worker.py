"""A Python worker: it runs the user's callables on the jobs that the coordinator sends."""

from __future__ import annotations

import array as packed
import enum
import functools
import os
import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._array import DTYPE_CODES, array_over
from ._errors import InvalidError
from ._grids import History, Original, Placed, placed, settle
from ._packing import Packed, unpack
from ._remote_errors import describe
from ._results import ResultForm, by_patch, shaped
from ._samples import OBJECTS_KEY, RESULT_KEY, is_array_key, joined, pack_objects
from ._seeding import Seeder
from ._steps import PythonStep
from ._views import Change, viewed

# Further results that find no memory are dropped, and made again when there is some.
_MAX_KEPT_RESULTS = 2
_MAX_SENT_FUNCTIONS = 8  # that stay loaded
_BYTE = DTYPE_CODES[np.dtype(np.uint8)]


class Stopped(SystemExit):
    """Ends the worker. Any other exception only fails its job."""


class ProgramKind(enum.IntEnum):
    STEPS = 0  # a range of a pipeline's steps, on a sample
    FUNCTION = 1  # a call whose arrays may be other jobs' inputs
    CALL = 2  # a call whose result only Python reads


class Program(NamedTuple):
    """What a job runs."""

    kind: int
    function: int | None  # its place among those that the worker inherited; None if it is sent
    name: str
    is_seeded: bool = True

    def encoded(self) -> bytes:
        return pickle.dumps((int(self.kind), *self[1:]))


class _Input(NamedTuple):
    key: str
    source: int
    patch: int
    tensor: _native.Tensor
    path: bytes | None
    original_shape: bytes | None
    original_affine: bytes | None


class _Job(NamedTuple):
    id: int
    program: bytes
    first_step: int
    end_step: int
    seed: int
    epoch: int
    sample: int
    inputs: list[Any]


class _Output(NamedTuple):
    description: tuple[Any, ...]  # as _native.Worker.place takes it
    content: Any


def _shape_bytes(shape: Sequence[int]) -> bytes:
    return packed.array("q", shape).tobytes()


def _packed_output(content: Packed, patch: int = -1) -> _Output:
    shape = _shape_bytes((content.nbytes,))
    return _Output((OBJECTS_KEY, patch, _BYTE, shape, None, 0, False, -1, None), content)


def _array_output(key: str, patch: int, value: Placed) -> _Output:
    array, affine = value.array, None if value.affine is None else value.affine.tobytes()
    view = DTYPE_CODES[array.dtype], _shape_bytes(array.shape), affine, value.space, value.label
    return _Output((key, patch, *view, value.input, value.lost_at), array)


def _write(content: Any, memory: memoryview) -> None:
    if isinstance(content, Packed):
        content.write(memory)
    elif content.size > 0:
        np.ndarray(content.shape, content.dtype, memory)[...] = content


@functools.lru_cache(maxsize=256)
def _program(encoded: bytes) -> Program:
    return Program(*pickle.loads(encoded))


class _Loaded:
    """A callable, or a pipeline's Python steps, with what is needed to seed them."""

    def __init__(self, function: Any) -> None:
        self.function = function

    @functools.cached_property
    def seeder(self) -> Seeder:
        return Seeder(self.function)

    @functools.cached_property
    def steps(self) -> dict[int, tuple[PythonStep, Seeder]]:
        return {step.index: (step, Seeder(step.function)) for step in self.function}


@functools.lru_cache(maxsize=_MAX_SENT_FUNCTIONS)
def _received(pickled: bytes) -> _Loaded:
    return _Loaded(pickle.loads(pickled))


_Patch = tuple[dict[Any, Any], dict[str, Placed]]


class Worker:
    def __init__(self, socket: int, index: int, functions: Sequence[Any], stateful: bool) -> None:
        self.handle, self.index = _native.Worker(socket), index
        self._functions = [_Loaded(function) for function in functions]
        self._is_stateful = stateful
        self._kept: dict[int, tuple[list[_Output], list[tuple[str, int]]]] = {}
        self._start_failure: tuple[bytes, bytes] | None = None
        # Of the job in hand.
        self.step, self.subject = "", ""
        self.inputs: list[_Input] = []
        self.arrays: Mapping[str, Placed] = {}
        self._times: list[tuple[str, int]] = []

    def serve(self, init: Callable[[int], object] | None) -> None:
        global _worker
        _worker = self
        try:
            if init is not None:
                init(self.index)
        except Exception as error:
            self._start_failure = describe(error, f"the start of Python worker {self.index}")
        while self._take_job():
            pass

    def announce(self, step: str, subject: str = "") -> None:
        self.step, self.subject = step, subject
        self.handle.announce(step, subject.encode(errors="backslashreplace"))

    def _take_job(self) -> bool:
        """A job is answered once nothing here refers to its inputs, so that none is copied."""
        job = self.handle.next()
        if not isinstance(job, tuple):
            self._kept.pop(job or 0, None)
            return job is not None
        answer: tuple[bytes, ...] | None = self._start_failure
        try:
            answer = answer or self._deliver(_Job(*job))
        except Stopped:
            raise
        except BaseException as error:
            where = f"{self.step} on {self.subject}" if self.subject else self.step
            answer = describe(error, where)
        job, self.inputs, self.arrays = None, [], {}
        if answer is not None:
            self.handle.answer(*answer)
        return True

    def _deliver(self, job: _Job) -> tuple[()] | None:
        """None if the job found no memory, which has answered it."""
        outputs, times = self._kept.pop(job.id) if job.id in self._kept else self._run(job)
        places = self.handle.place([output.description for output in outputs])
        if places is None:
            if self._is_stateful or len(self._kept) < _MAX_KEPT_RESULTS:
                self._kept[job.id] = outputs, times
            return None
        for output, memory in zip(outputs, places, strict=True):
            _write(output.content, memory)
        for name, ns in times:
            self.handle.time(name, ns)
        return ()

    def _run(self, job: _Job) -> tuple[list[_Output], list[tuple[str, int]]]:
        program = _program(job.program)
        self.announce(program.name)
        self.inputs, self._times = [_Input(*each) for each in job.inputs], []
        if program.function is None:
            loaded = _received(bytes(self.inputs.pop().tensor))
        else:
            loaded = self._functions[program.function]
        if program.kind == ProgramKind.STEPS:
            return self._run_steps(job, loaded), self._times
        return self._run_call(job, program, loaded), self._times

    # ---- Calls ----

    def _run_call(self, job: _Job, program: Program, loaded: _Loaded) -> list[_Output]:
        args, named = unpack(next(each for each in self.inputs if each.key == OBJECTS_KEY).tensor)
        if program.is_seeded:
            loaded.seeder.seed(job.seed, job.epoch, job.sample)
        began = time.perf_counter_ns()
        result = loaded.function(*args, **named)
        self._times.append((program.name, time.perf_counter_ns() - began))
        self.announce(f"the result of {program.name}")
        if program.kind == ProgramKind.CALL:
            return [_packed_output(Packed(result))]
        is_bare = type(result) is not dict
        sample = {RESULT_KEY: result} if is_bare else result
        arrays = {k: p for k, v in sample.items() if is_array_key(k) and (p := placed(v))}
        outputs = [_array_output(key, -1, value) for key, value in arrays.items()]
        return [*outputs, _packed_output(pack_objects(sample, arrays, is_bare=is_bare))]

    # ---- Steps ----

    def _read_patches(self) -> list[_Patch]:
        outputs: dict[int, dict[str, Any]] = {}
        arrays: dict[int, dict[str, Placed]] = {}
        for index, each in enumerate(self.inputs):
            outputs.setdefault(each.patch, {})[each.key] = array = array_over(each.tensor)
            known = arrays.setdefault(each.patch, {})
            if each.key != OBJECTS_KEY and (value := placed(array, index)):
                known[each.key] = value
        patches = [(joined(outputs[patch], restores=True), arrays[patch]) for patch in outputs]
        return patches or [({}, {})]

    def _run_steps(self, job: _Job, loaded: _Loaded) -> list[_Output]:
        patches = self._read_patches()
        is_cut = any(each.patch >= 0 for each in self.inputs)
        for index in range(job.first_step, job.end_step):
            step, seeder = loaded.steps[index]
            self.announce(f"step {index + 1} ({step.name})")
            began, results = time.perf_counter_ns(), []
            for number, (sample, self.arrays) in enumerate(patches):
                seeder.seed(job.seed, job.epoch, job.sample, index, number)
                result = step.function(sample)
                is_cut |= not isinstance(result, Mapping)
                results += [settle(each, self.arrays, step.name) for each in _samples_in(result)]
            patches = results
            self._times.append((step.name, time.perf_counter_ns() - began))
        return _patch_outputs(patches, is_cut)


def _samples_in(result: Any) -> Sequence[Mapping[Any, Any]]:
    samples = result if isinstance(result, list | tuple) else [result]
    for sample in samples or [result]:
        if not isinstance(sample, Mapping):
            what = "an empty list" if not samples else type(sample).__name__
            raise InvalidError(f"a step must return a dict or a list of dicts, not {what}")
    return samples


def _patch_outputs(patches: list[_Patch], is_cut: bool) -> list[_Output]:
    outputs, keys = [], patches[0][1].keys()
    for number, (sample, arrays) in enumerate(patches):
        if arrays.keys() != keys:
            raise InvalidError(
                f"patch 0 has the arrays {sorted(keys)}, but patch {number} has {sorted(arrays)}"
            )
        patch = number if is_cut else -1
        outputs += [_array_output(key, patch, arrays[key]) for key in keys]
        outputs.append(_packed_output(pack_objects(sample, arrays), patch))
    return outputs


# ---- For the code that a worker runs ----

_worker: Worker | None = None


def worker_id() -> int | None:
    """This Python worker's number in its group, or None in any other process."""
    return None if _worker is None else _worker.index


def announce(subject: str | int) -> None:
    """Names what the call is working on, for an exception, a crash or a timeout."""
    if _worker is not None:
        _worker.announce(_worker.step, f"item {subject}" if type(subject) is int else str(subject))


def arrays_in_hand() -> Mapping[str, Placed]:
    """In a step: the arrays of its sample."""
    return {} if _worker is None else _worker.arrays


def history(array: Placed) -> History:
    """In a step: what is known of the past of one of those."""
    if _worker is None or array.input < 0:
        return History(array.affine)
    own, way_back = _worker.inputs[array.input], _worker.handle.way_back(array.input)
    path = None if own.path is None else os.fsdecode(own.path)
    original = Original(own.original_affine, own.original_shape)
    return History(array.affine, way_back, own.patch, path, array.lost_at, original)


def restart(key: str) -> None:
    """In a step: its result under that key is a new array, with no past to go back to."""
    if _worker is not None:
        _worker.arrays = {name: array for name, array in _worker.arrays.items() if name != key}


def lent_array(place: int, is_plain: bool) -> Any:
    """An argument that came as one of the job's tensors."""
    assert _worker is not None
    array = array_over(_worker.inputs[place].tensor)
    return np.asarray(array) if is_plain else array


def lent_result(
    place: int,
    form: ResultForm,
    key: str | None,
    texts: dict[str, Any] | None,
    changes: tuple[Change, ...],
) -> Any:
    """An argument that was a Future. The jobs follow the packed arguments among the inputs."""
    assert _worker is not None
    first = next(each.source for each in _worker.inputs if each.key == OBJECTS_KEY) + 1
    own = (each for each in _worker.inputs if each.source == first + place)
    patches = by_patch((each.key, each.patch, each.tensor) for each in own)
    return viewed(shaped(patches, form, key, texts), changes)
