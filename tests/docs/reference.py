"""Writes the second half of docs/operations.md from the operations' own descriptions."""

import json
import pathlib
import re
from collections.abc import Iterator
from typing import Any

import corelane

PAGE = pathlib.Path(__file__).resolve().parents[2] / "docs" / "operations.md"
MARK = "<!-- ./dev generate writes the rest of this page from the descriptions in kernels/. -->\n"

SECTIONS = {
    "spatial": "Spatial steps",
    "intensity": "Intensity steps",
    "labels": "Label steps",
    "sample": "Steps on the whole sample",
    "operands": "Arithmetic and linear algebra",
    "file": "Files",
}


def _text(words: str) -> str:
    return re.sub(r"([\\|*<\[`])", r"\\\1", words)


def _default(param: dict[str, Any]) -> str:
    if param["required"]:
        return "required"
    value = param["default"]
    return "" if value is None else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _operation(op: dict[str, Any]) -> Iterator[str]:
    yield f"\n### {op['name']}\n\n{_text(op['help'])}{' Random.' * op['random']}"
    if op["kind"] == "operands":
        yield ""
        for side in "input", "output":
            for port in op[f"{side}s"]:
                note = ", on request" if port.get("optional") else ""
                yield f"- `{port['name']}` ({side}{note}): {_text(port['help'])}"
    if "formats" in op:
        yield f"\n[Formats](formats.md): {', '.join(each['name'] for each in op['formats'])}."
    if op["parameters"]:
        yield "\n| Parameter | Type | Default | |\n|---|---|---|---|"
    for param in sorted(
        op["parameters"], key=lambda param: not (param["bare"] or param["required"])
    ):
        notes = [note for note in ("bare", "per key") if param[note.replace(" ", "_")]]
        name = f"`{param['name']}`" + (f" ({', '.join(notes)})" if notes else "")
        kind = ", ".join(f"`{choice}`" for choice in param["choices"]) or param["type"]
        yield f"| {name} | {kind} | {_default(param)} | {_text(param['help'])} |"


def page(operations: list[dict[str, Any]]) -> str:
    groups: dict[str, list[dict[str, Any]]] = {title: [] for title in SECTIONS.values()}
    for op in operations:
        groups[SECTIONS[op["kind"]]].append(op)
    lines = ["\n## Index\n\n| | |\n|---|---|"]
    for title, group in groups.items():
        links = ", ".join(f"[{op['name']}](#{op['name']})" for op in group)
        lines.append(f"| {title} | {links} |")
    for title, group in groups.items():
        lines += [f"\n## {title}", *(line for op in group for line in _operation(op))]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    with corelane.Pool(workers=1) as pool:
        PAGE.write_text(page(pool.operations()))
