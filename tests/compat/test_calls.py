"""Calls between source files run one way, as the built objects show."""

import collections
import graphlib
import json
import pathlib
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
FOLDERS = ["cli", "client", "kernels", "proto", "python", "scheduler", "worker"]


def sources_by_object(build, folder):
    """The folder's objects, of which a kernel has one for each instruction set."""
    return {
        entry["output"]: str(source.relative_to(ROOT))
        for entry in json.loads((build / "compile_commands.json").read_text())
        if (source := (build / entry["file"]).resolve()).is_relative_to(ROOT / folder)
        and not entry["output"].startswith("tests/")
    }


def uses_by_source(build, folder):
    """For each source, the folder's other sources whose functions or data it names."""
    sources = sources_by_object(build, folder)
    command = ["nm", "--portability", "--print-file-name", "--extern-only", *sources]
    listing = subprocess.run(command, cwd=build, check=True, capture_output=True, text=True).stdout
    needs, homes = collections.defaultdict(set), collections.defaultdict(set)
    for line in listing.splitlines():
        path, symbol, kind, *_ = line.split()
        source = sources[path.removesuffix(":")]
        if kind == "U":
            needs[source].add(symbol)
        else:
            homes[symbol].add(source)
    return {
        source: {home for symbol in symbols for home in homes[symbol]} - {source}
        for source, symbols in needs.items()
    }


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_calls_run_in_a_circle_between_files(build, folder):
    uses = uses_by_source(build, folder)
    assert any(uses.values())
    graphlib.TopologicalSorter(uses).prepare()  # raises an error that lists a circle
