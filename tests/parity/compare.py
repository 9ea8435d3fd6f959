"""Random inputs, and comparisons that check shape and type as well as values."""

import collections

import numpy as np
import torch
from monai.data import MetaTensor
from scipy import stats
from scipy.spatial.transform import Rotation

INTEGER_TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOAT_TYPES = ["float32", "float64"]
ALL_TYPES = ["bool", *INTEGER_TYPES, "float16", *FLOAT_TYPES]


def pick(rng, *values):
    return values[rng.integers(len(values))]


def random_shape(rng, ndim, low=1, high=12):
    return tuple(int(n) for n in rng.integers(low, high, ndim, endpoint=True))


def random_array(rng, shape, dtype="float32"):
    """Floats are standard normal. Integers stay within 1000 of zero, exact in float32."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(rng.standard_normal(shape), dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(max(limits.min, -1000), min(limits.max, 1000) + 1, shape), dtype)


def random_affine(rng, oblique=True):
    """Voxels of 0.5 to 3 mm, with the axes permuted and flipped, and tilted if `oblique`."""
    axes = np.eye(3)[:, rng.permutation(3)] * rng.choice([-1, 1], 3) * rng.uniform(0.5, 3, 3)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(rng.uniform(-0.2, 0.2, 3) * oblique).as_matrix() @ axes
    affine[:3, 3] = rng.uniform(-100, 100, 3)
    return affine


def strided(pool, rng, values, affine=None, label=False):
    """`values` in shared memory, with permuted, reversed and gapped axes, as a worker sees them."""
    order = rng.permutation(values.ndim)
    steps = rng.choice([1, 1, -1, 2], values.ndim)
    store = pool.empty([values.shape[axis] * abs(steps[axis]) for axis in order], values.dtype)
    view = store.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]
    view[...] = values
    view.affine, view.label = affine, label
    return view


def meta(values, affine=None):
    """A copy of `values` for MONAI. By default it has their affine, if they have one."""
    affine = getattr(values, "affine", None) if affine is None else affine
    tensor = torch.from_numpy(np.array(values, order="C", subok=False))
    return MetaTensor(tensor, affine=None if affine is None else torch.tensor(np.array(affine)))


def labelled_scan(rng, oblique):
    """An image and its label as MetaTensors, with a margin of background."""
    label = np.zeros((1, 14, 13, 12), np.uint8)
    label[:, 3:10, 4:11, 2:9] = rng.choice([0, 1, 2, 4], (7, 7, 7))
    affine = random_affine(rng, oblique)
    image = rng.standard_normal(label.shape, np.float32)
    return {"image": meta(image, affine), "label": meta(label, affine)}


def to_numpy(values):
    return np.asarray(values.detach().numpy() if isinstance(values, torch.Tensor) else values)


def assert_same(ours, theirs, check_dtype=True):
    """Exactly equal, with NaN equal to NaN."""
    ours, theirs = to_numpy(ours), to_numpy(theirs)
    assert ours.shape == theirs.shape
    assert ours.dtype == theirs.dtype or not check_dtype
    np.testing.assert_array_equal(ours, theirs)


def assert_close(ours, theirs, tolerance=1e-4, check_dtype=True):
    """Within `tolerance` of the reference's range of values (or size, if they are all alike)."""
    ours, theirs = to_numpy(ours), to_numpy(theirs)
    assert ours.shape == theirs.shape
    assert ours.dtype == theirs.dtype or not check_dtype
    finite = theirs[np.isfinite(theirs)].astype(np.float64)
    scale = (np.ptp(finite) or np.abs(finite).max() or 1) if finite.size else 1
    np.testing.assert_allclose(
        ours.astype(np.float64), theirs.astype(np.float64), rtol=0, atol=tolerance * scale
    )


def assert_same_affine(ours, theirs, tolerance=1e-4):
    """Each is an affine, or something that has one."""
    ours, theirs = getattr(ours, "affine", ours), getattr(theirs, "affine", theirs)
    assert ours is not None
    np.testing.assert_allclose(to_numpy(ours), to_numpy(theirs), rtol=0, atol=tolerance)


def assert_same_shares(ours, theirs):
    """The same outcomes occur, and a chi-squared test cannot tell their rates apart."""
    ours, theirs = collections.Counter(ours), collections.Counter(theirs)
    assert ours.keys() == theirs.keys()
    assert len(ours) > 1
    assert stats.chi2_contingency([[ours[key], theirs[key]] for key in ours]).pvalue > 1e-3
