"""Rotations, splines, aligned corners, votes and moved points, beside MONAI, SciPy and PyTorch."""

import monai.transforms as mt
import numpy as np
import pytest
import torch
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
from scipy import ndimage

import corelane
from corelane import Pipeline

BOTH = ["image", "label"]
SCIPY_PADDINGS = {
    "zeros": "grid-constant",
    "border": "nearest",
    "symmetric": "reflect",
    "reflect": "mirror",
    "cut": "constant",
}


def converted(pool, transform, sample, **options):
    return pool.submit(Pipeline.from_monai(transform, strict=True), sample, **options).result()


def random_map(rng, shape, is_upright):
    """The rows for the step `affine`, and the position in the input of each index of the output."""
    axes = len(shape)
    rows = np.eye(axes + 1)
    rows[:axes] += rng.uniform(-0.4, 0.4, (axes, axes + 1)) * (
        np.eye(axes, axes + 1) if is_upright else 1
    )
    rows[:axes, axes] = rng.uniform(-3, 3, axes)
    centre = (np.array(shape) - 1) / 2
    positions = (np.moveaxis(np.indices(shape), 0, -1) - centre) @ rows[:axes, :axes].T
    return rows, np.moveaxis(positions + rows[:axes, axes] + centre, -1, 0)


@pytest.mark.parametrize("padding", SCIPY_PADDINGS)
@pytest.mark.parametrize("order", range(6))
def test_each_spline_order_matches_scipy(pool, rng, order, padding):
    mode = {0: "nearest", 1: "linear"}.get(order, f"spline{order}")
    for axes, is_upright in (1, True), (2, True), (2, False), (3, True), (3, False):
        values = random_array(
            rng, (2, *random_shape(rng, axes, 16, 24)), rng.choice(["int16", "float32"])
        )
        rows, positions = random_map(rng, values.shape[1:], is_upright)
        settings = {"affine": rows, "mode": mode, "padding_mode": padding, "dtype": "float32"}
        ours = pool.submit("affine", strided(pool, rng, values), **settings).result()
        theirs = [
            ndimage.map_coordinates(channel, positions, np.float32, order, SCIPY_PADDINGS[padding])
            for channel in values
        ]
        assert_close(ours, np.stack(theirs))


@pytest.mark.parametrize("padding", ["zeros", "cut"])
@pytest.mark.parametrize("shape", [(1,), (2,), (1, 9), (9, 9), (7, 8, 1)])
def test_splines_match_scipy_on_exact_edges_and_axes_of_one(pool, rng, shape, padding):
    values, axes = random_array(rng, (1, *shape), "float32"), len(shape)
    centre = (np.array(shape) - 1) / 2
    for order, scale, shift, skew in (3, 1, 1, 0), (2, 2, 0, 0), (5, 1, 0.3, 0), (3, 1, 0, 0.25):
        matrix = scale * np.eye(axes) + skew * np.eye(axes, k=1)
        rows = np.block([[matrix, np.full((axes, 1), shift)], [np.zeros(axes), 1]])
        positions = (np.moveaxis(np.indices(shape), 0, -1) - centre) @ matrix.T + shift + centre
        settings = {"affine": rows, "mode": f"spline{order}", "padding_mode": padding}
        theirs = ndimage.map_coordinates(
            values[0], np.moveaxis(positions, -1, 0), None, order, SCIPY_PADDINGS[padding]
        )
        ours = pool.submit("affine", values, **settings).result()[0]
        np.testing.assert_allclose(ours, theirs, 0, 1e-4 * np.abs(values).max())


def votes(label, positions):
    """Each class's linear weight at the positions, with 0 outside."""
    classes = np.union1d(label, 0)
    weights = [
        ndimage.map_coordinates(
            1.0 * (label == each), positions, None, 1, "grid-constant", each == 0
        )
        for each in classes
    ]
    return classes, np.stack(weights)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_a_vote_takes_the_class_with_the_most_weight_in_any_memory_order(pool, rng, dtype):
    for axes, is_upright in (1, True), (2, False), (3, True), (3, False):
        label = rng.integers(0, 4, random_shape(rng, axes, 1, 30)).astype(dtype)
        label *= 2**40 + 1 if dtype == "int64" else 3
        rows, positions = random_map(rng, label.shape, is_upright)
        settings = {"affine": rows, "mode": "vote", "padding_mode": "zeros"}
        first, second = (
            pool.submit("affine", strided(pool, rng, label[None], label=True), **settings).result()
            for _ in range(2)
        )
        assert first.label and first.dtype == dtype
        assert_same(first, second)
        classes, weights = votes(label, positions)
        chosen = np.take_along_axis(weights, np.searchsorted(classes, first), 0)
        assert np.isin(first, classes).all() and (weights.max(0) - chosen).max() < 3 / 1024


def test_the_lowest_class_wins_a_tie(pool):
    label = pool.array(np.uint8([[7, 2, 5, 5]]), label=True)
    settings = {"translate_params": 0.5, "mode": "vote", "padding_mode": "zeros"}
    assert pool.submit("affine", label, **settings).result().tolist() == [[2, 2, 5, 0]]


REAL = {
    "Rotate": lambda: mt.Rotated(BOTH, 0.3, False, ("bilinear", "nearest"), dtype=np.float64),
    "aligned Rotate": lambda: mt.Rotated(
        BOTH, -0.2, True, ("bilinear", "nearest"), "reflection", True, np.float64
    ),
    "aligned Spacing": lambda: mt.Spacingd(
        BOTH, 4.137, mode=("bilinear", "nearest"), align_corners=True
    ),
    "Spacing aligned by key": lambda: mt.Spacingd(
        BOTH, 4.137, mode=(1, 0), align_corners=(True, False)
    ),
    "spline Spacing": lambda: mt.Spacingd(BOTH, 4.137, mode=(3, 0)),
    "aligned Affine": lambda: mt.Affined(
        BOTH, 0.2, scale_params=1.1, mode=("bilinear", "nearest"), align_corners=True
    ),
    "spline Affine": lambda: mt.Affined(
        BOTH, 0.2, spatial_size=40, mode=(4, 0), align_corners=True
    ),
    "DivisiblePad": lambda: mt.DivisiblePadd(BOTH, 16, ("mean", "minimum")),
    "BorderPad": lambda: mt.BorderPadd(BOTH, 3, ("median", "maximum")),
    "SpatialCrop": lambda: mt.SpatialCropd(BOTH, roi_slices=[slice(-40, None), slice(5, -7)]),
}


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("name", REAL)
def test_a_real_scan_matches_monai(pool, data, name, axes):
    paths = {"image": data / "nifti/ts_ct_sm.nii.gz", "label": data / "nifti/ts_ct_sm_label.nii.gz"}
    load = mt.LoadImaged(BOTH, ensure_channel_first=True)
    sample, steps = paths, [load, REAL[name]()]
    if axes == 2:
        planes = {key: each[..., 15] for key, each in load(paths).items()}
        sample = {
            k: meta(v.numpy(), v.affine.numpy()[[0, 1, 3]][:, [0, 1, 3]]) for k, v in planes.items()
        }
        steps = steps[1:]
    ours, theirs = converted(pool, steps, sample), mt.Compose(steps)(sample)
    assert_close(ours["image"], theirs["image"], check_dtype=name != "SpatialCrop")
    assert ours["label"].label and np.mean(ours["label"] != theirs["label"].numpy()) < 1e-4
    kept = [*range(axes), 3]
    for key in BOTH:
        assert_same_affine(ours[key].affine[kept][:, kept], theirs[key])


def test_points_and_the_way_back_follow_aligned_corners(pool, rng):
    ramps = pool.array(np.indices((30, 20), np.float32), affine=np.diag([1.0, 2.0, 1, 1]))
    points = rng.uniform(5, 14, (6, 2))
    steps = [{"spacing": {"pixdim": 0.7, "align_corners": True}}]
    moved = pool.submit(
        Pipeline(steps, points={"at": "image"}), {"image": ramps, "at": points}
    ).result()
    seen = [ndimage.map_coordinates(ramp, moved["at"].T, order=1) for ramp in moved["image"]]
    np.testing.assert_allclose(np.transpose(seen), points, atol=1e-3)
    back = pool.submit(Pipeline([*steps, {"invert": {"mode": "linear"}}]), ramps).result()
    np.testing.assert_allclose(back[:, 2:-2, 2:-2], ramps[:, 2:-2, 2:-2], atol=1e-3)


@pytest.mark.parametrize(
    "steps",
    [
        [mt.Rotate(0.3), mt.RandAxisFlip(0), mt.RandRotate((0.2, 0.2), prob=1)],
        [mt.RandSpatialCropSamples(12, 2, random_center=False), mt.Rotate(0.3, keep_size=False)],
        [mt.Rotate(0.3), mt.GridDistortion(2, [[1.1, 0.9, 1]] * 2), mt.Rotate(-0.5)],
        [mt.CenterSpatialCrop(12), mt.RandGridDistortion(prob=0), mt.Rotate(0.5), mt.Rotate(0.1)],
        [mt.Flip(0), mt.DivisiblePad(8)],
    ],
)
def test_lazy_runs_of_rotations_and_pads_match_monai(pool, rng, steps):
    overrides = {} if isinstance(steps[-1], mt.Pad) else {"padding_mode": "border"}
    compose, image = (
        mt.Compose(steps, lazy=True, overrides=overrides),
        meta(random_array(rng, (1, 21, 18))),
    )
    ours, theirs = converted(pool, compose, image), compose(image)
    assert_close(*(each[0] if isinstance(each, list) else each for each in (ours, theirs)))


def test_a_warp_reads_through_a_pad_of_zeros_and_of_nothing_else(pool, rng):
    image, turn = rng.random((1, 9, 10, 11), np.float32), {"rotate_params": 0.4, "spatial_size": 20}
    for value, padding in (0, "zeros"), (2, "zeros"), (0, "reflection"):
        steps = [{"border_pad": {"spatial_border": [1, 2, 0, 3, 2, 0], "value": value}}]
        steps += [{"affine": turn | {"padding_mode": padding}}]
        padded = pool.submit(Pipeline(steps[:1]), image).result()
        expected = pool.submit(Pipeline(steps[1:]), padded).result()
        assert_close(pool.submit(Pipeline(steps), image).result(), expected, 1e-6)


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {"refer_keys": "image"},
        {"refer_keys": "image", "affine_lps_to_ras": True, "dtype": torch.float32},
        {"refer_keys": "image", "invert_affine": False, "dtype": None},
        {"refer_keys": "matrix", "dtype": torch.int64},
        {"affine": torch.diag(torch.tensor([2.0, -3, 0.5, 1]))},
        {"invert_affine": False, "affine_lps_to_ras": True},
    ],
)
def test_points_go_between_the_world_and_an_images_indices_as_in_monai(pool, rng, axes, settings):
    sample = {
        "image": meta(np.zeros((1, 8, 7, 6)[: axes + 1]), random_affine(rng)),
        "matrix": torch.tensor(random_affine(rng)),
        "points": meta(rng.uniform(-50, 50, (1, 5, axes)).astype(np.float32), random_affine(rng)),
    }
    first = mt.ApplyTransformToPointsd("points", **settings)
    again = [mt.Flipd("image", 0), mt.ApplyTransformToPointsd("points", "image")]
    for steps in [first], [first, *again]:
        ours, theirs = converted(pool, steps, sample)["points"], mt.Compose(steps)(sample)["points"]
        assert_close(ours, theirs, 1e-6)
        assert_same_affine(ours, theirs)


def test_the_array_form_moves_points_that_have_no_affine(pool, rng):
    points = rng.random((2, 4, 3))
    transform = mt.ApplyTransformToPoints(affine=torch.tensor(random_affine(rng)))
    ours, theirs = converted(pool, transform, points), transform(points)
    assert_close(ours, theirs, 1e-9)
    assert_same_affine(ours, theirs)


@pytest.mark.parametrize(
    ("step", "shape", "message"),
    [
        ({"rotate": [1, 2]}, (1, 4, 4, 4), "angle"),
        ({"rotate": 1}, (1, 4), "2 or 3 spatial axes"),
        ({"rand_rotate": [1, 2, 3]}, (1, 4, 4), r"range_x must be one number or \[low, high\]"),
        (
            {"affine": {"rotate_params": 1, "scale_params": 1e6, "mode": "spline3"}},
            (1, 4, 4),
            "the limit for this mode",
        ),
        ({"rand_affine": {"isotropic": True, "scale_range": [0.1, 0.2]}}, (1, 4, 4), "one range"),
        ({"apply_transform_to_points": None}, (1, 4, 3), "needs refer_key or affine"),
        ({"apply_transform_to_points": "image"}, (1, 4, 3), "image has no affine"),
        ({"apply_transform_to_points": {"affine": np.eye(4)}}, (1, 4, 4), "N, 2 or 3"),
        ({"apply_transform_to_points": {"affine": np.zeros((4, 4))}}, (1, 4, 3), "singular"),
    ],
)
def test_bad_settings_are_named(pool, step, shape, message):
    with pytest.raises(corelane.InvalidError, match=message):
        pool.submit(Pipeline([step]), np.zeros(shape, np.float32)).result()
