"""Runs each module in a process of its own, and gathers the results."""

import argparse
import importlib
import json
import pathlib
import subprocess
import sys
import time
from typing import Any

import corelane

from . import MODULES, page, wheel
from .table import MIN_PAIRS, SAVED, core_choices, saved_path, table_process


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="With no arguments, measures everything and writes docs/performance.md.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "rows", nargs="*", metavar="TABLE[:ROW]", help="a table, or its rows that start with ROW"
    )
    parser.add_argument("--list", action="store_true", help="print the rows' names")
    parser.add_argument("--cores", choices=["one", "all"], help="only on one core, or only on all")
    parser.add_argument("--pairs", type=int, default=MIN_PAIRS, help="rounds for each row")
    parser.add_argument(
        "--write", action="store_true", help="write the page from every row's latest result"
    )
    parser.add_argument(
        "--wheel", type=pathlib.Path, help="set this wheel beside build/ on the headline rows"
    )
    arguments = parser.parse_args()
    for row in arguments.rows:
        if row.partition(":")[0] not in MODULES:
            parser.error(f"there is no table {row!r}; the tables are {', '.join(MODULES)}")
    if arguments.pairs < 1:
        parser.error("--pairs must be at least 1")
    return arguments


def run_table(module: str, prefixes: list[str], cores: str, pairs: int) -> bool:
    with corelane.Pool() as pool:
        count = 1 if cores == "one" else pool.threads
    words = ["bench.table", module, cores, str(count), str(pairs), *prefixes]
    return not table_process(words, count).wait()


def saved_rows() -> list[dict[str, Any]]:
    """Every row's latest result, in the page's order."""
    modules = {table: importlib.import_module(f"bench.{table}") for table in MODULES}
    paths = [
        saved_path(table, row, which)
        for table, module in modules.items()
        for row in module.ROWS
        for which in core_choices(module)
    ]
    if missing := [path.stem for path in paths if not path.exists()]:
        sys.exit(f"The page is left as it is, since these have no result: {', '.join(missing)}")
    return [json.loads(path.read_text()) for path in paths]


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        return subprocess.call([sys.executable, "-m", "bench.table", "--list", *MODULES])
    if arguments.wheel:
        return 0 if wheel.compare(arguments.wheel, arguments.rows, arguments.pairs) else 1
    is_everything = not (arguments.rows or arguments.cores or arguments.write)
    SAVED.mkdir(exist_ok=True)
    chosen: dict[str, list[str]] = {}
    for row in arguments.rows or ([] if arguments.write else MODULES):
        module, _, prefix = row.partition(":")
        chosen.setdefault(module, []).append(prefix)

    start, is_sound = time.monotonic(), True
    for module, prefixes in chosen.items():
        for cores in [arguments.cores] if arguments.cores else ["one", "all"]:
            is_sound &= run_table(module, prefixes, cores, arguments.pairs)
    print(f"measured for {time.monotonic() - start:.0f} s")
    if not is_sound:
        print("Some rows failed, so the page is left as it is.", file=sys.stderr)
        return 1
    if arguments.write or (is_everything and arguments.pairs >= MIN_PAIRS):
        print(f"wrote {page.write(saved_rows())}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
