"""Resampling against MONAI, PyTorch and torchvision."""

import itertools

import monai.transforms as mt
import nibabel
import numpy as np
import pytest
import torch
import torch.nn.functional as nn
from compare import (
    ALL_TYPES,
    assert_close,
    assert_same,
    assert_same_affine,
    meta,
    random_affine,
    random_array,
    random_shape,
    strided,
)
from torchvision.transforms import InterpolationMode, v2

import corelane

LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


def random_input(pool, rng, axes, dtype=None, affine=None, label=False):
    shape = (rng.integers(1, 4), *random_shape(rng, axes, 2, {1: 200, 2: 60, 3: 24}[axes]))
    values = random_array(rng, shape, dtype or rng.choice(ALL_TYPES))
    return strided(pool, rng, values, affine, label)


def reference(x):
    return meta(np.asarray(x, "float32"), x.affine)


def flat_affine(rng, axes):
    """MONAI reads only the top left corner of a picture's affine."""
    if axes == 3:
        return random_affine(rng)
    angle, affine = rng.uniform(-3, 3), np.eye(4)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    affine[:2, :2] = turn * rng.uniform(0.5, 3, 2)
    affine[:2, 3] = rng.uniform(-100, 100, 2)
    return affine


def assert_among(ours, candidates):
    """Each value is that of some candidate: the neighbours on either side of a tie."""
    values = np.asarray(ours, "float32")
    assert np.any([values == np.asarray(each) for each in candidates], axis=0).all()


def sampled_around(x, ours, padding_mode):
    """MONAI's nearest samples on our grid, nudged every way by a thousandth of a voxel."""
    axes = x.ndim - 1
    resample = mt.SpatialResample(mode="nearest", padding_mode=padding_mode)
    for nudge in itertools.product([-1e-3, 1e-3], repeat=axes):
        grid = np.array(ours.affine)
        grid[:3, 3] += x.affine[:3, :axes] @ nudge
        yield resample(reference(x), torch.tensor(grid), ours.shape[1:])


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("mode", ["nearest", "linear", "area"])
def test_zoom_matches_monai(pool, rng, axes, mode):
    for _ in range(25):
        x = random_input(pool, rng, axes, affine=random_affine(rng))
        settings = {
            "zoom": rng.choice([0.5, 1, 2, *rng.uniform(0.5, 2.5, 5)], axes).tolist(),
            "keep_size": bool(rng.integers(2)),
            "padding_mode": str(rng.choice(["edge", "constant", "symmetric", "reflect", "wrap"])),
        }
        if min(x.shape[1:]) < 6 and settings["padding_mode"] in ("reflect", "wrap"):
            continue  # PyTorch cannot pad by more than an axis holds.
        ours = pool.submit("zoom", x, mode=mode, **settings).result()
        theirs = mt.Zoom(mode=LINEAR[axes] if mode == "linear" else mode, **settings)(reference(x))
        if mode == "nearest":
            assert ours.dtype == ("float32" if x.dtype.kind == "f" else x.dtype)
            assert_same(ours, theirs, check_dtype=False)
        else:
            assert_close(ours, theirs, 1e-5)
        if axes > 1:  # MONAI drops the offset of a single axis.
            assert_same_affine(ours, theirs)


@pytest.mark.parametrize(
    ("axes", "settings"),
    [
        (1, {"mode": "linear", "align_corners": True}),
        (3, {"mode": "trilinear", "align_corners": True}),
        (3, {"mode": "nearest-exact"}),
        (3, {"mode": "area"}),
        (2, {"mode": "bicubic"}),
        (2, {"mode": "bicubic", "align_corners": True}),
        (2, {"mode": "bicubic", "antialias": True}),
        (2, {"mode": "bilinear", "antialias": True}),
    ],
)
def test_resize_matches_interpolate(pool, rng, axes, settings):
    for _ in range(25):
        x = random_input(pool, rng, axes)
        size = random_shape(rng, axes, 2, rng.choice([4, 40]))
        ours = pool.submit("resize", x, spatial_size=size, **settings).result()
        theirs = nn.interpolate(reference(x).as_tensor()[None], size, **settings)[0]
        assert_close(ours, theirs, 1e-5, check_dtype="nearest" not in settings["mode"])


def test_bicubic_in_3d_is_bicubic_along_each_axis(pool, rng):
    x = random_array(rng, (1, 9, 14, 11))
    ours = pool.submit("resize", x, spatial_size=[15, 10, 20], mode="bicubic").result()
    planes = nn.interpolate(torch.from_numpy(x), (10, 20), mode="bicubic")
    theirs = nn.interpolate(planes.transpose(1, 2), (15, 20), mode="bicubic").transpose(1, 2)
    assert_close(ours, theirs, 1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"spatial_size": [7, -1, 30]},
        {"spatial_size": 17, "size_mode": "longest", "mode": "trilinear"},
        {"spatial_size": [5, 30, 6], "anti_aliasing": True, "mode": "trilinear"},
        {"spatial_size": [5, 30, 6], "anti_aliasing": True, "anti_aliasing_sigma": 0.8},
    ],
)
def test_resize_matches_monai(pool, rng, settings):
    x = strided(pool, rng, random_array(rng, (2, 19, 14, 23)), random_affine(rng))
    ours, theirs = pool.submit("resize", x, **settings).result(), mt.Resize(**settings)(meta(x))
    assert_close(ours, theirs, 1e-5)
    assert_same_affine(ours, theirs)


@pytest.mark.parametrize(
    "settings", [{"size": 37}, {"size": [90, 41]}, {"size": 50, "max_size": 55}]
)
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "nearest"])
def test_resize_of_a_picture_matches_torchvision(pool, rng, settings, interpolation):
    for channels in (1, 3, 4):
        pixels = pool.array(random_array(rng, (*random_shape(rng, 2, 20, 160), channels), "uint8"))
        x = pixels.transpose(2, 0, 1)
        ours = pool.submit("resize", x, interpolation=interpolation, **settings).result()
        resize = v2.Resize(interpolation=InterpolationMode(interpolation), **settings)
        theirs = resize(torch.tensor(np.array(x, "float32"))).clamp(0, 255).numpy()
        assert (ours.dtype, ours.shape) == ("uint8", theirs.shape)
        assert np.abs(ours - theirs).max() <= 0.51


@pytest.mark.parametrize("mode", ["nearest", "linear", "area"])
def test_a_nan_or_infinity_reaches_only_the_outputs_that_it_does_in_pytorch(pool, rng, mode):
    x = random_array(rng, (1, 12, 13, 50))
    x[0, 2, 3, 20], x[0, 9, 8, 31] = np.nan, np.inf
    for size in [(17, 19, 77), (7, 8, 19)]:
        ours = pool.submit("resize", x, spatial_size=size, mode=mode).result()
        theirs = nn.interpolate(torch.from_numpy(x)[None], size, mode=mode.replace("lin", "trilin"))
        assert_close(ours, theirs[0], 1e-5)


def test_every_real_valued_scan_zooms_as_in_monai(pool, data):
    paths = sorted((data / "nifti").iterdir())
    scans = [path for path in paths if nibabel.load(path).get_data_dtype().kind in "iuf"]
    assert len(scans) > 30
    for path in scans:
        x = pool.load(path)
        volume = reference(x)
        # PyTorch needs seconds to enlarge the largest scans, so those shrink.
        zoom = 1.3 if x.size < 200_000 else (100_000 / x.size) ** (1 / 3)
        for mode in ("nearest", LINEAR[x.ndim - 1], "area"):
            settings = {"zoom": zoom, "mode": mode, "keep_size": False}
            ours = pool.submit(corelane.Pipeline([{"zoom": settings}]), {"image": path}).result()
            theirs = mt.Zoom(**settings)(volume)
            values = np.asarray(ours["image"], "float32")
            assert_close(values, theirs, 0 if mode == "nearest" else 1e-4)
            assert_same_affine(ours["image"], theirs)


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("kind", ["plain", "sheared", "diagonal"])
def test_spacing_matches_monai(pool, rng, axes, kind):
    for _ in range(10):
        affine = flat_affine(rng, axes)
        if kind == "sheared":
            affine[:axes, :axes] += rng.uniform(-0.1, 0.1, (axes, axes))
        settings = {
            "pixdim": rng.uniform(0.8, 2.5, rng.integers(1, axes + 1)).tolist(),
            "diagonal": kind == "diagonal",
            "padding_mode": str(rng.choice(["border", "zeros", "reflection"])),
        }
        x = random_input(pool, rng, axes, affine=affine)
        ours = pool.submit("spacing", x, **settings).result()
        theirs = mt.Spacing(**settings)(reference(x))
        assert_close(ours, theirs)
        assert_same_affine(ours, theirs)
        x.label = True
        label = pool.submit("spacing", x, **settings).result()
        assert (label.dtype, label.shape) == (x.dtype, ours.shape)
        assert_among(label, sampled_around(x, label, settings["padding_mode"]))


@pytest.mark.parametrize("order", ["F", "C"])
@pytest.mark.parametrize("padding_mode", ["border", "zeros", "reflection"])
def test_spacing_of_a_scan_with_a_tilted_gantry_matches_monai(pool, rng, order, padding_mode):
    for tilts in [(0, 0.5), (-0.3, 0), (0.2, -1.4)]:
        affine = np.diag([-0.8, 0.8, 3, 1])
        affine[:2, 2] = np.multiply(tilts, 3)
        shape = (1, 47, 38, 12)
        x = pool.empty(shape[::-1], "int16").T if order == "F" else pool.empty(shape, "int16")
        x[...], x.affine = random_array(rng, shape, "int16"), affine
        settings = {"pixdim": [rng.uniform(0.6, 1.5)] * 2 + [2], "padding_mode": padding_mode}
        ours = pool.submit("spacing", x, **settings).result()
        theirs = mt.Spacing(**settings)(reference(x))
        assert_close(ours, theirs)
        assert_same_affine(ours, theirs)
        x.label = True
        label = pool.submit("spacing", x, **settings).result()
        assert_among(label, sampled_around(x, label, padding_mode))


@pytest.mark.parametrize(
    "settings",
    [
        {"pixdim": [1.0005, 2, 1]},
        {"pixdim": [-1, 1, 0]},
        {"pixdim": [1, 2, 3]},
        {"pixdim": [1.2, 1.2, 2], "min_pixdim": [0.9, 0.9, 1], "max_pixdim": [1.5, 1.5, 3.5]},
    ],
)
def test_spacing_keeps_the_axes_that_monai_keeps(pool, rng, settings):
    x = pool.array(random_array(rng, (1, 9, 10, 11)), affine=np.diag([1.0, -2, 3, 1]))
    ours, theirs = pool.submit("spacing", x, **settings).result(), mt.Spacing(**settings)(meta(x))
    assert_close(ours, theirs)
    assert_same_affine(ours, theirs, 1e-9)


@pytest.mark.parametrize(
    "name",
    ["dipy_s0_sheared", "nibabel_someones_epi", "dipy_aniso_vox", "ts_mr_sm", "ibsi_sts003_mr"],
)
def test_spacing_of_real_scans_matches_monai(pool, data, name):
    x = pool.load(data / "nifti" / f"{name}.nii.gz")
    ours = pool.submit("spacing", x, pixdim=[2.3, 2.3, 5.0]).result()
    theirs = mt.Spacing([2.3, 2.3, 5.0])(reference(x))
    assert_close(ours, theirs)
    assert_same_affine(ours, theirs)


def test_spacing_gives_one_shape_to_keys_whose_affines_differ_by_rounding(pool):
    # Four voxels of 1 mm are 2.5 of 2 mm, so the last digit would decide between 2 and 3.
    sample = {
        key: pool.array(np.ones((1, 4, 4, 4), "uint8"), affine=np.diag([size, size, size, 1]))
        for key, size in [("image", 1.0), ("label", 1.0000001)]
    }
    ours = pool.submit(corelane.Pipeline([{"spacing": 2}]), sample).result()
    assert ours["image"].shape == ours["label"].shape == (1, 2, 2, 2)


@pytest.mark.parametrize("oblique", [False, True])
def test_resample_to_match_matches_monai(pool, rng, oblique):
    step = corelane.Pipeline([{"resample_to_match": {"key_dst": "model"}}])
    for _ in range(10):
        x, model = (random_input(pool, rng, 3, affine=random_affine(rng, oblique)) for _ in "xm")
        grid = np.array(model.affine)
        grid[:3, 3] = (x.affine @ [*np.divide(x.shape[1:], 2), 1])[:3]
        grid[:3, 3] -= grid[:3, :3] @ np.divide(model.shape[1:], 2)
        model.affine = grid
        ours = pool.submit(step, {"image": x, "model": model}).result()
        assert_close(ours["image"], mt.ResampleToMatch()(reference(x), reference(model)))
        assert_same_affine(ours["image"], grid, 0)
        assert_same(ours["model"], reference(model))


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("padding_mode", ["reflection", "border", "zeros"])
def test_affine_matches_monai(pool, rng, axes, padding_mode):
    for _ in range(15):
        parts = {
            "rotate_params": rng.uniform(-3, 3, 2 * axes - 3).tolist(),
            "shear_params": rng.uniform(-0.3, 0.3, axes * (axes - 1)).tolist(),
            "translate_params": rng.uniform(-9, 9, axes).tolist(),
            "scale_params": rng.uniform(0.5, 2, rng.integers(1, axes + 1)).tolist(),
            "spatial_size": random_shape(rng, axes, 1, 150 if axes == 2 else 30),
        }
        settings = {name: value for name, value in parts.items() if rng.random() < 0.6}
        settings["padding_mode"] = padding_mode
        x = random_input(pool, rng, axes, affine=flat_affine(rng, axes))
        ours = pool.submit("affine", x, **settings).result()
        theirs = mt.Affine(image_only=True, **settings)(reference(x))
        assert_close(ours, theirs)
        assert_same_affine(ours, theirs, 1e-3)
        nearest = pool.submit("affine", x, mode="nearest", **settings).result()
        assert_among(nearest, sampled_around(x, nearest, padding_mode))


def test_affine_takes_a_whole_matrix(pool, rng):
    x = pool.array(random_array(rng, (2, 9, 10, 11)))
    matrix = np.eye(4)
    matrix[:3] += rng.uniform(-0.4, 0.4, (3, 4))
    ours = pool.submit("affine", x, affine=matrix.tolist()).result()
    assert_close(ours, mt.Affine(affine=matrix, image_only=True)(meta(x)))


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("approx", ["erf", "sampled", "scalespace"])
def test_gaussian_smooth_matches_monai(pool, rng, axes, approx):
    for _ in range(8):
        x = random_input(pool, rng, axes)
        settings = {"sigma": rng.uniform(0.2, 2.5, axes).tolist(), "approx": approx}
        ours = pool.submit("gaussian_smooth", x, **settings).result()
        assert_close(ours, mt.GaussianSmooth(**settings)(reference(x)), 1e-5)


@pytest.mark.parametrize(
    "step",
    [
        {"zoom": {"zoom": 1.7, "mode": "linear", "keep_size": False}},
        {"zoom": {"zoom": 0.6}},
        {"affine": {"rotate_params": [0.1, 0.2, 0.3]}},
        {"gaussian_smooth": 1.2},
    ],
)
def test_threads_and_fused_steps_change_no_byte(pool, wide_pool, rng, step):
    x = random_array(rng, (2, 61, 90, 83), "int16")
    after = {"clamp": {"min": -100, "max": 250}}
    alone = pool.submit(corelane.Pipeline([step]), {"image": x}).result()["image"]
    fused = wide_pool.submit(corelane.Pipeline([step, after]), {"image": x}).result()["image"]
    assert_same(fused, np.clip(alone, -100, 250))


@pytest.mark.parametrize("after", [[], [{"cast": "float64"}], [{"cast": "uint8"}]])
def test_a_scan_zoomed_to_memory_equals_the_one_zoomed_to_a_file(pool, rng, tmp_path, after):
    scan, zoomed = tmp_path / "scan.nii", tmp_path / "zoomed.nii"
    nibabel.save(nibabel.Nifti1Image(random_array(rng, (90, 61, 70), "uint8"), np.eye(4)), scan)
    step = {"zoom": {"zoom": 1.5, "mode": "linear", "keep_size": False}}
    pipeline = corelane.Pipeline([step, *after])
    in_memory = pool.submit(pipeline, {"image": scan}).result()["image"]
    pool.submit(pipeline, {"image": scan}, out={"image": zoomed}).result()
    assert_same(in_memory[0], np.asarray(nibabel.load(zoomed).dataobj))
