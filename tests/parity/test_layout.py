"""Flips, turns, crops and pads against MONAI and torchvision, and the laws of their draws."""

import warnings

import monai.transforms as mt
import numpy as np
import pytest
import torch
from compare import (
    ALL_TYPES,
    assert_same,
    assert_same_affine,
    assert_same_shares,
    meta,
    random_affine,
    random_array,
    random_shape,
    strided,
)
from torchvision.transforms import v2

import corelane

TRIALS = 25
DRAWS = 600
PAD_MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]


def lengths(rng, rank, low=-1, high=14):
    values = rng.integers(low, high, rank, endpoint=True).tolist()
    return values if rng.random() < 0.8 else values[0]


def some_axes(rng, rank, count):
    return [int(axis - rank * rng.integers(2)) for axis in rng.permutation(rank)[:count]]


def axis_codes(rng, rank):
    return "".join(rng.choice(list(["LR", "PA", "IS"][i])) for i in rng.permutation(rank))


def box(rng, shape):
    inside = [int(rng.integers(n)) for n in shape[: rng.integers(1, len(shape), endpoint=True)]]
    extra = rng.integers(1, 9, len(inside))
    if rng.random() < 0.5:
        return {"roi_center": inside, "roi_size": extra.tolist()}
    return {"roi_start": [i - 2 for i in inside], "roi_end": (inside + extra).tolist()}


def padded_to(rng, shape):
    mode = str(rng.choice(PAD_MODES))
    # PyTorch reflects or wraps only once.
    longest = 2 * min(shape) - 1 if mode in ("reflect", "wrap") else 14
    return {
        "spatial_size": lengths(rng, len(shape), high=longest),
        "method": str(rng.choice(["symmetric", "end"])),
        "mode": mode,
    }


STEPS = {
    "flip": (mt.Flip, lambda rng, s: {"spatial_axis": some_axes(rng, len(s), rng.integers(1, 4))}),
    "rotate90": (
        mt.Rotate90,
        lambda rng, s: {
            "k": int(rng.integers(-2, 6)),
            "spatial_axes": rng.permutation(len(s))[:2].tolist(),
        },
    ),
    "spatial_crop": (mt.SpatialCrop, box),
    "center_spatial_crop": (
        mt.CenterSpatialCrop,
        lambda rng, s: {"roi_size": lengths(rng, len(s))},
    ),
    "spatial_pad": (mt.SpatialPad, padded_to),
    "resize_with_pad_or_crop": (mt.ResizeWithPadOrCrop, padded_to),
}


@pytest.mark.parametrize("name", STEPS)
def test_values_type_and_affine_are_monais(pool, rng, name):
    transform, make_params = STEPS[name]
    for _ in range(TRIALS):
        shape = random_shape(rng, rng.integers(2, 4), low=2)
        values = random_array(rng, (rng.integers(1, 4), *shape), rng.choice(ALL_TYPES))
        image = strided(pool, rng, values, random_affine(rng))
        params = make_params(rng, shape)
        ours = pool.submit(name, image, **params).result()
        theirs = transform(**params)(meta(values.astype("float64"), image.affine))
        assert ours.dtype == values.dtype
        assert_same(ours, theirs, check_dtype=False)
        assert_same_affine(ours, theirs)


def test_orientation_is_monais_for_oblique_and_sheared_scans(pool, rng):
    for _ in range(4 * TRIALS):
        affine = random_affine(rng)
        affine[:3, :3] += rng.normal(0, rng.choice([0, 0.3, 2]), (3, 3))
        image = strided(pool, rng, random_array(rng, random_shape(rng, 4, high=6)), affine)
        codes = axis_codes(rng, 3)
        ours = pool.submit("orientation", image, axcodes=codes).result()
        theirs = mt.Orientation(codes, labels=None)(meta(image))
        assert_same(ours, theirs)
        assert_same_affine(ours, theirs)


def test_orientation_of_a_slice_is_monais(pool, rng):
    for _ in range(TRIALS):
        affine = np.eye(4)
        affine[:2, :2] = rng.normal(size=(2, 2))
        image = strided(pool, rng, random_array(rng, random_shape(rng, 3)), affine)
        codes = axis_codes(rng, 2)
        ours = pool.submit("orientation", image, axcodes=codes).result()
        assert_same(ours, mt.Orientation(codes, labels=None)(meta(image)))


def test_crop_foreground_is_monais(pool, rng):
    for _ in range(2 * TRIALS):
        shape = random_shape(rng, rng.integers(2, 4), low=2)
        values = np.where(rng.random((2, *shape)) < 0.01, 5, -rng.integers(2)).astype("int16")
        values[(1, *(rng.integers(n) for n in shape))] = 7
        params = {
            "source_key": "image",
            "margin": lengths(rng, len(shape), 0, 3),
            "k_divisible": lengths(rng, len(shape), 1, 5),
            "allow_smaller": bool(rng.integers(2)),
            "channel_indices": [None, 1, [0, -1]][rng.integers(3)],
            "mode": str(rng.choice(PAD_MODES)),
        }
        affine = random_affine(rng)
        sample = {
            "image": strided(pool, rng, values, affine),
            "label": strided(pool, rng, random_array(rng, (1, *shape), "uint8"), affine),
        }
        ours = pool.submit(corelane.Pipeline([{"crop_foreground": params}]), sample).result()
        theirs = mt.CropForegroundd(list(sample), **params)({k: meta(v) for k, v in sample.items()})
        for key in sample:
            assert_same(ours[key], theirs[key])
            assert_same_affine(ours[key], theirs[key])


def test_center_crop_is_torchvisions(pool, rng):
    for _ in range(2 * TRIALS):
        photo = random_array(rng, (3, *random_shape(rng, 2)), "uint8")
        size = lengths(rng, 2, low=1)
        ours = pool.submit("center_crop", strided(pool, rng, photo), size=size).result()
        assert_same(ours, v2.CenterCrop(size)(torch.from_numpy(photo)))


def outcome(array):
    array = np.asarray(array)
    return array.shape, array.tobytes()


def assert_same_distribution(ours, theirs):
    assert_same_shares(map(outcome, ours), map(outcome, theirs))


@pytest.mark.parametrize(
    ("name", "transform", "params"),
    [
        ("rand_flip", mt.RandFlip, {}),
        ("rand_flip", mt.RandFlip, {"prob": 0.7, "spatial_axis": 1}),
        ("rand_rotate90", mt.RandRotate90, {"prob": 0.6}),
        ("rand_rotate90", mt.RandRotate90, {"prob": 1.0, "max_k": 2, "spatial_axes": (2, 1)}),
        ("rand_spatial_crop", mt.RandSpatialCrop, {"roi_size": (2, 2, 9)}),
        ("rand_spatial_crop", mt.RandSpatialCrop, {"roi_size": (2, 3, -1), "random_size": True}),
        (
            "rand_spatial_crop",
            mt.RandSpatialCrop,
            {"roi_size": 1, "max_roi_size": 2, "random_size": True, "random_center": False},
        ),
        ("random_horizontal_flip", v2.RandomHorizontalFlip, {"p": 0.3}),
    ],
)
def test_a_random_step_has_the_references_distribution(pool, name, transform, params):
    values = np.arange(60, dtype="float32").reshape(1, 3, 4, 5)
    reference = transform(**params)
    torch.manual_seed(0)
    if isinstance(reference, mt.Randomizable):
        reference.set_random_state(0)
    assert_same_distribution(
        pool.map(name, [values] * DRAWS, **params),
        (reference(torch.from_numpy(values)) for _ in range(DRAWS)),
    )


@pytest.mark.parametrize(
    ("channels", "foreground", "params"),
    [
        (1, 0.1, {"spatial_size": (3, 2, 4)}),
        (1, 0.1, {"spatial_size": (4, 9, 3), "pos": 3, "neg": 0.5, "allow_smaller": True}),
        (3, 0.05, {"spatial_size": (2, -1, 3), "image_key": "image", "image_threshold": 60}),
        (1, 0.0, {"spatial_size": 3, "pos": 9}),
    ],
)
def test_patches_have_monais_distribution(pool, rng, channels, foreground, params):
    image = np.arange(100, dtype="float32").reshape(1, 5, 4, 5)
    label = (np.random.default_rng(1).random((channels, 5, 4, 5)) < foreground).astype("uint8")
    params = {"label_key": "label", "num_samples": 150, **params}
    sample = {"image": strided(pool, rng, image), "label": strided(pool, rng, label)}
    pipeline = corelane.Pipeline([{"rand_crop_by_pos_neg_label": params}])
    reference = mt.RandCropByPosNegLabeld("image", **params).set_random_state(0)
    with warnings.catch_warnings(action="ignore"):
        theirs = [p["image"] for _ in range(5) for p in reference({"image": image, "label": label})]
    ours = [p["image"] for patches in pool.map(pipeline, [sample] * 5) for p in patches]
    assert_same_distribution(ours, theirs)


@pytest.mark.parametrize("image_key", [None, "image"])
def test_an_index_changes_no_patch(pool, rng, image_key):
    sample = {
        "image": strided(pool, rng, random_array(rng, (2, 9, 70, 40))),
        "label": strided(pool, rng, rng.random((1, 9, 70, 40)) < 0.01),
    }
    crop = {"spatial_size": 4, "num_samples": 20, "image_key": image_key}
    index = {"inputs": ["label"], "output": ".index", "image_key": image_key}
    # Draws depend on a step's place, so the crop comes second in both.
    plain = corelane.Pipeline([{"spatial_pad": 1}, {"rand_crop_by_pos_neg_label": crop}])
    indexed = corelane.Pipeline(
        [{"pos_neg_index": index}, {"rand_crop_by_pos_neg_label": {**crop, "index_key": ".index"}}]
    )
    results = [pool.submit(pipeline, sample).result() for pipeline in (plain, indexed)]
    for without, with_index in zip(*results, strict=True):
        assert_same(with_index["image"], without["image"])


@pytest.mark.parametrize(
    ("step", "error", "words"),
    [
        ({"orientation": "RAR"}, corelane.InvalidError, "one letter each"),
        ({"orientation": "RA"}, corelane.InvalidError, "3 spatial axes"),
        ({"flip": 3}, corelane.InvalidError, "spatial axes are 0 to 2"),
        ({"rotate90": {"spatial_axes": [1, -2]}}, corelane.InvalidError, "axis 1 twice"),
        ({"spatial_crop": {"roi_start": 1}}, corelane.InvalidError, "roi_start and roi_end"),
        ({"spatial_crop": {"roi_start": 4, "roi_end": 9}}, corelane.InvalidError, "holds nothing"),
        ({"spatial_pad": {"spatial_size": 9, "value": -1}}, corelane.InvalidError, "uint8 cannot"),
        ({"spatial_pad": [9, 9]}, corelane.InvalidError, "has 2 values"),
        ({"crop_foreground": {}}, corelane.DataError, "no foreground"),
        ({"crop_foreground": {"channel_indices": 1}}, corelane.InvalidError, "channel_indices"),
        ({"rand_crop_by_pos_neg_label": 5}, corelane.InvalidError, r"\(5, 5, 5\) do not fit"),
    ],
)
def test_a_wrong_value_is_named(pool, step, error, words):
    volume = pool.array(np.zeros((1, 4, 4, 4), "uint8"), affine=np.eye(4))
    with pytest.raises(error, match=words):
        pool.submit(corelane.Pipeline([step]), {"image": volume, "label": volume}).result()
