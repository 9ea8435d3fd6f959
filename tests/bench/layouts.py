"""The default layout.

Each row is the work of one of the `run` or loader rows, on the default layout and on the fastest of
the others that `corelane tune` tries. For `run`, the figures are tune's own, with the outputs
written. For the loader, a real loader runs on each of those layouts.
"""

import contextlib
import json
import pathlib
import subprocess
from collections.abc import Callable
from typing import Any

import numpy as np

import corelane

from . import loader, preprocessing
from .measure import Bench

CORES = ("all",)

WITHIN_A_TENTH = 0.9


def tune(bench: Bench, *words: Any) -> list[dict[str, Any]]:
    line = [bench.command, "tune", "--json", *map(str, words)]
    layouts: list[dict[str, Any]] = json.loads(subprocess.check_output(line))["layouts"]
    return sorted(layouts, key=lambda layout: not layout["default"])


def record(bench: Bench, name: str, times: dict[str, Any], per: tuple[float, str]) -> None:
    """The default comes first in `times`."""
    default = next(iter(times))
    ours, columns = times.pop(default), {"Default": default}
    at_least = WITHIN_A_TENTH if times else None
    bench.record(name, ours, times, at_least=at_least, per=per, columns=columns)


def tune_run(bench: Bench, name: str, unit: str, *words: Any) -> None:
    """A turn is one pass over the work."""
    layouts = tune(bench, *words, "--rounds", bench.pairs, "--seconds", 0.01)
    times = {layout["name"]: [1 / rate for rate in layout["rounds"]] for layout in layouts}
    record(bench, f"`run`: {name}", times, (1, unit))


def scans(bench: Bench) -> None:
    kind, pairs = preprocessing.make_pairs(bench)
    manifest = bench.folder / "pairs.json"
    manifest.write_text(json.dumps([{"image": image, "label": label} for image, label in pairs]))
    words = preprocessing.PIPELINE, manifest, "--format", "nii.gz"
    tune_run(bench, f"{len(pairs)} pairs of {kind}", "pairs", *words)


def large_volume(bench: Bench) -> None:
    image, label = preprocessing.make_large_pair(bench.folder)
    inputs = "--input", f"image={image}", "--input", f"label={label}"
    words = preprocessing.PIPELINE, *inputs, "--format", "nii.gz"
    tune_run(bench, "one pair of 512×512×600", "pairs", *words)


def small_file(bench: Bench) -> tuple[pathlib.Path, pathlib.Path]:
    pipeline, file = bench.folder / "flip.yaml", bench.folder / "small.npy"
    pipeline.write_text("- flip: {spatial_axis: 0}\n")
    np.save(file, np.arange(512, dtype=np.int16).reshape(1, 8, 8, 8))
    return pipeline, file


def many_files(bench: Bench) -> None:
    tune_run(bench, "small files", "files", *small_file(bench), "--format", "npy", "--jobs", 2000)


def race_loaders(bench: Bench, work: loader.Work) -> None:
    default, *others = tune(bench, *small_file(bench), "--jobs", 1000, "--seconds", 0.01)
    with contextlib.ExitStack() as stack:
        feeds = {default["name"]: stack.enter_context(work.our_feed(bench.cores))}
        for layout in others:
            pool = stack.enter_context(corelane.Pool(**layout["options"]))
            feeds[layout["name"]] = stack.enter_context(work.our_feed(bench.cores, pool=pool))
        times = bench.race(feeds, None)
    record(bench, f"loader: {work.name}", times, work.per_batch)


ROWS: dict[str, Callable[[Bench], None]] = {
    "run_scans": scans,
    "run_large_volume": large_volume,
    "run_many_files": many_files,
    "loader_zoom": lambda bench: race_loaders(bench, loader.zoom_work()),
    "loader_patches": lambda bench: race_loaders(bench, loader.patch_work(bench)),
    "loader_photos": lambda bench: race_loaders(bench, loader.photo_work(bench)),
}
