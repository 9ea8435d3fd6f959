"""The Python package's modules import each other in one direction only."""

import ast
import graphlib
import pathlib

PACKAGE = pathlib.Path(__file__).resolve().parents[2] / "python/corelane"


def file_of(module):
    places = module.with_suffix(".py"), module / "__init__.py"
    return next((place for place in places if place.is_file()), None)


def imported(source):
    """Also inside a function, or only for annotations."""
    for node in ast.walk(ast.parse(source.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = source.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                if name.name != "_native":
                    yield file_of(module / name.name) or file_of(module)


def test_no_imports_run_in_a_circle():
    imports = {source: set(imported(source)) for source in PACKAGE.rglob("*.py")}
    assert PACKAGE / "_python_group.py" in imports[PACKAGE / "_pool.py"]
    assert set().union(*imports.values()) <= imports.keys()
    graphlib.TopologicalSorter(imports).prepare()  # raises an error that lists a circle
