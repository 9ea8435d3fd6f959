"""Programs that change only their import.

Both sides run one program: the same dataset and arguments, with `DataLoader` from PyTorch or MONAI
or from `corelane.torch` or `corelane.monai`. A turn is one whole epoch, in a loop that does nothing
else, so it includes forking the workers. The peer has the best of its worker counts, but the items
that wait always get 16 workers. corelane has as many, or one for each core where the peer is
fastest with none. Before they are timed, both must give the same batches; for the brain tumours
that is without the random steps. Those scans are synthetic, with the shape and type of the Medical
Segmentation Decathlon's. That program leaves `Spacingd` at its default of float64.

The last two columns give corelane's figure, then the peer's with as many workers. The first batch
is that of a new process's first epoch. Memory is the whole program's peak while the loop pauses in
its second epoch and the queues fill: the PSS of all processes, and shared memory. Our later figure
is that of the tenth epoch. The targets are a first batch at most 1 s later than the peer's, and at
most 1.2 times the peer's memory.
"""

import collections
import contextlib
import dataclasses
import itertools
import os
import pathlib
import pickle
import time
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import monai.data
import monai.transforms as mt
import nibabel
import numpy as np
import torch

import corelane.monai
import corelane.torch
from corelane._shared_pool import shared_pool

from .cells import counted, duration
from .loader import kilobytes_in
from .measure import OURS, Bench, agree, family

CORES = ("all",)

PAIR = ["image", "label"]
FILL_SECONDS = 5


@dataclasses.dataclass
class Program:
    name: str
    dataset: Any
    batch_size: int
    unit: str
    at_least: float
    workers: int | None = None  # if the program needs that many
    peer: str = "PyTorch"

    def loader(self, is_ours: bool, workers: int, dataset: Any = None) -> Any:
        modules = (torch.utils.data, corelane.torch), (monai.data, corelane.monai)
        kind = modules[self.peer == "MONAI"][is_ours].DataLoader
        return kind(dataset or self.dataset, batch_size=self.batch_size, num_workers=workers)


def run_epoch(loader: Any) -> float:
    start = time.perf_counter()
    collections.deque(loader, maxlen=0)
    return time.perf_counter() - start


def shared_bytes() -> int:
    """The machine's, since no process maps a batch that waits in a queue."""
    return 1024 * kilobytes_in("/proc/meminfo", "Shmem")


def footprint(loader: Any, measured_epochs: list[int]) -> tuple[float, list[int]]:
    """In a fork: the seconds to the first batch, and the program's peak bytes in those epochs."""
    others, peaks, first_seconds = shared_bytes(), [], 0.0
    for epoch in range(1, max(measured_epochs) + 1):
        start, is_measured = time.perf_counter(), epoch in measured_epochs
        for number, _ in enumerate(loader):
            first_seconds = first_seconds or time.perf_counter() - start
            if is_measured and number == len(loader) // 3:
                peaks.append(peak_while_queues_fill() - others)
                if epoch == measured_epochs[-1]:
                    break
    return first_seconds, peaks


def peak_while_queues_fill() -> int:
    deadline, peak = time.monotonic() + FILL_SECONDS, 0
    while time.monotonic() < deadline:
        peak = max(peak, shared_bytes() + private_bytes(family(os.getppid())))
    return peak


def private_bytes(pids: list[str]) -> int:
    total = 0
    for pid, field in itertools.product(pids, ["Pss_Anon", "Pss_File"]):
        with contextlib.suppress(OSError, IndexError):  # it has ended
            total += 1024 * kilobytes_in(f"/proc/{pid}/smaps_rollup", field)
    return total


def in_new_process(function: Callable[[], Any]) -> Any:
    """In a fork, which has no pool yet, and whose memory is counted alone."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.write(writer, pickle.dumps(function()))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as file:
        answer = pickle.load(file)
    os.waitpid(pid, 0)
    return answer


def assert_same_batch(ours: Any, theirs: Any) -> None:
    our_batch, their_batch = next(iter(ours)), next(iter(theirs))
    for key, values in their_batch.items():
        assert our_batch[key].dtype == values.dtype
        agree(1e-4)(our_batch[key], values)


def race(bench: Bench, program: Program, checked: Any = None) -> None:
    warnings.filterwarnings("ignore", "This DataLoader will create")
    counts = [program.workers] if program.workers else [0, bench.cores, 2 * bench.cores]
    workers = min(counts, key=lambda count: run_epoch(program.loader(False, count)))
    # A program that is fastest with no workers would leave ours nothing to do.
    count = workers or bench.cores
    ours, theirs = program.loader(True, count), program.loader(False, workers)
    their_first, their_sizes = in_new_process(lambda: footprint(program.loader(False, count), [2]))
    our_first, our_sizes = in_new_process(lambda: footprint(ours, [2, 10]))
    assert_same_batch(*(program.loader(each, bench.cores, checked) for each in (True, False)))
    peer = f"{program.peer}, {counted(workers, 'worker')}"
    times = bench.race({OURS: lambda: run_epoch(ours), peer: lambda: run_epoch(theirs)}, None)
    shared_pool().close()  # or the next row would count its memory
    second, tenth, peers = (f"{size / 2**20:,.0f}" for size in our_sizes + their_sizes)
    columns = {
        "First batch": f"{duration(our_first)}; {duration(their_first)}"
        + ", **over 1 s later**" * (our_first > their_first + 1),
        "Memory": f"{second} MiB, later {tenth}; the peer's {peers}"
        + ", **ours over 1.2 times that**" * (max(our_sizes) > 1.2 * their_sizes[0]),
    }
    per = len(program.dataset), program.unit
    bench.record(
        program.name, times.pop(OURS), times, at_least=program.at_least, per=per, columns=columns
    )


# ---- Datasets that are all Python ----


class Items(torch.utils.data.Dataset[dict[str, Any]]):
    def __init__(self, length: int, make: Callable[[int], Any]) -> None:
        self._length, self._make = length, make

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"x": self._make(index), "y": index}


def compute(index: int) -> Any:
    until = time.thread_time() + 0.001
    while time.thread_time() < until:
        pass
    return np.full(64, index, np.float32)


def wait(index: int) -> Any:
    time.sleep(0.02)
    return np.full(64, index, np.float32)


def large(index: int) -> Any:
    return np.full(25_000_000, index, np.float32)


# ---- MONAI's brain-tumour tutorial ----


class TumourRegions(mt.MapTransform):  # type: ignore[misc]
    """The tumour's core, the whole of it, and its enhancing part."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        label = data["label"]
        regions = (label == 2) | (label == 3), label > 0, label == 2
        return {**data, "label": torch.stack(regions).float()}


def write_brain(folder: pathlib.Path, number: int) -> dict[str, str]:
    """As in the Decathlon's Task01: four float32 contrasts of 240×240×155, and zero around them."""
    rng = np.random.default_rng(number)
    x, y, z = np.ogrid[-120:120, -120:120, -77:78]
    is_brain = (x / 68) ** 2 + (y / 85) ** 2 + (z / 66) ** 2 < 1
    distance = np.sqrt((x - 20) ** 2 + (y + 3 * number) ** 2 + z**2)
    label = np.digitize(-distance, [-30, -18, -9]).astype(np.uint8)
    image = np.zeros((*label.shape, 4), np.float32, order="F")
    image[is_brain] = rng.normal(500 + 90.0 * label[is_brain, None], 80, (is_brain.sum(), 4)) // 1
    item = {key: str(folder / f"{key}{number}.nii.gz") for key in PAIR}
    for key, values in ("image", image), ("label", label):
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), item[key])
    return item


def brain_tumours(bench: Bench) -> None:
    items = [write_brain(bench.folder, number) for number in range(4)] * 3
    prepare = [
        mt.LoadImaged(PAIR),
        mt.EnsureChannelFirstd("image"),
        mt.EnsureTyped(PAIR),
        TumourRegions("label"),
        mt.Orientationd(PAIR, "RAS", labels=None),
        mt.Spacingd(PAIR, (1.0, 1.0, 1.0), mode=("bilinear", "nearest")),
    ]
    normalize = mt.NormalizeIntensityd("image", nonzero=True, channel_wise=True)
    augment = [
        mt.RandSpatialCropd(PAIR, (224, 224, 144), random_size=False),
        *(mt.RandFlipd(PAIR, 0.5, axis) for axis in range(3)),
        normalize,
        mt.RandScaleIntensityd("image", 0.1, prob=1.0),
        mt.RandShiftIntensityd("image", 0.1, prob=1.0),
    ]
    dataset, checked = (
        monai.data.Dataset(items, mt.Compose(prepare + rest)) for rest in (augment, [normalize])
    )
    name = "MONAI's brain-tumour training, uncached, with a class of the user's"
    race(bench, Program(name, dataset, 1, "scans", 4, peer="MONAI"), checked)


ROWS = {
    "brains": brain_tumours,
    "small": lambda bench: race(
        bench, Program("small items, each 1 ms of Python", Items(1536, compute), 32, "items", 0.95)
    ),
    "waiting": lambda bench: race(
        bench, Program("items that wait 20 ms each", Items(768, wait), 8, "items", 0.9, 16)
    ),
    "large": lambda bench: race(bench, Program("items of 100 MB", Items(24, large), 1, "items", 2)),
}
