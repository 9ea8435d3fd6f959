"""What the package asks of Linux in particular: the Python side of proto/os.h."""

import contextlib
import os
import pathlib
import re


def allowed_cpus() -> set[int]:
    return os.sched_getaffinity(0)


def pin_process(cpus: list[int]) -> None:
    """Keeps every thread of this process on those CPUs, or raises OSError."""
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cpus)


def loaded_libraries(name: str) -> set[str]:
    """The paths of the loaded shared libraries whose file names start with this pattern."""
    maps = os.fsdecode(pathlib.Path("/proc/self/maps").read_bytes())
    ends = re.finditer(rf"/{name}[^/\n]*\.so[.\d]*$", maps, re.MULTILINE)
    return {maps[maps.index("/", maps.rfind("\n", 0, end.start()) + 1) : end.end()] for end in ends}
