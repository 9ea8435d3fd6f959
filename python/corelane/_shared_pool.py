"""The one pool of a process's drop-in loaders and Composes, which so share its cores."""

from __future__ import annotations

import os
import threading

from . import _os
from ._errors import ClosedError
from ._own_pool import circumstances
from ._pool import Pool


class _Shared:
    def __init__(self, is_forked: bool) -> None:
        self.is_forked = is_forked
        self.lock = threading.Lock()
        self.pool: Pool | None = None
        self.opened_in: object = None


_shared = _Shared(is_forked=False)


def _leave_to_the_parent() -> None:
    global _shared
    _shared = _Shared(is_forked=True)


os.register_at_fork(after_in_child=_leave_to_the_parent)


def is_forked_child() -> bool:
    """Such a process is most likely some loader's worker, and one core is all that it has."""
    return _shared.is_forked


def shared_pool(num_workers: int = 0) -> Pool:
    """It is opened anew once this process has become a rank, or has lost its coordinator.

    An earlier one ends with its last user. A core is left to the trainer, unless the first user
    asks for as many workers as there are CPUs.
    """
    with _shared.lock:
        now = circumstances()
        if _shared.pool is None or now != _shared.opened_in or not _is_open(_shared.pool):
            _shared.pool = Pool(spare_cores=int(num_workers < len(_os.allowed_cpus())))
            _shared.opened_in = now
        return _shared.pool


def _is_open(pool: Pool) -> bool:
    try:
        pool.status()
    except ClosedError:
        return False
    return True
