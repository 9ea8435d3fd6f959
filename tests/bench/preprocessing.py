"""Batch preprocessing.

`corelane run examples/pipelines/ct.yaml` reads an image and its label, reorients, resamples,
windows and crops them, and writes `.nii.gz`. Its time is the whole command's, start-up included.
The peers run one process a core with one thread each, already started and warm, in float32, with
gzip level 1. A pair is an image with its label. The pairs are the real scans in
`CORELANE_TEST_DATA`, or phantoms where that is absent, and each is used once for each core. Peak
memory adds up the resident peaks of all of one side's processes. The large volume is synthetic, and
is run once, for its memory.

The last row measures what each file costs. It only flips `.npy` files of 8³ values, which are in
`/dev/shm` if that has room.
"""

import contextlib
import json
import multiprocessing
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import nibabel
import numpy as np

from . import preprocessing_peers as peers
from .measure import OURS, Bench, Timed, agree

CORES = ("all",)

ROOT = pathlib.Path(__file__).resolve().parents[2]
PIPELINE = ROOT / "examples" / "pipelines" / "ct.yaml"
DATA = pathlib.Path(os.environ.get("CORELANE_TEST_DATA", ROOT.parent / "shared" / "data"))

Pair = tuple[str, str]


def our_command(bench: Bench, *words: Any) -> list[Any]:
    return [bench.command, "run", "--quiet", *words]


def make_pairs(bench: Bench) -> tuple[str, list[Pair]]:
    """Each scan is there once for each core, so that the peers' processes end together."""
    labels = sorted((DATA / "nifti").glob("*_label.nii.gz"), key=lambda path: -path.stat().st_size)
    sources = [(path.with_name(path.name.replace("_label", "")), path) for path in labels]
    kind = "real scans" if sources else "phantoms"
    if not sources:
        made = bench.folder / "phantoms"
        subprocess.check_output([bench.build / "examples" / "phantoms", made, "7"])
        sources = [(path, made / "labels" / path.name) for path in (made / "images").iterdir()]
    sources.sort(key=lambda pair: -pair[0].stat().st_size)
    pairs = []
    for index, (image, label) in enumerate(pair for pair in sources for _ in range(bench.cores)):
        names = bench.folder / f"image{index}.nii.gz", bench.folder / f"label{index}.nii.gz"
        names[0].symlink_to(image)
        names[1].symlink_to(label)
        pairs.append((str(names[0]), str(names[1])))
    return kind, pairs


def check_labels(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Midway between two voxels either is right, so a neighbour's value may show."""
    assert ours.shape == theirs.shape, f"shapes {ours.shape} and {theirs.shape}"
    where = np.argwhere(ours != theirs)
    values, padded = ours[tuple(where.T)], np.pad(theirs, 1, "edge")
    near = [padded[tuple((where + step).T)] == values for step in np.ndindex(3, 3, 3)]
    stray = np.count_nonzero(~np.any(near, axis=0))
    assert stray <= 1e-4 * ours.size, f"{stray} voxels of a label differ"


def check_folders(ours: pathlib.Path, theirs: pathlib.Path) -> None:
    assert sorted(p.name for p in ours.glob("*.gz")) == sorted(p.name for p in theirs.glob("*.gz"))
    for path in sorted(theirs.glob("*.nii.gz")):
        one, other = nibabel.load(ours / path.name), nibabel.load(path)
        agree(1e-5)(one.affine, other.affine)
        if path.name.startswith("image"):
            agree(1e-2)(one.dataobj, other.dataobj)
        else:
            check_labels(np.asarray(one.dataobj), np.asarray(other.dataobj))


def folder_bytes(folder: pathlib.Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*.nii.gz"))


def into_empty(folder: pathlib.Path, work: Callable[[], Any]) -> Timed:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    start = time.perf_counter()
    work()
    return Timed(time.perf_counter() - start, folder)


def scans(bench: Bench) -> None:
    kind, pairs = make_pairs(bench)
    manifest = bench.folder / "pairs.json"
    manifest.write_text(json.dumps([dict(zip(peers.KEYS, pair, strict=True)) for pair in pairs]))
    folders = {name: bench.folder / name for name in (OURS, "MONAI", "SimpleITK")}
    line = our_command(bench, PIPELINE, manifest, "-o", folders[OURS])
    with ProcessPoolExecutor(bench.cores, multiprocessing.get_context("spawn")) as executor:

        def in_pool(function: Callable[..., None], folder: pathlib.Path) -> None:
            for future in [executor.submit(function, *pair, str(folder)) for pair in pairs]:
                future.result()

        works = {
            OURS: partial(subprocess.check_call, line),
            "MONAI": partial(in_pool, peers.with_monai, folders["MONAI"]),
            "SimpleITK": partial(in_pool, peers.with_simpleitk, folders["SimpleITK"]),
        }
        contenders = {name: partial(into_empty, folders[name], works[name]) for name in works}
        times = bench.race(contenders, check_folders)
    for peer, target in (("MONAI", 8), ("SimpleITK", None)):
        size = folder_bytes(folders[OURS]) / folder_bytes(folders[peer])
        bench.record(
            f"{len(pairs)} pairs of {kind}",
            times[OURS],
            {peer: times[peer]},
            at_least=target,
            per=(len(pairs), "pairs"),
            columns={"Size of our files": f"{size:.0%} of the peer's"},
        )


def watch(line: list[Any]) -> tuple[float, int]:
    """Runs a command. Gives its seconds, and the sum of its processes' peak resident bytes."""
    start = time.perf_counter()
    peaks: dict[int, int] = {}
    with subprocess.Popen(line) as process:
        while process.poll() is None:
            family = [process.pid]
            for pid in family:
                with contextlib.suppress(OSError):
                    folder = pathlib.Path(f"/proc/{pid}")
                    family += map(int, (folder / f"task/{pid}/children").read_text().split())
                    if found := re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text()):
                        peaks[pid] = int(found[1]) * 1024
            time.sleep(0.01)
    assert process.returncode == 0, f"{line} failed"
    return time.perf_counter() - start, sum(peaks.values())


def make_large_pair(folder: pathlib.Path) -> Pair:
    """A noisy body of 512 × 512 × 600 in air, on a usual CT grid."""
    x, y = np.ogrid[-1:1:512j, -1:1:512j]
    radius = np.hypot(x / 0.85, y / 0.6)[..., None]
    noise = np.random.default_rng(0).integers(-30, 30, (512, 512, 20), np.int16)
    slabs = np.where(radius < 1, 40 + noise, -1000), np.broadcast_to(radius < 0.3, noise.shape)
    paths = str(folder / "image0.nii.gz"), str(folder / "label0.nii.gz")
    for path, slab, dtype in zip(paths, slabs, (np.int16, np.uint8), strict=True):
        volume = np.tile(slab.astype(dtype).T, (30, 1, 1)).T
        nibabel.save(nibabel.Nifti1Image(volume, np.diag([-0.8, -0.8, 1, 1])), path)
    return paths


def large_volume(bench: Bench) -> None:
    image, label = make_large_pair(bench.folder)
    ours = bench.folder / OURS
    inputs = "--input", f"image={image}", "--input", f"label={label}"
    seconds, our_bytes = watch(our_command(bench, PIPELINE, *inputs, "-o", ours))
    cells = [f"{our_bytes / 2**20:,.0f} MiB"]
    for peer in ("MONAI", "SimpleITK"):
        folder = bench.folder / peer
        folder.mkdir()
        _, their_bytes = watch([sys.executable, peers.__file__, peer.lower(), image, label, folder])
        check_folders(ours, folder)
        cells.append(f"{peer} {their_bytes / 2**20:,.0f} MiB")
    bench.record("one pair of 512×512×600", [seconds], columns={"Peak memory": "; ".join(cells)})


def many_files(bench: Bench) -> None:
    memory = pathlib.Path("/dev/shm")
    has_room = memory.is_dir() and shutil.disk_usage(memory).free > 2**30
    with tempfile.TemporaryDirectory(dir=memory if has_room else bench.folder) as folder:
        race_file_counts(bench, pathlib.Path(folder))


def race_file_counts(bench: Bench, root: pathlib.Path) -> None:
    pipeline, out = root / "flip.yaml", root / "out"
    pipeline.write_text("- flip: {spatial_axis: 0}\n")
    values = np.arange(512, dtype=np.int16).reshape(1, 8, 8, 8)
    for folder in range(100):
        first = root / "in" / str(folder) / "0.npy"
        first.parent.mkdir(parents=True)
        np.save(first, values)
        for index in range(1, 1000):
            first.with_stem(str(index)).hardlink_to(first)
    peaks = {}

    def run(count: int) -> Timed:
        folders = [root / "in" / str(folder) for folder in range(count // 1000)]
        shutil.rmtree(out, ignore_errors=True)
        seconds, peaks[count] = watch(our_command(bench, pipeline, *folders, "-o", out))
        agree(0)(np.load(out / folders[-1].name / "999.npy"), values[:, ::-1])
        return Timed(seconds / count)

    few, many = bench.race(
        {"few": partial(run, 10_000), "many": partial(run, 100_000)}, None
    ).values()
    memory = (
        f"{peaks[100_000] / 2**20:.0f} MiB; {peaks[10_000] / 2**20:.0f} MiB for 10,000, "
        f"so {(peaks[100_000] - peaks[10_000]) / 90_000:.0f} bytes a file"
    )
    bench.record(
        "100,000 small files",
        many,
        {"corelane on 10,000": few},
        at_least=0.9,
        per=(1, "files"),
        columns={"Peak memory": memory},
    )


ROWS = {"scans": scans, "large_volume": large_volume, "many_files": many_files}
