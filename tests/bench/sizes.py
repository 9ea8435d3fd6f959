"""Odd sizes, and AVX2 alone.

Measured as the kernels are. The AVX2 rows cap corelane with `CORELANE_ISA=avx2` and leave the peers
as they are; they differ from the kernels' own rows only on a processor with AVX-512.
"""

import platform
from collections.abc import Callable
from functools import partial

import corelane

from . import workloads
from .measure import Bench, environment
from .workloads import Workload

CORES = ("one",)

ODD_BATCHES = {3: 100_000, 5: 50_000, 7: 30_000, 23: 3000, 33: 1500}
DOT_BATCHES = {3: 300_000, 8: 100_000, 32: 30_000, 128: 10_000}
AVX2_WORKLOADS = {
    "zoom": partial(workloads.zoom_up, "linear"),
    "bmm_4x4": partial(workloads.bmm, 100_000, 4),
    "bmm_16x16": partial(workloads.bmm, 10_000, 16),
    "bmm_64x64": partial(workloads.bmm, 1000, 64),
    "solve_4x4": partial(workloads.solve, 100_000, 4, 6),
    "solve_16x16": partial(workloads.solve, 10_000, 16, 4),
    "solve_64x64": partial(workloads.solve, 1000, 64, 8),
    "solve_2000x2000": partial(workloads.solve, 1, 2000, 16),
}


def measure(make: Callable[[], Workload], bench: Bench, suffix: str = "") -> None:
    workload = make()
    with corelane.Pool(1, bench.cores) as pool:
        name, ours = workload.name + suffix, workload.on(pool)
        bench.compare(name, ours, workload.peers, workload.check, work=workload.work)


def with_avx2(make: Callable[[], Workload], bench: Bench) -> None:
    if platform.machine() == "x86_64":
        with environment(CORELANE_ISA="avx2"):
            measure(make, bench, ", AVX2")


ROWS = {
    **{
        f"bmm_{n}x{n}": partial(measure, partial(workloads.bmm, batch, n))
        for n, batch in ODD_BATCHES.items()
    },
    "bmm_columns": partial(measure, partial(workloads.bmm_by_columns, 4, 1000)),
    **{
        f"bmm_dots_{n}": partial(measure, partial(workloads.dots, batch, n))
        for n, batch in DOT_BATCHES.items()
    },
    **{
        f"solve_{n}x{n}": partial(measure, partial(workloads.solve, batch, n, 4))
        for n, batch in ODD_BATCHES.items()
    },
    **{f"avx2_{name}": partial(with_avx2, make) for name, make in AVX2_WORKLOADS.items()},
}
