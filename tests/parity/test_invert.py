"""`invert` takes a prediction where MONAI's Invertd does."""

import nibabel
import numpy as np
import pytest
import torch
from compare import assert_close, assert_same, assert_same_affine, meta, random_affine, to_numpy
from monai import transforms as mt
from scipy import ndimage

import corelane
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")

BOTH = ["image", "label"]
MODES = ("bilinear", "nearest")


def moves(axes):
    """Chains that only move elements, so that both ways back are exact."""
    return [
        [mt.Flipd(BOTH, 0), mt.Rotate90d(BOTH, 1), mt.CenterSpatialCropd(BOTH, 11)],
        [mt.Orientationd(BOTH, "LPS"[:axes], labels=None), mt.SpatialPadd(BOTH, 31, mode="edge")],
        [mt.CropForegroundd(BOTH, "label", margin=2), mt.ResizeWithPadOrCropd(BOTH, 15)],
        [mt.SpatialPadd(BOTH, 40, mode="reflect"), mt.Flipd(BOTH, 1), mt.SpatialPadd(BOTH, 43)],
    ]


def one_resampling(axes):
    spacing = mt.Spacingd(BOTH, (1.371, 1.619, 2.137)[:axes], mode=MODES)
    linear = "bilinear" if axes == 2 else "trilinear"
    return [
        [spacing],
        [mt.Orientationd(BOTH, "RAS"[:axes], labels=None), spacing, mt.SpatialPadd(BOTH, 64)],
        [mt.CropForegroundd(BOTH, "label", margin=3), spacing, mt.Flipd(BOTH, 0)],
        [mt.Resized(BOTH, (17, 33, 13)[:axes], mode=(linear, "nearest"))],
    ]


def random_scan(rng, axes):
    shape = (24, 29, 20)[:axes]
    affine = random_affine(rng, oblique=False) if axes == 3 else np.diag([-0.91, 1.13, 1])
    label = np.zeros((1, *shape), np.uint8)
    label[(0, *[slice(5, 17)] * axes)] = rng.integers(1, 4, [12] * axes)
    image = rng.standard_normal((1, *shape), np.float32)
    return {"image": meta(image, affine), "label": meta(label, affine)}


def both_ways_back(pool, chain, sample, predict, mode):
    """Ours and MONAI's, of the prediction that `predict` makes of MONAI's forward result."""
    forward = mt.Compose(chain)
    ours = pool.submit(Pipeline.from_monai(forward, strict=True), sample).result()
    theirs = forward(sample)
    pred = to_numpy(predict(theirs)).copy()
    back = mt.Invertd("pred", forward, "image", nearest_interp=mode == "nearest")
    theirs = back({"pred": meta(pred), "image": theirs["image"]})["pred"]
    return pool.submit("invert", pred, ours["image"], mode=mode).result(), theirs


def random_scores(rng):
    return lambda sample: rng.standard_normal((3, *sample["image"].shape[1:]), np.float32)


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_moves_are_undone_exactly(pool, rng, axes, mode):
    for chain in moves(axes):
        sample = random_scan(rng, axes)
        ours, theirs = both_ways_back(pool, chain, sample, random_scores(rng), mode)
        assert_same(ours, theirs)
        assert_same_affine(ours.affine[:axes, :axes], sample["image"].affine[:axes, :axes])
        assert_same_affine(ours.affine[:axes, 3], sample["image"].affine[:axes, axes])


@pytest.mark.parametrize("axes", [2, 3])
def test_scores_come_back_through_a_resampling_as_monais_do(pool, rng, axes):
    for chain in one_resampling(axes):
        sample = random_scan(rng, axes)
        assert_close(*both_ways_back(pool, chain, sample, random_scores(rng), "linear"))


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_what_a_warp_cut_away_is_filled_by_its_padding_mode(pool, rng, axes, padding):
    settings = {"mode": MODES, "padding_mode": padding}
    tilt = mt.Affined(BOTH, rotate_params=0.3, scale_params=[0.9] * axes, **settings)
    turn = mt.Rotated(BOTH, [0.4, 0.1, -0.2] if axes == 3 else 0.4, **settings)
    shift = mt.Affined(BOTH, translate_params=[3, -2, 0][:axes], **settings)
    crop, pad = mt.CenterSpatialCropd(BOTH, 17), mt.BorderPadd(BOTH, 2)
    for chain in [tilt], [turn], [shift], [crop, turn, mt.Flipd(BOTH, 1), pad]:
        sample = random_scan(rng, axes)
        assert_close(*both_ways_back(pool, chain, sample, random_scores(rng), "linear"))
    ours, theirs = both_ways_back(pool, [turn], sample, random_scores(rng), "nearest")
    assert np.mean(ours == to_numpy(theirs)) >= 0.998


def test_a_label_comes_back_through_an_affine_without_the_scaling_that_monai_adds(pool, rng):
    """MONAI's `nearest_interp` also turns on `align_corners`, which the way there did not have."""
    forward = mt.Compose([mt.Affined(BOTH, rotate_params=0.3, mode="nearest")])
    sample = random_scan(rng, 2)
    back = mt.Invertd("label", forward, "label", nearest_interp=False)
    label = pool.submit(Pipeline.from_monai(forward, strict=True), sample).result()["label"]
    assert_same(pool.submit("invert", label, label).result(), back(forward(sample))["label"].byte())


def test_a_crop_after_a_warp_comes_back_as_zeros(pool, rng):
    chain = [mt.Rotated(BOTH, 0.4, mode=MODES), mt.CenterSpatialCropd(BOTH, 11)]
    ours, theirs = both_ways_back(pool, chain, random_scan(rng, 2), random_scores(rng), "nearest")
    assert_same(ours, theirs)


def tutorial_chain(pixdim):
    return [
        mt.LoadImaged(BOTH, ensure_channel_first=True),
        mt.Orientationd(BOTH, "RAS", labels=None),
        mt.Spacingd(BOTH, pixdim, mode=MODES),
        mt.ScaleIntensityRanged("image", -175, 250, 0, 1, clip=True),
        mt.CropForegroundd(BOTH, "image", allow_smaller=True),
    ]


@pytest.mark.parametrize(
    ("name", "pixdim"),
    [("ts_ct_sm", (4.1, 4.1, 5.3)), ("ts_aorta_ct", (2.2, 2.2, 2.9)), ("ibsi_sts001_ct", 2.3)],
)
def test_a_real_label_goes_forward_and_back_as_in_monai(pool, data, name, pixdim):
    sample = {"image": data / f"nifti/{name}.nii.gz", "label": data / f"nifti/{name}_label.nii.gz"}
    ours, theirs = both_ways_back(
        pool, tutorial_chain(pixdim), sample, lambda sample: sample["label"], "nearest"
    )
    assert ours.any()
    assert np.mean(ours == to_numpy(theirs)) >= 0.998
    assert_same_affine(ours, nibabel.load(sample["image"]).affine)


def test_a_saved_prediction_has_the_scans_grid_and_header(pool, rng, tmp_path):
    scan = nibabel.Nifti1Image(rng.integers(0, 99, (20, 21, 22), np.int16), random_affine(rng))
    scan.header.set_xyzt_units("mm", "sec")
    scan.header.set_dim_info(slice=2)
    scan.header.set_qform(scan.affine, "talairach")
    scan.header.set_sform(scan.affine, "talairach")
    scan.header["descrip"], scan.header["cal_max"] = b"portal venous", 99
    nibabel.save(scan, tmp_path / "scan.nii")
    forward = Pipeline([{"orientation": "SAL"}, {"spacing": 2.1}, "normalize_intensity"])
    image = pool.submit(forward, tmp_path / "scan.nii").result()
    steps = [{"invert": {"orig_key": "seen", "mode": "linear"}}, {"as_discrete": {"argmax": True}}]
    sample = {"pred": rng.random((3, *image.shape[1:])), "seen": image.way_back}
    pool.submit(Pipeline(steps, plain="seen"), sample, out={"pred": tmp_path / "seg.nii"}).result()
    saved, scan = nibabel.load(tmp_path / "seg.nii"), nibabel.load(tmp_path / "scan.nii")
    assert saved.shape == scan.shape
    for field in ["srow_x", "srow_y", "srow_z", "sform_code", "qform_code", "dim_info", "descrip"]:
        assert_same(saved.header[field], scan.header[field])
    assert_same_affine(saved.get_qform(), scan.get_qform())
    assert saved.header.get_xyzt_units()[0] == "mm"
    assert saved.header["cal_max"] == 0  # which spoke of the scan's values


@pytest.mark.parametrize("pixdim", [0.3, 0.87])
def test_aligned_corners_lose_no_face_of_the_scan(pool, rng, pixdim):
    label = pool.array(rng.integers(1, 9, (1, 30, 17, 12), np.uint8), affine=np.eye(4))
    spacing = {"spacing": {"pixdim": pixdim, "mode": "nearest", "align_corners": True}}
    for later in [], [{"flip": 1}, {"border_pad": 2}]:
        back = pool.submit(corelane.Pipeline([spacing, *later, "invert"]), label).result()
        np.testing.assert_array_equal(back, label)
    crop = {"spatial_crop": {"roi_slices": [[0], [0], [0, -5]]}}
    back = pool.submit(corelane.Pipeline([spacing, crop, "invert"]), label).result()
    np.testing.assert_array_equal(back[..., :6], label[..., :6])
    assert not back[..., -1].any()


def test_several_resamplings_are_undone_in_one(pool, rng):
    """A linear ramp survives any number of linear resamplings."""
    ramps = np.indices((30, 32, 28), np.float32).view(corelane.Array)
    ramps.affine = random_affine(rng)
    steps = [{"spacing": 1.1}, {"affine": {"rotate_params": [0.2, 0.1], "padding_mode": "border"}}]
    steps += [{"zoom": {"zoom": 1.2, "mode": "linear"}}, {"rand_flip": 1}]
    image = pool.submit(Pipeline(steps), ramps).result()
    back = pool.submit("invert", image, image, mode="linear").result()
    middle = np.s_[:, 11:19, 11:19, 11:19]
    assert_close(back[middle], ramps[middle], 1e-3)
    assert_same_affine(back, ramps, 0)


def test_points_follow_a_prediction_back(pool, rng):
    points = rng.uniform(0, 20, (5, 3))
    sample = {"image": random_scan(rng, 3)["image"], "marks": points}
    steps = [{"spacing": 1.3}, {"flip": 1}, {"center_spatial_crop": 12}, {"invert": "image"}]
    result = pool.submit(Pipeline(steps, points={"marks": "image"}), sample).result()
    assert_close(result["marks"], points)


@pytest.mark.parametrize("axes", [2, 3])
def test_a_resized_label_comes_back_to_its_own_place(pool, rng, axes):
    """PyTorch's `nearest`, which MONAI goes back by, would shift it by half a voxel."""
    noise = ndimage.gaussian_filter(rng.standard_normal((1, *[40] * axes)), 3)
    image = pool.submit("resize", noise, spatial_size=23, mode="linear").result()
    pred = (np.array(image) > 0).astype(np.uint8)
    exact = torch.nn.functional.interpolate(torch.tensor(pred)[None], 40, mode="nearest-exact")
    assert_same(pool.submit("invert", pred, image).result(), exact[0])
