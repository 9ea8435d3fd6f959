"""The draws of the random resampling steps, which are read back from each result's affine."""

import monai.transforms as mt
import numpy as np
import pytest
import torch
from compare import assert_close, assert_same, meta, random_array
from scipy import stats
from torchvision.transforms import v2

import corelane

DRAWS = 400


def draw(pool, name, x, count=DRAWS, **settings):
    futures = [pool.submit(name, x, seed=7, sample_index=i, **settings) for i in range(count)]
    return [future.result() for future in futures]


def assert_uniform(values, low, high):
    assert low - 1e-6 <= min(values) <= max(values) <= high + 1e-6
    assert stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-3


def assert_share(hits, probability):
    assert stats.binomtest(len(hits), DRAWS, probability).pvalue > 1e-3


def test_rand_zoom_draws_one_even_factor_with_its_probability(pool):
    x = pool.array(np.zeros((1, 2000), "int16"), affine=np.eye(4))
    results = draw(pool, "rand_zoom", x, prob=0.6, min_zoom=0.5, max_zoom=2, keep_size=False)
    assert {each.dtype for each in results} == {np.dtype("float32")}
    factors = [each.shape[1] / 2000 for each in results if each.shape != x.shape]
    assert_share(factors, 0.6)
    assert_uniform(factors, 0.5, 2)


@pytest.mark.parametrize(("ranges", "distinct"), [(1, 1), (2, 2), (3, 3)])
def test_rand_zoom_shares_draws_among_axes_as_monai_does(pool, ranges, distinct):
    x = pool.array(np.zeros((1, 30, 30, 30), "uint8"))
    settings = {"min_zoom": [0.5] * ranges, "max_zoom": [2] * ranges, "keep_size": False}
    shapes = [each.shape[1:] for each in draw(pool, "rand_zoom", x, 20, prob=1, **settings)]
    assert max(len(set(shape)) for shape in shapes) == distinct
    assert ranges == 3 or all(shape[0] == shape[1] for shape in shapes)


def test_rand_affine_draws_each_parameter_evenly(pool):
    x = pool.array(np.zeros((1, 1, 1), "float32"), affine=np.eye(4))
    settings = {"rotate_range": 0.5, "translate_range": [[1, 4], 2], "scale_range": 0.2}
    maps = [each.affine for each in draw(pool, "rand_affine", x, prob=0.7, **settings)]
    maps = [each for each in maps if not np.array_equal(each, np.eye(4))]
    assert_share(maps, 0.7)
    scales = np.array([np.linalg.norm(each[:2, :2], axis=0) for each in maps])
    shifts = np.array(
        [(each[:2, :2] / s).T @ each[:2, 3] for each, s in zip(maps, scales, strict=True)]
    )
    assert_uniform([np.arctan2(each[1, 0], each[0, 0]) for each in maps], -0.5, 0.5)
    assert_uniform(shifts[:, 0], 1, 4)
    assert_uniform(shifts[:, 1], -2, 2)
    assert_uniform(scales[:, 0], 0.8, 1.2)
    np.testing.assert_allclose(scales[:, 1], 1)


@pytest.mark.parametrize("prob", [0, 1])
def test_rand_affine_with_fixed_ranges_matches_monai(pool, rng, prob):
    x = pool.array(random_array(rng, (1, 12, 13, 14), "int16"))
    settings = {
        "rotate_range": [[0.1, 0.1], [-0.2, -0.2], [0.3, 0.3]],
        "shear_range": [[0.1, 0.1], 0, [0.2, 0.2]],
        "scale_range": [0, [0.2, 0.2]],
        "spatial_size": [9, -1, 20],
        "prob": prob,
    }
    theirs = mt.RandAffined("image", **settings)({"image": meta(x)})["image"]
    assert_close(pool.submit("rand_affine", x, **settings).result(), theirs)


@pytest.mark.parametrize(
    "step",
    [
        {"rand_zoom": {"prob": 1, "min_zoom": 0.5, "max_zoom": 2, "mode": "nearest-exact"}},
        {"rand_affine": {"prob": 1, "rotate_range": 1, "mode": "nearest"}},
        {"random_resized_crop": {"size": 20, "interpolation": "nearest-exact"}},
    ],
)
def test_an_image_and_its_label_share_each_draw(pool, rng, step):
    x = random_array(rng, (1, 30, 31), "int32")
    pipeline, sample = corelane.Pipeline([step]), {"image": x, "label": x}
    results = [pool.submit(pipeline, sample, seed=seed).result() for seed in range(8)]
    for each in results:
        assert_same(each["label"], each["image"])
    assert len({each["label"].tobytes() for each in results}) > 4


def test_rand_gaussian_smooth_draws_an_even_deviation_for_each_axis(pool):
    x = np.zeros((1, 25, 25), "uint8")
    x[0, 12, 12] = 1
    settings = {"sigma_x": [1, 2], "sigma_y": [2, 3], "approx": "sampled", "prob": 0.5}
    results = draw(pool, "rand_gaussian_smooth", pool.array(x), **settings)
    assert {each.dtype for each in results} == {np.dtype("float32")}
    blurs = np.array([each[0] for each in results if each[0, 12, 12] < 1], "float64")
    assert_share(blurs, 0.5)
    for beside, low in [(blurs[:, 13, 12], 1), (blurs[:, 12, 13], 2)]:
        assert_uniform(np.sqrt(0.5 / np.log(blurs[:, 12, 12] / beside)), low, low + 1)


def box_of(result):
    """Top, left, height and width, for an input whose affine was the identity."""
    steps = np.diag(result.affine)[:2]
    corner = result.affine[:2, 3] - (steps - 1) / 2
    return [round(value) for value in (*corner, *(steps * result.shape[1:]))]


@pytest.mark.parametrize("shape", [(75, 100), (12, 300)])
def test_random_resized_crop_draws_boxes_as_torchvision_does(pool, shape):
    x = pool.array(np.zeros((1, *shape), "uint8"), affine=np.eye(4))
    ours = np.array([box_of(each) for each in draw(pool, "random_resized_crop", x, size=4)])
    torch.manual_seed(0)
    crop, picture = v2.RandomResizedCrop(4), [torch.zeros(1, *shape)]
    theirs = np.array([list(crop.make_params(picture).values()) for _ in range(2000)])
    for column in range(4):
        assert stats.ks_2samp(ours[:, column], theirs[:, column]).pvalue > 1e-3


def test_random_resized_crop_matches_torchvision_on_its_box(pool, rng):
    x = pool.array(random_array(rng, (120, 170, 3), "uint8")).transpose(2, 0, 1)
    x.affine = np.eye(4)
    for ours in draw(pool, "random_resized_crop", x, 20, size=[48, 64]):
        theirs = v2.functional.resized_crop(torch.tensor(np.array(x)), *box_of(ours), [48, 64])
        assert ours.dtype == "uint8"
        assert np.abs(ours.astype(int) - theirs.numpy()).max() <= 1


@pytest.mark.parametrize("name", ["skimage_rocket", "flower_420"])
def test_random_resized_crop_of_a_jpeg_equals_that_of_the_whole_picture(pool, data, name):
    path = data / "jpeg" / f"{name}.jpg"
    pipeline, whole = corelane.Pipeline([{"random_resized_crop": 96}]), pool.load(path)
    for seed in range(6):
        cropped, expected = (
            pool.submit(pipeline, {"image": each}, seed=seed).result()["image"]
            for each in (path, whole)
        )
        assert_same(cropped, expected)
