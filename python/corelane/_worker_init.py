"""Cores and thread budgets for the workers of PyTorch's own DataLoader."""

import ctypes
import dataclasses
import functools
import json
import os
import sys
import warnings
from collections.abc import Callable

from . import _native, _os, _ranks
from ._errors import PoolWarning
from ._values import whole

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
_OMP_PAUSE_SOFT = 1


@dataclasses.dataclass(frozen=True)
class _WorkerInit:
    lanes: list[tuple[list[int], int]]  # each one's CPUs (none if not pinned) and threads
    then: Callable[[int], object] | None

    def __call__(self, worker_id: int) -> None:
        cpus, threads = self.lanes[worker_id % len(self.lanes)]
        if worker_id == len(self.lanes):
            message = f"there are cores for {len(self.lanes)} workers, so further ones share them"
            warnings.warn(message, PoolWarning, stacklevel=2)
        if cpus:
            _bind(cpus)
        limit_threads(threads)
        # MONAI's DataLoader seeds its transforms in the function that this one replaces.
        if (monai := sys.modules.get("monai.data.utils")) is not None:
            monai.worker_init_fn(worker_id)
        if self.then is not None:
            self.then(worker_id)


def _bind(cpus: list[int]) -> None:
    try:
        _os.pin_process(cpus)
    except OSError as error:
        warnings.warn(f"cannot bind a worker to CPUs {cpus}: {error}", PoolWarning, stacklevel=3)


def limit_threads(threads: int) -> None:
    """The variables reach the libraries that load later, and the calls those already loaded."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    for library in _loaded_libraries(r"lib(?:scipy_)?openblas"):
        for prefix in "openblas", "scipy_openblas":
            for name in f"{prefix}_set_num_threads", f"{prefix}_set_num_threads64_":
                if hasattr(library, name):
                    library[name](threads)
    for library in _loaded_libraries("libmkl_rt"):
        library.MKL_Set_Num_Threads(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(threads)
    if sitk := sys.modules.get("SimpleITK"):
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)


def _loaded_libraries(name: str) -> list[ctypes.CDLL]:
    return [ctypes.CDLL(path) for path in _os.loaded_libraries(name)]


def end_openmp_threads() -> None:
    for library in _loaded_libraries("libgomp"):
        if hasattr(library, "omp_pause_resource_all"):
            library.omp_pause_resource_all(_OMP_PAUSE_SOFT)


@functools.cache
def _make_forks_safe_for_openmp() -> None:
    """A fork's child waits for ever for GNU OpenMP's threads, unless the parent ends them first.

    The parent starts as many again when it next needs them.
    """
    os.register_at_fork(before=end_openmp_threads)


def worker_init(
    threads_per_worker: int = 1, *, then: Callable[[int], object] | None = None
) -> Callable[[int], None]:
    """A `worker_init_fn` that gives each stock DataLoader worker its own cores and thread budget.

    The cores are those that a Pool would use, so ranks on one host get different ones. `then` is
    your own `worker_init_fn`, if you have one. This process's cores and settings do not change.
    """
    threads = whole("threads_per_worker", threads_per_worker, 1)
    plan = json.loads(_native.plan(threads, _ranks.for_cores()))
    for text in plan["warnings"]:
        warnings.warn(text, PoolWarning, stacklevel=2)
    if threads > 1:
        _make_forks_safe_for_openmp()
    return _WorkerInit([(lane["cpus"], lane["threads"]) for lane in plan["workers"]], then)
