"""The benchmarks' C parts: see bench.h."""

import contextlib
import ctypes
import functools
import os
import pathlib
from collections.abc import Iterable
from typing import Any

import numpy as np

BUILD = pathlib.Path(__file__).resolve().parents[2] / "build"


@functools.cache
def _library(name: str) -> ctypes.CDLL:
    # Without deep binding, OpenBLAS's calls to itself would reach the MKL that PyTorch loads.
    return ctypes.CDLL(BUILD / f"tests/bench/lib{name}.so", os.RTLD_NOW | os.RTLD_DEEPBIND)


def call(name: str, *args: Any, returns: Any = ctypes.c_double, library: str = "bench") -> Any:
    """Calls a function of bench.h. Integers go as int64_t, and arrays as pointers."""

    def convert(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        if isinstance(value, str):
            return value.encode()
        return ctypes.c_int64(value) if isinstance(value, int) else value

    function = getattr(_library(library), name)
    function.restype = returns
    return function(*map(convert, args))


class Session(contextlib.AbstractContextManager["Session"]):
    """A pool that c_api.c opens and drives, with copies of `inputs` in its shared memory."""

    def __init__(self, workers: int, threads: int, inputs: Iterable[np.ndarray] = ()) -> None:
        self._handle = ctypes.c_void_p(
            call("session_open", workers, threads, returns=ctypes.c_void_p)
        )
        for values in inputs:
            shape = np.array(values.shape, np.int64)
            call("session_add_input", self._handle, values, values.ndim, shape, returns=None)

    def __exit__(self, *exception: object) -> None:
        call("session_close", self._handle, returns=None)

    def run(self, job: str, *args: Any) -> float:
        """The seconds that session_JOB reports."""
        return call(f"session_{job}", self._handle, *args)
