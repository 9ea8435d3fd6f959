"""What a call costs.

The same jobs in less favourable settings. A pool's first job touches its memory for the first time.
An ordinary array is copied into shared memory once for each job. And every job crosses to another
process and back, so for one small array, a plain call to NumPy or PyTorch is the better choice.
"""

import time
from collections.abc import Callable
from functools import partial

import corelane

from . import workloads
from .measure import Bench, Timed
from .workloads import Workload

CORES = ("all",)

Maker = Callable[[], Workload]


def cold(make: Maker, bench: Bench) -> None:
    workload = make()

    def first_call() -> Timed:
        with corelane.Pool(1, bench.cores) as pool:
            run = workload.on(pool)
            start = time.perf_counter()
            output = run()
            return Timed(time.perf_counter() - start, output)

    bench.compare(
        f"{workload.name}: a pool's first job", first_call, workload.peers, workload.check
    )


def warm(make: Maker, shared: bool, bench: Bench) -> None:
    workload = make()
    name = f"{workload.name}: {'the round trip' if shared else 'ordinary arrays'}"
    with corelane.Pool(1, bench.cores) as pool:
        bench.compare(name, workload.on(pool, shared=shared), workload.peers, workload.check)


ZOOM = partial(workloads.zoom_up, "linear")
BMM = partial(workloads.bmm, 100_000, 4)
SOLVE = partial(workloads.solve, 100_000, 4, 6)

ROWS = {
    "cold_zoom": partial(cold, ZOOM),
    "cold_bmm": partial(cold, BMM),
    "cold_solve": partial(cold, SOLVE),
    "ordinary_zoom": partial(warm, ZOOM, False),
    "ordinary_bmm": partial(warm, BMM, False),
    "ordinary_solve": partial(warm, SOLVE, False),
    "ordinary_sigmoid": partial(warm, partial(workloads.sigmoid, 10_000), False),
    "round_trip_large": partial(warm, partial(workloads.sigmoid, 10_000), True),
    "round_trip_small": partial(warm, partial(workloads.sigmoid, 100), True),
}
