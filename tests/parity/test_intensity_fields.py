"""The random curves, fields, holes and sharpening have MONAI's distributions, and the plain steps
beside them give its values on real scans. Both sides are seeded."""

import numpy as np
import pytest
from compare import assert_close, assert_same, assert_same_affine, meta
from monai import transforms as mt
from monai_walk import parameters
from scipy import stats

import corelane
from corelane import Pipeline

DRAWS = 250
LEAST_P = 1e-5
ONES = np.ones((2, 6, 5, 4), np.float32)
RAMP = np.arange(2 * 8 * 7, dtype=np.float32).reshape(2, 8, 7)
DOT = np.pad(np.ones((1, 1, 1, 1), np.float32), [(0, 0), *[(2, 2)] * 3])
HOLES = {"holes": 2, "spatial_size": (2, 1), "max_holes": 4, "max_spatial_size": (4, -1)}

CASES = [
    (mt.RandBiasField, {}, ONES),
    (mt.RandBiasField, {"degree": 4, "coeff_range": (-0.3, 0.1)}, ONES[..., 0]),
    (mt.RandCoarseDropout, {"holes": 3, "spatial_size": 3, "fill_value": (5, 9)}, ONES),
    (mt.RandCoarseDropout, HOLES, RAMP),
    (mt.RandCoarseDropout, HOLES | {"dropout_holes": False, "fill_value": -1}, RAMP),
    (mt.RandCoarseShuffle, {"holes": 1, "spatial_size": 0}, RAMP),
    (mt.RandCoarseShuffle, HOLES, RAMP.astype(np.int16)),
    (mt.RandGaussianSharpen, {}, DOT),
    (mt.RandGaussianSharpen, {"sigma2_x": (1, 2), "alpha": (1, 2)}, DOT[..., 2]),
    (mt.RandHistogramShift, {}, RAMP),
    (mt.RandHistogramShift, {"num_control_points": (3, 6)}, RAMP.astype(np.float64) - 40),
]


def features(results, image):
    """Some elements, and what only the right dependence among them gives."""
    rows, start = results.reshape(DRAWS, -1).astype(np.float64), image.ravel()
    changes = rows - start
    sums = [(abs(changes) > 1e-4).sum(1), (changes**2).sum(1), abs(np.diff(changes)).sum(1)]
    half = rows.shape[1] // 2
    return [
        *rows.T[:: rows.shape[1] // 12],
        *sums,
        changes[:, half // 2] - changes[:, half + half // 2],
    ]


@pytest.mark.parametrize(("kind", "settings", "image"), CASES)
def test_results_have_monais_distribution(pool, kind, settings, image):
    transform = kind(**settings, prob=0.8).set_random_state(1)
    pipeline = Pipeline.from_monai(transform, strict=True)
    ours = np.stack(list(pool.map(pipeline, [image] * DRAWS, seed=1)))
    theirs = np.stack([transform(image.copy()).numpy() for _ in range(DRAWS)])
    assert ours.dtype == theirs.dtype
    for own, other in zip(features(ours, image), features(theirs, image), strict=True):
        assert stats.ks_2samp(own.round(3), other.round(3), method="asymp").pvalue > LEAST_P


def test_the_cases_try_every_parameter_that_the_walk_does_not():
    for kind in mt.RandCoarseShuffle, mt.RandHistogramShift:
        tried = {name for each, settings, _ in CASES if each is kind for name in settings}
        assert tried | {"prob"} == set(parameters(kind))


@pytest.mark.parametrize("kind", [mt.RandCoarseDropoutd, mt.RandCoarseShuffled])
def test_keys_share_their_holes_but_not_what_is_in_them(pool, kind):
    image = np.arange(40 * 40, dtype=np.float32).reshape(1, 40, 40)
    transform = kind(["a", "b", "no"], 1, 12, prob=1, allow_missing_keys=True)
    pipeline = Pipeline.from_monai(transform, strict=True)
    a, b = pool.submit(pipeline, {"a": image, "b": image}).result().values()
    for axis in 1, 2:
        assert_same((a != image).any(axis), (b != image).any(axis))
        assert (a != image).any(axis).sum() == 12
    assert (a != b).sum() > 130
    if kind is mt.RandCoarseShuffled:
        assert_same(np.sort(a, None), image.ravel())
    with pytest.raises(corelane.InvalidError, match="a and b are on different grids"):
        pool.submit(pipeline, {"a": image, "b": image[:, :30]}).result()


def test_keys_share_a_curve_each_over_its_own_range(pool):
    pipeline = Pipeline.from_monai(mt.RandHistogramShiftd(["a", "b"], prob=1), strict=True)
    a, b = pool.submit(pipeline, {"a": RAMP, "b": RAMP * 3 - 9}).result().values()
    assert_close(b, a * 3 - 9, 1e-6)
    assert np.all(np.diff(a.ravel()) >= 0) and abs(a - RAMP).max() > 1


@pytest.mark.parametrize(
    "transform",
    [
        *(mt.ScaleIntensity(*ends) for ends in [(2, 5), (None, 5), (2, None)]),
        mt.RandHistogramShift(prob=1),
        mt.RandCoarseDropout(2, 2, prob=1),
    ],
)
def test_a_flat_image_gives_monais_result(pool, transform):
    ours = pool.submit(Pipeline.from_monai(transform, strict=True), ONES * 3).result()
    assert_same(ours, transform(ONES * 3))


@pytest.mark.parametrize("channel_wise", [False, True])
@pytest.mark.parametrize("nonzero", [False, True])
def test_arrays_normalize_as_in_monai(pool, rng, channel_wise, nonzero):
    image, first, second = rng.integers(0, 4, (3, 2, 5, 6)).astype(np.float32)
    for arrays in (first, second), (first, None), (None, second):
        transform = mt.NormalizeIntensity(*arrays, nonzero, channel_wise)
        ours = pool.submit(Pipeline.from_monai(transform, strict=True), image).result()
        assert_close(ours, transform(image.copy()), 1e-6)
    step = {"normalize_intensity": {"keys": ["image"], "subtrahend_array": "atlas", "divisor": 2}}
    ours = pool.submit(Pipeline([step]), {"image": image, "atlas": first[:1]}).result()
    assert_same(ours["image"], (image - first[:1]) / 2)


def test_the_largest_written_mask_fits_a_pipeline(pool, rng):
    image = rng.random((1, 400, 400), np.float32)
    transform = mt.MaskIntensity(rng.integers(-1, 3, image.shape))
    assert_same(
        pool.submit(Pipeline.from_monai(transform, strict=True), image).result(), transform(image)
    )


@pytest.mark.parametrize("scan", ["ibsi_sts001_pet", "ibsi_sts003_mr"])
def test_real_scans_and_their_slices_give_monais_result(pool, data, scan):
    keys = ["image", "label"]
    paths = {"image": f"{scan}.nii.gz", "label": f"{scan}_label.nii.gz"}
    item = {key: data / "nifti" / path for key, path in paths.items()}
    load = mt.LoadImaged(keys, ensure_channel_first=True)
    volume = load(item)
    middle = int(np.median(np.nonzero(volume["label"].numpy())[3]))
    picture = {
        key: meta(v.numpy()[..., middle], np.diag([2.0, 3, 1, 1])) for key, v in volume.items()
    }
    for transform in [
        mt.AdjustContrastd("image", 0.7, retain_stats=True),
        mt.GaussianSharpend("image", 1.0, 0.5, 5),
        mt.MaskIntensityd("image", mask_key="label"),
        mt.RandBiasFieldd("image", coeff_range=(0.1, 0.1), prob=1),
        mt.ScaleIntensityd("image", -1, 1),
        mt.ShiftIntensityd("image", 0.25),
        mt.ThresholdIntensityd("image", 2, above=False, cval=2),
        mt.ConcatItemsd(keys, "image"),
    ]:
        for steps, given, loaded in (
            ([load, transform], item, volume),
            ([transform], picture, picture),
        ):
            ours = pool.submit(Pipeline.from_monai(steps, strict=True), given).result()["image"]
            theirs = transform(loaded)["image"]
            is_joined = isinstance(transform, mt.ConcatItemsd)  # files keep their stored types
            assert_close(ours, theirs, 1e-5, check_dtype=not is_joined)
            assert_same_affine(ours, theirs)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"scale_intensity": {"factor": 1, "maxv": 2}}, "either factor, or minv and maxv"),
        ({"mask_intensity": [[1, 0]]}, r"the mask has the shape \(1, 2\), which does not"),
        ({"mask_intensity": [[1, 0], [1]]}, "differ in length"),
        ({"mask_intensity": "brain"}, "brain"),
        ({"normalize_intensity": {"divisor": 1, "divisor_array": [1]}}, "either divisor or"),
        ({"normalize_intensity": {"divisor_array": [1], "channel_wise": True}}, "image's 3 axes"),
        (
            {"rand_coarse_shuffle": {"holes": 3, "spatial_size": 2, "max_holes": 2}},
            "max_holes is 2",
        ),
        (
            {
                "rand_coarse_dropout": {
                    "holes": 1,
                    "spatial_size": 3,
                    "max_spatial_size": 2,
                    "prob": 1,
                }
            },
            r"max_spatial_size is \(2, 2\), but spatial_size is \(3, 3\)",
        ),
        ({"rand_gaussian_sharpen": {"alpha": 3}}, r"alpha must be \[low, high\], but has 1 values"),
        ({"squeeze_dim": 1}, r"axis 1 must have one element, but the shape is \(2, 8, 7\)"),
        ({"transpose": [0, 1, -2]}, "the axis 1 twice"),
        ({"transpose": [0, 1]}, "indices has 2 values"),
        ({"ensure_channel_first": 3}, "channel_dim has the axis 3"),
        ({"split_dim": {"output_postfixes": ["a"]}}, "1 values for 2 parts"),
        ({"copy_items": "image"}, "has the key 'image' already"),
        ({"select_items": ["label"]}, "no key 'label'"),
        ({"delete_items": ["image"]}, "leave the sample no array"),
        ({"delete_items": {"keys": ["("], "use_re": True}}, "no regular expression"),
        ({"concat_items": {"inputs": ["image"], "dim": 3}}, "dim has the axis 3"),
    ],
)
def test_a_fault_names_its_values(pool, step, message):
    with pytest.raises(corelane.InvalidError, match=message):
        pool.submit(Pipeline([step]), RAMP).result()
