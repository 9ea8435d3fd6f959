"""The steps that make and map classes give what MONAI gives, at any layout."""

import numpy as np
import pytest
from compare import (
    INTEGER_TYPES,
    assert_same,
    assert_same_affine,
    meta,
    random_affine,
    random_array,
    random_shape,
    strided,
)
from monai import transforms

import corelane


def classes(rng, dtype, count):
    return rng.integers(0, count, (1, *random_shape(rng, rng.integers(1, 4), 2, 30))).astype(dtype)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_scores_become_monais_classes(pool, rng, dtype):
    for channels in [1, 2, 5, 40]:
        values = random_array(rng, (channels, *random_shape(rng, rng.integers(2, 4), 3, 20)), dtype)
        values = values * 300 if values.dtype.kind == "f" else values
        for params in [
            {"argmax": True},
            {"argmax": True, "to_onehot": channels + 1},
            {"argmax": True, "threshold": 1},
            {"threshold": float(values.flat[0])},
            {"rounding": "torchrounding"},
        ]:
            ours = pool.submit("as_discrete", strided(pool, rng, values), **params).result()
            assert_same(ours, transforms.AsDiscrete(**params)(meta(values)))
            assert ours.label


def test_as_discrete_settles_ties_and_nan_as_torch_does(pool, rng):
    values = rng.choice([0.5, 1.5, -2.5, -np.inf, np.inf, np.nan], (3, 500)).astype("float32")
    for params in [{"argmax": True}, {"threshold": 1.5}, {"rounding": "torchrounding"}]:
        ours = pool.submit("as_discrete", values, **params).result()
        assert_same(ours, transforms.AsDiscrete(**params)(meta(values)))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float32"])
def test_one_hot_labels_keep_their_type(pool, rng, dtype):
    for count in [1, 3, 14, 118 if dtype == "uint8" else 300]:
        values, affine = classes(rng, dtype, count), random_affine(rng)
        label = strided(pool, rng, values, affine, label=True)
        ours = pool.submit("as_discrete", label, to_onehot=count).result()
        theirs = transforms.AsDiscrete(to_onehot=count)(meta(values))
        assert_same(ours, theirs.numpy().astype(dtype))
        assert_same_affine(ours, affine, 0)


@pytest.mark.parametrize("stray", [-1, 4])
def test_a_class_beyond_one_hot_is_named(pool, rng, stray):
    values = classes(rng, "int16", 4)
    values.flat[-1] = stray
    with pytest.raises(corelane.DataError, match=f"class {stray}"):
        pool.submit("as_discrete", values, to_onehot=4).result()


@pytest.mark.parametrize("dtype", [*INTEGER_TYPES, "float32"])
def test_mapped_labels_are_monais_and_keep_their_type(pool, rng, dtype):
    for count in [1, 3, 30]:
        values = classes(rng, dtype, 40)
        params = {
            "orig_labels": rng.choice(50, count, replace=False).tolist(),
            "target_labels": rng.integers(0, 50, count).tolist(),
        }
        label = strided(pool, rng, values, label=True)
        ours = pool.submit("map_label_value", label, **params).result()
        assert_same(ours, transforms.MapLabelValue(**params)(values).astype(dtype))
        assert ours.label


@pytest.mark.parametrize("dtype", INTEGER_TYPES[:4])
@pytest.mark.parametrize("target", ["int8", "int16", "float32", "int64"])
def test_many_labels_map_over_a_types_whole_range(pool, rng, dtype, target):
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, (1, 260, 270), dtype, endpoint=True)
    labels = sorted({limits.min, limits.max, limits.max + 1, -1, 0.5, *values[0, 0, :40].tolist()})
    targets, expected = rng.integers(-100, 100, len(labels)).tolist(), values.astype(target)
    for label, becomes in zip(labels, targets, strict=True):
        expected[values == np.float64(label)] = becomes
    params = {"orig_labels": labels, "target_labels": targets, "dtype": target}
    ours = pool.submit("map_label_value", strided(pool, rng, values), **params).result()
    assert_same(ours, expected)


def test_labels_beyond_float32_stay_exact(pool):
    values = np.array([[576073728, 576073732, 16777216, 16777217]], "int32")
    params = {"orig_labels": [576073732, 16777216], "target_labels": [1, 576073733]}
    ours = pool.submit("map_label_value", values, **params).result()
    assert ours.tolist() == [[576073728, 1, 576073733, 16777217]]
    ours = pool.submit("label_regions", values, regions=[[576073732], [16777217]]).result()
    assert ours.tolist() == [[0, 1, 0, 0], [0, 0, 0, 1]]


def test_label_regions_match_monais_for_brats(pool, rng):
    values = rng.choice([0, 1, 2, 4], (1, 9, 20, 31)).astype("uint8")
    ours = pool.submit("label_regions", values, regions=[[1, 4], [1, 2, 4], [4]]).result()
    theirs = transforms.ConvertToMultiChannelBasedOnBratsClasses()(values)
    assert_same(ours, theirs.astype("uint8"))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float32"])
def test_label_regions_match_isin(pool, rng, dtype):
    for _ in range(5):
        values = classes(rng, dtype, 30)
        regions = [rng.integers(-2, 33, rng.integers(1, 9)).tolist() for _ in range(4)]
        label = strided(pool, rng, values, label=True)
        ours = pool.submit("label_regions", label, regions=regions).result()
        assert_same(ours, np.stack([np.isin(values[0], ids) for ids in regions]).astype(dtype))


def test_large_labels_are_the_same_when_split_or_threaded(pool, wide_pool, rng):
    values = rng.integers(0, 5, (1, 130, 141, 97), "uint8")
    one_hot = (values == np.arange(5).reshape(5, 1, 1, 1)).astype("uint8")
    for each in (pool, wide_pool):
        label = strided(each, rng, values, label=True)
        spread = each.submit("as_discrete", label, to_onehot=5)
        assert_same(spread.result(), one_hot)
        assert_same(each.submit("as_discrete", spread, argmax=True).result(), values)
        swap = {"orig_labels": [0, 1, 3, 4], "target_labels": [4, 3, 1, 0]}
        assert_same(each.submit("map_label_value", label, **swap).result(), 4 - values)
