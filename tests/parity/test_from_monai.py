"""Pipeline.from_monai: a converted Compose gives what the Compose gives."""

import re

import nibabel
import numpy as np
import pytest
import torch
from compare import assert_close, assert_same_affine, labelled_scan
from monai import transforms as mt
from PIL import Image

import corelane
from corelane import Pipeline

BOTH = ["image", "label"]
MODES = ("bilinear", "nearest")

DETERMINISTIC = [
    mt.Activationsd(BOTH, sigmoid=(True, False)),
    mt.Affined("image", rotate_params=(0.1, 0.2, 0), scale_params=1.1, spatial_size=(9, 8, 7)),
    mt.Affined("image", affine=np.diag([1.2, 0.9, 1, 1]), padding_mode="zeros"),
    mt.AsDiscreted(BOTH, threshold=(0.3, None), to_onehot=(None, 5)),
    mt.CastToTyped(BOTH, dtype=(np.float64, torch.int64)),
    mt.CenterSpatialCropd(BOTH, roi_size=(6, -1, 5)),
    mt.ConvertToMultiChannelBasedOnBratsClassesd("label"),
    mt.CropForegroundd(
        BOTH, source_key="label", margin=4, k_divisible=4, mode=("edge", "constant")
    ),
    mt.EnsureTyped(BOTH),
    mt.Flipd(BOTH, spatial_axis=(0, 2)),
    mt.Flipd(["image", "absent"], allow_missing_keys=True),
    mt.GaussianSmoothd("image", sigma=(1, 0.5, 2)),
    mt.MapLabelValued("label", [1, 4], [4, 3]),
    mt.NormalizeIntensityd("image", nonzero=True, channel_wise=True),
    mt.NormalizeIntensityd("image", subtrahend=torch.tensor(0.5), divisor=2),
    mt.Orientationd(BOTH, axcodes="LPS"),
    mt.Orientationd(BOTH, as_closest_canonical=True),
    mt.ResampleToMatchd("image", key_dst="label"),
    mt.Resized(BOTH, (20, 9, 7), mode=("trilinear", "nearest-exact"), align_corners=(False, None)),
    mt.Resized("image", 8, size_mode="longest", mode="trilinear", anti_aliasing=True),
    mt.ResizeWithPadOrCropd(BOTH, (20, 6, 12), method="end"),
    mt.Rotate90d(BOTH, k=3, spatial_axes=(1, 2)),
    mt.ScaleIntensityRanged("image", -1, 1, 0, 255, clip=True),
    mt.ScaleIntensityRangePercentilesd("image", 5, 95, 0, 1, clip=True, relative=True),
    mt.Spacingd(BOTH, (1.37, 1.71, 2.13), mode=MODES),
    mt.SpatialCropd(BOTH, roi_center=(6, 6, 5), roi_size=(4, 5, 6)),
    mt.SpatialPadd(BOTH, (20, 15, 1), constant_values=3),
    mt.ToTensord("image", dtype=torch.float64),
    mt.Zoomd("image", (1.3, 0.7, 1), mode="trilinear", keep_size=False),
    mt.Zoomd("image", 0.7, padding_mode="constant"),
]

# Each with ranges so narrow that there is one result, which it must give.
PINNED_RANDOM = [
    mt.RandAdjustContrastd("image", 1, gamma=(2, 2), invert_image=True),
    mt.RandAffined("image", prob=1, rotate_range=[(0.2, 0.2)], scale_range=[(0.1, 0.1), 0, 0]),
    mt.RandFlipd(BOTH, 1, spatial_axis=1),
    mt.RandFlipd(BOTH, 0),
    mt.RandGaussianNoised("image", 1, mean=3, std=0),
    mt.RandGaussianSmoothd("image", (1, 1), (0.5, 0.5), (2, 2), prob=1),
    mt.RandRotate90d(BOTH, 1, max_k=1, spatial_axes=(0, 2)),
    mt.RandScaleIntensityd("image", (0.5, 0.5), prob=1),
    mt.RandShiftIntensityd("image", (2, 2), prob=1),
    mt.RandSpatialCropd(BOTH, (5, 6, 7), random_center=False),
    mt.RandZoomd("image", 1, min_zoom=1.4, max_zoom=1.4, mode="trilinear", keep_size=False),
]


@pytest.fixture
def sample(rng):
    return labelled_scan(rng, oblique=True)


def assert_converts(pool, compose, sample):
    pipeline = Pipeline.from_monai(compose, strict=True)
    pipeline.check(pool)
    ours, theirs = pool.submit(pipeline, sample).result(), compose(sample)
    for key in sample:
        assert_close(ours[key], theirs[key], check_dtype=False)
    return ours, theirs


@pytest.mark.parametrize("transform", DETERMINISTIC + PINNED_RANDOM, ids=lambda t: type(t).__name__)
def test_each_transform_converts_with_its_settings(pool, sample, transform):
    ours, theirs = assert_converts(pool, mt.Compose([transform]), sample)
    assert_same_affine(ours["image"], theirs["image"])
    assert ours["image"].dtype == theirs["image"].numpy().dtype


def test_every_operation_that_monai_has_is_converted(pool):
    monais = {re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower(): name for name in dir(mt)}
    shared = {
        monais[op["name"] + "d"][:-1] for op in pool.operations() if op["name"] + "d" in monais
    }
    shared.remove("Pad")  # ours is torchvision's, and MONAI's is the base of its padders
    assert len(shared) > 25
    assert shared <= corelane._monai.converters.CONVERTERS.keys()


def test_array_transforms_and_nested_composes_convert(pool, sample):
    inner = mt.Compose([mt.Spacing(1.7), mt.CropForeground(), mt.RandFlip(1, 0)])
    compose = mt.Compose([inner, mt.ScaleIntensityRange(0, 1, 0, 2), mt.EnsureType()])
    ours = pool.submit(Pipeline.from_monai(compose, strict=True), sample["image"]).result()
    assert_close(ours, compose(sample["image"]))


def test_a_training_compose_runs_from_files_and_keeps_its_label(pool, sample, tmp_path):
    files = {"ct": tmp_path / "ct.nii.gz", "truth": tmp_path / "truth.nii.gz"}
    for path, volume in zip(files.values(), sample.values(), strict=True):
        nibabel.save(nibabel.Nifti1Image(volume[0].numpy(), volume.affine.numpy()), path)
    keys = list(files)
    prepare = mt.Compose(
        [
            mt.LoadImaged(keys),
            mt.EnsureChannelFirstd(keys),
            mt.Orientationd(keys, axcodes="RAS"),
            mt.Spacingd(keys, (0.93, 0.87, 0.71), mode=MODES),
            mt.CropForegroundd(keys, source_key="truth"),
        ]
    )
    assert assert_converts(pool, prepare, files)[0]["truth"].dtype == np.uint8

    indices = {"fg_indices_key": "truth_fg_indices", "bg_indices_key": "truth_bg_indices"}
    crop = mt.RandCropByPosNegLabeld(keys, "truth", 3, pos=1, neg=0, num_samples=4, **indices)
    pipeline = Pipeline.from_monai([prepare, mt.FgBgToIndicesd("truth"), crop], strict=True)
    patches = pool.submit(pipeline, files).result()
    assert [patch["ct"].shape for patch in patches] == [(1, 3, 3, 3)] * 4
    assert all(patch["truth"].any() for patch in patches)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("colour.png", (9, 14, 3), {}),
        ("grey.png", (9, 14), {}),
        ("upright.png", (9, 14, 3), {"reader": "PILReader", "reverse_indexing": False}),
        ("plain.npy", (9, 14), {}),
        ("channels_last.npy", (9, 14, 2), {"reader": "NumpyReader", "channel_dim": -1}),
    ],
)
def test_files_load_with_monais_axes(pool, rng, tmp_path, name, shape, options):
    values, path = rng.integers(0, 256, shape, np.uint8), tmp_path / name
    np.save(path, values) if path.suffix == ".npy" else Image.fromarray(values).save(path)
    load = mt.LoadImaged("image", ensure_channel_first=True, **options)
    compose = mt.Compose([load, mt.Flipd("image", 0), mt.CenterSpatialCropd("image", (7, 4))])
    assert_converts(pool, compose, {"image": path})


def test_everything_without_a_match_is_named_at_once():
    class Mine(mt.Flipd):
        pass

    unmatched = {
        "RandGibbsNoised: there is no such step": mt.RandGibbsNoised(BOTH),
        "OneOf: it holds abs": mt.OneOf([mt.Flipd(BOTH), abs]),
        "Mine: it is not one of MONAI's": Mine(BOTH),
        "lambda at test_from_monai.py": lambda sample: sample,
        "select_fn": mt.CropForegroundd(BOTH, "image", select_fn=lambda x: x > x.min()),
        "scale_extent=True": mt.Spacingd(BOTH, 1, scale_extent=True),
        "padding_mode='wrap'": mt.Spacingd(BOTH, 1, mode=(3, 0), padding_mode="wrap"),
        "other=": mt.Activationsd("image", other=torch.tanh),
        "moves the axes of image": mt.EnsureChannelFirstd("image"),
    }
    with pytest.raises(corelane.InvalidError) as caught:
        Pipeline.from_monai(mt.Compose([mt.Flipd(BOTH), *unmatched.values()]), strict=True)
    lines = str(caught.value).splitlines()[1:-1]
    for number, (words, line) in enumerate(zip(unmatched, lines, strict=True), start=2):
        assert f"transform {number}," in line
        assert words in line
