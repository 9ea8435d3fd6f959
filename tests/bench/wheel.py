"""Sets the wheel's build beside the source build on the headline rows: `./dev bench --wheel`.

Each build runs the row in a process of its own, up to the race, where its output is checked against
the peer's. The two processes then take turns at corelane's side of that race.
"""

import contextlib
import importlib
import os
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

import corelane

from .cells import cells_of, markdown_table
from .headlines import HEADLINES, Headline
from .measure import OURS, Bench, Contender, Timed, first_round, sample
from .native import BUILD
from .table import core_choices, table_process

# ---- In each build's process ----


class TurnsAreOver(Exception):
    pass


class OneSide(Bench):
    """For each line on standard input, it takes a turn and answers with the seconds."""

    def race(
        self, contenders: Mapping[str, Contender], check: Callable[[Any, Any], None] | None
    ) -> NoReturn:
        expected_seconds = first_round(contenders, check)[OURS]
        for _ in sys.stdin:
            print(sample(contenders[OURS], expected_seconds), file=sys.__stdout__, flush=True)
        raise TurnsAreOver


def take_turns(table: str, row: str, cores: str, command: str) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="corelane-bench-") as folder,
        contextlib.redirect_stdout(sys.stderr),
        contextlib.suppress(TurnsAreOver),
    ):
        bench = OneSide(int(cores), 0, pathlib.Path(folder))
        bench.command = pathlib.Path(command)
        importlib.import_module(f"bench.{table}").ROWS[row](bench)


# ---- In the process that compares them ----


@contextlib.contextmanager
def side(headline: Headline, cores: int, site: pathlib.Path | None) -> Iterator[Contender]:
    """The wheel that is installed in `site`, or else the source build."""
    command, variables = BUILD / "cli/corelane", {}
    if site:
        command = site / "corelane/prefix/bin/corelane"
        variables["PYTHONPATH"] = f"{site}:{os.environ['PYTHONPATH']}"
        variables["LD_LIBRARY_PATH"] = str(site / "corelane/prefix/lib")  # for the C examples
    words = ["bench.wheel", headline.table, headline.row, str(cores), str(command)]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with table_process(words, cores, variables, **pipes) as process:

        def turn() -> Timed:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            return Timed(float(process.stdout.readline()))

        turn()  # waits for the row's set-up, which would disturb the other side's
        yield turn


def compare(wheel: pathlib.Path, prefixes: list[str], pairs: int) -> bool:
    """Prints a table. False if the wheel was the slower in every pair of some row."""
    with corelane.Pool() as pool:
        bench = Bench(pool.threads, pairs, BUILD)
    with tempfile.TemporaryDirectory() as folder:
        install = ["pip", "install", "--quiet", "--no-deps", "--no-index", "--target", folder]
        subprocess.run([sys.executable, "-m", *install, wheel], check=True)
        for headline in HEADLINES:
            if not f"{headline.table}:{headline.row}".startswith(tuple(prefixes or [""])):
                continue
            module = importlib.import_module(f"bench.{headline.table}")
            cores = bench.cores if "all" in core_choices(module) else 1
            with (
                side(headline, cores, pathlib.Path(folder)) as ours,
                side(headline, cores, None) as source,
            ):
                times = bench.race({OURS: ours, "the source build": source}, None)
            bench.record(headline.work, times.pop(OURS), times, cores=cores)
            print(" | ".join(filter(None, cells_of(bench.results[-1]).values())), flush=True)
    print("", markdown_table([cells_of(result) for result in bench.results]), sep="\n")
    return all(max(result.ratios) >= 1 for result in bench.results)


if __name__ == "__main__":
    take_turns(*sys.argv[1:])
