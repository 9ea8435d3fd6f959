"""The random intensity steps have MONAI's formulas and distributions, though not its draws.

Both sides are seeded, so a test that passes once always passes.
"""

import numpy as np
import pytest
from compare import assert_close, assert_same, meta, random_array, strided
from monai import transforms
from scipy import stats

import corelane

DRAWS = 300
LEAST_P = 1e-4

# Three channels that each hold 0, 1/2 and 1, from which each step's draw can be read back.
PROBE = np.tile(np.array([0, 0.5, 1], "float32"), (3, 1))
STEPS = {
    "rand_scale_intensity": (transforms.RandScaleIntensityd, lambda out: out[..., 2] - 1),
    "rand_shift_intensity": (transforms.RandShiftIntensityd, lambda out: out[..., 0]),
    "rand_adjust_contrast": (transforms.RandAdjustContrastd, lambda out: -np.log2(out[..., 1])),
    "rand_gaussian_noise": (transforms.RandGaussianNoised, lambda out: out[..., 0]),
}


def our_results(pool, name, values, count=DRAWS, **params):
    pipeline = corelane.Pipeline([{name: params}])
    return np.stack(list(pool.map(pipeline, [values] * count, seed=1)))


def monai_results(name, values, count=DRAWS, **params):
    transform = STEPS[name][0]("image", **params).set_random_state(1)
    return np.stack([transform({"image": values})["image"].numpy() for _ in range(count)])


def assert_same_distribution(ours, theirs):
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > LEAST_P


def assert_uncorrelated(a, b):
    assert stats.pearsonr(a.ravel(), b.ravel()).pvalue > LEAST_P


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("rand_scale_intensity", {"factors": 0.3}),
        ("rand_scale_intensity", {"factors": [0.5, 0.1], "channel_wise": True}),
        ("rand_shift_intensity", {"offsets": 0.1}),
        ("rand_shift_intensity", {"offsets": [10, 20], "channel_wise": True}),
        ("rand_adjust_contrast", {}),
        ("rand_adjust_contrast", {"gamma": 1.5}),
        ("rand_adjust_contrast", {"gamma": [0.7, 1.5]}),
    ],
    ids=str,
)
def test_draws_have_monais_distribution(pool, name, params):
    read = STEPS[name][1]
    ours = read(our_results(pool, name, PROBE, prob=1, **params))
    theirs = read(monai_results(name, PROBE, prob=1, **params))
    assert_same_distribution(ours[:, 0], theirs[:, 0])
    # Ends that are a twentieth of the range apart would pass the test above.
    assert abs(ours.min() - theirs.min()) + abs(ours.max() - theirs.max()) < np.ptp(theirs) / 20
    if params.get("channel_wise"):
        assert_same_distribution(ours[:, 2], theirs[:, 2])
        assert_uncorrelated(ours[:, 0], ours[:, 2])
    else:
        assert_same(ours[:, 0], ours[:, 2])


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("prob", [None, 0, 0.6])
def test_a_step_is_applied_with_its_probability(pool, name, prob):
    params = {"rand_scale_intensity": {"factors": 1}, "rand_shift_intensity": {"offsets": 1}}
    params = params.get(name, {}) | ({} if prob is None else {"prob": prob})
    applied = (our_results(pool, name, PROBE, **params) != PROBE).any((1, 2)).sum()
    expected = STEPS[name][0]("image", **params).prob
    assert stats.binomtest(applied, DRAWS, expected).pvalue > LEAST_P


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize("channels", [1, 3, 40])
def test_a_fixed_draw_gives_monais_values(pool, rng, dtype, channels):
    cases = [
        ("rand_scale_intensity", {"factors": [0.3, 0.3], "channel_wise": channels > 1}),
        ("rand_shift_intensity", {"offsets": [-1.5, -1.5], "channel_wise": channels > 1}),
    ]
    for invert, retain in np.ndindex(2, 2):
        flags = {"invert_image": bool(invert), "retain_stats": bool(retain)}
        cases.append(("rand_adjust_contrast", {"gamma": [rng.uniform(0.5, 4.5)] * 2, **flags}))
    for name, params in cases:
        values = random_array(rng, (channels, 11, 37), dtype)
        ours = pool.submit(name, strided(pool, rng, values), prob=1, **params).result()
        theirs = monai_results(name, meta(values.astype("float32")), 1, prob=1, **params)
        assert_close(ours, theirs[0], 1e-5)


def test_contrast_leaves_a_constant_image(pool):
    values = np.full((1, 5, 40), 3, "float32")
    assert_same(pool.submit("rand_adjust_contrast", values, prob=1).result(), values)


def test_noise_is_normal_and_independent(pool):
    params = {"prob": 1, "mean": 3, "std": 2, "sample_std": False}
    values = np.ones((2, 40, 50, 64), "float32")
    first, second = (our_results(pool, "rand_gaussian_noise", values, 2, **params) - 4) / 2
    assert stats.kstest(first.ravel(), "norm").pvalue > LEAST_P
    in_tails = int((abs(first) > 3.5).sum())
    assert stats.binomtest(in_tails, first.size, 2 * stats.norm.sf(3.5)).pvalue > LEAST_P
    assert_uncorrelated(first, second)
    for axis in range(first.ndim):
        along = np.moveaxis(first, axis, 0)
        assert_uncorrelated(along[1:], along[:-1])
        assert_uncorrelated(along[1:] ** 2, along[:-1] ** 2)


@pytest.mark.parametrize("params", [{}, {"std": 3, "mean": 1}, {"sample_std": False}], ids=str)
def test_the_strength_of_noise_has_monais_distribution(pool, params):
    values = np.zeros((1, 400), "float32")
    ours = our_results(pool, "rand_gaussian_noise", values, prob=1, **params)
    theirs = monai_results("rand_gaussian_noise", values, prob=1, **params)
    assert_same_distribution(ours.std((1, 2)), theirs.std((1, 2)))
    assert_same_distribution(ours.mean((1, 2)), theirs.mean((1, 2)))


def test_noise_depends_on_neither_layout_nor_pool(pool, wide_pool, rng):
    values = random_array(rng, (2, 70, 81, 67))
    first = pool.submit("rand_gaussian_noise", values, prob=1, seed=5).result()
    for each in (pool, pool, wide_pool, wide_pool):
        again = each.submit("rand_gaussian_noise", strided(each, rng, values), prob=1, seed=5)
        assert_same(again.result(), first)


def test_later_views_move_the_noise_and_the_channels_scales(pool, rng):
    values = random_array(rng, (3, 20, 21, 22))
    steps = [
        {"rand_gaussian_noise": {"prob": 1}},
        {"rand_scale_intensity": {"factors": 0.5, "prob": 1, "channel_wise": True}},
    ]
    views = [{"flip": {"spatial_axis": 0}}, {"center_spatial_crop": {"roi_size": [10, 11, 12]}}]
    whole = pool.submit(corelane.Pipeline(steps), values).result()
    part = pool.submit(corelane.Pipeline(steps + views), values).result()
    assert_same(part, whole[:, ::-1][:, 5:15, 5:16, 5:17])


def test_images_share_a_draw_and_labels_are_left_alone(pool, rng):
    image = random_array(rng, (1, 8, 9))
    sample = {"t1": image, "t2": image, "label": np.ones((1, 8, 9), "uint8")}
    shift = {"rand_shift_intensity": {"offsets": 1, "prob": 1}}
    ours = pool.submit(corelane.Pipeline([shift]), sample).result()
    assert (ours["t1"] != image).all()
    assert_same(ours["t1"], ours["t2"])
    assert_same(ours["label"], sample["label"])
