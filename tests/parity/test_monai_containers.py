"""corelane.monai.Compose gives an array, a tensor or a MetaTensor where MONAI does, in its type."""

import numpy as np
import pytest
import torch
from compare import assert_close, meta
from monai import transforms as mt
from monai_settings import SETTINGS
from monai_walk import BOTH, build, scan

import corelane.monai

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.filterwarnings("error:.*corelane")]

CONTAINERS = [np.array, torch.tensor, meta]
# They need files, a further key, a crop after them, or a tensor.
NEED_MORE = {"ClassesToIndices", "EnsureChannelFirst", "FgBgToIndices", "LoadImage"}
NEED_MORE |= {"ResampleToMatch", "ToDevice"}


@pytest.fixture(autouse=True)
def small_samples_run_on_kernels(monkeypatch):
    monkeypatch.setattr(corelane._dropin.monai_compose, "_MIN_ELEMENTS", 0)


def pairs(transform, arrays):
    """Each of our arrays with MONAI's, for each kind of input."""
    for container in CONTAINERS:
        results = [
            compose([transform])({key: container(values) for key, values in arrays.items()})
            for compose in (corelane.monai.Compose, mt.Compose)
        ]
        ours, theirs = (each[0] if isinstance(each, list) else each for each in results)
        yield from ((ours[key], v) for key, v in theirs.items() if hasattr(v, "dtype"))


def assert_like_monai(transform, arrays):
    for ours, theirs in pairs(transform, arrays):
        assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
        assert_close(ours, theirs)


@pytest.mark.parametrize("name", sorted(SETTINGS.keys() - NEED_MORE))
def test_each_transform_gives_monais_container_and_type(rng, name):
    axes = 2 if name in ("GridSplit", "Rand2DElastic") else 3
    transform = build(getattr(mt, name + "d"), {"keys": BOTH} | SETTINGS[name][0], axes)
    for ours, theirs in pairs(transform, scan(rng, axes)):
        assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)


def test_a_wrapped_torchvision_transform_keeps_the_container(rng):
    assert_like_monai(mt.TorchVisiond("image", "RandomInvert", p=1), scan(rng, 2))


@pytest.mark.parametrize(
    ("transform", "dtypes"),
    [
        (mt.MeanEnsembled(["a", "b"], "c"), ("float16", "float32")),
        (mt.MeanEnsembled(["a", "b"], "c"), ("float32", "int32")),
        (mt.VoteEnsembled(["a", "b"], "c"), ("uint8", "float32")),
        (mt.VoteEnsembled(["a", "b"], "c", num_classes=2), ("int16", "int64")),
        (mt.ConcatItemsd(["a", "b"], "c"), ("int32", "float32")),
    ],
)
def test_keys_of_different_types_combine_as_in_monai(rng, transform, dtypes):
    arrays = [rng.integers(0, 2, (1, 5, 6)).astype(dtype) for dtype in dtypes]
    assert_like_monai(transform, dict(zip("ab", arrays, strict=True)))
