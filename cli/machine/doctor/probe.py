"""Describes this interpreter's NumPy and PyTorch as JSON, on descriptor 3.

`corelane doctor --python` carries this text and runs it in the user's Python, 3.8 or later.
"""

from __future__ import annotations

import collections
import ctypes
import glob
import importlib
import importlib.util
import json
import multiprocessing
import os
import platform
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

SIDE = 1024
SECONDS = 0.4
THREAD_VARIABLES = ["OMP", "OPENBLAS", "MKL", "BLIS"]


def mappings() -> list[tuple[int, int, str]]:
    with open("/proc/self/maps", errors="replace") as file:
        rows = re.findall(r"^(\w+)-(\w+) .*? (/.*)$", file.read(), re.MULTILINE)
    return [(int(start, 16), int(end, 16), path) for start, end, path in rows]


def loaded(pattern: str) -> list[str]:
    return sorted({path for _, _, path in mappings() if re.match(pattern, os.path.basename(path))})


def symbol(library: ctypes.CDLL, *names: str) -> Any:
    """Looks in the library and in what it links. Wheels put affixes on their OpenBLAS's names."""
    for name in names:
        for form in ("{}", "{}64_", "scipy_{}", "scipy_{}64_"):
            if hasattr(library, form.format(name)):
                return getattr(library, form.format(name))
    return None


def file_of(function: Any) -> str:
    address = ctypes.cast(function, ctypes.c_void_p).value or 0
    return next((path for start, end, path in mappings() if start <= address < end), "unknown")


def text_from(function: Any) -> str:
    function.restype = ctypes.c_char_p
    return str(function().decode(errors="replace"))


def describe_blas(blas_user: str, lapack_user: str) -> dict[str, str]:
    """The arguments are patterns for the files that call each."""
    blas = dict.fromkeys(["name", "version", "threading", "kernel", "path"], "unknown")
    for path in loaded(lapack_user)[:1]:
        blas["lapack_path"] = file_of(symbol(ctypes.CDLL(path), "dgesv_", "dgetrf_"))
    for path in loaded(blas_user)[:1]:
        library = ctypes.CDLL(path)
        gemm = symbol(library, "cblas_sgemm", "sgemm_")
        blas.update(path=file_of(gemm), name=os.path.basename(file_of(gemm)))
        if config := symbol(library, "openblas_get_config"):
            blas.update(
                name="OpenBLAS",
                version=text_from(config).split()[1],
                kernel=text_from(symbol(library, "openblas_get_corename")),
                threading=["serial", "pthread", "openmp"][
                    symbol(library, "openblas_get_parallel")()
                ],
            )
        elif version := symbol(library, "MKL_Get_Version_String", "mkl_serv_get_version_string"):
            text = ctypes.create_string_buffer(256)
            version(text, len(text))
            found = re.search(r"Version ([\d.]+)", text.value.decode(errors="replace"))
            blas.update(name="MKL", version=found[1] if found else "unknown")
    return blas


def thread_ticks() -> collections.Counter[str]:
    ticks: collections.Counter[str] = collections.Counter()
    for path in glob.glob("/proc/self/task/*/stat"):
        try:
            with open(path) as file:
                ticks[path] = sum(map(int, file.read().rpartition(")")[2].split()[11:13]))
        except OSError:
            continue  # The thread has ended.
    return ticks


def time_matmul(module: Any) -> tuple[float, int]:
    """The best GFLOP/s, and how many threads took a real part in it."""
    matrix = module.ones((SIDE, SIDE), dtype=module.float32)
    module.matmul(matrix, matrix)
    before, times = thread_ticks(), [0.0]
    while sum(times) < SECONDS:
        start = time.perf_counter()
        module.matmul(matrix, matrix)
        times.append(time.perf_counter() - start)
    spent = thread_ticks() - before
    busy = sum(ticks * 5 >= max(spent.values()) for ticks in spent.values())
    return 2 * SIDE**3 / min(times[1:]) / 1e9, busy


def numpy_on_one_thread() -> float:
    """For a fresh process: NumPy has no call that sets its threads."""
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in THREAD_VARIABLES})
    return time_matmul(importlib.import_module("numpy"))[0]


def check_results(module: Any) -> dict[str, bool]:
    side = 200
    ramp = module.arange(side, dtype=module.float64)
    ones = module.ones((side, side), dtype=module.float64)
    product = module.matmul(ones * ramp, ones)
    results = {"matmul": bool((product == side * (side - 1) // 2).all())}
    try:
        # (J + I) x = ramp + sum(ramp) has the solution x = ramp.
        solution = module.linalg.solve(ones + module.eye(side), ramp + ramp.sum())
        results["lapack"] = bool(abs(solution - ramp).max() < 1e-6)
    except RuntimeError:
        results["lapack"] = False
    return results


def describe(module: Any, blas_user: str, lapack_user: str) -> dict[str, Any]:
    facts: dict[str, Any] = {"version": str(module.__version__), **check_results(module)}
    facts["gflops"], facts["busy_threads"] = time_matmul(module)
    return {**facts, "blas": describe_blas(blas_user, lapack_user)}


def describe_numpy() -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fresh:
        one_core = fresh.submit(numpy_on_one_thread).result()
    numpy = importlib.import_module("numpy")
    return {**describe(numpy, "_multiarray_umath", "_umath_linalg"), "one_core_gflops": one_core}


def describe_torch() -> dict[str, Any]:
    torch = importlib.import_module("torch")
    facts = describe(torch, "libtorch_cpu", "libtorch_cpu")
    torch.set_num_threads(1)
    return {**facts, "one_core_gflops": time_matmul(torch)[0]}


def main() -> None:
    if not os.path.exists("/proc/self/maps"):
        sys.exit("this check needs Linux's /proc")
    # With -c the working folder comes first, and a source tree there is not the installed package.
    sys.path = [folder for folder in sys.path if folder]
    answer: dict[str, Any] = {"version": platform.python_version()}
    for name, probe in ("numpy", describe_numpy), ("torch", describe_torch):
        try:
            answer[name] = probe() if importlib.util.find_spec(name) else None
        except Exception as error:  # A broken installation can raise anything.
            answer[name] = {"error": f"{type(error).__name__}: {error}"}
    answer["openmp_runtimes"] = loaded(r"lib(gomp|omp|iomp5)[-.]")
    with os.fdopen(3, "w") as file:
        json.dump(answer, file)


if __name__ == "__main__":
    main()
