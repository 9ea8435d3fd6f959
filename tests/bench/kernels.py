"""Kernels.

One job from Python, from submit to result, with its inputs in shared memory and the pool warm. It
is float32 unless the row names a type. The pool is one worker with a thread on each core. The peer
is the faster of PyTorch and NumPy, with a preallocated output where it takes one; for zoom it is
`interpolate` as users call it. "Plain OpenBLAS" is a C loop over the library's own threaded calls.
The sigmoid rows give the time inside the worker. That includes a few microseconds to decode, plan
and answer the job, which is most of the time of the smallest rows.

The last two columns come from the same rounds: the speed-up over a worker with one thread, which
should never be under 0.95×, and the time on a default pool, whose one-thread workers split the job.
The two largest products lack those columns, and have only the peers that their lines name.
"""

import contextlib
import dataclasses
import statistics
from functools import partial

import corelane

from . import workloads
from .cells import duration, number
from .measure import OURS, Bench, Contender, Times, pair_ratios
from .workloads import OPENBLAS, PREALLOCATED, Workload

ONE_THREAD, NARROW = "one thread", "narrow workers"


def race(
    bench: Bench, workload: Workload, others: dict[str, Contender], in_worker: bool = False
) -> tuple[dict[str, Times], dict[str, str]]:
    """Times the workload in each layout, and gives the cells that compare the layouts."""
    layouts = {OURS: (1, bench.cores)}
    if bench.cores > 1:
        layouts |= {ONE_THREAD: (1, 1), NARROW: (bench.cores, 1)}
    with contextlib.ExitStack() as stack:
        pools = {name: stack.enter_context(corelane.Pool(*size)) for name, size in layouts.items()}
        ours = {name: workload.on(pool, in_worker=in_worker) for name, pool in pools.items()}
        times = bench.race(ours | workload.peers | others, workload.check)
    if bench.cores == 1:
        return times, {}
    gain = statistics.median(pair_ratios(times[ONE_THREAD], times[OURS]))
    return times, {
        "Over one thread": f"{number(gain)}×" + (", **missed**" if gain < 0.95 else ""),
        "Default pool": duration(statistics.median(times[NARROW])),
    }


def beside_peers(
    bench: Bench,
    workload: Workload,
    at_least: float | None,
    also: tuple[str, Contender, float] | None = None,
    in_worker: bool = False,
) -> None:
    """`also` is one more peer, with a line and a target of its own."""
    times, columns = race(bench, workload, {also[0]: also[1]} if also else {}, in_worker)
    peers = {name: times[name] for name in workload.peers}
    ours = times[OURS]
    bench.record(workload.name, ours, peers, at_least=at_least, work=workload.work, columns=columns)
    if also:
        name, _, target = also
        bench.record(f"{workload.name}, beside {name}", ours, {name: times[name]}, at_least=target)


def zoom_up(mode: str, at_least: float, bench: Bench) -> None:
    workload = workloads.zoom_up(mode)
    beside_peers(
        bench, workload, at_least, (PREALLOCATED, workloads.zoom_preallocated(workload), 2.5)
    )


def large_bmm(batch: int, n: int, bench: Bench) -> None:
    workload = workloads.bmm(batch, n)
    peers = {OPENBLAS: workloads.plain_bmm(workload, bench.cores)}
    if batch > 1:
        peers["PyTorch"] = workload.peers["PyTorch"]
    with corelane.Pool(1, bench.cores) as pool:
        times = bench.race({OURS: workload.on(pool), **peers}, workload.check)
    ours = times.pop(OURS)
    blas = {OPENBLAS: times.pop(OPENBLAS)}
    bench.record(workload.name, ours, blas, at_least=0.95, work=workload.work)
    if times:
        bench.record(f"{workload.name}, beside PyTorch", ours, times)


def large_solve(bench: Bench) -> None:
    workload = workloads.solve(1, 2000, 16)
    beside_peers(
        bench, workload, None, (OPENBLAS, workloads.plain_solve(workload, bench.cores), 0.9)
    )


def sigmoid_backward(columns: int, bench: Bench) -> None:
    workload = workloads.sigmoid_backward(columns)
    beside_peers(bench, workload, 1, in_worker=True)
    grad, y = workload.inputs
    with corelane.Pool(1, bench.cores) as pool:
        ours = workload.on(pool, in_worker=True)
        add = dataclasses.replace(workload, operation="add").on(pool, in_worker=True)
        bench.compare(
            f"{workload.name}, beside one add",
            ours,
            {"corelane's add": add},
            lambda _, total: workload.check(total, grad + y),
            at_least=0.8,
        )


ROWS = {
    "zoom_nearest": partial(zoom_up, "nearest", 10),
    "zoom_linear": partial(zoom_up, "linear", 10),
    "zoom_area": partial(zoom_up, "area", 15),
    "zoom_shrink": lambda bench: beside_peers(bench, workloads.zoom_down(), 10),
    "bmm_4x4": lambda bench: beside_peers(bench, workloads.bmm(100_000, 4), 5),
    "bmm_16x16": lambda bench: beside_peers(bench, workloads.bmm(10_000, 16), 1.2),
    "bmm_64x64": lambda bench: beside_peers(bench, workloads.bmm(1000, 64), 1.2),
    "bmm_1000x1000": partial(large_bmm, 100, 1000),
    "bmm_5000x5000": partial(large_bmm, 1, 5000),
    "solve_4x4": lambda bench: beside_peers(bench, workloads.solve(100_000, 4, 6), 4),
    "solve_16x16": lambda bench: beside_peers(bench, workloads.solve(10_000, 16, 4), 4),
    "solve_23x23": lambda bench: beside_peers(bench, workloads.solve(10_000, 23, 1), None),
    "solve_64x64": lambda bench: beside_peers(bench, workloads.solve(1000, 64, 8), 2),
    "solve_2000x2000": large_solve,
    "sigmoid_large": lambda bench: beside_peers(
        bench, workloads.sigmoid(10_000), 1, in_worker=True
    ),
    "sigmoid_small": lambda bench: beside_peers(bench, workloads.sigmoid(100), 1, in_worker=True),
    "sigmoid_backward_large": partial(sigmoid_backward, 10_000),
    "sigmoid_backward_small": partial(sigmoid_backward, 100),
}
