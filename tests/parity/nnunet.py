"""nnU-Net's default augmentation from batchgeneratorsv2, with the settings of nnU-Net's trainer.

nnU-Net chooses a patch's place in its own loader, so `patch_start` states that rule anew.
"""

import pathlib
from typing import Any

import numpy as np
import torch
import yaml
from batchgeneratorsv2.transforms.intensity.brightness import MultiplicativeBrightnessTransform
from batchgeneratorsv2.transforms.intensity.contrast import BGContrast, ContrastTransform
from batchgeneratorsv2.transforms.intensity.gamma import GammaTransform
from batchgeneratorsv2.transforms.intensity.gaussian_noise import GaussianNoiseTransform
from batchgeneratorsv2.transforms.noise.gaussian_blur import GaussianBlurTransform
from batchgeneratorsv2.transforms.spatial.low_resolution import SimulateLowResolutionTransform
from batchgeneratorsv2.transforms.spatial.mirroring import MirrorTransform
from batchgeneratorsv2.transforms.spatial.spatial import SpatialTransform
from batchgeneratorsv2.transforms.utils.deep_supervision_downsampling import (
    DownsampleSegForDSTransform,
)
from batchgeneratorsv2.transforms.utils.random import RandomTransform

PIPELINE = pathlib.Path(__file__).parents[2] / "examples" / "pipelines" / "nnunet_3d.yaml"
LABEL_KEYS = ["label", "label_2", "label_4", "label_8", "label_16"]


def warp(size: int, **changes: Any) -> Any:
    settings = {"p_rotation": 0.2, "rotation": (-np.pi / 6, np.pi / 6), "p_scaling": 0.2}
    settings |= {"scaling": (0.7, 1.4), "p_synchronize_scaling_across_axes": 1}
    return SpatialTransform(
        (size,) * 3, 0, False, bg_style_seg_sampling=False, **settings | changes
    )


def intensity_steps(times_its_blur: bool = False) -> list[Any]:
    """In the pipeline's order. nnU-Net lets the blur time its two methods, and keep the faster."""
    quarter, gamma = BGContrast((0.75, 1.25)), BGContrast((0.7, 1.5))
    return [
        RandomTransform(GaussianNoiseTransform((0, 0.1), 1, True), 0.1),
        RandomTransform(GaussianBlurTransform((0.5, 1), False, False, 0.5, times_its_blur), 0.2),
        RandomTransform(MultiplicativeBrightnessTransform(quarter, False), 0.15),
        RandomTransform(ContrastTransform(quarter, True, False), 0.15),
        RandomTransform(SimulateLowResolutionTransform((0.5, 1), False, True, (), None, 0.5), 0.25),
        RandomTransform(GammaTransform(gamma, 1, False, 1, 1), 0.1),
        RandomTransform(GammaTransform(gamma, 0, False, 1, 1), 0.3),
    ]


def mirror() -> Any:
    return MirrorTransform((0, 1, 2))


def deep_supervision() -> Any:
    return DownsampleSegForDSTransform([1, 1 / 2, 1 / 4, 1 / 8, 1 / 16])


def patch_start(shape: Any, size: int, final_size: int, locations: list[Any]) -> Any:
    """`locations` has the indices of each foreground class that is present, as rows."""
    spare = np.maximum(size - final_size, size - np.array(shape))
    lowest, highest = -spare // 2, np.array(shape) - size + (spare + 1) // 2
    if np.random.uniform() >= 0.33 or not locations:
        return np.random.randint(lowest, highest + 1)
    members = locations[np.random.randint(len(locations))]
    return np.maximum(members[np.random.randint(len(members))] - size // 2, lowest)


def padded_crop(volume: Any, start: Any, size: int) -> Any:
    begin, end = np.maximum(start, 0), np.minimum(start + size, volume.shape[1:])
    patch = torch.zeros((len(volume), size, size, size), dtype=volume.dtype)
    patch[:, *map(slice, begin - start, end - start)] = volume[:, *map(slice, begin, end)]
    return patch


def with_fixed_draws(size: int) -> tuple[list[Any], list[Any]]:
    """Our steps and the reference's, from the warp on, with each range narrowed to a point and each
    step applied. The noise has no size, and only axis 1 is mirrored."""
    steps = yaml.safe_load(PIPELINE.read_text())["steps"][1:]
    points = {"rotate_range": [[-0.3, -0.3]] * 3, "scale_range": [[0.17, 0.17]], "std": 0}
    points |= {"sigma_range": [0.8] * 2, "factors": [0.2] * 2, "zoom_range": [0.7] * 2}
    points |= {"gamma": [1.3] * 2, "spatial_size": size}
    for (params,) in map(dict.values, steps):
        params |= {name: points[name] for name in params.keys() & points.keys()}
        params |= {
            name: int(params.get("spatial_axis", 1) == 1) for name in params if "prob" in name
        }
    theirs = [
        warp(size, p_rotation=1, rotation=0.3, p_scaling=1, scaling=1.17),  # it turns the other way
        GaussianBlurTransform(0.8),
        MultiplicativeBrightnessTransform(1.2, False),
        ContrastTransform(1.2, True, False),
        SimulateLowResolutionTransform(0.7, False, True, ()),
        *(GammaTransform(1.3, inverts, False, 1, 1) for inverts in (1, 0)),
        lambda **sample: {key: values.flip(2) for key, values in sample.items()},
        deep_supervision(),
    ]
    return steps, theirs


def apply(transforms: list[Any], image: Any, label: Any) -> dict[str, Any]:
    """The result has our keys."""
    sample = {"image": image, "segmentation": label}
    for transform in transforms:
        sample = transform(**sample)
    labels = sample["segmentation"]
    return {
        "image": sample["image"],
        **dict(zip(LABEL_KEYS, labels if isinstance(labels, list) else [labels], strict=False)),
    }


def assert_same_patch(ours: Any, theirs: Any) -> None:
    """The reference counts a label's votes in float16, so near ties may go either way."""
    assert ours.keys() == theirs.keys()
    expected = theirs["image"].numpy()
    np.testing.assert_allclose(ours["image"], expected, rtol=0, atol=1e-4 * np.ptp(expected))
    for key in LABEL_KEYS:
        assert ours[key].shape == theirs[key].shape
        assert np.sum(ours[key] != theirs[key].numpy()) <= 1 + 5e-4 * ours[key].size
