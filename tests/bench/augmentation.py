"""Augmentation.

nnU-Net's rows run [nnunet_3d.yaml](../examples/pipelines/nnunet_3d.yaml) in a loader, on a cached
230×283×297 volume whose classes are ellipsoids. Its patches differ tenfold in cost, so a round is
400 of ours, and 25 of the peer's, of which exactly the expected number are rotated and scaled. The
peer has nnU-Net's settings, and is not charged for batching. With fixed draws, both must give the
same patch.

The elastic warp has a sigma of 5 to 8 and a magnitude of 100 to 200, and also rotates and scales.
MONAI resamples in float32, which is its faster setting.
"""

import itertools
import time
from functools import partial
from typing import Any

import numpy as np
import torch
from monai import transforms as mt
from parity import nnunet

import corelane

from .measure import OURS, Bench, Timed, agree
from .workloads import normal

CORES = ("one",)

PAIR = ["image", "label"]
SHAPE = (230, 283, 297)
BATCH, OUR_BATCHES = 2, 200
# Whether each of the peer's patches is rotated, and whether it is scaled: each one time in five.
WARPS = list(itertools.product([1, 0, 0, 0, 0], repeat=2))


def scan(classes: int) -> dict[str, np.ndarray]:
    rng, label = np.random.default_rng(0), np.zeros((1, *SHAPE), np.uint8)
    axes = np.ogrid[tuple(slice(-1, 1, length * 1j) for length in SHAPE)]
    for number in range(1, classes):
        centre, radii = rng.uniform(-0.45, 0.45, 3), rng.uniform(0.15, 0.4, 3)
        parts = (((x - c) / r) ** 2 for x, c, r in zip(axes, centre, radii, strict=True))
        label[0][sum(parts) < 1] = number
    return {"image": normal(0, 1, *SHAPE) + label, "label": label}


def check_fixed_draws(pool: corelane.Pool, item: dict[str, np.ndarray]) -> None:
    steps, transforms = nnunet.with_fixed_draws(128)
    middle = {key: values[:, 12:218, 40:246, 45:251] for key, values in item.items()}
    theirs = nnunet.apply(transforms, torch.tensor(middle["image"]), torch.tensor(middle["label"]))
    nnunet.assert_same_patch(pool.submit(corelane.Pipeline(steps), middle).result(), theirs)


def nnunet_patches(classes: int, at_least: float, bench: Bench) -> None:
    item = scan(classes)
    image, label = torch.from_numpy(item["image"]), torch.from_numpy(item["label"].astype(np.int16))
    locations = [np.argwhere(item["label"][0] == number) for number in range(1, classes)]
    later = [
        *nnunet.intensity_steps(times_its_blur=True),
        nnunet.mirror(),
        nnunet.deep_supervision(),
    ]
    np.random.seed(0)
    torch.manual_seed(0)

    def theirs() -> Timed:
        start = time.perf_counter()
        for rotates, scales in WARPS:
            corner = nnunet.patch_start(SHAPE, 205, 128, locations)
            warp = nnunet.warp(128, p_rotation=rotates, p_scaling=scales)
            nnunet.apply(
                [warp, *later], *(nnunet.padded_crop(each, corner, 205) for each in (image, label))
            )
        return Timed((time.perf_counter() - start) / len(WARPS))

    for sigma in 0.5, 0.7, 1:  # the blur times its methods once for each length of kernel
        later[1].transform._benchmark_wrapper(torch.zeros(1, 128, 128, 128), sigma, 0)
    pipeline = corelane.Pipeline.load(nnunet.PIPELINE)
    with corelane.Pool(1, 1) as pool:
        check_fixed_draws(pool, item)
        with corelane.DataLoader(
            [item] * BATCH, pipeline, batch_size=BATCH, cache="memory", pool=pool
        ) as loader:
            batches = itertools.chain.from_iterable(itertools.repeat(loader))

            def ours() -> Timed:
                times = [time.perf_counter() for _ in itertools.islice(batches, OUR_BATCHES + 9)]
                return Timed((times[-1] - times[8]) / OUR_BATCHES / BATCH)

            times = bench.race({OURS: ours, "batchgeneratorsv2": theirs}, None)
    name = f"nnU-Net's augmentation, {classes} classes, for each 128³ patch"
    bench.record(name, times.pop(OURS), times, at_least=at_least)


def elastic_warp(magnitudes: tuple[float, float], **ranges: Any) -> mt.Rand3DElasticd:
    warp = mt.Rand3DElasticd(
        PAIR,
        (5, 8),
        magnitudes,
        (128,) * 3,
        1,
        mode=("bilinear", "nearest"),
        padding_mode="border",
        **ranges,
    )
    warp.rand_3d_elastic.resampler.dtype = torch.float32
    return warp


def elastic(bench: Bench) -> None:
    item = scan(14)
    tensors = {key: torch.from_numpy(values) for key, values in item.items()}
    warp = elastic_warp((100, 200), rotate_range=(0.3,) * 3, scale_range=(0.15,) * 3)
    unbent = elastic_warp((0, 0), rotate_range=[(0.3, 0.3)] * 3)
    with corelane.Pool(1, 1) as pool:
        shared, seeds = {key: pool.array(values) for key, values in item.items()}, itertools.count()
        fixed = pool.submit(corelane.Pipeline.from_monai(unbent, strict=True), shared).result()
        agree(1e-3)(fixed["image"], unbent(tensors)["image"])
        pipeline = corelane.Pipeline.from_monai(warp, strict=True)
        bench.compare(
            "`Rand3DElastic` of an image and its label, to 128³",
            lambda: pool.submit(pipeline, shared, seed=next(seeds)).result()["label"],
            {"MONAI": lambda: warp(tensors)["label"]},
            lambda ours, theirs: agree(0)(ours.shape, theirs.shape),
            at_least=20,
        )


ROWS = {
    "nnunet_3": partial(nnunet_patches, 3, 15),
    "nnunet_14": partial(nnunet_patches, 14, 30),
    "elastic": elastic,
}
