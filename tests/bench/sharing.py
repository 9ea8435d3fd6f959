"""Sharing the machine.

Four Python programs multiply batches of four 384×384 float32 matrices at the same time, and are
set beside one such program alone. corelane's join one `corelane serve`. PyTorch's are plain
processes with its default of one thread for each core. A program's share is its part of all the
products, as a multiple of an equal part. The table gives the least and greatest over all rounds,
and in the median round of half a second. The last line is PyTorch's alone: the rate of its four
processes stands in corelane's column.
"""

import contextlib
import json
import os
import pathlib
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np

from .measure import Bench, Timed

CORES = ("all",)

PROGRAM = pathlib.Path(__file__).with_name("sharing_program.py")
PROGRAMS = 4
LEAD_SECONDS = 0.05  # for every program to be under way before products count
ROUND_SECONDS = 0.5

Process = subprocess.Popen[str]


@contextlib.contextmanager
def started(*line: str | pathlib.Path, env: dict[str, str] | None = None) -> Iterator[Process]:
    pipe = subprocess.PIPE
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, env=env, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_line(process: Process) -> str:
    assert process.stdout is not None
    line = process.stdout.readline()
    assert line, f"{process.args!r} ended"
    return line


class Team:
    """Programs that work together. Calling it runs one round, and gives the seconds per product."""

    def __init__(self, programs: list[Process]) -> None:
        self.programs = programs
        self.counts: list[list[int]] = []

    def __call__(self) -> Timed:
        start = time.monotonic() + LEAD_SECONDS
        for program in self.programs:
            print(start, start + ROUND_SECONDS, file=program.stdin, flush=True)
        counts = [int(read_line(program)) for program in self.programs]
        self.counts.append(counts)
        return Timed(ROUND_SECONDS / sum(counts))

    def shares(self, must_be_fair: bool) -> str:
        counts = np.array(self.counts)
        overall = counts.sum(0) / counts.sum(0).mean()
        by_round = counts / counts.mean(1, keepdims=True)
        text = f"{overall.min():.2f} to {overall.max():.2f}"
        if must_be_fair and overall.max() > 1.1 * overall.min():
            text += ", **over 10% apart**"
        least, most = np.median([by_round.min(1), by_round.max(1)], 1)
        return f"{text}; in a round, {least:.2f} to {most:.2f}"


def four_programs(bench: Bench) -> None:
    # The harness shortens OpenMP's spinning, which a plain process does not.
    plain = {name: value for name, value in os.environ.items() if name != "KMP_BLOCKTIME"}
    with contextlib.ExitStack() as stack:
        command = bench.command, "serve", "--quiet", "--json"
        server = stack.enter_context(started(*command, "--socket", bench.folder / "socket"))
        teams = {}
        for name, where in ("corelane", json.loads(read_line(server))["socket"]), ("PyTorch", ""):
            line = sys.executable, PROGRAM, where
            programs = [stack.enter_context(started(*line, env=plain)) for _ in range(PROGRAMS)]
            for program in programs:
                read_line(program)  # it has checked a product against NumPy's
            teams[f"{name} alone"], teams[name] = Team(programs[:1]), Team(programs)
        times = bench.race(teams, None)

    for title, name, peer, at_least in (
        ("four programs through one server", "corelane", "corelane alone", 0.95),
        ("four programs through one server", "corelane", "PyTorch", None),
        ("four plain PyTorch processes", "PyTorch", "PyTorch alone", None),
    ):
        label = f"one {name} program" if peer.endswith("alone") else "four PyTorch processes"
        bench.record(
            title,
            times[name],
            {label: times[peer]},
            at_least=at_least,
            per=(1, "batches"),
            columns={"Shares": teams[name].shares(at_least is not None)},
        )


ROWS = {"four_programs": four_programs}
