"""Array maths gives NumPy's values and types, at any shape and strides."""

import numpy as np
import pytest
from compare import (
    ALL_TYPES,
    FLOAT_TYPES,
    INTEGER_TYPES,
    assert_same,
    random_array,
    random_shape,
    strided,
)

from corelane import InvalidError, Pipeline

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
REDUCTIONS = ["sum", "mean", "var", "std", "min", "max", "argmin", "argmax"]
SPECIALS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 2, 0.5, -3]


def awkward(rng, shape, dtype, share=0.2):
    """Random values, among them NaN and infinities, or the type's extremes and their neighbours."""
    values = random_array(rng, shape, dtype)
    if dtype != "bool":
        limits = None if values.dtype.kind == "f" else np.iinfo(dtype)
        ends = limits and [limits.min, limits.min + 1, limits.max - 1, limits.max]
        specials = rng.choice(np.array(ends or SPECIALS, dtype), shape)
        values = np.where(rng.random(shape) < share, specials, values)
    return values


def widened(values):
    """float16 counts as float32."""
    values = np.asarray(values)
    return values.astype(np.float32) if values.dtype == np.float16 else values


def assert_ulps(ours, theirs, ulps):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if theirs.dtype.kind != "f":
        return assert_same(ours, theirs)
    limits = np.finfo(theirs.dtype)
    np.testing.assert_allclose(ours, theirs, ulps * limits.eps, ulps * limits.smallest_subnormal)


def broadcastable(rng, count):
    shape = random_shape(rng, rng.integers(1, 5), low=0 if rng.random() < 0.1 else 1, high=7)
    tails = [shape[rng.integers(len(shape)) :] for _ in range(count)]
    return [tuple(n if rng.random() < 0.8 else 1 for n in tail) for tail in tails]


@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "abs"])
def test_a_function_of_each_value_is_numpys(pool, rng, name):
    for dtype in ALL_TYPES * 2:
        x = awkward(rng, random_shape(rng, rng.integers(5), low=0), dtype)
        is_narrow = x.dtype.itemsize < 4 and name != "abs"
        expected = getattr(np, name)(x.astype(np.float32) if is_narrow else widened(x))
        assert_ulps(pool.submit(name, strided(pool, rng, x)).result(), expected, 4)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_exp_and_log_hold_over_the_whole_range(pool, rng, dtype):
    limits = np.finfo(dtype)
    exponents = np.linspace(np.log(limits.smallest_subnormal) - 3, np.log(limits.max) + 3, 50000)
    near_one = 1 + rng.uniform(-0.5, 1, 50000) * 10.0 ** rng.integers(-9, 1, 50000)
    positives = np.concatenate([np.exp(exponents), near_one, [limits.max]]).astype(dtype)
    for name, x in ("exp", exponents.astype(dtype)), ("log", positives):
        expected = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
        assert_ulps(pool.submit(name, x).result(), expected, 2)


@pytest.mark.parametrize("name", ["minimum", "maximum", "power", *COMPARISONS])
def test_a_function_of_two_arrays_is_numpys(pool, rng, name):
    for types in [(a, b) for a in ALL_TYPES for b in (a, *rng.choice(ALL_TYPES, 3))]:
        a, b = (awkward(rng, *each) for each in zip(broadcastable(rng, 2), types, strict=True))
        if name == "power" and b.dtype.kind in "iu":
            b %= 70
        expected = getattr(np, name)(widened(a), widened(b))
        ours = pool.submit(name, strided(pool, rng, a), strided(pool, rng, b)).result()
        assert_ulps(ours, expected, 2 if name == "power" else 0)


@pytest.mark.parametrize("name", ["minimum", "maximum", "power", "less", "equal"])
def test_a_plain_number_keeps_the_arrays_type_as_in_numpy(pool, rng, name):
    for dtype in INTEGER_TYPES + FLOAT_TYPES:
        x = awkward(rng, (50,), dtype)
        for number in 3, 0.1:
            assert_ulps(pool.submit(name, x, number).result(), getattr(np, name)(x, number), 2)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_power_has_every_special_case_of_c(pool, dtype):
    values = np.array([*SPECIALS, 3, -2, -0.5, 1e30, -1e-40], dtype)
    ours = pool.submit("power", values[:, None], values).result()
    expected = np.power(values[:, None].astype(np.longdouble), values).astype(dtype)
    assert_ulps(ours, expected, 1)
    assert_same(np.signbit(ours)[ours == ours], np.signbit(expected)[ours == ours])


def test_what_numpy_refuses_on_integers_does_not_wrap(pool):
    for dtype in "uint8", "uint64":
        x = np.array([0, 7], dtype)
        assert pool.submit("minimum", x, -1).result().tolist() == [0, 0]
        assert pool.submit("maximum", x, -1).result().tolist() == [0, 7]
        assert pool.submit("greater", x, -1).result().tolist() == [True, True]
    assert pool.submit("power", np.array([2, 1, -1]), -3).result().tolist() == [0, 1, -1]


def test_a_power_of_uint64_takes_no_value_for_a_negative_one(pool):
    a, b = np.uint64([3, 2**64 - 1, 5]), np.uint64([2**63 + 1, 2**63 + 1, 2**64 - 1])
    assert_same(pool.submit("power", a, b).result(), a**b)
    assert pool.submit("power", a, -1).result().tolist() == [0, 0, 0]


def test_where_refuses_a_number_that_would_wrap(pool, rng):
    x = random_array(rng, (3, 1000, 1000), "uint8")
    assert_same(pool.submit("where", x > 9, x, 255).result(), np.where(x > 9, x, 255))
    assert pool.submit("where", True, np.int8([1]), -128).result().dtype == np.int8
    for sides in (x, -1), (256, x), (x, pool.submit("sum", [200, 200])), (np.uint64([1]), -1):
        with pytest.raises(InvalidError, match=r"\d does not fit in uint"):
            pool.submit("where", x > 9, *sides).result()


def test_where_is_exact_at_the_ends_of_int64(pool):
    for number in -(2**63), np.uint64(2**63 - 1):
        assert pool.submit("where", False, np.int64([1]), number).result().tolist() == [number]
    for dtype, number in ("int64", 2**63), ("int8", 2**64 - 1), ("uint64", -(2**63)):
        with pytest.raises(InvalidError, match=f" {number} does not fit in {dtype}"):
            pool.submit("where", False, np.ones(1, dtype), number).result()


@pytest.mark.parametrize("name", ["concatenate", "stack"])
def test_a_join_takes_one_list_as_numpy_does(pool, name):
    x = np.arange(6).reshape(2, 3)
    for arrays in [x, -x], (x, pool.submit("subtract", 0, x)):
        assert_same(pool.submit(name, arrays, axis=1).result(), getattr(np, name)([x, -x], 1))


def test_where_is_numpys_to_the_sign_of_zero(pool, rng):
    for types in [(a, b) for a in ALL_TYPES for b in (a, *rng.choice(ALL_TYPES, 2))]:
        types = (rng.choice(["bool", "uint16", "float64"]), *types)
        arrays = [awkward(rng, *each) for each in zip(broadcastable(rng, 3), types, strict=True)]
        expected = np.where(*map(widened, arrays))
        ours = pool.submit("where", *(strided(pool, rng, x) for x in arrays)).result()
        assert_same(ours, expected)
        assert_same(np.signbit(ours), np.signbit(expected))


def numpys_reduction(name, x, axes, **params):
    """In the widest type, so that NumPy's own rounding does not count."""
    if name.startswith("arg"):
        axes = sorted(axis % x.ndim for axis in axes)
        rest = [n for axis, n in enumerate(x.shape) if axis not in axes]
        count = np.prod([x.shape[axis] for axis in axes], dtype=int)
        rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*rest, count)
        places = getattr(np, name)(rows, -1)
        return np.expand_dims(places, axes) if params["keepdims"] else places
    if name in ("min", "max") or x.dtype.kind != "f":
        return getattr(np, name)(x, tuple(axes), **params)
    return getattr(np, name)(x.astype(np.longdouble), tuple(axes), **params).astype(
        widened(x).dtype
    )


def assert_reduces(pool, rng, name, x, axes):
    params = {"keepdims": bool(rng.integers(2))}
    if name in ("var", "std"):
        params["ddof"] = int(rng.integers(3))
    job = pool.submit(name, strided(pool, rng, x), axis=axes or None, **params)
    axes = axes or list(range(x.ndim))
    if name in REDUCTIONS[4:] and any(x.shape[axis] == 0 for axis in axes):
        with pytest.raises(InvalidError, match="no value to choose"):
            job.result()
        return
    ours, expected = job.result(), np.asarray(numpys_reduction(name, x, axes, **params))
    if name in REDUCTIONS[4:] or expected.dtype.kind != "f":
        return assert_same(ours, expected)
    assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
    size = float(np.abs(x[np.isfinite(x)].astype(float)).max(initial=0)) ** (1 + (name == "var"))
    np.testing.assert_allclose(ours, expected, 100 * np.finfo(ours.dtype).eps, 1e-12 * size)


def random_axes(rng, ndim):
    axes = rng.permutation(ndim)[: rng.integers(ndim + 1)]
    return [int(axis - ndim * rng.integers(2)) for axis in axes]


@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_reduction_is_numpys(pool, rng, name):
    for dtype in ALL_TYPES * 8:
        shape = list(random_shape(rng, rng.integers(5), low=0 if rng.random() < 0.2 else 1, high=5))
        if shape and rng.random() < 0.6:
            shape[rng.integers(len(shape))] = rng.integers(60, 1300)
        x = awkward(rng, shape, dtype, rng.choice([0, 0.002, 0.3]))
        assert_reduces(pool, rng, name, x, random_axes(rng, x.ndim))


@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_large_reduction_has_the_same_bytes_on_any_pool(pool, wide_pool, rng, name):
    x = (rng.standard_normal((3, 701, 523)) * 10 + 1e4).round(1)
    for axis in None, [0], [1], [2], [0, 1], [1, 2]:
        ours = pool.submit(name, x, axis=axis).result()
        assert ours.tobytes() == wide_pool.submit(name, x, axis=axis).result().tobytes()
        expected = numpys_reduction(name, x, axis or [0, 1, 2], keepdims=False)
        np.testing.assert_allclose(ours, expected, 1e-11, 1e-11)


def test_a_mean_of_the_channels_keeps_the_affine_only_as_an_image(pool):
    image = pool.array(np.ones((3, 4, 5, 6), np.float32), affine=np.diag([2.0, 3, 4, 1]))
    assert_same(pool.submit("mean", image, axis=0, keepdims=True).result().affine, image.affine)
    assert pool.submit("mean", image, axis=0).result().affine is None
    assert pool.submit("mean", image, axis=1, keepdims=True).result().affine is None
    assert pool.submit("argmax", image, axis=0, keepdims=True).result().label


def test_shapes_change_as_in_numpy(pool, rng):
    for dtype in ALL_TYPES * 4:
        x = awkward(rng, random_shape(rng, rng.integers(6), low=0, high=9), dtype)
        shared, order = strided(pool, rng, x), rng.permutation(x.ndim).tolist()
        assert_same(
            pool.submit("transpose", shared, axes=order or None).result(), x.transpose(order)
        )
        shape = [*(x.shape[axis] for axis in order), 1]
        if x.size:
            shape[: rng.integers(len(shape)) + 1] = [-1]
        assert_same(pool.submit("reshape", shared, shape=shape).result(), x.reshape(shape))
    large = rng.standard_normal((2, 900, 700), np.float32).transpose(0, 2, 1)
    assert_same(pool.submit("reshape", large, shape=[63, -1]).result(), large.reshape(63, -1))


@pytest.mark.parametrize("name", ["concatenate", "stack"])
def test_arrays_join_as_in_numpy(pool, rng, name):
    for _ in range(40):
        shape = list(random_shape(rng, rng.integers(name != "stack", 5), low=0, high=6))
        ndim = len(shape) + (name == "stack")
        axis, arrays = int(rng.integers(-ndim, ndim)), []
        for dtype in rng.choice(
            rng.choice([t for t in ALL_TYPES if t != "float16"], 2), rng.integers(1, 12)
        ):
            if name == "concatenate":
                shape[axis] = rng.integers(4)
            arrays.append(awkward(rng, shape, dtype))
        ours = pool.submit(name, *(strided(pool, rng, x) for x in arrays), axis=axis).result()
        assert_same(ours, getattr(np, name)(arrays, axis))


@pytest.mark.parametrize(
    ("name", "count", "params", "message"),
    [
        ("sum", 1, {"axis": [0, -2]}, "axis has 0 twice"),
        ("mean", 1, {"axis": 2}, r"the axis 2, but the shape is \(2, 3\)"),
        ("reshape", 1, {"shape": [4, -1]}, r"6 elements of \(2, 3\) do not fill the shape \(4, -1"),
        ("reshape", 1, {"shape": [-1, -1]}, "-1 twice"),
        ("transpose", 1, {"axes": [0, 1], "indices": [0, 1]}, "not both"),
        ("stack", 2, {}, r"shapes \(2, 3\) and \(3, 2\) differ"),
        ("concatenate", 2, {"axis": 2}, "axis is 2, but the result has 2 axes"),
        ("where", 3, {}, "do not broadcast"),
    ],
)
def test_a_bad_shape_or_axis_is_named(pool, name, count, params, message):
    x = np.ones((2, 3))
    with pytest.raises(InvalidError, match=message):
        pool.submit(name, *[x, x.T, x][:count], **params).result()


def test_a_formula_in_a_pipeline_needs_no_whole_intermediate(pool, rng):
    steps = [
        {"greater": {"inputs": ["image", "floor"], "output": "mask"}},
        {"log": {"keys": "image"}},
        {"where": {"inputs": ["mask", "image", "floor"], "output": "image"}},
        {"exp": {"keys": "image"}},
        {"select_items": {"keys": "image"}},
    ]
    x = rng.standard_normal((1, 128, 128, 128), np.float32)
    job = pool.submit(Pipeline(steps, plain="floor"), {"image": x, "floor": np.float32(0.5)})
    assert_ulps(job.result()["image"], np.where(x > 0.5, x, np.exp(np.float32(0.5))), 4)
    assert job.stats().scratch_bytes < x.nbytes / 4
