"""Training on photographs.

The first row is torchvision's reference recipe for classification, in one program with either
import: `RandomResizedCrop(176)`, a flip, `TrivialAugmentWide`, `ToDtype`, `Normalize` and
`RandomErasing(0.1)` on an `ImageFolder`, which torchvision reads with Pillow. A turn is a whole
epoch, and the peer has the best of its worker counts. Before they are timed, both sides must give
the same picture without the random steps. The JPEGs are noise with the spectrum of photographs.

The rows beside DALI 1.53 are at steady state, and need [an environment](development.md#benchmarks)
that has it. DALI runs on the CPU with a thread on each core, and decodes only the crop, as corelane
does. In the last row corelane also has `draft`, which decodes a large picture at a reduced size.
DALI decodes at the full size.
"""

import contextlib
import os
import pathlib
import subprocess
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torchvision import datasets
from torchvision.transforms import v2

import corelane
import corelane.torch
from corelane._shared_pool import shared_pool

from .cells import counted
from .dropin import run_epoch
from .loader import MEAN, STD, Feed, first_sample, write_photo
from .measure import OURS, Bench, Contender, Timed, agree

CORES = ("all",)

BATCH_SIZE = 32
DALI = pathlib.Path(os.environ.get("CORELANE_DALI", "~/.cache/corelane/dali")).expanduser()


def write_photos(bench: Bench, count: int, shape: tuple[int, int]) -> pathlib.Path:
    rng, folder = np.random.default_rng(0), bench.folder / "photos"
    folder.mkdir()
    for index in range(count):
        write_photo(folder / f"class{index % 4}" / f"{index}.jpg", rng, shape)
    return folder


def image_folder(bench: Bench) -> None:
    folder = write_photos(bench, 128, (375, 500))
    finish = [v2.PILToTensor(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    augment = v2.TrivialAugmentWide(interpolation=v2.InterpolationMode.BILINEAR)
    start = [v2.RandomResizedCrop(176), v2.RandomHorizontalFlip(), augment]
    training, evaluation = (
        datasets.ImageFolder(folder, v2.Compose([*steps, v2.ToPureTensor()]))
        for steps in (
            [*start, *finish, v2.RandomErasing(0.1)],
            [v2.Resize(232), v2.CenterCrop(224), *finish],
        )
    )
    training.samples *= 12

    def loader(module: Any, workers: int) -> Any:
        return module.DataLoader(training, BATCH_SIZE, shuffle=True, num_workers=workers)

    counts = sorted({bench.cores, bench.cores + bench.cores // 2})
    workers = min(counts, key=lambda count: run_epoch(loader(torch.utils.data, count)))
    ours, theirs = loader(corelane.torch, workers), loader(torch.utils.data, workers)
    assert not ours.python_steps
    modules = corelane.torch, torch.utils.data
    agree(1e-6)(*(next(iter(module.DataLoader(evaluation, 4)))[0] for module in modules))
    peer = f"torchvision, {counted(workers, 'worker')}"
    times = bench.race({OURS: lambda: run_epoch(ours), peer: lambda: run_epoch(theirs)}, None)
    shared_pool().close()
    name = "torchvision's training recipe on 500×375 JPEGs, with only the import changed"
    bench.record(name, times.pop(OURS), times, at_least=3, per=(len(training), "images"))


@contextlib.contextmanager
def dali(bench: Bench, folder: pathlib.Path, batches: int) -> Iterator[Contender]:
    program = pathlib.Path(__file__).with_name("dali_program.py")
    words = [folder, bench.cores, BATCH_SIZE, bench.folder / "whole.npy"]
    command = [DALI / "bin/python", "-I", program, *map(str, words)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:

        def turn() -> Timed:
            assert peer.stdin and peer.stdout
            print(batches, file=peer.stdin, flush=True)
            return Timed(float(peer.stdout.readline()))

        yield turn


def beside_dali(bench: Bench, shape: tuple[int, int], draft: bool, at_least: float) -> None:
    if not DALI.exists():
        print(f"left out, since there is no {DALI}")
        return
    count, batches = (32, 1) if draft else (128, 4)
    folder = write_photos(bench, count, shape)
    items = [{"image": path} for path in sorted(folder.glob("*/*"))] * (1024 // count)
    finish = [
        {"to_dtype": {"dtype": "float32", "scale": True}},
        {"normalize": {"mean": MEAN, "std": STD}},
    ]
    crop = {"random_resized_crop": {"size": 224, "draft": draft}}
    pipeline = corelane.Pipeline(["rgb", crop, "random_horizontal_flip", *finish])
    whole = first_sample(items, [{"resize": {"size": [224, 224], "draft": draft}}, *finish])
    with dali(bench, folder, batches * bench.cores) as theirs:
        theirs()
        levels = (
            np.abs(np.load(bench.folder / "whole.npy") - whole["image"].numpy()) * 255 * max(STD)
        )
        assert levels.mean() < (3 if draft else 1), f"DALI differs by {levels.mean()} levels"
        with Feed(
            lambda: corelane.DataLoader(items, pipeline, BATCH_SIZE, True),
            2 * bench.cores + 2,
            2 * batches * bench.cores,
        ) as ours:
            times = bench.race({OURS: ours, "DALI": theirs}, None)
    name = f"random resized crops of {shape[1]}×{shape[0]} JPEGs" + ", as drafts" * draft
    bench.record(name, times.pop(OURS), times, at_least=at_least, per=(BATCH_SIZE, "images"))


ROWS = {
    "image_folder": image_folder,
    "dali": lambda bench: beside_dali(bench, (375, 500), False, 2.9),
    "dali_large": lambda bench: beside_dali(bench, (1500, 2000), True, 2),
}
