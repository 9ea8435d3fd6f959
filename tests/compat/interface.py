"""What released programs rely on, one fact a line: interface.py BUILD_FOLDER rewrites the lists.

A line that goes or changes is a break. A new line is a new promise.
"""

import importlib
import inspect
import json
import pathlib
import re
import subprocess
import sys
import tempfile
import types
from collections.abc import Iterator

import corelane

HERE = pathlib.Path(__file__).resolve().parent
HEADERS = sorted(HERE.parents[1].glob("*/include/*.h"))
INCLUDE_FLAGS = sorted({f"-I{header.parent}" for header in HEADERS})
INCLUDE_ALL = "".join(f"#include <{header.name}>\n" for header in HEADERS)

# Only the worker makes these, so they may grow, as may every struct that starts with its size.
GROWING_STRUCTS = {"corelane_arg", "corelane_call"}
# Python classes whose constructors are private.
OURS_TO_MAKE = {"Batch", "Future"}


def output_of(*command: object) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def prototypes() -> dict[str, str]:
    """Each function's declaration as gcc understands it, with no parameter names."""
    with tempfile.TemporaryDirectory() as folder:
        source, listing = pathlib.Path(folder, "all.c"), pathlib.Path(folder, "all.txt")
        source.write_text(INCLUDE_ALL)
        output_of("gcc", *INCLUDE_FLAGS, "-fsyntax-only", "-aux-info", listing, source)
        found = re.findall(r"extern (.*?(corelane_\w+) \(.*);", listing.read_text())
    return {name: declaration for declaration, name in found}


def symbols(build: pathlib.Path) -> Iterator[str]:
    """The library's public exports, and what the worker exports for plug-ins."""
    declared = prototypes()
    for program, prefix in ("client/libcorelane.so", ""), ("worker/corelane-worker", "corelane_"):
        for line in output_of("nm", "-D", "--defined-only", build / program).splitlines():
            _, kind, symbol = line.split()
            if kind != "A" and symbol.startswith(prefix) and not symbol.endswith("_PRIVATE"):
                declaration = declared.get(symbol.partition("@")[0], "undeclared")
                yield f"{program.partition('/')[2]} {symbol}: {declaration}"


def _members(body: str) -> Iterator[tuple[str, str]]:
    """Each member's name, and its declaration without that."""
    for declaration in filter(None, map(str.strip, body.split(";"))):
        names = re.findall(r"\(\*(\w+)\)", declaration)
        if names:
            yield names[0], re.sub(r"\s*\w+([,)])", r"\1", " ".join(declaration.split()))
            continue
        base = re.match(r"(.*?)\s*\w+(\[.*\])*(,|$)", declaration)[1]
        for name in re.findall(r"(\w+)(?:\[\w+\])*(?:,|$)", declaration):
            yield name, base


def layouts(build: pathlib.Path) -> Iterator[str]:
    """Every public struct's members and every constant, as the compiler lays them out."""
    text = re.sub(r"/\*.*?\*/", "", "".join(map(pathlib.Path.read_text, HEADERS)), flags=re.DOTALL)
    prints = []
    for name, body in re.findall(r"struct (corelane_\w+) \{(.*?)\}", text, re.DOTALL):
        members = list(_members(body))
        if members[0][0] != "size" and name not in GROWING_STRUCTS:
            prints.append(f'"{name}: %zu bytes\\n", sizeof({name})')
        for member, kind in members:
            place = f"sizeof((({name} *)0)->{member}), offsetof({name}, {member})"
            prints.append(f'"{name}.{member}: {kind}, %zu bytes at %zu\\n", {place}')
    for name in re.findall(r"\b(CORELANE_\w+) (?:= )?\d", text):
        prints.append(f'"{name} = %d\\n", (int){name}')
    with tempfile.TemporaryDirectory() as folder:
        source, program = pathlib.Path(folder, "layouts.c"), pathlib.Path(folder, "layouts")
        body = "".join(f"printf({arguments});\n" for arguments in prints)
        source.write_text(f"#include <stdio.h>\n{INCLUDE_ALL}int main(void) {{\n{body}}}\n")
        output_of("gcc", *INCLUDE_FLAGS, "-o", program, source)
        yield from output_of(program).splitlines()


def operations(build: pathlib.Path) -> Iterator[str]:
    """What pipeline files and command lines name."""
    with corelane.Pool(workers=1) as pool:
        catalogue = pool.operations()
    for op in catalogue:
        yield f"{op['name']}: {op['kind']}"
        for side in "inputs", "outputs":
            yield from (f"{op['name']}.{side}[{i}]: {p['name']}" for i, p in enumerate(op[side]))
        for param in op["parameters"]:
            name = f"{op['name']}.{param['name']}"
            default = "" if param["required"] else f" = {json.dumps(param['default'])}"
            yield f"{name}: {param['type']}{default}{', bare' * param['bare']}"
            yield from (f"{name} may be {choice}" for choice in param["choices"])


def _parameters(name: str, function: object) -> Iterator[str]:
    for place, param in enumerate(inspect.signature(function).parameters.values()):
        if param.name != "self":
            where = "" if param.kind >= param.KEYWORD_ONLY else f"{place}: "
            yield f"{name}({where}{param.replace(annotation=param.empty)})"


def _names(module: types.ModuleType, prefix: str = "") -> Iterator[str]:
    """A module's names, and each function's parameters with their places and defaults."""
    for name in module.__all__:
        value = getattr(module, name)
        yield prefix + name
        if not getattr(value, "__module__", "corelane").startswith("corelane"):
            continue
        members = vars(value) if inspect.isclass(value) else {"": value}
        for member in members:
            if not member.startswith("_") or (member == "__init__" and name not in OURS_TO_MAKE):
                found = getattr(value, member, value)
                full = f"{prefix}{name}.{member}".removesuffix(".__init__").rstrip(".")
                yield full
                if inspect.isfunction(found) or inspect.ismethod(found):
                    yield from _parameters(full, found)


def python(build: pathlib.Path) -> Iterator[str]:
    return _names(corelane)


def drop_ins(build: pathlib.Path) -> Iterator[str]:
    """These need PyTorch and MONAI. A class inherits the rest from its original."""
    for library in "torch", "monai":
        module = importlib.import_module(f"corelane.{library}")
        yield from _names(module, f"{library}.")
        for name in module.__all__:
            bases = getattr(module, name).__mro__
            original = next(base for base in bases if not base.__module__.startswith("corelane"))
            package = original.__module__.partition(".")[0]
            yield f"{library}.{name} is a {package} {original.__name__}"


LISTS = {
    f"{lines.__name__}.txt": lines for lines in (symbols, layouts, operations, python, drop_ins)
}

if __name__ == "__main__":
    for file, lines in LISTS.items():
        facts = dict.fromkeys(lines(pathlib.Path(sys.argv[1])))
        (HERE / file).write_text("".join(f"{fact}\n" for fact in facts))
