"""What the package asks of the operating system, where systems differ: Python's proto/os.h."""

import contextlib
import ctypes
import itertools
import os
import pathlib
import re
import sys

_IS_LINUX = sys.platform == "linux"
# macOS may shut down a socket that its sender closes before the receiver has it.
LOSES_SOCKETS_IN_FLIGHT = not _IS_LINUX


def allowed_cpus() -> set[int]:
    return os.sched_getaffinity(0) if _IS_LINUX else set(range(os.cpu_count() or 1))


def pin_process(cpus: list[int]) -> None:
    """Keeps every thread of this process on those CPUs, or raises OSError.

    The CPUs come from a plan, and the portable back end's plans have none.
    """
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cpus)


def child_is_running(pid: int) -> bool:
    """Leaves a child that has ended unreaped, except on macOS before Python 3.13."""
    try:
        if hasattr(os, "waitid"):
            return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
        return os.waitpid(pid, os.WNOHANG)[0] == 0
    except ChildProcessError:
        return False


def loaded_libraries(name: str) -> set[str]:
    """The paths of the loaded shared libraries whose file names start with this pattern."""
    if not _IS_LINUX:
        return {path for path in _dyld_images() if re.match(name, os.path.basename(path))}
    maps = os.fsdecode(pathlib.Path("/proc/self/maps").read_bytes())
    ends = re.finditer(rf"/{name}[^/\n]*\.so[.\d]*$", maps, re.MULTILINE)
    return {maps[maps.index("/", maps.rfind("\n", 0, end.start()) + 1) : end.end()] for end in ends}


def _dyld_images() -> list[str]:
    name_of = ctypes.CDLL(None)._dyld_get_image_name
    name_of.restype = ctypes.c_char_p
    names = itertools.takewhile(bool, map(name_of, itertools.count()))
    return [os.fsdecode(name) for name in names]
