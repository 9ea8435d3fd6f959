"""Measures one module's rows on the CPUs that it was started on. __main__.py starts it."""

import dataclasses
import importlib
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import traceback
import types
import warnings
from collections.abc import Mapping
from typing import Any

import corelane

from .cells import cells_of
from .measure import Bench
from .native import BUILD

SAVED = BUILD / "bench"
MIN_PAIRS = 9  # a row with fewer is only a quick look, and is not saved


def table_process(
    words: list[str], cores: int, variables: Mapping[str, str] | None = None, **options: Any
) -> subprocess.Popen[str]:
    """Starts `python -m WORDS` for that many cores, with the peers' thread counts set to match."""
    cpus = sorted(os.sched_getaffinity(0))
    counts = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    # Idle OpenMP threads spin for 200 ms. This spans the gaps between a peer's calls just as well.
    threads = dict.fromkeys(counts, str(cores)) | {"KMP_BLOCKTIME": "10"}
    return subprocess.Popen(
        [sys.executable, "-m", *words],
        env={**os.environ, **threads, **(variables or {})},
        preexec_fn=lambda: os.sched_setaffinity(0, cpus[-1:] if cores == 1 else cpus),
        **options,
    )


def core_choices(module: types.ModuleType) -> tuple[str, ...]:
    return getattr(module, "CORES", ("one", "all"))


def saved_path(table: str, row: str, which: str) -> pathlib.Path:
    return SAVED / f"{table}-{row}-{which}.json"


def measure_row(module: types.ModuleType, name: str, cores: int, pairs: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory(prefix="corelane-bench-") as folder:
        bench = Bench(cores, pairs, pathlib.Path(folder))
        module.ROWS[name](bench)
    for result in bench.results:
        print(" | ".join(cell for cell in cells_of(result).values() if cell), flush=True)
    return {
        "module": module.__name__.removeprefix("bench."),
        "row": name,
        "pairs": pairs,
        "results": [dataclasses.asdict(result) for result in bench.results],
    }


def main() -> int:
    if sys.argv[1] == "--list":
        for table in sys.argv[2:]:
            for name in importlib.import_module(f"bench.{table}").ROWS:
                print(f"{table}:{name}")
        return 0
    table, which, cores, pairs, *prefixes = sys.argv[1:]
    module = importlib.import_module(f"bench.{table}")
    if which not in core_choices(module):
        return 0
    if which == "one":  # the pool would point out that it has been confined to one CPU
        warnings.simplefilter("ignore", corelane.PoolWarning)
    names = [name for name in module.ROWS if name.startswith(tuple(prefixes))]
    if not names:
        sys.exit(f"{table} has no such row; its rows are {', '.join(module.ROWS)}")
    status = 0
    for name in names:
        path, is_saved = saved_path(table, name, which), int(pairs) >= MIN_PAIRS
        if is_saved:
            path.unlink(missing_ok=True)
        try:
            row = measure_row(module, name, int(cores), int(pairs))
        except Exception:
            print(f"{table}:{name} failed:\n{traceback.format_exc()}", file=sys.stderr)
            status = 1
            continue
        if is_saved:
            path.write_text(json.dumps(row))
    return status


if __name__ == "__main__":
    sys.exit(main())
