"""The intensity, label and photo steps give what MONAI and torchvision give, at any layout."""

import itertools

import numpy as np
import pytest
import torch
from compare import (
    INTEGER_TYPES,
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
from PIL import Image
from torchvision.transforms import v2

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


# ---- Intensity ----


@pytest.mark.parametrize("dtype", IMAGE_TYPES)
def test_scale_intensity_range(pool, rng, dtype):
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
def test_scale_intensity_range_percentiles(pool, rng, dtype):
    name, transform = "scale_intensity_range_percentiles", transforms.ScaleIntensityRangePercentiles
    for lower, upper in [(0, 100), (0.5, 99.5), *rng.uniform([0, 70], [30, 100], (8, 2)).tolist()]:
        params = {"lower": lower, "upper": upper, "b_min": -1.0, "b_max": 4.0}
        params |= coins(rng, "clip", "relative", "channel_wise")
        assert_like_monai(pool, rng, name, transform, volume(rng, dtype), 1e-4, **params)


@pytest.mark.parametrize("dtype", IMAGE_TYPES)
def test_normalize_intensity(pool, rng, dtype):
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


# ---- Labels ----


def classes(rng, dtype, count):
    return rng.integers(0, count, (1, *random_shape(rng, rng.integers(1, 4), 2, 30))).astype(dtype)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_as_discrete_on_scores(pool, rng, dtype):
    for channels in [1, 2, 5, 40]:
        values = volume(rng, dtype, channels)
        for params in [
            {"argmax": True},
            {"argmax": True, "to_onehot": channels + 1},
            {"argmax": True, "threshold": 1},
            {"threshold": float(values.flat[0])},
            {"rounding": "torchrounding"},
        ]:
            ours = pool.submit("as_discrete", strided(pool, rng, values), **params).result()
            assert_same(ours, transforms.AsDiscrete(**params)(meta(values)))
            assert ours.label


def test_as_discrete_settles_ties_and_nan_as_torch_does(pool, rng):
    values = rng.choice([0.5, 1.5, -2.5, -np.inf, np.inf, np.nan], (3, 500)).astype("float32")
    for params in [{"argmax": True}, {"threshold": 1.5}, {"rounding": "torchrounding"}]:
        ours = pool.submit("as_discrete", values, **params).result()
        assert_same(ours, transforms.AsDiscrete(**params)(meta(values)))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float32"])
def test_one_hot_labels_keep_their_type(pool, rng, dtype):
    for count in [1, 3, 14, 118 if dtype == "uint8" else 300]:
        values, affine = classes(rng, dtype, count), random_affine(rng)
        label = strided(pool, rng, values, affine, label=True)
        ours = pool.submit("as_discrete", label, to_onehot=count).result()
        theirs = transforms.AsDiscrete(to_onehot=count)(meta(values))
        assert_same(ours, theirs.numpy().astype(dtype))
        assert_same_affine(ours, affine, 0)


@pytest.mark.parametrize("stray", [-1, 4])
def test_a_class_beyond_one_hot_is_named(pool, rng, stray):
    values = classes(rng, "int16", 4)
    values.flat[-1] = stray
    with pytest.raises(corelane.DataError, match=f"class {stray}"):
        pool.submit("as_discrete", values, to_onehot=4).result()


@pytest.mark.parametrize("dtype", [*INTEGER_TYPES, "float32"])
def test_map_label_value(pool, rng, dtype):
    for count in [1, 3, 30]:
        values = classes(rng, dtype, 40)
        params = {
            "orig_labels": rng.choice(50, count, replace=False).tolist(),
            "target_labels": rng.integers(0, 50, count).tolist(),
        }
        label = strided(pool, rng, values, label=True)
        ours = pool.submit("map_label_value", label, **params).result()
        assert_same(ours, transforms.MapLabelValue(**params)(values).astype(dtype))
        assert ours.label


@pytest.mark.parametrize("dtype", INTEGER_TYPES[:4])
@pytest.mark.parametrize("target", ["int8", "int16", "float32", "int64"])
def test_many_labels_map_over_a_types_whole_range(pool, rng, dtype, target):
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, (1, 260, 270), dtype, endpoint=True)
    labels = sorted({limits.min, limits.max, limits.max + 1, -1, 0.5, *values[0, 0, :40].tolist()})
    targets, expected = rng.integers(-100, 100, len(labels)).tolist(), values.astype(target)
    for label, becomes in zip(labels, targets, strict=True):
        expected[values == np.float64(label)] = becomes
    params = {"orig_labels": labels, "target_labels": targets, "dtype": target}
    ours = pool.submit("map_label_value", strided(pool, rng, values), **params).result()
    assert_same(ours, expected)


def test_labels_beyond_float32_stay_exact(pool):
    values = np.array([[576073728, 576073732, 16777216, 16777217]], "int32")
    params = {"orig_labels": [576073732, 16777216], "target_labels": [1, 576073733]}
    ours = pool.submit("map_label_value", values, **params).result()
    assert ours.tolist() == [[576073728, 1, 576073733, 16777217]]
    ours = pool.submit("label_regions", values, regions=[[576073732], [16777217]]).result()
    assert ours.tolist() == [[0, 1, 0, 0], [0, 0, 0, 1]]


def test_label_regions_match_monais_for_brats(pool, rng):
    values = rng.choice([0, 1, 2, 4], (1, 9, 20, 31)).astype("uint8")
    ours = pool.submit("label_regions", values, regions=[[1, 4], [1, 2, 4], [4]]).result()
    theirs = transforms.ConvertToMultiChannelBasedOnBratsClasses()(values)
    assert_same(ours, theirs.astype("uint8"))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float32"])
def test_label_regions_match_isin(pool, rng, dtype):
    for _ in range(5):
        values = classes(rng, dtype, 30)
        regions = [rng.integers(-2, 33, rng.integers(1, 9)).tolist() for _ in range(4)]
        label = strided(pool, rng, values, label=True)
        ours = pool.submit("label_regions", label, regions=regions).result()
        assert_same(ours, np.stack([np.isin(values[0], ids) for ids in regions]).astype(dtype))


def test_large_labels_are_the_same_when_split_or_threaded(pool, wide_pool, rng):
    values = rng.integers(0, 5, (1, 130, 141, 97), "uint8")
    one_hot = (values == np.arange(5).reshape(5, 1, 1, 1)).astype("uint8")
    for each in (pool, wide_pool):
        label = strided(each, rng, values, label=True)
        spread = each.submit("as_discrete", label, to_onehot=5)
        assert_same(spread.result(), one_hot)
        assert_same(each.submit("as_discrete", spread, argmax=True).result(), values)
        swap = {"orig_labels": [0, 1, 3, 4], "target_labels": [4, 3, 1, 0]}
        assert_same(each.submit("map_label_value", label, **swap).result(), 4 - values)


# ---- Photos ----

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
@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
def test_normalize(pool, rng, dtype, channels):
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
