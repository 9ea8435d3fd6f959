"""The part of a pool that its futures and its Python workers use."""

from __future__ import annotations

import enum
import warnings
import weakref
from typing import Any, ClassVar

from . import _native
from ._errors import PoolWarning


class Report(enum.IntEnum):
    """corelane_report"""

    PLAN = 1
    OPERATIONS = 2
    WORKER = 3
    COUNTERS = 4
    STATUS = 5


class PoolBase:
    """Every one of these is a corelane.Pool."""

    _all: ClassVar[weakref.WeakSet[PoolBase]] = weakref.WeakSet()  # a template disowns them
    _handle: _native.Pool
    _python_groups: Any = None  # see `PythonGroups.of`

    def _warn(self, stacklevel: int = 4) -> None:
        while (text := self._handle.warning()) is not None:
            warnings.warn(text, PoolWarning, stacklevel)
