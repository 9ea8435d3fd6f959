"""Padding by statistics, grids of patches, and the random crops, flips and rotations."""

import monai.transforms as mt
import numpy as np
import pytest
from compare import (
    ALL_TYPES,
    assert_close,
    assert_same,
    assert_same_affine,
    assert_same_shares,
    meta,
    random_array,
    random_shape,
    strided,
    to_numpy,
)
from scipy import stats
from scipy.spatial.transform import Rotation

import corelane
from corelane import Pipeline
from corelane import monai as dropin

BOTH = ["image", "label"]


def draws(pool, transform, sample, count):
    """Ours and MONAI's, patch by patch."""
    ours = pool.map(Pipeline.from_monai(transform, strict=True), [sample] * count, seed=5)
    transform.set_random_state(5)
    sides = ours, (transform(sample) for _ in range(count))
    return [
        [p for each in side for p in (each if isinstance(each, list) else [each])] for side in sides
    ]


@pytest.mark.parametrize("mode", ["mean", "median", "minimum", "maximum"])
def test_padding_by_a_statistic_matches_numpy(pool, rng, mode):
    for dtype in ALL_TYPES:
        shape = random_shape(rng, rng.integers(2, 5), 1, 3)[:1] + random_shape(
            rng, rng.integers(1, 4), 1, 40
        )
        values, widths = random_array(rng, shape, dtype), rng.integers(0, 4, (len(shape) - 1, 2))
        if dtype == "float64":
            values.flat[0] = np.nan
        pad = {"border_pad": {"spatial_border": widths.ravel(), "mode": mode}}
        shared, expected = strided(pool, rng, values), np.pad(values, [(0, 0), *widths], mode)
        whole = pool.submit(Pipeline([pad]), shared).result()
        assert_close(whole, expected, 1e-3 if dtype == "float16" else 1e-6)
        corner = Pipeline([pad, {"spatial_crop": {"roi_slices": [[-2]] * len(widths)}}])
        assert_same(
            pool.submit(corner, shared).result(), whole[:, *[slice(-2, None)] * len(widths)]
        )


def test_a_slide_and_its_table_of_labels_are_split_alike(pool, data):
    sample = {
        "image": pool.load(data / "jpeg/ijg_testorig.jpg"),
        "label": np.arange(6).reshape(1, 2, 3),
    }
    transform = mt.GridSplitd(BOTH, (2, 3), {"image": (90, 60), "label": 1})
    ours = pool.submit(Pipeline.from_monai(transform, strict=True), sample).result()
    for patch, expected in zip(
        ours, transform({k: np.array(v) for k, v in sample.items()}), strict=True
    ):
        for key in BOTH:
            assert_same(patch[key], expected[key])


def test_each_patch_of_a_grid_has_its_own_affine(pool, rng):
    volume = pool.array(random_array(rng, (1, 9, 8, 7)), affine=np.eye(4))
    patches = pool.submit(
        Pipeline([{"grid_split": {"grid": [2, 1, 3], "size": [4, -1, 3]}}]), volume
    ).result()
    starts = [(x, 0, z) for x in (0, 5) for z in (0, 2, 4)]
    for patch, (x, y, z) in zip(patches, starts, strict=True):
        assert_same(patch, volume[:, x : x + 4, :, z : z + 3])
        assert patch.affine[:3, 3].tolist() == [x, y, z]


def test_an_axis_is_flipped_as_often_as_in_monai(pool):
    sides = draws(pool, mt.RandAxisFlip(0.6), np.arange(8).reshape(1, 2, 2, 2), 400)
    assert_same_shares(*([int(each[0, 0, 0, 0]) for each in side] for side in sides))


def test_angles_are_drawn_as_in_monai(pool):
    transform = mt.RandRotate(0.5, (0.1, 0.3), (-0.7, 0), prob=0.7)
    sides = draws(pool, transform, meta(np.zeros((1, 2, 2, 2)), np.eye(4)), 300)
    ours, theirs = (
        Rotation.from_matrix([to_numpy(e.affine)[:3, :3] for e in side]).as_euler("XYZ")
        for side in sides
    )
    assert stats.ks_2samp(ours.round(5), theirs.round(5)).pvalue.min() > 1e-3


def test_samples_of_a_crop_are_drawn_apart_as_in_monai(pool):
    transform = mt.RandSpatialCropSamples((3, 4), 40, (4, 5), random_size=True)
    sides = draws(pool, transform, np.arange(25).reshape(1, 5, 5), 15)
    assert_same_shares(*([(int(e[0, 0, 0]), *e.shape) for e in side] for side in sides))


def scattered_classes(rng, shape):
    """Classes 1, 2 and 4 have a few positions each, all over a volume that has many cells."""
    label = np.zeros(shape, np.uint8)
    label.flat[rng.choice(label.size, 15, replace=False)] = [1] * 2 + [2] * 4 + [4] * 9
    return label[None]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"image_key": "weight", "image_threshold": 0.3},
        {"max_samples_per_class": 3},
        {"num_classes": None},
    ],
)
@pytest.mark.parametrize("shape", [(130, 6, 140), (400, 330), (50,)])
def test_centres_of_classes_are_drawn_as_in_monai(pool, rng, shape, settings):
    label = scattered_classes(rng, shape)
    label = (
        label
        if settings.get("num_classes", 5)
        else label == np.arange(5).reshape(5, *[1] * len(shape))
    )
    places = np.arange(label[0].size).reshape(1, *shape)
    sample = {"image": places, "label": label, "weight": rng.random(places.shape, np.float32)}
    sample = {key: strided(pool, rng, values) for key, values in sample.items()}
    options = {"num_classes": 5, "num_samples": 200, "warn": False} | settings
    transform = mt.RandCropByLabelClassesd(list(sample), "label", 1, [0, 1, 2, 5, 3], **options)
    ours = pool.map(Pipeline.from_monai(transform, strict=True), [sample] * 2, seed=5)
    transform.cropper.num_samples = 400
    transform.set_random_state(5).randomize(
        np.array(label), None, np.array(sample["weight"]) if "image_key" in settings else None
    )
    theirs = np.ravel_multi_index(np.transpose(transform.cropper.centers), shape)
    assert_same_shares([patch["image"].item() for each in ours for patch in each], theirs.tolist())


def test_a_cached_census_gives_the_same_patches(pool, rng):
    items = [
        {
            "image": rng.random((1, 130, 10, 140), np.float32),
            "label": scattered_classes(rng, (130, 10, 140)),
        }
    ]
    crop = {"spatial_size": 9, "num_classes": 5, "ratios": [1, 1, 1, 0, 1], "num_samples": 20}
    pipeline, batches = Pipeline([{"flip": 0}, {"rand_crop_by_label_classes": crop}]), []
    for cache in None, "memory":
        with corelane.DataLoader(
            items, pipeline, cache=cache, pool=pool, seed=1, output="numpy"
        ) as loader:
            batches.append([batch["image"].copy() for _ in range(2) for batch in loader])
    assert_same(*batches)


def test_a_missing_class_is_named_in_a_warning(pool):
    sample = {"label": np.uint8([[0, 2, 2]])}
    with pytest.warns(corelane.PoolWarning, match="class 1 has no position"):
        pool.submit(
            Pipeline([{"rand_crop_by_label_classes": {"spatial_size": 1, "num_classes": 3}}]),
            sample,
        ).result()


LIMIT = 0.5


def above_limit(image):
    return image > LIMIT


@pytest.mark.parametrize("select", [above_limit, lambda x, t=1.5: t < x, lambda x: x > -1e-3])
def test_a_select_fn_that_is_a_threshold_needs_no_python(pool, rng, select):
    image = np.pad(random_array(rng, (1, 6, 7)), ((0, 0), (2, 3), (4, 1)), constant_values=-1)
    crop = mt.CropForeground(select)
    assert_same(pool.submit(Pipeline.from_monai(crop, strict=True), image).result(), crop(image))


@pytest.mark.parametrize(
    "select",
    [
        lambda x: x > np.random.rand(),
        lambda x: (x > 0) & (x < 2),
        lambda x: x >= 1,
        lambda x: x > 1 or x > 2,
        np.isfinite,
    ],
)
def test_any_other_select_fn_is_not_taken_for_one(select):
    with pytest.raises(corelane.InvalidError, match="select_fn"):
        Pipeline.from_monai(mt.CropForeground(select), strict=True)


@pytest.mark.filterwarnings("error::corelane.PoolWarning")
def test_only_the_function_runs_in_python_so_the_way_back_stays(pool, rng):
    image = np.pad(rng.random((2, 6, 7), np.float32), ((0, 0), (2, 3), (4, 1)), constant_values=-5)
    image[0, 0, 0] = 1
    sample = {
        "image": meta(image, np.diag([2.0, 3, 1, 1])),
        "label": meta((image[1:] > 0.5).astype("u1"), np.diag([2.0, 3, 1, 1])),
    }
    crop = mt.CropForegroundd(BOTH, "image", lambda x: x > x.mean(), 1, margin=1)
    pipeline = Pipeline.from_monai(crop)
    assert [step.name for step in pipeline.python_steps] == ["SelectForeground"]
    ours, theirs = pool.submit(pipeline, sample).result(), crop(sample)
    assert ours.keys() == theirs.keys()
    for key in theirs:
        assert_same(ours[key], theirs[key], check_dtype=key in BOTH)
    assert_same_affine(ours["image"], theirs["image"])
    back = pool.submit(Pipeline([{"invert": {"keys": ["label"]}}]), {k: ours[k] for k in BOTH})
    assert_same(back.result()["label"], sample["label"])

    (batch,) = dropin.DataLoader(
        dropin.CacheDataset([sample], dropin.Compose([crop])), num_workers=1
    )
    assert batch.keys() == theirs.keys()
    assert_same(batch["image"][0], theirs["image"])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"border_pad": [1, 2, 3]}, "3 values, but an input of shape .* takes 1, 2 or 4"),
        ({"divisible_pad": [1, 2, 3]}, "k has 3"),
        ({"grid_split": [5, 1]}, "length 4, which gives no 5 patches"),
        ({"grid_split": [100, 100]}, "limits are 512 patches"),
        ({"spatial_crop": {"roi_slices": [1, 3]}}, "roi_slices must be a list of"),
        ({"spatial_crop": {"roi_slices": [[-1, -2]]}}, "holds nothing"),
        ({"rand_crop_by_label_classes": 2}, "give num_classes"),
        (
            {"rand_crop_by_label_classes": {"spatial_size": 2, "num_classes": 3, "ratios": [1]}},
            "1 values for 3",
        ),
        (
            {"rand_crop_by_label_classes": {"spatial_size": 2, "num_classes": 3}},
            "no patch has a centre",
        ),
        (
            {"rand_foreground_crop": {"spatial_size": 2, "foreground_prob": 1}},
            "below num_classes, which is 128",
        ),
    ],
)
def test_bad_settings_are_named(pool, step, message):
    with pytest.raises(corelane.Error, match=message):
        pool.submit(Pipeline([step]), {"label": np.full((1, 4, 4), 200, np.uint8)}).result()
