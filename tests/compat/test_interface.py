"""The public interface is the one in the committed lists, and its headers suit any caller."""

import subprocess

import interface
import pytest


@pytest.mark.parametrize("file", interface.LISTS)
def test_the_interface_is_the_committed_one(build, file):
    if file == "drop_ins.txt":
        pytest.importorskip("monai")
    promised = set((interface.HERE / file).read_text().splitlines())
    found = set(interface.LISTS[file](build))
    assert sorted(promised - found) == [], "released programs rely on these"
    assert sorted(found - promised) == [], "if these are meant to be public, run ./dev generate"


def test_what_is_declared_is_exported_and_nothing_else(build):
    exported = {line.partition(": ")[2] for line in interface.symbols(build)}
    assert exported == set(interface.prototypes().values())


@pytest.mark.parametrize("header", interface.HEADERS, ids=lambda path: path.name)
@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "g++ -xc++ -std=c++11"])
def test_each_header_compiles_alone_and_twice(header, compiler):
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", *interface.INCLUDE_FLAGS]
    source = f"#include <{header.name}>\n" * 2
    subprocess.run([*compiler.split(), *flags, "-"], input=source, text=True, check=True)
