"""The template: a fork of the host, which forks the Python workers and reaps them.

So the user's code and data are loaded once and never pickled, and a worker that dies is replaced by
one in the same state. The template ends when the coordinator closes its socket.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import multiprocessing
import os
import selectors
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from . import _native
from ._errors import ClosedError, ResourceError
from ._pool_base import PoolBase
from ._python_worker import Stopped, Worker
from ._worker_init import end_openmp_threads, limit_threads

# Longer than the coordinator gives the workers to end by themselves.
_END_SECONDS = 3.0

_ending: set[int] = set()  # templates that have been told to end, and are not reaped yet
os.register_at_fork(after_in_child=_ending.clear)


class Task(NamedTuple):
    """What the workers are for."""

    functions: Sequence[Any]
    init: Callable[[int], object] | None
    stateful: bool
    threads: int  # of most lanes
    has_wide_lanes: bool


# ---- In the host ----


def fork(task: Task, pools: list[PoolBase]) -> tuple[int, socket.socket]:
    """The template's id, and the coordinator's end of its socket. It disowns the `pools`."""
    _reap_ended()
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    if task.has_wide_lanes:
        end_openmp_threads()
    # An exception from a signal's handler would send the child back into the user's program.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        ours, its = socket.socketpair()
        with its:
            if (pid := os.fork()) == 0:
                _become_template(its, ours, task, pools, mask)
    except OSError as error:
        raise ResourceError(f"cannot fork a process for Python steps: {error}") from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return pid, ours


def _has_ended(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] != 0
    except ChildProcessError:  # the program has reaped it
        return True


def _reap_ended() -> None:
    _ending.difference_update([pid for pid in list(_ending) if _has_ended(pid)])


def expect_end(pid: int) -> None:
    _ending.add(pid)


def await_ends() -> None:
    """Reaps the templates that have been told to end."""
    deadline, pause = time.monotonic() + _END_SECONDS, 0.0005
    _reap_ended()
    while _ending and time.monotonic() < deadline:
        time.sleep(pause := min(2 * pause, 0.01))
        _reap_ended()
    for pid in list(_ending):
        _ending.discard(pid)
        with contextlib.suppress(ChildProcessError, ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


atexit.register(await_ends)


# ---- In the template ----


def _do_nothing(*_: object) -> None:
    """Unlike SIG_IGN, this does not pass to the programs that a step runs."""


def _stop(*_: object) -> NoReturn:
    """Unwinds, so that locks which the worker shares with other processes are released."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    raise Stopped(128 + signal.SIGTERM)


def _become_template(
    own: socket.socket, other: socket.socket, task: Task, pools: list[PoolBase], mask: Any
) -> NoReturn:
    status = 1
    try:
        other.close()
        gc.freeze()  # or a collection would write to, and so copy, all of the host's objects
        for pool in pools:
            pool._handle.disown()
        limit_threads(task.threads)
        _Template(own.detach(), task, mask).serve()
        status = 0
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(status)


class _Template:
    def __init__(self, descriptor: int, task: Task, mask: Any) -> None:
        self._handle, self._task = _native.Template(descriptor), task
        self._workers: dict[int, Any] = {}
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._selector = selectors.PollSelector()
        self._selector.register(descriptor, selectors.EVENT_READ)
        self._selector.register(self._woken, selectors.EVENT_READ)
        multiprocessing.current_process().daemon = False  # or it could have no children
        # What Ctrl-C and a batch system's signal mean is for the host to decide.
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGCHLD:
            signal.signal(number, _do_nothing)
        signal.set_wakeup_fd(self._waker.fileno(), warn_on_full_buffer=False)
        signal.pthread_sigmask(signal.SIG_SETMASK, set(mask) - {signal.SIGCHLD, signal.SIGTERM})

    def serve(self) -> None:
        while (request := self._handle.next()) is not False:
            if request is not None:
                self._fork(*request)
            elif any(key.fileobj is self._woken for key, _ in self._selector.select()):
                self._woken.recv(4096)
                self._reap()
        for worker in self._workers.values():
            worker.kill()
        for worker in self._workers.values():
            worker.join()

    def _reap(self) -> None:
        for pid, worker in list(self._workers.items()):
            if worker.exitcode is not None:
                self._handle.exited(worker.index, pid, worker.exitcode)
                self._workers.pop(pid).close()

    def _fork(self, index: int, descriptor: int) -> None:
        """multiprocessing gives the child its own connections to the user's managers and queues."""
        if descriptor < 0:
            self._handle.forked(index, 0, "no descriptor was free for its socket")
            return
        process = multiprocessing.get_context("fork").Process
        worker: Any = process(None, self._work, f"corelane-python-{index}", (index, descriptor))
        worker.index = index
        try:
            worker.start()
        except OSError as error:
            self._handle.forked(index, 0, f"cannot fork: {error}")
        else:
            self._workers[worker.pid] = worker
            self._handle.forked(index, worker.pid, "")
        os.close(descriptor)

    def _work(self, index: int, descriptor: int) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, _stop)
        for own in self._handle, self._woken, self._waker:
            own.close()
        task = self._task
        try:
            worker = Worker(descriptor, index, task.functions, task.stateful)
        except ClosedError:  # its group has ended already
            return
        if (threads := worker.handle.threads()) != task.threads:
            limit_threads(threads)
        worker.serve(task.init)
