"""Writes docs/performance.md and its chart."""

import importlib.metadata
import inspect
import itertools
import os
import pathlib
import platform
import re
from typing import Any

import corelane

from . import limits
from .cells import cells_of, markdown_table, number
from .measure import Result

DOCS = pathlib.Path(__file__).resolve().parents[2] / "docs"

INTRODUCTION = """\
# Performance

`./dev bench` measured every figure here and wrote this page. `./dev bench --list` names the rows,
and `./dev bench kernels:zoom` measures only some.

![Each row's speed over its peer](performance.svg)

## Method

corelane and its peers take turns on the same cores, after their outputs have been compared. A turn
starts only when the last one's threads have stopped spinning. The speed-up is the median of
{pairs} pairs, with the lowest and highest in brackets. Where there are several peers, the fastest
is shown. A row's limit is the longest of three times, measured at its own size: to write its
output, to read its input, and to do its arithmetic at the peak rate of fused multiply-adds (FMA).

{verdict}"""


def machine_section() -> str:
    with corelane.Pool() as pool:
        cores, worker = pool.threads, pool.worker_info()
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    peers = ", ".join(
        f"{name} {importlib.metadata.version(name)}"
        for name in ["torch", "torchvision", "MONAI", "NumPy"]
    )
    facts = {
        "Processor": f"{model[1] if model else platform.machine()}, {cores} cores",
        "corelane": corelane.__version__,
        "Instruction set": worker["isa"],
        "BLAS": "{name} {version}, {kernel} kernel".format(**worker["blas"]),
        "Peers": f"{peers}, Python {platform.python_version()}",
    }
    facts |= {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
    listed = "\n".join(f"- {name}: {value}" for name, value in facts.items())
    table = markdown_table([limits.summary(count) for count in sorted({1, cores})])
    return f"## The machine\n\n{listed}\n\n{table}"


def verdict(results: list[Result]) -> str:
    targeted = [result for result in results if result.at_least is not None]
    missed = [result for result in targeted if result.is_missed]
    text = f"{len(targeted) - len(missed)} of the {len(targeted)} targets below are met."
    lines = [
        f"- {result.name}, on {cores_text(result.cores)}: "
        f"{number(result.ratio)}× for {result.at_least:g}×"
        for result in missed
    ]
    return f"{text} These are not:\n\n" + "\n".join(lines) if missed else text


def cores_text(count: int) -> str:
    return "1 core" if count == 1 else f"{count} cores"


def draw_chart(results: list[Result], path: pathlib.Path) -> None:
    """A pair of bars for each row that has a target, from 1× on a logarithmic axis."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    results = [result for result in results if result.at_least is not None]
    names = list(dict.fromkeys(result.name for result in results))
    counts = sorted({result.cores for result in results})
    figure = Figure(figsize=(10, 1 + 0.32 * len(names)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / max(len(counts), 1)
    for place, count in enumerate(counts):
        group = [result for result in results if result.cores == count]
        ys = [names.index(result.name) - 0.4 + height * (place + 0.5) for result in group]
        bars = axes.barh(ys, [r.ratio - 1 for r in group], height, left=1, label=cores_text(count))
        axes.bar_label(bars, [f"{number(r.ratio)}×" for r in group], padding=3, fontsize=7)
        targets = [result.at_least for result in group]
        axes.plot(targets, ys, "k|", label="target" if count == counts[-1] else None)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}×")
    axes.set_xlabel("speed over the peer")
    axes.set_yticks(range(len(names)), [name.replace("`", "") for name in names], fontsize=8)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.margins(x=0.08)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(counts) + 1, frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "corelane"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def write(rows: list[dict[str, Any]]) -> pathlib.Path:
    """`rows` are what table.py saved, in the page's order."""
    if not rows:
        raise SystemExit("nothing has been measured with enough pairs")
    sections, everything = [machine_section()], []
    for text, group in itertools.groupby(rows, key=lambda row: row["text"]):
        results = [Result(**result) for row in group for result in row["results"]]
        names = [result.name for result in results]
        results.sort(key=lambda result: names.index(result.name))
        heading, _, introduction = inspect.cleandoc(text).partition("\n")
        table = markdown_table([cells_of(result) for result in results])
        sections.append(f"## {heading.rstrip('.')}\n{introduction}\n\n{table}")
        everything += results
    pairs = min(row["pairs"] for row in rows)
    opening = INTRODUCTION.format(pairs=pairs, verdict=verdict(everything))
    DOCS.mkdir(exist_ok=True)
    draw_chart(everything, DOCS / "performance.svg")
    path = DOCS / "performance.md"
    path.write_text("\n\n".join([opening, *sections]) + "\n")
    return path
