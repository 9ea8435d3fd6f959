"""The way back.

A network's scores go back to the CT that they were made from, and the label is then cleaned. The
scores are in memory for both sides, and MONAI resamples in float32, which is its faster setting.
For the scores, corelane has a worker on each core, among which the job is split. For the components
it has one worker with a thread on each core. Each class is an ellipsoid in noise, so the label has
stray voxels as well as organs.
"""

from typing import Any

import numpy as np
import torch
from monai import transforms as mt
from monai.data import MetaTensor

import corelane

from .measure import Bench, agree

MIB = 1 << 20
CLASSES = 14
CT_SHAPE, CT_AFFINE = (512, 512, 100), np.diag([-0.8, -0.8, 3.0, 1.0])
PIXDIM = (1.5, 1.5, 2.0)


def fill_with_scores(scores: np.ndarray) -> None:
    rng = np.random.default_rng(0)
    axes = np.ogrid[tuple(slice(-1, 1, length * 1j) for length in scores.shape[1:])]
    for number, channel in enumerate(scores):
        rng.standard_normal(dtype=np.float32, out=np.asarray(channel))
        centre, radii = rng.uniform(-0.55, 0.55, 3), rng.uniform(0.12, 0.35, 3)
        parts = (
            np.float32(((x - c) / r) ** 2) for x, c, r in zip(axes, centre, radii, strict=True)
        )
        channel += np.maximum(12 * (1 - sum(parts)), -6) if number else 0


def scores_to_ct(bench: Bench) -> None:
    forward = mt.Compose(
        [
            mt.Orientationd("image", "RAS", labels=None),
            mt.Spacingd("image", PIXDIM, dtype=torch.float32),
        ]
    )
    post = mt.Compose(
        [
            mt.Activationsd("pred", softmax=True),
            mt.Invertd("pred", forward, "image", nearest_interp=False),
            mt.AsDiscreted("pred", argmax=True),
        ]
    )
    scan = {"image": MetaTensor(torch.zeros(1, *CT_SHAPE), affine=CT_AFFINE)}

    def check(ours: Any, theirs: Any) -> None:
        assert np.mean(np.asarray(ours) != np.asarray(theirs)) < 1e-4, "the classes differ"

    with corelane.Pool(bench.cores, 1) as pool:
        image = pool.submit(corelane.Pipeline.from_monai(forward), scan).result()["image"]
        scores = pool.empty((CLASSES, *image.shape[1:]), np.float32)
        fill_with_scores(scores)
        pipeline = corelane.Pipeline.from_monai(post, strict=True)
        sample = {"pred": scores, "image": image.way_back}
        theirs = forward(scan) | {"pred": MetaTensor(torch.from_numpy(scores))}
        stats = pool.submit(pipeline, sample).stats()
        scratch = stats.scratch_bytes * min(stats.parts, bench.cores)
        bench.compare(
            "14 classes of scores at 1.5 × 1.5 × 2 mm to a 512×512×100 CT: softmax, linear "
            "`invert`, argmax",
            lambda: pool.submit(pipeline, sample).result()["pred"],
            {"MONAI": lambda: post(theirs)["pred"]},
            check,
            at_least=40,
            columns={
                "Scratch": f"{scratch / MIB:.1f} MiB" + ", **over 64**" * (scratch > 64 * MIB)
            },
        )


def largest_components(bench: Bench) -> None:
    scores = np.empty((CLASSES, 256, 256, 100), np.float32)
    fill_with_scores(scores)
    label = scores.argmax(0).astype(np.uint8).repeat(2, 0).repeat(2, 1)[None]
    keep = mt.KeepLargestConnectedComponent(range(1, CLASSES))
    pipeline = corelane.Pipeline.from_monai(keep, strict=True)
    with corelane.Pool(1, bench.cores) as pool:
        shared = pool.array(label)
        scratch = pool.submit(pipeline, shared).stats().scratch_bytes
        bench.compare(
            "the largest component of each of 14 classes in 512×512×100",
            lambda: pool.submit(pipeline, shared).result(),
            {"MONAI with scikit-image": lambda: keep(label.copy())},  # it works in place
            agree(0),
            at_least=10,
            columns={"Scratch": f"{scratch / MIB:.1f} MiB"},
        )


ROWS = {"scores_to_ct": scores_to_ct, "largest_components": largest_components}
