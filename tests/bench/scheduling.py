"""Scheduling.

A tiny job adds two numbers. corelane's are submitted from C, and the peer is Python's
`ProcessPoolExecutor` with as many workers. With the option `more`, submits share their writes.

The core's cost is that of the scheduler's policy alone, with simulated workers that answer at once.
The jobs form diamonds, each writes a block, and all are submitted before the first ends. Each size
is set beside the cheapest of the four, so a ratio of 0.5 would be twice the cost.

A pending tile is a job that waits to read a 4×4 tile of one matrix and to write it to another. The
time is that of one more such submit from C, which must find its place among them.
"""

import operator
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from .measure import Bench, Timed, agree
from .native import Session, call

CORES = ("all",)

OPERANDS = [np.array([1.5], np.float32), np.array([2.25], np.float32)]
TIME_IMPORT = "import time; t = time.perf_counter(); import torch; print(time.perf_counter() - t)"


def our_jobs(session: Session, count: int, in_flight: int, more: bool = False) -> Timed:
    """The time for each job."""
    total = np.zeros(1, np.float32)
    return Timed(session.run("tiny_jobs", count, in_flight, more, total) / count, total)


def their_jobs(executor: ProcessPoolExecutor, count: int, in_flight: int) -> Timed:
    a, b = (float(operand[0]) for operand in OPERANDS)
    start = time.perf_counter()
    for _ in range(count // in_flight):
        futures = [executor.submit(operator.add, a, b) for _ in range(in_flight)]
        totals = [future.result() for future in futures]
    return Timed((time.perf_counter() - start) / count, totals[-1:])


def tiny_jobs(bench: Bench) -> None:
    with ProcessPoolExecutor(bench.cores) as executor, Session(bench.cores, 1, OPERANDS) as session:
        contenders = {
            "tiny jobs, 1,000 in flight": partial(our_jobs, session, 30_000, 1000),
            "tiny jobs, 1,000 in flight, with `more`": partial(
                our_jobs, session, 30_000, 1000, True
            ),
            "ProcessPoolExecutor": partial(their_jobs, executor, 1000, 1000),
        }
        times = bench.race(contenders, agree(0))
    peer = dict([times.popitem()])
    for name, ours in times.items():
        bench.record(name, ours, peer, at_least=20, per=(1, "jobs"))


def round_trip(bench: Bench) -> None:
    with ProcessPoolExecutor(bench.cores) as executor, Session(bench.cores, 1, OPERANDS) as session:
        peers = {"ProcessPoolExecutor": partial(their_jobs, executor, 500, 1)}
        ours = partial(our_jobs, session, 1000, 1)
        bench.compare("a tiny job's round trip", ours, peers, agree(0), at_least=1.5)


def pool_open(bench: Bench) -> None:
    def open_and_run() -> Timed:
        start = time.perf_counter()
        with Session(0, 0, OPERANDS) as session:
            total = our_jobs(session, 1, 1).output
            seconds = time.perf_counter() - start
        agree(0)(total, sum(OPERANDS))
        return Timed(seconds)

    def import_torch() -> Timed:
        return Timed(float(subprocess.check_output([sys.executable, "-c", TIME_IMPORT])))

    ours, theirs = bench.race({"open": open_and_run, "import": import_torch}, None).values()
    bench.record(
        "opening a pool, to its first result", ours, {"`import torch`": theirs}, at_least=50
    )


def core_cost(bench: Bench) -> None:
    def per_job(jobs: int, workers: int) -> Timed:
        return Timed(call("core_cost_seconds", jobs, workers) / jobs)

    contenders = {
        f"{jobs:,} jobs on {workers} workers": partial(per_job, jobs, workers)
        for jobs in (10**4, 10**6)
        for workers in (2, 256)
    }
    times = bench.race(contenders, None)
    cheapest = min(times, key=lambda name: statistics.median(times[name]))
    peer = {cheapest: times.pop(cheapest)}
    for name, ours in times.items():
        bench.record(f"the core's cost per job, {name}", ours, peer, at_least=0.5, cores=1)


def pending_tiles(bench: Bench) -> None:
    def per_submit(pending: int, more: bool) -> Timed:
        corner = np.zeros(1, np.float32)
        seconds = call("pending_tiles_seconds", pending, more, corner)
        assert corner == 2
        return Timed(seconds)

    for more, how in (False, ""), (True, ", with `more`"):
        many, few = partial(per_submit, 100_000, more), partial(per_submit, 100, more)
        name = f"a submit among 100,000 pending tiles{how}"
        times = bench.race({name: many, "among 100": few}, None)
        bench.record(name, times.pop(name), times, at_least=0.5)


ROWS = {
    "tiny_jobs": tiny_jobs,
    "round_trip": round_trip,
    "pool_open": pool_open,
    "core_cost": core_cost,
    "pending_tiles": pending_tiles,
}
