"""What the machine can do at best: move bytes, and multiply and add."""

import functools
from typing import NamedTuple

from . import native

# Far beyond any cache.
MEMORY_BYTES = 512 << 20


class Work(NamedTuple):
    """The least that any program must do for a row."""

    read_bytes: int = 0
    written_bytes: int = 0
    flops: float = 0  # in float32


@functools.cache
def write_seconds(size: int, cores: int) -> float:
    return native.call("limit_write_seconds", size, cores)


@functools.cache
def read_seconds(size: int, cores: int) -> float:
    return native.call("limit_read_seconds", size, cores)


@functools.cache
def peak_flops(cores: int) -> float:
    return native.call("limit_flops", cores)


def least_time(work: Work, cores: int) -> tuple[float, str]:
    """The time under the tightest limit, and its name.

    Bytes are timed at the row's own size, so a row that fits a cache is held to that cache's speed.
    """
    return max(
        (work.written_bytes and write_seconds(work.written_bytes, cores), "writing"),
        (work.read_bytes and read_seconds(work.read_bytes, cores), "reading"),
        (work.flops and work.flops / peak_flops(cores), "peak FMA"),
    )


def summary(cores: int) -> dict[str, str]:
    return {
        "Cores": str(cores),
        "Writing memory": f"{MEMORY_BYTES / write_seconds(MEMORY_BYTES, cores) / 1e9:.1f} GB/s",
        "Reading memory": f"{MEMORY_BYTES / read_seconds(MEMORY_BYTES, cores) / 1e9:.1f} GB/s",
        "Peak FMA, float32": f"{peak_flops(cores) / 1e9:.0f} GFLOP/s",
    }
