"""Times contenders in alternation, and records how they compare."""

import contextlib
import dataclasses
import gc
import os
import pathlib
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import limits
from .native import BUILD

OURS = "corelane"
# A call shorter than this is repeated for this long, after one more to warm the caches and threads.
BURST_SECONDS = 0.015
SETTLE_LIMIT_SECONDS = 1.0

Contender = Callable[[], Any]
Times = Sequence[float]


class Timed(NamedTuple):
    """What a contender returns when it keeps its own time."""

    seconds: float
    output: Any = None


@dataclasses.dataclass
class Result:
    """One line of a table. `ratios` has the peer's time over ours, for each pair of turns.

    The two times are those of the median pair, so they agree with `ratio`.
    """

    name: str
    cores: int
    seconds: float
    peer: str | None
    peer_seconds: float | None
    ratios: list[float]
    at_least: float | None
    per: tuple[float, str] | None
    columns: dict[str, str]

    @property
    def ratio(self) -> float:
        return statistics.median_low(self.ratios)

    @property
    def is_missed(self) -> bool:
        return self.at_least is not None and self.ratio < self.at_least


class Bench:
    """What a row works with: `cores`, `build`, `command`, an empty `folder` and the methods."""

    def __init__(self, cores: int, pairs: int, folder: pathlib.Path) -> None:
        self.cores = cores
        self.pairs = pairs
        self.build = BUILD
        self.command = BUILD / "cli" / "corelane"
        self.folder = folder
        self.results: list[Result] = []

    def compare(
        self,
        name: str,
        ours: Contender,
        peers: Mapping[str, Contender],
        check: Callable[[Any, Any], None],
        **details: Any,
    ) -> None:
        """Races `ours` and `peers`, and records it beside the fastest. See `race` and `record`."""
        times = self.race({OURS: ours, **peers}, check)
        self.record(name, times.pop(OURS), times, **details)

    def race(
        self, contenders: Mapping[str, Contender], check: Callable[[Any, Any], None] | None
    ) -> dict[str, Times]:
        """Gives each contender's seconds per call in each of `pairs` rounds, taken in turn.

        A contender returns its output, or a Timed. An untimed round comes first, in which
        `check(first contender's output, each other's output)` must not raise.
        """
        first_seconds = first_round(contenders, check)
        times: dict[str, list[float]] = {name: [] for name in contenders}
        order = list(contenders)
        for _ in range(self.pairs):
            for name in order:
                times[name].append(sample(contenders[name], first_seconds[name]))
            order.reverse()
        return dict(times)

    def record(
        self,
        name: str,
        ours: Times,
        peers: Mapping[str, Times] | None = None,
        *,
        at_least: float | None = None,
        work: limits.Work | None = None,
        per: tuple[float, str] | None = None,
        columns: Mapping[str, str] | None = None,
        cores: int | None = None,
    ) -> None:
        """Adds a line that sets `ours` beside the fastest of `peers`, round by round.

        `at_least` is the target for the peer's time over ours. `work` adds the share of the
        machine's limit. `per=(count, "images")` shows rates in place of times. `columns` are
        further cells by heading. `cores` is for a line that used fewer than the process has.
        """
        cores = cores or self.cores
        seconds, peer, peer_seconds, ratios = statistics.median(ours), None, None, []
        if peers:
            peer = min(peers, key=lambda name: statistics.median(peers[name]))
            ratios = pair_ratios(peers[peer], ours)
            pair = median_pair(ratios)
            seconds, peer_seconds = ours[pair], peers[peer][pair]
        cells = dict(columns or {})
        if work is not None:
            settle()
            limit_seconds, limit = limits.least_time(work, cores)
            cells = {"Share of the limit": f"{limit_seconds / seconds:.0%} of {limit}", **cells}
        self.results.append(
            Result(name, cores, seconds, peer, peer_seconds, ratios, at_least, per, cells)
        )


def pair_ratios(above: Times, below: Times) -> list[float]:
    return [a / b for a, b in zip(above, below, strict=True)]


def median_pair(ratios: list[float]) -> int:
    return ratios.index(statistics.median_low(ratios))


def agree(tolerance: float) -> Callable[[Any, Any], None]:
    """A check that two arrays have one shape, and values within `tolerance` of the largest."""

    def check(ours: Any, theirs: Any) -> None:
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert ours.shape == theirs.shape, f"shapes {ours.shape} and {theirs.shape}"
        error = np.abs(np.subtract(ours, theirs, dtype=np.result_type(ours, np.float32))).max()
        assert error <= tolerance * np.abs(theirs).max(), f"the outputs differ by {error}"

    return check


@contextlib.contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _call(contender: Contender) -> Timed:
    start = time.perf_counter()
    output = contender()
    seconds = time.perf_counter() - start
    return output if isinstance(output, Timed) else Timed(seconds, output)


def first_round(
    contenders: Mapping[str, Contender], check: Callable[[Any, Any], None] | None
) -> dict[str, float]:
    """Checks the outputs, and gives how long a call takes once the first has paid for set-up."""
    outputs, seconds = [], {}
    for name, contender in contenders.items():
        for _ in range(2):
            output = None  # so that its memory can serve the next call
            start = time.perf_counter()
            output = _call(contender).output
            seconds[name] = time.perf_counter() - start
            if seconds[name] > 20 * BURST_SECONDS:
                break
        if not outputs:
            outputs.append(output)
        elif check is not None:
            try:
                check(outputs[0], output)
            except AssertionError as error:
                raise AssertionError(f"{name} disagrees: {error}") from error
    return seconds


def sample(contender: Contender, expected_seconds: float) -> float:
    """The seconds of one turn."""
    settle()
    gc.disable()
    try:
        if expected_seconds >= BURST_SECONDS:
            return _call(contender).seconds
        contender()
        calls = max(3, round(BURST_SECONDS / expected_seconds))
        return statistics.median(_call(contender).seconds for _ in range(calls))
    finally:
        gc.enable()


def _stat(path: pathlib.Path) -> list[str]:
    """The fields after the name: the state, then the parent. Empty if it has just ended."""
    try:
        return (path / "stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def family(root: int | None = None) -> list[str]:
    """The ids of that process, or this one, and all below it."""
    parents = {path.name: _stat(path)[1:2] for path in pathlib.Path("/proc").glob("[0-9]*")}
    members = [str(root or os.getpid())]
    for member in members:
        members += [pid for pid, parent in parents.items() if parent == [member]]
    return members


def _running_threads() -> int:
    """In this process and all below it, the caller included."""
    tasks: list[pathlib.Path] = []
    for pid in family():
        with contextlib.suppress(OSError):
            tasks += pathlib.Path("/proc", pid, "task").iterdir()
    return sum(_stat(task)[:1] == ["R"] for task in tasks)


def settle() -> None:
    """Waits until the last contender's threads stop spinning, and leave the cores to the next."""
    deadline = time.monotonic() + SETTLE_LIMIT_SECONDS
    while _running_threads() > 1 and time.monotonic() < deadline:
        time.sleep(0.002)
