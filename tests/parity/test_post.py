"""Softmax, argmax and the steps that clean a label, beside MONAI."""

import numpy as np
import pytest
import torch
from compare import (
    ALL_TYPES,
    assert_close,
    assert_same,
    assert_same_affine,
    meta,
    pick,
    random_affine,
    random_shape,
    strided,
    to_numpy,
)
from monai import transforms as mt
from scipy import ndimage

import corelane
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")

AXES = [1, 2, 3]


@pytest.mark.parametrize("axes", [0, *AXES])
def test_softmax_and_argmax_go_across_any_axis(pool, wide_pool, rng, axes):
    for dtype in ["float32"] * 6 + ["float16", "float64", "int16"]:
        shape = (rng.integers(2, 20), *random_shape(rng, axes, 2, 40))
        scores = strided(pool, rng, rng.normal(0, 8, shape).astype(dtype), random_affine(rng))
        dim = int(rng.integers(-len(shape), len(shape))) * (rng.random() < 0.5)
        tensor = torch.tensor(np.array(scores)).float()
        ours = pool.submit("softmax", scores, dim=dim).result()
        np.testing.assert_allclose(ours, tensor.softmax(dim), rtol=4e-6, atol=1e-30)
        assert ours.dtype == np.float32
        assert_same_affine(ours, scores)
        assert_same(wide_pool.submit("softmax", np.array(scores), dim=dim).result(), ours)
        if dtype == "float32":
            winners = pool.submit("as_discrete", scores, argmax=True, dim=dim).result()
            assert_same(winners, tensor.argmax(dim, keepdim=True).float())


def test_softmax_treats_masks_and_nan_as_pytorch_does(pool):
    inf = np.inf
    scores = np.float32([[0, -inf, -inf, inf, np.nan, 1e30], [-inf, 5, -inf, 1, 1, -1e30]])
    assert_same(pool.submit("softmax", scores).result(), torch.tensor(scores).softmax(0))


def test_some_channels_of_a_softmax_are_those_of_the_whole(pool, rng):
    scores = rng.standard_normal((6, 50, 70), np.float32)
    part = Pipeline(["softmax", {"label_to_mask": {"keys": ["image"], "select_labels": [4, 1]}}])
    whole = pool.submit("softmax", scores).result()
    assert_same(pool.submit(part, scores).result(), whole[[4, 1]])
    assert_close(whole.sum(0), np.ones((50, 70), np.float32), 1e-6)


def test_softmax_of_one_class_gets_a_warning(pool):
    with pytest.warns(corelane.PoolWarning, match="want sigmoid"):
        pool.submit("softmax", np.zeros((1, 3, 3))).result()


# ---- Objects ----


def random_label(rng, axes, classes=4):
    """Blobs with holes and specks, or now and then only noise."""
    shape = random_shape(rng, axes, 1 if rng.random() < 0.2 else 8, [300, 70, 24][axes - 1])
    scores = rng.standard_normal((classes, *shape))
    label = ndimage.gaussian_filter(scores, [0, *[rng.choice([0, 1, 2, 4])] * axes]).argmax(0)
    specks = rng.random(shape) < rng.choice([0.01, 0.1])
    return np.where(specks, rng.integers(0, classes, shape), label)[None]


def one_hot(rng, label, classes=4):
    """Its channels overlap here and there, as those of a sigmoid do."""
    channels = label == np.arange(classes).reshape(-1, *[1] * (label.ndim - 1))
    return channels | (rng.random(channels.shape) < 0.02)


def random_inputs(pool, rng, axes):
    for _ in range(40):
        label = random_label(rng, axes)
        label = one_hot(rng, label) if rng.random() < 0.4 else label
        dtype = rng.choice(ALL_TYPES[label.dtype != bool :])
        affine = random_affine(rng)
        yield (
            strided(pool, rng, label.astype(dtype), affine),
            meta(label.astype(np.float32), affine),
        )


def assert_converts_alike(pool, transform, ours, theirs):
    result = pool.submit(Pipeline.from_monai(transform, strict=True), ours).result()
    assert_same(result, to_numpy(transform(theirs)).astype(ours.dtype))
    assert_same_affine(result, ours)


@pytest.fixture
def stable_ties(monkeypatch):
    """MONAI ranks objects of one size as NumPy's sort happens to on this processor."""
    argsort = np.argsort
    monkeypatch.setattr(np, "argsort", lambda a, *args, **_: argsort(a, *args, kind="stable"))


@pytest.mark.parametrize("axes", AXES)
def test_the_largest_components_are_monais(pool, rng, stable_ties, axes):
    for ours, theirs in random_inputs(pool, rng, axes):
        transform = mt.KeepLargestConnectedComponent(
            pick(rng, None, None, 2, (1, 3), (0, 2)),
            independent=pick(rng, True, True, False),
            connectivity=pick(rng, None, *range(1, axes + 1)),
            num_components=pick(rng, 1, 1, 2, 5),
        )
        if theirs[len(theirs) > 1 :].any():  # or MONAI has no classes to unite, and fails
            assert_converts_alike(pool, transform, ours, theirs)


@pytest.mark.parametrize("axes", AXES)
def test_filled_holes_are_monais(pool, rng, axes):
    changed = 0
    for ours, theirs in random_inputs(pool, rng, axes):
        labels = pick(rng, None, None, 2, (3, 0, 1))
        transform = mt.FillHoles(labels, pick(rng, None, *range(1, axes + 1)))
        assert_converts_alike(pool, transform, ours, theirs)
        changed += (to_numpy(transform(theirs)) != ours).any()
    assert changed > 5


@pytest.mark.parametrize("axes", AXES)
def test_removed_objects_are_monais(pool, rng, axes):
    for ours, theirs in random_inputs(pool, rng, axes):
        transform = mt.RemoveSmallObjects(
            pick(rng, 2, 9, 64, ours.size // 4),
            pick(rng, *range(1, axes + 2)),
            independent_channels=pick(rng, True, False),
            by_measure=pick(rng, False, False, True),
        )
        assert_converts_alike(pool, transform, ours, theirs)


@pytest.mark.parametrize("axes", AXES)
def test_each_class_can_lose_its_own_small_objects(pool, rng, axes):
    for ours, _ in random_inputs(pool, rng, axes):
        expected = np.array(ours)
        for channel in expected:
            for value in 1, 2, 3:
                objects, _ = ndimage.label(channel == value)
                channel[(np.bincount(objects.ravel()) < 6)[objects] & (objects > 0)] = 0
        result = pool.submit("remove_small_objects", ours, min_size=6, each_class=True).result()
        assert_same(result, expected)


@pytest.mark.parametrize("axes", AXES)
def test_masks_are_monais(pool, rng, axes):
    for ours, theirs in random_inputs(pool, rng, axes):
        transform = mt.LabelToMask(pick(rng, 0, 3, (2, 1), (-1, 0, 0)), pick(rng, True, False))
        result = pool.submit(Pipeline.from_monai(transform, strict=True), ours).result()
        expected = to_numpy(transform(theirs))
        assert_same(result, expected if expected.dtype == bool else expected.astype(ours.dtype))


def test_a_real_label_is_cleaned_as_in_monai(pool, data, rng, stable_ties):
    label = pool.load(data / "nifti/ts_ct_sm_label.nii.gz", label=True)
    label[...] = np.where(rng.random(label.shape) < 0.002, np.roll(label, 9, 1), label % 9)
    steps = mt.RemoveSmallObjects(9, independent_channels=False), mt.FillHoles()
    for transform in *steps, mt.KeepLargestConnectedComponent():
        assert_converts_alike(pool, transform, label, meta(label).float())


def test_long_rows_and_huge_classes_are_told_apart(pool):
    first = 2**60
    label = np.full((1, 2, 5000), first, np.uint64)
    label[:, :, 2047:2049] = first + 1
    expected = label.copy()
    expected[:, :, :2047] = 0
    assert_same(pool.submit("keep_largest_connected_component", label).result(), expected)


def test_an_image_is_refused_for_its_many_values(pool):
    image = np.arange(1, 2**20 + 2, dtype=np.float32).reshape(1, 17, -1)
    with pytest.raises(corelane.DataError, match="more than 1048576 different values"):
        pool.submit("fill_holes", image).result()


@pytest.mark.parametrize("name", ["keep_largest_connected_component", "fill_holes"])
def test_a_class_that_is_no_channel_is_refused(pool, name):
    with pytest.raises(corelane.InvalidError, match=r"applied_labels has 3, but .* which has 3"):
        pool.submit(name, np.ones((3, 4, 4)), applied_labels=[1, 3]).result()
