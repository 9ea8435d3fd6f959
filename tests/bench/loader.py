"""The data loader.

Rates are at steady state: a loop that does nothing else takes the batches that were made ahead,
and is timed over the next ones. The peer has the best of its worker counts, and never starts an
epoch anew. Before they are timed, both sides must give the same output without the random steps.
torchvision decodes with `decode_image`, which is its fastest way.

The inputs are synthetic. The CT scans are phantoms, and the JPEGs are noise with the spectrum and
file size of photographs. In the last row the peer is corelane itself, on the better of two layouts
that fit the cores.

The last three columns give corelane's figure, then the peer's. The first batch counts from making
the dataset, so it includes copying arrays to corelane's pool and filling MONAI's cache. Waits are
for one batch. Memory is what the loader adds with its queues full: the private memory of all its
processes, and shared memory.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import pathlib
import statistics
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import monai.data
import monai.transforms as mt
import numpy as np
import torch
from PIL import Image
from torchvision import datasets, io
from torchvision.transforms import v2

import corelane

from .cells import counted, duration
from .measure import OURS, Bench, Timed, agree, family, settle

CORES = ("all",)

ENDLESS = 1_000_000  # samples in the peers' one epoch
PAIR = ["image", "label"]
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]

Opener = Callable[[], Any]


def kilobytes_in(path: str, field: str) -> int:
    return int(pathlib.Path(path).read_text().split(f"\n{field}:")[1].split()[0])


def memory_bytes() -> int:
    """Shared memory is the machine's, since no process maps a batch that waits in a queue."""
    settle()
    total = kilobytes_in("/proc/meminfo", "Shmem")
    for pid in family():
        with contextlib.suppress(OSError, IndexError):
            total += kilobytes_in(f"/proc/{pid}/smaps_rollup", "Pss_Anon")
    return 1024 * total


class Feed(contextlib.AbstractContextManager["Feed"]):
    """A loader under way. Calling it times one round, and gives the seconds for each batch."""

    def __init__(self, open_loader: Opener, ahead: int, count: int) -> None:
        self.ahead, self.count = ahead, count
        self.waits: list[float] = []
        before, start = memory_bytes(), time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # about more workers than cores
            self.loader = open_loader()
            self.batches: Iterator[Any] = itertools.chain.from_iterable(
                itertools.repeat(self.loader)
            )
            self.batch = next(self.batches)
        self.first_seconds = time.perf_counter() - start
        self.peak_bytes = 0
        for _ in range(2):
            collections.deque(itertools.islice(self.batches, ahead), maxlen=0)
            self.peak_bytes = max(self.peak_bytes, memory_bytes() - before)

    def __call__(self) -> Timed:
        times = [
            time.perf_counter() for _ in itertools.islice(self.batches, self.ahead + self.count)
        ]
        times = times[self.ahead - 1 :]
        self.waits += np.diff(times).tolist()
        return Timed((times[-1] - times[0]) / self.count)

    def __exit__(self, *exception: object) -> None:
        if isinstance(self.loader, corelane.DataLoader):
            self.loader.close()
        del self.loader, self.batches, self.batch


@dataclasses.dataclass
class Work:
    name: str
    per_batch: tuple[int, str]
    ours: Callable[..., corelane.DataLoader]  # takes DataLoader's options
    our_batches: int  # timed in a round, for each core
    peer_name: str
    peer: Callable[[int], Any]  # takes the number of workers
    peer_batches: int
    forget: Callable[[], None] = lambda: None  # so that the next peer starts cold

    def our_feed(self, cores: int, **options: Any) -> Feed:
        return Feed(lambda: self.ours(**options), 2 * cores + 2, self.our_batches * cores)

    def peer_feed(self, cores: int, workers: int) -> Feed:
        turns = max(workers, 1)  # the workers deliver in turn
        count = -(-self.peer_batches * cores // turns) * turns
        return Feed(lambda: self.peer(workers), 2 * workers + 1, count)


def best_worker_count(work: Work, cores: int) -> int:
    def seconds(workers: int) -> float:
        with work.peer_feed(cores, workers) as feed:
            return feed().seconds

    return min(sorted({0, cores, cores + cores // 2}), key=seconds)


def race(bench: Bench, work: Work, at_least: float) -> None:
    workers = best_worker_count(work, bench.cores)
    work.forget()
    peer = f"{work.peer_name}, {counted(workers, 'worker')}"
    with work.peer_feed(bench.cores, workers) as theirs, work.our_feed(bench.cores) as ours:
        images = [batch["image"] for batch in (ours.batch, as_dict(theirs.batch))]
        assert len({(tuple(image.shape), image.dtype) for image in images}) == 1
        times = bench.race({OURS: ours, peer: theirs}, None)

    def both(cell: Callable[[Feed], str]) -> str:
        return f"{cell(ours)}; {cell(theirs)}"

    columns = {
        "First batch": both(lambda feed: duration(feed.first_seconds)),
        "Median (longest) wait": both(
            lambda feed: f"{duration(statistics.median(feed.waits))} ({duration(max(feed.waits))})"
        ),
        "Peak memory": both(lambda feed: f"{feed.peak_bytes / 2**20:,.0f} MiB"),
    }
    bench.record(
        work.name, times.pop(OURS), times, at_least=at_least, per=work.per_batch, columns=columns
    )


def as_dict(batch: Any) -> Any:
    return batch if isinstance(batch, dict) else {"image": batch[0], "label": batch[1]}


def endless(dataset: Any) -> dict[str, Any]:
    return {"sampler": torch.utils.data.RandomSampler(dataset, True, ENDLESS)}


def first_sample(items: Sequence[Any], steps: list[Any]) -> dict[str, Any]:
    with corelane.DataLoader(items[:1], corelane.Pipeline(steps)) as loader:
        return {key: rows[0].clone() for key, rows in next(iter(loader)).items()}


def zoom_work() -> Work:
    rng = np.random.default_rng(0)
    items = [{"image": rng.standard_normal((1, 200, 200, 200))} for _ in range(4)]
    params = {"zoom": 1.5, "mode": "nearest", "keep_size": False}
    dataset = monai.data.Dataset(items, mt.Zoomd("image", **params))
    agree(0)(first_sample(items, [{"zoom": params}])["image"], dataset[0]["image"])
    pipeline = corelane.Pipeline([{"zoom": params}])
    return Work(
        "zoom 200³ float64 × 1.5, nearest",
        (1, "volumes"),
        lambda **options: corelane.DataLoader(items, pipeline, shuffle=True, **options),
        12,
        "MONAI",
        lambda workers: monai.data.DataLoader(dataset, num_workers=workers, **endless(dataset)),
        2,
    )


def patch_work(bench: Bench) -> Work:
    subprocess.run(
        [bench.build / "examples/phantoms", bench.folder, "8"], check=True, capture_output=True
    )
    items = [
        {"image": path, "label": bench.folder / "labels" / path.name}
        for path in sorted(bench.folder.glob("images/*"))
    ]
    window = {"a_min": -175, "a_max": 250, "b_min": 0, "b_max": 1, "clip": True}
    crop = {"spatial_size": 96, "label_key": "label", "num_samples": 4}
    prepare = [
        {"orientation": "RAS"},
        {"spacing": {"pixdim": [1.5, 1.5, 2.0]}},
        {"scale_intensity_range": window},
        {"crop_foreground": {"source_key": "image"}},
    ]
    augment = [
        {"rand_crop_by_pos_neg_label": {**crop, "image_key": "image"}},
        *({"rand_flip": {"prob": 0.1, "spatial_axis": axis}} for axis in range(3)),
        {"rand_rotate90": {"prob": 0.1}},
        {"rand_shift_intensity": {"offsets": 0.1, "prob": 0.5}},
    ]
    # As in MONAI's guide to fast training, and with labels of one byte, as ours are.
    their_prepare = [
        mt.LoadImaged(PAIR, ensure_channel_first=True),
        mt.Orientationd(PAIR, "RAS", labels=None),
        mt.Spacingd(PAIR, (1.5, 1.5, 2.0), mode=("bilinear", "nearest")),
        mt.ScaleIntensityRanged("image", **window),
        mt.CropForegroundd(PAIR, "image", start_coord_key=None, end_coord_key=None),
        mt.FgBgToIndicesd("label", "_fg", "_bg", image_key="image"),
        mt.EnsureTyped(PAIR, dtype=(torch.float32, torch.uint8), track_meta=False),
    ]
    their_augment = [
        mt.RandCropByPosNegLabeld(
            PAIR, **crop, fg_indices_key="label_fg", bg_indices_key="label_bg"
        ),
        *(mt.RandFlipd(PAIR, 0.1, axis) for axis in range(3)),
        mt.RandRotate90d(PAIR, 0.1),
        mt.RandShiftIntensityd("image", offsets=0.1, prob=0.5),
    ]
    ours, theirs = first_sample(items, prepare), mt.Compose(their_prepare)(items[0])
    agree(1e-3)(ours["image"], theirs["image"])
    assert (ours["label"] != theirs["label"]).float().mean() < 1e-3  # exact ties may differ

    @functools.cache
    def cached() -> Any:
        monai.data.set_track_meta(True)
        transform = mt.Compose(their_prepare + their_augment)
        dataset = monai.data.CacheDataset(
            items, transform, num_workers=bench.cores, progress=False, copy_cache=False
        )
        monai.data.set_track_meta(False)
        return dataset

    pipeline = corelane.Pipeline(prepare + augment)
    return Work(
        "cached CT, 4 patches of 96³ each",
        (8, "patches"),
        lambda **options: corelane.DataLoader(items, pipeline, 2, True, cache="memory", **options),
        40,
        "MONAI's CacheDataset",
        lambda workers: monai.data.DataLoader(cached(), workers, batch_size=2, **endless(cached())),
        6,
        cached.cache_clear,
    )


def write_photo(
    path: pathlib.Path, rng: np.random.Generator, shape: tuple[int, int] = (375, 500)
) -> None:
    """Noise with the spectrum of natural scenes. At 500×375 its JPEG has about 120 KB."""
    height, width = shape
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(width), np.fft.fftfreq(height))) + 1 / width
    planes = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((3, *shape))) / frequency, shape)
    planes *= np.array([50, 12, 12])[:, None, None] / planes.std()
    pixels = np.clip(128 + planes - planes.mean((1, 2), keepdims=True), 0, 255).astype(np.uint8)
    path.parent.mkdir(exist_ok=True)
    photo = Image.merge("YCbCr", [Image.fromarray(plane) for plane in pixels])
    photo.convert("RGB").save(path, quality=90)


def photo_work(bench: Bench) -> Work:
    rng = np.random.default_rng(0)
    for index in range(128):
        write_photo(bench.folder / f"class{index % 4}" / f"{index}.jpg", rng)
    finish = [
        {"to_dtype": {"dtype": "float32", "scale": True}},
        {"normalize": {"mean": MEAN, "std": STD}},
    ]
    their_finish = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    dataset = datasets.ImageFolder(
        bench.folder,
        v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), *their_finish]),
        loader=functools.partial(io.decode_image, mode="RGB"),
    )
    items = [{"image": path, "label": label} for path, label in dataset.samples]
    resized = v2.Compose([v2.Resize((224, 224)), *their_finish])
    ours = first_sample(items, ["rgb", {"resize": {"size": [224, 224]}}, *finish])
    agree(0.02)(ours["image"], resized(dataset.loader(items[0]["image"])))
    pipeline = corelane.Pipeline(
        ["rgb", {"random_resized_crop": 224}, "random_horizontal_flip", *finish]
    )
    return Work(
        "500×375 JPEGs to random crops of 224",
        (32, "images"),
        lambda **options: corelane.DataLoader(items, pipeline, 32, True, **options),
        4,
        "torchvision",
        lambda workers: torch.utils.data.DataLoader(
            dataset, 32, num_workers=workers, **endless(dataset)
        ),
        3,
    )


def patches(bench: Bench) -> None:
    try:
        race(bench, patch_work(bench), at_least=8)
    finally:
        monai.data.set_track_meta(True)


def too_many_workers(bench: Bench) -> None:
    work, cores = zoom_work(), bench.cores
    layouts = {
        f"{counted(cores // n, 'worker')} of {counted(n, 'thread')}": (cores // n, n)
        for n in sorted({1, cores})
    }
    with contextlib.ExitStack() as stack:
        feeds = {
            name: stack.enter_context(
                work.our_feed(cores, num_workers=n, threads_per_worker=threads)
            )
            for name, (n, threads) in {OURS: (5 * cores, None), **layouts}.items()
        }
        times = bench.race(feeds, None)
    name = f"the zoom, asking for {5 * cores} workers"
    bench.record(name, times.pop(OURS), times, at_least=0.95, per=work.per_batch)


ROWS = {
    "zoom": lambda bench: race(bench, zoom_work(), at_least=8),
    "patches": patches,
    "photos": lambda bench: race(bench, photo_work(bench), at_least=2),
    "workers": too_many_workers,
}
