"""The intensity steps give what MONAI gives, at any layout."""

import itertools

import numpy as np
import pytest
from compare import (
    assert_close,
    assert_same,
    assert_same_affine,
    meta,
    random_affine,
    random_array,
    random_shape,
    strided,
)
from monai import transforms

import corelane

IMAGE_TYPES = ["uint8", "int16", "uint16", "int32", "float32", "float64"]
# More channels than one stage has constants for take another path.
CHANNEL_COUNTS = [1, 3, 40]


def volume(rng, dtype, channels=None):
    shape = (channels or rng.choice(CHANNEL_COUNTS), *random_shape(rng, rng.integers(2, 4), 3, 20))
    values = random_array(rng, shape, dtype)
    return values * 300 + 40 if values.dtype.kind == "f" else values


def coins(rng, *names):
    return {name: bool(rng.integers(2)) for name in names}


def assert_like_monai(pool, rng, name, transform, values, tolerance=1e-5, **params):
    affine = random_affine(rng)
    ours = pool.submit(name, strided(pool, rng, values, affine), **params).result()
    assert_close(ours, transform(**params)(meta(values.astype("float32"))), tolerance)
    assert_same_affine(ours, affine, 0)


@pytest.mark.parametrize("dtype", IMAGE_TYPES)
def test_a_scaled_range_is_monais(pool, rng, dtype):
    targets = [(0.0, 1.0), (-3.0, 250.0), (1.0, -1.0), (None, None), (0.25, None), (None, 0.5)]
    for (b_min, b_max), clip in itertools.product(targets, [False, True]):
        if clip and b_min is None and b_max is None:
            continue
        a_min, a_max = rng.uniform(-300, 0), rng.uniform(50, 300)
        params = {"a_min": a_min, "a_max": a_max, "b_min": b_min, "b_max": b_max, "clip": clip}
        name, transform = "scale_intensity_range", transforms.ScaleIntensityRange
        assert_like_monai(pool, rng, name, transform, volume(rng, dtype), **params)


@pytest.mark.filterwarnings("ignore:Divide by zero")
@pytest.mark.parametrize("b_min", [None, 2.0])
def test_a_range_of_no_width_only_shifts(pool, rng, b_min):
    params = {"a_min": 7, "a_max": 7, "b_min": b_min, "b_max": 3, "clip": True}
    name, transform = "scale_intensity_range", transforms.ScaleIntensityRange
    assert_like_monai(pool, rng, name, transform, volume(rng, "int16"), **params)


def test_a_ct_window_has_the_very_bits_of_monais(pool):
    values = np.arange(-1024, 3072, dtype="int16")[None]
    params = {"a_min": -175, "a_max": 250, "b_min": 0, "b_max": 1, "clip": True}
    ours = pool.submit("scale_intensity_range", values, **params).result()
    assert_same(ours, transforms.ScaleIntensityRange(**params)(meta(values)))


def test_a_window_can_give_bytes(pool, rng):
    values = volume(rng, "int16")
    params = {"a_min": -175, "a_max": 250, "b_min": 0, "b_max": 255, "clip": True}
    ours = pool.submit("scale_intensity_range", values, dtype="uint8", **params).result()
    assert_same(ours, transforms.ScaleIntensityRange(dtype=np.uint8, **params)(meta(values)))


@pytest.mark.parametrize("dtype", IMAGE_TYPES)
def test_a_range_of_percentiles_is_scaled_as_in_monai(pool, rng, dtype):
    name, transform = "scale_intensity_range_percentiles", transforms.ScaleIntensityRangePercentiles
    for lower, upper in [(0, 100), (0.5, 99.5), *rng.uniform([0, 70], [30, 100], (8, 2)).tolist()]:
        params = {"lower": lower, "upper": upper, "b_min": -1.0, "b_max": 4.0}
        params |= coins(rng, "clip", "relative", "channel_wise")
        assert_like_monai(pool, rng, name, transform, volume(rng, dtype), 1e-4, **params)


@pytest.mark.parametrize("dtype", IMAGE_TYPES)
def test_normalized_intensities_are_monais(pool, rng, dtype):
    name, transform = "normalize_intensity", transforms.NormalizeIntensity
    for nonzero, channel_wise, given in itertools.product([False, True], [False, True], range(4)):
        values = volume(rng, dtype)
        values[rng.random(values.shape) < 0.3] = 0
        params = {"nonzero": nonzero, "channel_wise": channel_wise}
        for bit, param in enumerate(["subtrahend", "divisor"]):
            if given >> bit & 1:
                params[param] = rng.uniform(1, 50, len(values) if channel_wise else ()).tolist()
        assert_like_monai(pool, rng, name, transform, values, **params)


@pytest.mark.parametrize("nonzero", [False, True])
def test_blank_and_constant_channels_normalize_to_zero(pool, rng, nonzero):
    values = volume(rng, "float32", 3)
    values[0], values[1] = 0, 7
    name, transform = "normalize_intensity", transforms.NormalizeIntensity
    assert_like_monai(pool, rng, name, transform, values, nonzero=nonzero, channel_wise=True)


def test_a_large_mean_does_not_drown_the_deviation(pool, rng):
    values = random_array(rng, (1, 50, 60, 70)) + np.float32(1e5)
    exact = values.astype("float64")
    ours = pool.submit("normalize_intensity", values).result()
    assert np.std(ours, dtype="float64") == pytest.approx(1, abs=1e-6)
    # The mean is subtracted in float32, where values near 1e5 are 1/128 apart.
    np.testing.assert_allclose(ours, (exact - exact.mean()) / exact.std(), atol=1 / 250)


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_measuring_steps_give_the_same_bytes_on_any_pool(pool, wide_pool, rng, dtype):
    values = random_array(rng, (2, 90, 101, 67), dtype)
    low, high = np.percentile(values.astype("float64"), [1, 99])
    exact = (values - values.mean(dtype="float64")) / values.std(dtype="float64")
    for name, params, expected in [
        ("normalize_intensity", {}, exact),
        (
            "scale_intensity_range_percentiles",
            {"lower": 1, "upper": 99},
            (values - low) / (high - low),
        ),
    ]:
        ours = pool.submit(name, values, **params).result()
        assert_close(ours, expected.astype("float32"), 1e-6)
        assert_same(wide_pool.submit(name, values, **params).result(), ours)


def test_a_measuring_step_sees_the_steps_before_it_and_leaves_labels(pool, rng):
    sample = {"image": volume(rng, "int16", 2)}
    sample["label"] = rng.integers(0, 4, (1, *sample["image"].shape[1:]), "uint8")
    window = {"a_min": -175, "a_max": 250, "b_min": 0, "b_max": 1, "clip": True}
    ends = {"lower": 40, "upper": 60, "b_min": 0, "b_max": 1}
    steps = [
        {"scale_intensity_range": window},
        {"flip": {"spatial_axis": 1}},
        {"normalize_intensity": {"nonzero": True, "channel_wise": True}},
        {"scale_intensity_range_percentiles": ends},
    ]
    theirs = transforms.Compose(
        [
            transforms.ScaleIntensityRanged("image", **window),
            transforms.Flipd(list(sample), 1),
            transforms.NormalizeIntensityd("image", nonzero=True, channel_wise=True),
            transforms.ScaleIntensityRangePercentilesd("image", **ends),
        ]
    )({key: meta(values) for key, values in sample.items()})
    ours = pool.submit(corelane.Pipeline(steps), sample).result()
    assert_close(ours["image"], theirs["image"])
    assert_same(ours["label"], theirs["label"])
