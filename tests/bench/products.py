"""Small products, beside LIBXSMM.

`bmm` of square matrices at every side from 2 to 64, on batches whose three operands take about 512
KiB. LIBXSMM 1.17's time is that of a C loop over its generated kernel, with or without prefetches,
whichever is faster at that side. Its calls alternate with our jobs. For AVX2, both are held to it.
Each case has a line for the geometric mean over all sides, and one for the side where we do worst.

Ours is the time inside the worker. About 6 µs of that goes to reading the job, planning it and
writing the reply, while LIBXSMM needs only 7 µs for some of these batches. The lines for the step
alone leave that out, and take the time of `bmm` from the pool's counters.
"""

import ctypes
import statistics
from functools import partial
from typing import NamedTuple

import numpy as np

import corelane

from . import native
from .measure import Bench, Times, agree, environment, pair_ratios, settle

CORES = ("one",)

PEER = "LIBXSMM"
LIBRARY = "bench_libxsmm"
SIDES = range(2, 65)
OPERAND_BYTES = 512 << 10
CALLS = 20  # of each of the peer's two kernels in a turn
EACH_AT_LEAST, MEAN_AT_LEAST = 0.9, 1.1
ISA_NAMES = {"avx512": "AVX-512", "avx2": "AVX2"}


class Turns(NamedTuple):
    job: Times
    step: Times
    peer: Times


def step_seconds(pool: corelane.Pool) -> float:
    return sum(step["seconds"] for step in pool.counters()["steps"])


def race_side(pool: corelane.Pool, dtype: np.dtype, side: int, pairs: int) -> Turns:
    """The turns are shorter than `Bench.race` would make them, since there are 252 such races."""
    shape = (round(OPERAND_BYTES / (3 * side * side * dtype.itemsize)), side, side)
    values = np.random.default_rng(side).standard_normal((3, *shape)).astype(dtype)
    a, b, c = (pool.array(operand) for operand in values)

    def ours() -> float:
        future = pool.submit("bmm", a, b)
        future.result()
        return future.stats().run_seconds

    peer = partial(native.call, "xsmm_bmm", a, b, c, *shape[:2], dtype.itemsize, library=LIBRARY)
    for prefetches in (0, 1):
        c[...] = np.nan
        peer(prefetches)
        agree(100 * np.finfo(dtype).eps)(pool.submit("bmm", a, b).result(), c)

    jobs, steps, theirs = [], [], []
    settle()
    for _ in range(pairs):
        before = step_seconds(pool)
        calls = [(ours(), peer(0), ours(), peer(1)) for _ in range(CALLS)]
        steps.append((step_seconds(pool) - before) / (2 * CALLS))
        jobs.append(statistics.median(seconds for call in calls for seconds in call[::2]))
        theirs.append([statistics.median(call[i] for call in calls) for i in (1, 3)])
    return Turns(jobs, steps, min(zip(*theirs, strict=True), key=statistics.median))


def ranges_text(sides: list[int]) -> str:
    """Such as "3 to 5, 9"."""
    starts = [side for side in sides if side - 1 not in sides]
    ends = [side for side in sides if side + 1 not in sides]
    return ", ".join(f"{a} to {b}" if a < b else f"{a}" for a, b in zip(starts, ends, strict=True))


def means(by_side: dict[int, Times]) -> Times:
    return [statistics.geometric_mean(turns) for turns in zip(*by_side.values(), strict=True)]


def record(
    bench: Bench, name: str, ours: dict[int, Times], peer: dict[int, Times], has_targets: bool
) -> None:
    ratios = {side: statistics.median(pair_ratios(peer[side], ours[side])) for side in SIDES}
    worst = min(SIDES, key=ratios.__getitem__)
    under = ranges_text([side for side in SIDES if ratios[side] < EACH_AT_LEAST])
    bench.record(
        f"{name}: the mean",
        means(ours),
        {PEER: means(peer)},
        at_least=MEAN_AT_LEAST if has_targets else None,
    )
    bench.record(
        f"{name}: the worst side, {worst}",
        ours[worst],
        {PEER: peer[worst]},
        at_least=EACH_AT_LEAST if has_targets else None,
        columns={f"Sides under {EACH_AT_LEAST}×": under or "none"},
    )


def every_side(isa: str, dtype: np.dtype, bench: Bench) -> None:
    if not (bench.build / f"tests/bench/lib{LIBRARY}.so").exists():
        return
    target = {"LIBXSMM_TARGET": "hsw"} if isa == "avx2" else {}
    with environment(CORELANE_ISA=isa, **target), corelane.Pool(1, 1) as pool:
        if pool.worker_info()["isa"] != isa:
            return
        theirs = native.call("xsmm_start", returns=ctypes.c_char_p, library=LIBRARY)
        assert (theirs == b"hsw") == (isa == "avx2"), f"LIBXSMM's target is {theirs}"
        turns = [race_side(pool, dtype, side, bench.pairs) for side in SIDES]
    jobs, steps, peer = (dict(zip(SIDES, times, strict=True)) for times in zip(*turns, strict=True))
    name = f"bmm {dtype}, {ISA_NAMES[isa]}"
    record(bench, name, jobs, peer, has_targets=True)
    record(bench, f"{name}, the step alone", steps, peer, has_targets=False)


ROWS = {
    f"{isa}_{dtype}": partial(every_side, isa, np.dtype(dtype))
    for isa in ISA_NAMES
    for dtype in ["float32", "float64"]
}
