"""Through the C API.

A C function submits one float32 job to a default pool, with one single-threaded worker on each
core, and waits for the result. The coordinator splits the job among the workers. The last line sets
what corelane gains from more workers against what OpenBLAS gains from as many cores.
"""

from functools import partial

import numpy as np

from . import workloads
from .cells import number
from .measure import OURS, Bench, Contender, Timed, median_pair, pair_ratios
from .native import Session
from .workloads import OPENBLAS

CORES = ("all",)


def contender(session: Session, shape: tuple[int, ...], job: str, *args: str) -> Contender:
    """Copies out only the first result, which is the one that is checked."""
    output = np.empty(shape, np.float32)
    copies = [output]
    return lambda: Timed(session.run(job, *args, copies.pop() if copies else None), output)


def zoom(mode: str, bench: Bench) -> None:
    workload = workloads.zoom_up(mode)
    with Session(bench.cores, 1, workload.inputs) as session:
        ours = contender(session, (1, 300, 300, 300), "zoom", mode)
        name = f"{workload.name}, from C"
        bench.compare(name, ours, workload.peers, workload.check, at_least=8, work=workload.work)


def bmm(bench: Bench) -> None:
    workload = workloads.bmm(100, 1000)
    shape, name = workload.inputs[0].shape, f"{workload.name}, from C"
    with Session(1, 1, workload.inputs) as one, Session(bench.cores, 1, workload.inputs) as many:
        contenders = {
            "one worker": contender(one, shape, "bmm"),
            "one core": workloads.plain_bmm(workload, 1),
            OURS: contender(many, shape, "bmm"),
            OPENBLAS: workloads.plain_bmm(workload, bench.cores),
        }
        ours_one, theirs_one, ours, theirs = bench.race(contenders, workload.check).values()
    bench.record(name, ours_one, {OPENBLAS: theirs_one}, at_least=0.9, work=workload.work, cores=1)
    if bench.cores == 1:
        return
    bench.record(name, ours, {OPENBLAS: theirs}, at_least=0.9, work=workload.work)

    # Scaled to take as long as we do on one core, the peer's time over ours is the ratio of gains.
    our_gains, their_gains = pair_ratios(ours_one, ours), pair_ratios(theirs_one, theirs)
    scaled = pair_ratios(ours_one, their_gains)
    pair = median_pair(pair_ratios(scaled, ours))
    bench.record(
        f"{workload.name}, the gain over one core",
        ours,
        {"at OpenBLAS's gain": scaled},
        at_least=0.9,
        columns={"Gain": f"{number(our_gains[pair])}×; OpenBLAS {number(their_gains[pair])}×"},
    )


ROWS = {
    "zoom_nearest": partial(zoom, "nearest"),
    "zoom_linear": partial(zoom, "linear"),
    "bmm": bmm,
}
