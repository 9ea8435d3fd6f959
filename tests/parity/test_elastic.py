"""The warps that bend. An image that holds its own indices shows where each element was sampled."""

import monai.transforms as mt
import numpy as np
import pytest
from compare import assert_close, assert_same, assert_same_affine, random_array, strided
from scipy import ndimage, stats

import corelane
from corelane import Pipeline

MARGIN = 8
ELASTIC_3D = {"rand_3d_elastic": {"sigma_range": [3, 4], "magnitude_range": [80, 90], "prob": 1}}
BENDS = [
    (ELASTIC_3D, (2, 37, 70, 300)),
    (
        {
            "rand_3d_elastic": {
                "sigma_range": [0, 1],
                "magnitude_range": [2, 3],
                "prob": 1,
                "rotate_range": 1,
            }
        },
        (1, 20, 40, 33),
    ),
    (
        {
            "rand_2d_elastic": {
                "spacing": [9, 0.7],
                "magnitude_range": [1, 2],
                "prob": 1,
                "mode": "spline3",
            }
        },
        (2, 300, 290),
    ),
    (
        {"rand_grid_distortion": {"distort_limit": 0.3, "prob": 1, "padding_mode": "cut"}},
        (1, 30, 35, 40),
    ),
    ({"rand_grid_distortion": {"distort_limit": 0.3, "prob": 1}}, (3, 700)),
]


def displacements(pool, transform, shape, count):
    """Ours and MONAI's, each with the draws along axis 0. The input is larger all round."""
    ramps = np.indices(np.add(shape, 2 * MARGIN), np.float32) - MARGIN
    ours = pool.map(
        Pipeline.from_monai(transform, strict=True), [pool.array(ramps)] * count, seed=1
    )
    transform.set_random_state(1)
    theirs = [transform(ramps) for _ in range(count)]
    return (np.array(list(each)) - np.indices(shape) for each in (ours, theirs))


def assert_same_covariance(ours, theirs, lags):
    """Inside and at the faces. Each draw gives one estimate, and the two sets must agree."""

    def estimates(fields):
        for axis in range(2, fields.ndim):
            along = np.moveaxis(fields, axis, -1)
            yield along[..., [0, -1]] ** 2
            yield from (along[..., lag:] * along[..., : along.shape[-1] - lag] for lag in lags)
            yield np.diff(along) ** 2
        yield fields[:, 0] * fields[:, 1]
        yield fields**4
        yield fields

    for pair in zip(estimates(ours), estimates(theirs), strict=True):
        a, b = (each.reshape(len(each), -1).mean(1) for each in pair)
        assert stats.ttest_ind(a, b, equal_var=False).pvalue > 2e-4, (a.mean(), b.mean())


@pytest.mark.parametrize(("sigma", "magnitude"), [(0.4, 2), (1.3, 10), (3, 40)])
def test_3d_displacements_have_monais_distribution(pool, sigma, magnitude):
    shape = (22, 19, 24)
    transform = mt.Rand3DElastic((sigma, sigma), (magnitude, magnitude), 1, spatial_size=shape)
    assert_same_covariance(*displacements(pool, transform, shape, 60), lags=(0, 1, 3, 6))


def test_3d_sigma_and_magnitude_are_drawn_as_in_monai(pool):
    shape = (12, 12, 12)
    transform = mt.Rand3DElastic((0.8, 2), (2, 10), 0.7, spatial_size=shape)
    ours, theirs = displacements(pool, transform, shape, 200)
    for measure in (lambda d: d.std()), (lambda d: np.diff(d).std() / (d.std() + 1e-3)):
        a, b = ([round(measure(each), 4) for each in side] for side in (ours, theirs))
        assert stats.ks_2samp(a, b).pvalue > 1e-3


def test_2d_displacements_have_monais_distribution(pool):
    shape = (41, 50)
    transform = mt.Rand2DElastic((7, 4.5), (0.5, 1.2), 1, spatial_size=shape)
    assert_same_covariance(*displacements(pool, transform, shape, 200), lags=(0, 2, 5, 9))


def test_a_grids_cells_are_stretched_as_in_monai(pool):
    ramps = np.indices((33, 23), np.float32)
    transform = mt.RandGridDistortion((4, 3), 0.6, (-0.3, 0.1)).set_random_state(1)
    ours = np.array(
        list(pool.map(Pipeline.from_monai(transform, strict=True), [ramps] * 300, seed=1))
    )
    theirs = np.array([transform(ramps) for _ in range(300)])
    for at in (0, 7, 0), (0, 20, 9), (1, 3, 6), (1, 0, 20):
        assert stats.ks_2samp(ours[:, *at].round(3), theirs[:, *at].round(3)).pvalue > 1e-3


@pytest.mark.parametrize("axes", [2, 3])
def test_a_real_scan_is_distorted_as_in_monai(pool, rng, data, axes):
    scan = mt.LoadImage(ensure_channel_first=True)(data / "nifti/ts_mr_sm.nii.gz")
    scan = scan if axes == 3 else scan[..., 10]
    transform = mt.GridDistortion(4, rng.uniform(0.7, 1.3, (axes, 5)).tolist())
    ours = pool.submit(Pipeline.from_monai(transform, strict=True), scan).result()
    assert_close(ours, transform(scan))
    assert_same_affine(ours, scan)


def test_the_affine_part_acts_on_the_displaced_grid(pool):
    ramps, size = np.indices((60, 60, 60), np.float32) - 29.5, {"spatial_size": 20}
    plain, scaled = (
        pool.submit(
            "rand_3d_elastic",
            ramps,
            seed=2,
            scale_range=[[by, by]] * 3,
            **size,
            **ELASTIC_3D["rand_3d_elastic"],
        ).result()
        for by in (0, 0.25)
    )
    assert (plain - ramps[:, 20:40, 20:40, 20:40]).std() > 0.5
    np.testing.assert_allclose(scaled, 1.25 * plain, atol=1e-3)


def test_an_image_and_its_label_are_sampled_at_the_same_positions(pool, rng):
    shape = (25, 30, 35)
    sample = {"ramps": np.indices(shape, np.float32), "image": random_array(rng, (1, *shape))}
    sample["label"] = rng.integers(0, 9, (1, *shape), np.uint8)
    step = {"rand_3d_elastic": ELASTIC_3D["rand_3d_elastic"] | {"padding_mode": "border"}}
    result = pool.submit(
        Pipeline([step]), {k: strided(pool, rng, v) for k, v in sample.items()}
    ).result()
    image, label = (
        ndimage.map_coordinates(sample[key][0], result["ramps"], order=order, mode="nearest")[None]
        for key, order in (("image", 1), ("label", 0))
    )
    assert_close(result["image"], image)
    assert result["label"].dtype == np.uint8 and np.mean(result["label"] != label) < 1e-3


@pytest.mark.parametrize(("step", "shape"), BENDS)
def test_a_region_has_the_bytes_of_the_whole(pool, wide_pool, rng, tmp_path, step, shape):
    path = tmp_path / "values.npy"
    np.save(path, random_array(rng, shape))
    whole = pool.submit(Pipeline([step]), path, seed=4).result()
    assert_same(wide_pool.submit(Pipeline([step]), np.load(path), seed=4).result(), whole)
    for _ in range(6):
        ends = [sorted(rng.choice(n + 1, 2, replace=False)) for n in shape[1:]]
        crop = Pipeline([step, {"spatial_crop": {"roi_slices": ends}}])
        assert_same(
            pool.submit(crop, path, seed=4).result(), whole[:, *(slice(*each) for each in ends)]
        )


def test_the_field_is_never_held_whole(pool):
    future = pool.submit(Pipeline([ELASTIC_3D]), pool.array(np.zeros((1, 160, 160, 160), np.uint8)))
    assert future.stats().scratch_bytes < 3 * 160**3 * 4 / 8


def test_points_and_the_way_back_do_not_cross_a_bend(pool):
    image = np.zeros((1, 8, 8, 8), np.float32)
    with pytest.raises(corelane.InvalidError, match="no way back across rand_3d_elastic"):
        pool.submit(Pipeline([ELASTIC_3D, "invert"]), image).result()
    with pytest.raises(corelane.InvalidError, match=r"'at' cannot follow .* bends the grid"):
        pool.submit(
            Pipeline([ELASTIC_3D], points={"at": "image"}), {"image": image, "at": np.ones((2, 3))}
        ).result()


@pytest.mark.parametrize(
    ("step", "shape", "message"),
    [
        (ELASTIC_3D, (1, 4, 4), "3 spatial axes"),
        (ELASTIC_3D, (1, 1, 1, 65537), "limit for a bent axis is 65536"),
        (
            {"rand_2d_elastic": {"spacing": 4, "magnitude_range": 1}},
            (1, 4, 4),
            "magnitude_range must be",
        ),
        (
            {"grid_distortion": {"num_cells": 2, "distort_steps": [[1, 1, 1]]}},
            (1, 4, 4),
            "each of the 2",
        ),
        (
            {"grid_distortion": {"num_cells": 2, "distort_steps": [[1, 1]]}},
            (1, 4),
            "2 cells need 3",
        ),
    ],
)
def test_bad_settings_are_named(pool, step, shape, message):
    with pytest.raises(corelane.InvalidError, match=message):
        pool.submit(Pipeline([step]), np.zeros(shape, np.float32)).result()
