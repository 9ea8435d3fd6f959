"""The steps that scale and normalize a photo give what torchvision gives, at any layout."""

import numpy as np
import pytest
import torch
from compare import (
    assert_close,
    assert_same,
    random_shape,
    strided,
)
from PIL import Image
from torchvision.transforms import v2

import corelane

PICTURE_TYPES = ["uint8", "int16", "uint16", "int32", "float32", "float64"]


def picture(rng, dtype, channels=3):
    shape = (channels, *random_shape(rng, 2, high=70))
    if np.dtype(dtype).kind == "f":
        return rng.random(shape).astype(dtype)
    return rng.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("source", PICTURE_TYPES)
def test_to_dtype_scales_as_torchvision_does(pool, rng, source):
    for target in PICTURE_TYPES:
        if (source, target) == ("float32", "int32"):  # torchvision refuses it
            continue
        values = picture(rng, source)
        ours = pool.submit("to_dtype", strided(pool, rng, values), dtype=target, scale=True)
        theirs = v2.ToDtype(getattr(torch, target), scale=True)(torch.from_numpy(values))
        if (source, target) == ("int32", "float32"):  # ours rounds once, and theirs twice
            assert_close(ours.result(), theirs, 1e-7)
        else:
            assert_same(ours.result(), theirs)


def test_to_dtype_without_scale_keeps_the_values(pool, rng):
    values = picture(rng, "uint8")
    assert_same(pool.submit("to_dtype", values, dtype="float32").result(), values.astype("float32"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("channels", [1, 3, 40])
def test_normalize_has_the_very_bits_of_torchvisions(pool, rng, dtype, channels):
    for count in (1, channels):
        values = picture(rng, dtype, channels)
        mean, std = rng.uniform(0.1, 1, (2, count)).tolist()
        ours = pool.submit("normalize", strided(pool, rng, values), mean=mean, std=std).result()
        assert_same(ours, v2.Normalize(mean, std)(torch.from_numpy(values)))


def test_normalize_of_integers_points_to_to_dtype(pool, rng):
    with pytest.raises(corelane.InvalidError, match="to_dtype"):
        pool.submit("normalize", picture(rng, "uint8"), mean=0.5, std=0.5).result()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_photo_goes_from_its_file_to_floats_as_in_torchvision(pool, rng, tmp_path, channels):
    path, pixels = tmp_path / "photo.png", rng.integers(0, 256, (230, 257, channels), "uint8")
    Image.fromarray(pixels.squeeze()).save(path)
    stats = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    steps = [
        "rgb",
        {"center_crop": 224},
        {"random_horizontal_flip": {"p": 1}},
        {"to_dtype": {"dtype": "float32", "scale": True}},
        {"normalize": stats},
    ]
    theirs = v2.Compose(
        [
            v2.RGB(),
            v2.ToImage(),
            v2.CenterCrop(224),
            v2.RandomHorizontalFlip(1),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(**stats),
        ]
    )
    with Image.open(path) as image:
        assert_same(pool.submit(corelane.Pipeline(steps), path).result(), theirs(image))
