"""Mixed jobs, loaders and kills on one pool, for a long time. Run it with `./dev soak [MINUTES]`.

Every result is checked, against NumPy or against the same work on a pool that nobody harms. It
fails on a wrong result, or if memory, descriptors, processes or files are more at the end than
after the warm-up.
"""

import argparse
import base64
import collections
import contextlib
import ctypes
import hashlib
import os
import pathlib
import random
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator

import dicom_files
import numpy as np

import corelane

BUDGET = 512 << 20
KILL_EVERY_SECONDS = 0.5
EPOCHS = 4
WINDOWS = 5
PR_SET_CHILD_SUBREAPER = 36
ALLOWED_GROWTH_KIB = 2048
SUFFIXES = [".nii.gz", ".nrrd", ".nhdr", ".mha", ".tif", ".ome.tif", ".zarr", ".ome.zarr"]
RED_WEBP = "UklGRhwAAABXRUJQVlA4TA8AAAAvAkAAAAcQ/Y/+ByKi/wEA"

TRAINING = [
    {"spacing": {"pixdim": [1.5, 1.5, 2.0]}},
    {"scale_intensity_range": {"a_min": -175, "a_max": 250, "b_min": 0, "b_max": 1}},
    {"rand_crop_by_pos_neg_label": {"spatial_size": 24, "num_samples": 3}},
    {"rand_flip": {"prob": 0.5}},
    {"rand_zoom": {"prob": 0.5, "mode": "linear"}},
    {"rand_gaussian_noise": {"prob": 0.5}},
]


def brighten(sample):
    sample["image"] += random.random()
    return {**sample, "note": {"any": "value"}}


WITH_PYTHON = [TRAINING[0], corelane.cacheable(dict), *TRAINING[1:3], brighten, *TRAINING[3:]]


def make_scans(pool: corelane.Pool, folder: pathlib.Path) -> list[dict[str, str]]:
    rng = np.random.default_rng(0)
    items = []
    for i in range(10):
        image = rng.integers(-300, 400, (1, 80 + i, 70, 60), dtype=np.int16)
        suffix = SUFFIXES[i % len(SUFFIXES)]
        items.append({key: str(folder / f"{key}_{i}{suffix}") for key in ("image", "label")})
        pool.save(image, items[-1]["image"], affine=np.eye(4))
        pool.save((image > 300).astype(np.uint8), items[-1]["label"], affine=np.eye(4))
    return items


def make_series(folder: pathlib.Path) -> tuple[list[pathlib.Path], np.ndarray]:
    """Three DICOM series of the same volume: plain, run-length coded, and as lossless JPEG."""
    slices = np.random.default_rng(0).integers(0, 4096, (20, 40, 48), np.uint16)
    encoders = {
        dicom_files.EXPLICIT: np.ndarray.tobytes,
        dicom_files.RLE: lambda pixels: [b"", dicom_files.rle(pixels.tobytes(), 2)],
        dicom_files.JPEG_LOSSLESS: lambda pixels: [
            b"",
            dicom_files.lossless_jpeg(pixels.tolist(), 16),
        ],
    }
    series = [folder / f"series_{number}" for number in range(len(encoders))]
    for path, (syntax, encode) in zip(series, encoders.items(), strict=True):
        for z, pixels in enumerate(slices):
            image = dicom_files.image(pixels, z, PixelData=encode(pixels))
            dicom_files.write(path / f"{z}.dcm", image, syntax)
    return series, slices.T[None]


def open_loader(
    pool: corelane.Pool, items: list[dict[str, str]], cache: str | None, steps=TRAINING
):
    pipeline = corelane.Pipeline(steps)
    return corelane.DataLoader(
        items, pipeline, batch_size=2, shuffle=True, seed=1, cache=cache, pool=pool, output="numpy"
    )


def digests(loader: corelane.DataLoader, epoch: int) -> Iterator[bytes]:
    loader.set_epoch(epoch)
    for batch in loader:
        yield hashlib.sha256(batch["image"].tobytes() + batch["label"].tobytes()).digest()


class Work:
    """Each method does one kind of work and returns whether its results were right."""

    def __init__(self, pool: corelane.Pool, folder: pathlib.Path) -> None:
        self.pool, self.folder, self.rng = pool, folder, np.random.default_rng(1)
        self.series, self.series_volume = make_series(folder)
        (folder / "red.webp").write_bytes(base64.b64decode(RED_WEBP))
        with corelane.Pool(1) as clean:
            self.items = make_scans(clean, folder)
            self.epochs = {}
            for cache in None, "memory":
                with open_loader(clean, self.items, cache) as loader:
                    self.epochs[bool(cache)] = [list(digests(loader, i)) for i in range(EPOCHS)]
            with open_loader(clean, self.items, "memory", WITH_PYTHON) as loader:
                self.python_epoch = list(digests(loader, 0))
        pool.submit(int).result()  # forks now, before there are arrays for it to hold
        self.lasting_loader = open_loader(pool, self.items, "memory")

    def floats(self, *shape: int) -> np.ndarray:
        return self.rng.random(shape, np.float32) - np.float32(0.5)

    def graph(self) -> bool:
        x = self.floats(1, *self.rng.integers(8, 100, 3))
        zoomed = self.pool.submit("zoom", x, zoom=2, mode="nearest", keep_size=False)
        total = self.pool.submit("add", self.pool.submit("clamp", zoomed, min=0), zoomed)
        expected = (np.maximum(x, 0) + x).repeat(2, 1).repeat(2, 2).repeat(2, 3)
        return np.array_equal(total.result(), expected)

    def linear_algebra(self) -> bool:
        n = int(self.rng.integers(2, 200))
        a = self.floats(1 + 200_000 // n**2, n, n) + n * np.eye(n, dtype=np.float32)
        x = self.floats(len(a), n, 3)
        solved = self.pool.submit("solve", a, self.pool.submit("bmm", a, x))
        return np.allclose(solved.result(), x, atol=1e-4)

    def tiny_jobs(self) -> bool:
        futures = [self.pool.submit("multiply", np.int64([i]), 3) for i in range(200)]
        return [future.result()[0] for future in futures] == list(range(0, 600, 3))

    def cancelled_jobs(self) -> bool:
        x = self.floats(1, 60, 60, 60)
        futures = [self.pool.submit("flip", x, spatial_axis=0) for _ in range(6)]
        for future in futures[:-1]:
            future.cancel()
        return np.array_equal(futures[-1].result(), x[:, ::-1])

    def files(self) -> bool:
        x, path = self.floats(1, 70, 50, 30), self.folder / f"saved{self.rng.choice(SUFFIXES)}"
        self.pool.save(x, path)
        crop = self.pool.submit("spatial_crop", path, roi_start=[5, 9, 2], roi_end=[69, 30, 21])
        is_crop_right = np.array_equal(crop.result(), x[:, 5:69, 9:30, 2:21])
        return is_crop_right and np.array_equal(self.pool.load(path), x)

    def dicom(self) -> bool:
        return all(np.array_equal(self.pool.load(path), self.series_volume) for path in self.series)

    def pictures(self) -> bool:
        x, path = self.rng.integers(0, 256, (3, 90, 120), np.uint8), self.folder / "saved.png"
        self.pool.save(x, path)
        decoded = self.pool.submit("decode", np.fromfile(path, np.uint8)).result()
        red = self.pool.load(self.folder / "red.webp")
        return np.array_equal(decoded, x) and np.all(red.T == [255, 0, 0])

    def lasting_epoch(self) -> bool:
        epoch = int(self.rng.integers(EPOCHS))
        return list(digests(self.lasting_loader, epoch)) == self.epochs[True][epoch]

    def abandoned_epoch(self) -> bool:
        epoch, steps = int(self.rng.integers(EPOCHS)), int(self.rng.integers(1, 6))
        cache = [None, "memory", str(self.folder / "cache")][self.rng.integers(3)]
        with open_loader(self.pool, self.items, cache) as loader:
            pairs = zip(
                self.epochs[bool(cache)][epoch][:steps], digests(loader, epoch), strict=False
            )
            return all(expected == actual for expected, actual in pairs)

    def python_graph(self) -> bool:
        x = self.floats(1, *self.rng.integers(8, 130, 3))
        doubled = self.pool.submit(lambda a: a * 2, self.pool.submit("flip", x, spatial_axis=0))
        self.pool.submit(np.negative, doubled).cancel()
        return np.array_equal(self.pool.submit("flip", doubled, spatial_axis=0).result(), 2 * x)

    def abandoned_python_epoch(self) -> bool:
        expected = self.python_epoch[: self.rng.integers(1, 6)]
        cache = ["memory", str(self.folder / "cache")][self.rng.integers(2)]
        with open_loader(self.pool, self.items, cache, WITH_PYTHON) as loader:
            return all(a == b for a, b in zip(expected, digests(loader, 0), strict=False))

    def kinds(self) -> list[Callable[[], bool]]:
        return [
            *(self.graph, self.linear_algebra, self.tiny_jobs, self.cancelled_jobs),
            *(self.files, self.dicom, self.pictures),
            self.python_graph,
            self.lasting_epoch,
            self.abandoned_epoch,
            self.abandoned_python_epoch,
        ]


def kill_workers(pool: corelane.Pool, stop: threading.Event, counts: collections.Counter) -> None:
    """Spares the last worker, whose memory would otherwise never have time to grow."""
    while not stop.wait(random.expovariate(1 / KILL_EVERY_SECONDS)):
        status = pool.status()
        pid = random.choice(status["workers"][:-1] + status["python_workers"])["pid"]
        with contextlib.suppress(ProcessLookupError):
            if pid:
                os.kill(pid, signal.SIGKILL)
                counts["kills"] += 1


def parents() -> dict[int, int]:
    """Of every process on the machine, also of one that has ended and was never reaped."""
    found = {}
    for path in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found[int(path.name)] = int((path / "stat").read_text().rpartition(")")[2].split()[1])
    return found


def measure(pool: corelane.Pool, folder: pathlib.Path) -> dict[str, int]:
    ctypes.CDLL(None).malloc_trim(0)  # or the host's figure is mostly this script's freed arrays
    status = pool.status()
    pids = {"host": os.getpid(), "coordinator": status["pid"]}
    pids["worker"] = status["workers"][-1]["pid"]
    parent_of, family = parents(), [os.getpid()]
    for member in family:
        family += [pid for pid, parent in parent_of.items() if parent == member]
    for worker in status["python_workers"]:
        if worker["pid"] in parent_of:
            pids["template"] = parent_of[worker["pid"]]
    sizes = {
        "processes": len(family),
        "files": sum(len(files) for _, _, files in os.walk(folder)),
        "tensors KiB": status["memory"]["tensor_bytes"] >> 10,
    }
    for name, pid in pids.items():
        with contextlib.suppress(OSError, IndexError):
            text = pathlib.Path(f"/proc/{pid}/status").read_text()
            sizes[f"{name} KiB"] = int(text.split("RssAnon:")[1].split()[0])
            sizes[f"{name} descriptors"] = len(os.listdir(f"/proc/{pid}/fd"))
    return sizes


def has_grown(samples: list[dict[str, int]]) -> bool:
    """Prints the median of each fifth of the run. The first fifth is the warm-up."""
    grown = False
    for name in dict.fromkeys(name for sample in samples for name in sample):
        values = [sample[name] for sample in samples if name in sample]
        medians = [int(np.median(window)) for window in np.array_split(values, WINDOWS)]
        print(f"{name:24}", *(f"{median:8}" for median in medians))
        grown |= medians[-1] - max(medians[1:3]) > (ALLOWED_GROWTH_KIB if "KiB" in name else 0)
    return grown


def soak(pool: corelane.Pool, work: Work, seconds: float) -> bool:
    counts: collections.Counter = collections.Counter()
    stop, samples = threading.Event(), []
    killer = threading.Thread(target=kill_workers, args=(pool, stop, counts), daemon=True)
    killer.start()
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        for kind in work.kinds():
            counts["right" if kind() else f"wrong in {kind.__name__}"] += 1
        if elapsed >= len(samples) * seconds / 200:
            samples.append(measure(pool, work.folder))
    stop.set()
    killer.join()
    peak = pool.status()["memory"]["peak_bytes"]
    print(dict(counts), pool.counters()["jobs"], f"peak of the budget: {peak >> 20} MiB", sep="\n")
    return not has_grown(samples) and set(counts) == {"right", "kills"} and peak <= BUDGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=20)
    seconds = 60 * parser.parse_args().minutes
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # so that orphans still count as ours
    warnings.filterwarnings("ignore", "(Python )?worker .* died of signal 9")
    options = {"memory": BUDGET, "max_attempts": 100, "oversubscribe": True}
    with tempfile.TemporaryDirectory() as folder, corelane.Pool(3, 1, **options) as pool:
        work = Work(pool, pathlib.Path(folder))
        with work.lasting_loader:
            passed = soak(pool, work, seconds)
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
