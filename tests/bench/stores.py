"""Patches from compressed Zarr stores.

Each loader cuts a random 96³ patch from one of four float32 CT volumes of about 300³, in batches of
four and with no cache. The stores are in the page cache. The volumes are a real scan from
`CORELANE_TEST_DATA`, or a phantom where that is absent, resampled and windowed. Rates are at steady
state, as in the table of the data loader. The peer has the best of its worker counts and thread
counts, and keeps its arrays open.

In the first row corelane reads the stores that it writes. The peer gets the best of those and of
others with the same codec: chunks of 48³, 64³ and 96³, with no shards or checksums. In the second
row both read the same stores, which zarr-python wrote with its default codec, zstd. Unpacking that
is most of the work for both.
"""

import contextlib
import functools
import itertools
import pathlib
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
import zarr
from zarr.codecs import BloscCodec

import corelane

from .cells import counted
from .loader import Feed, endless
from .measure import OURS, Bench, agree
from .preprocessing import DATA

CORES = ("all",)

SIDE, BATCH, VOLUMES = 96, 4, 4
WINDOW = {"a_min": -175, "a_max": 250, "b_min": 0, "b_max": 1, "clip": True}

Stores = Sequence[pathlib.Path]


class Patches(torch.utils.data.Dataset[dict[str, np.ndarray]]):
    def __init__(self, stores: Stores, threads: int) -> None:
        self.stores, self.threads = stores, threads

    @functools.cached_property
    def arrays(self) -> list[Any]:
        zarr.config.set({"threading.max_workers": self.threads})
        return [zarr.open_array(store, mode="r") for store in self.stores]

    def __len__(self) -> int:
        return len(self.stores)

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        array = self.arrays[index]
        starts = (int(torch.randint(length - SIDE + 1, ())) for length in array.shape[1:])
        return {"image": array[:, *(slice(start, start + SIDE) for start in starts)]}


def our_stores(bench: Bench) -> Stores:
    scan = DATA / "nifti" / "ts_ct.nii.gz"
    if not scan.exists():
        subprocess.check_output([bench.build / "examples" / "phantoms", bench.folder, "1"])
        scan = next(bench.folder.glob("images/*"))
    stores = [bench.folder / f"{number}.zarr" for number in range(VOLUMES)]
    with corelane.Pool() as pool:
        for number, store in enumerate(stores):
            steps = [{"spacing": 1.15 + 0.02 * number}, {"scale_intensity_range": WINDOW}]
            pool.submit(corelane.Pipeline(steps), scan, out=store).result()
    return stores


def rewritten(stores: Stores, side: int, **options: Any) -> Stores:
    copies = [store.with_name(f"{side}-{store.name}") for store in stores]
    for store, copy in zip(stores, copies, strict=True):
        values = np.asarray(zarr.open_array(store)[...])
        zarr.create_array(copy, data=values, chunks=(1, side, side, side), **options)
    return copies


def peer_feed(stores: Stores, workers: int, threads: int) -> Feed:
    def open_loader() -> Any:
        patches = Patches(stores, threads)
        return torch.utils.data.DataLoader(patches, BATCH, num_workers=workers, **endless(patches))

    return Feed(open_loader, 2 * workers + 1, 6 * workers)


def race(bench: Bench, name: str, ours: Stores, theirs: Mapping[str, Stores]) -> None:
    with corelane.Pool() as pool:
        box = {"roi_start": [21, 40, 7], "roi_end": [21 + SIDE, 40 + SIDE, 7 + SIDE]}
        patch = pool.submit("spatial_crop", ours[0], **box).result()
        for stores in theirs.values():
            agree(0)(patch, zarr.open_array(stores[0])[:, 21:117, 40:136, 7:103])

    def seconds(setting: tuple[str, int, int]) -> float:
        with peer_feed(theirs[setting[0]], *setting[1:]) as feed:
            return min(feed().seconds for _ in range(2))

    cores = bench.cores
    layout = min(theirs, key=lambda layout: seconds((layout, cores, 1)))
    _, workers, threads = min(
        itertools.product([layout], {cores, cores + cores // 2}, {1, cores}), key=seconds
    )
    pipeline = corelane.Pipeline([{"rand_spatial_crop": SIDE}])
    our_loader = functools.partial(corelane.DataLoader, ours * 250, pipeline, BATCH, shuffle=True)
    with contextlib.ExitStack() as stack:
        peer = stack.enter_context(peer_feed(theirs[layout], workers, threads))
        feed = stack.enter_context(Feed(our_loader, 2 * cores + 2, 24 * cores))
        assert feed.batch["image"].shape == peer.batch["image"].shape
        settings = f"{layout}, {counted(workers, 'worker')} of {counted(threads, 'thread')}"
        peer_name = f"zarr-python in PyTorch's DataLoader, {settings}"
        times = bench.race({OURS: feed, peer_name: peer}, None)
    bench.record(name, times.pop(OURS), times, at_least=2, per=(BATCH, "patches"))


def own_stores(bench: Bench) -> None:
    ours, codec = our_stores(bench), BloscCodec(cname="lz4", shuffle="shuffle")
    others = {f"{side}³ chunks": rewritten(ours, side, compressors=codec) for side in (48, 64, 96)}
    race(bench, "96³ patches from corelane's stores", ours, {"the same stores": ours, **others})


def their_stores(bench: Bench) -> None:
    stores = rewritten(our_stores(bench), 64)
    race(bench, "96³ patches from zstd chunks of 64³", stores, {"the same stores": stores})


ROWS = {"own": own_stores, "theirs": their_stores}
