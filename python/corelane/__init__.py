"""Tensor jobs on a pool of pinned worker processes.

with corelane.Pool() as pool:
    scan = pool.load("ct.nii.gz")
    big = pool.submit("zoom", scan, zoom=1.5, mode="linear", keep_size=False)
    pool.save(big, "big.nii.gz")
"""

from . import _native
from ._array import Array
from ._batch import Batch
from ._errors import (
    BusyError,
    CancelledError,
    ClosedError,
    CrashedError,
    DataError,
    Error,
    FileError,
    FormatError,
    InvalidError,
    JobTimeoutError,
    NoMemoryError,
    PoolWarning,
    ResourceError,
    WaitTimeoutError,
)
from ._future import Future, JobStats
from ._inputs import File
from ._loader import DataLoader
from ._nnunet import load_nnunet_datalist
from ._pipeline import Pipeline
from ._pool import Pool
from ._steps import PythonStep, cacheable
from ._worker_init import worker_init

__version__ = _native.version

__all__ = [
    "Array",
    "Batch",
    "BusyError",
    "CancelledError",
    "ClosedError",
    "CrashedError",
    "DataError",
    "DataLoader",
    "Error",
    "File",
    "FileError",
    "FormatError",
    "Future",
    "InvalidError",
    "JobStats",
    "JobTimeoutError",
    "NoMemoryError",
    "Pipeline",
    "Pool",
    "PoolWarning",
    "PythonStep",
    "ResourceError",
    "WaitTimeoutError",
    "cacheable",
    "load_nnunet_datalist",
    "worker_init",
]

# Tracebacks and pickles use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
