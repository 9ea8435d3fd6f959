"""Writes docs/performance.md and its chart."""

import dataclasses
import importlib.metadata
import inspect
import itertools
import os
import pathlib
import platform
import re
import subprocess
from collections.abc import Iterable
from typing import Any

import corelane

from . import limits
from .cells import cells_of, counted, markdown_table, number
from .headlines import HEADLINES
from .measure import Result
from .preprocessing_peers import DCM2NIIX

DOCS = pathlib.Path(__file__).resolve().parents[2] / "docs"

Row = dict[str, Any]

PEERS = [
    *["torch", "torchvision", "MONAI", "NumPy", "Pillow", "SimpleITK", "zarr", "pydicom"],
    *["scikit-image", "batchgeneratorsv2"],
]

INTRODUCTION = """\
# Performance

Each row below is a whole task, on [a small virtual machine](#the-machine). The peer is the program
that you would otherwise use. Both sides are timed {pairs} times, one after the other, and the row
shows the pair of timings with the median speed-up. A target is the least speed-up that the project
asks of itself.

The link in each row leads to its method. The rest of the page has every other measurement,
including those where corelane is slower.

{headlines}

## Method

`./dev bench` measured every figure here and wrote this page. `./dev bench --list` names the rows,
and `./dev bench kernels:zoom` measures only some.

corelane and its peers take turns on the same cores, after their outputs have been compared. A turn
is one timed call. A call that takes under 15 ms is repeated, and the turn is the median of those
calls. A turn starts only when the last one's threads have stopped spinning. In a round, every side
has one turn. A speed-up has the lowest and highest of its rounds in brackets. Where a line has
several peers, the fastest is shown.

The machine is shared, and its speed drifts from minute to minute. Compare figures only within a
line: the same job can have quite different times in two lines.

Unless a table says otherwise, a peer has one thread for each core, set by `OMP_NUM_THREADS`,
`MKL_NUM_THREADS` and `OPENBLAS_NUM_THREADS`. A peer that runs several worker processes, as a
`DataLoader` does, has one thread in each. Idle threads spin for 10 ms (`KMP_BLOCKTIME`).

A row's limit is the longest of three times, measured at its own size: to write its output, to read
its input, and to do its arithmetic at the peak rate of fused multiply-adds (FMA). Each table
measures these rates anew.

## Targets

{verdict}

![The speed-up of each row that has a target](performance.svg)"""


def machine_section() -> str:
    with corelane.Pool() as pool:
        cores, worker = pool.threads, pool.worker_info()
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    peers = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in PEERS)
    dcm2niix = subprocess.run([DCM2NIIX, "--version"], capture_output=True, text=True).stdout
    facts = {
        "Processor": f"{model[1] if model else platform.machine()}, {cores} cores",
        "corelane": corelane.__version__,
        "Instruction set": worker["isa"],
        "BLAS": "{name} {version}, {kernel} kernel".format(**worker["blas"]),
        "Peers": f"{peers}, dcm2niix {dcm2niix.split()[-1]}, Python {platform.python_version()}",
    }
    facts |= {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
    listed = bullets(f"{name}: {value}" for name, value in facts.items())
    table = markdown_table([limits.summary(count) for count in sorted({1, cores})])
    return f"## The machine\n\n{listed}\n\n{table}"


def verdict(results: list[Result]) -> str:
    targeted = [result for result in results if result.at_least is not None]
    missed = [result for result in targeted if result.is_missed]
    text = f"Of the {len(targeted)} speed-ups that have a target, {len(missed)} miss it."
    lines = [
        f"{title_of(result)}: {number(result.ratio)}×, against a target of {result.at_least:g}×"
        + " that lies within its range" * (max(result.ratios) >= (result.at_least or 0))
        for result in missed
    ]
    # The other columns mark a missed target in bold.
    others = [
        f'{title_of(result)}, under "{heading}": {cell.replace("**", "")}'
        for result in results
        for heading, cell in result.columns.items()
        if "**" in cell
    ]
    parts = [text, bullets(lines), "Other columns miss these:" * bool(others), bullets(others)]
    return "\n\n".join(part for part in parts if part)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def title_of(result: Result) -> str:
    return f"{result.name}, on {counted(result.cores, 'core')}"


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
        lengths = [result.ratio - 1 for result in group]
        bars = axes.barh(ys, lengths, height, left=1, label=counted(count, "core"))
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


def text_of(row: Row) -> str:
    return inspect.getdoc(importlib.import_module(f"bench.{row['module']}")) or ""


def heading_of(row: Row) -> str:
    return text_of(row).partition("\n")[0].rstrip(".")


def headline_table(rows: list[Row]) -> tuple[str, list[Result]]:
    """Also gives the results that it shows."""
    lines, shown = [], []
    for headline in HEADLINES:
        measured = [row for row in rows if (row["module"], row["row"]) == headline[:2]]
        if not measured:
            continue
        shown.append(measured[-1]["results"][0])
        anchor = re.sub(r"[^\w -]", "", heading_of(measured[-1]).lower()).replace(" ", "-")
        cells = cells_of(
            dataclasses.replace(shown[-1], name=f"[{headline.work}](#{anchor})", columns={})
        )
        lines.append(cells | {"The peer's settings": headline.peer_settings})
    return markdown_table(lines), shown


def section(rows: list[Row], headlined: list[Result]) -> str:
    """One module's text and table. A headline's figures stand only at the top of the page."""
    results = [result for row in rows for result in row["results"]]
    names = [result.name for result in results]
    results.sort(key=lambda result: names.index(result.name))
    lines = []
    for result in results:
        cells = cells_of(result)
        if result in headlined:
            cells |= {"corelane": "", "Peer": result.peer or "", "Target": ""}
            cells["Speed-up (range)"] = "[at the top](#performance)"
        lines.append(cells)
    introduction = text_of(rows[0]).partition("\n")[2]
    return f"## {heading_of(rows[0])}\n{introduction}\n\n{markdown_table(lines)}"


def write(saved: list[Row]) -> pathlib.Path:
    """`saved` are the rows that table.py saved, in the page's order."""
    rows = [row | {"results": [Result(**one) for one in row["results"]]} for row in saved]
    rows = [row for row in rows if row["results"]]  # the others lacked their peer
    everything = [result for row in rows for result in row["results"]]
    headlines, headlined = headline_table(rows)
    opening = INTRODUCTION.format(
        pairs=min(row["pairs"] for row in rows), headlines=headlines, verdict=verdict(everything)
    )
    tables = itertools.groupby(rows, key=lambda row: row["module"])
    sections = [section(list(group), headlined) for _, group in tables]
    draw_chart(everything, DOCS / "performance.svg")
    path = DOCS / "performance.md"
    path.write_text("\n\n".join([opening, machine_section(), *sections]) + "\n")
    return path
