"""Batched linear algebra gives NumPy's and SciPy's results, in lanes and through LAPACK."""

import numpy as np
import pytest
import scipy.linalg
from compare import FLOAT_TYPES, assert_same, random_shape, strided

from corelane import DataError, InvalidError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SIDES = [0, 1, 2, 3, 3, 4, 5, 6, 7, 12, 13, 20, 21, 32, 33, 70, 200]
SQUARE = ["cholesky", "inv", "det", "eigvalsh", "eigh"]


def batches(rng):
    for n in SIDES:
        yield (*random_shape(rng, rng.integers(3), rng.random() > 0.1, 19 if n < 30 else 2), n, n)


def definite(rng, shape, dtype="float64"):
    """Symmetric, with eigenvalues between about 1 and 5."""
    x = rng.standard_normal(shape)
    return (x @ x.mT / max(shape[-1], 1) + np.eye(shape[-1])).astype(dtype)


def with_junk(a, is_upper):
    """NaN in the triangle that is not meant."""
    meant = np.tri(a.shape[-1], dtype=bool)
    return np.where(meant.T if is_upper else meant, a, np.nan)


def assert_near(ours, expected, dtype, slack=1):
    assert (ours.shape, ours.dtype) == (np.shape(expected), dtype)
    tolerance = 200 * slack * np.finfo(dtype).eps * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(np.asarray(ours), expected, 0, tolerance)


def first(result):
    return result[0] if isinstance(result, tuple) else result


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_cholesky_inv_and_det_are_numpys(pool, rng, dtype):
    for shape in batches(rng):
        a, upper = definite(rng, shape, dtype), bool(rng.integers(2))
        ours = pool.submit("cholesky", strided(pool, rng, with_junk(a, upper)), upper=upper)
        assert_near(ours.result(), np.linalg.cholesky(a, upper=upper), dtype)
        a = a[..., rng.permutation(shape[-1]), :] / 2
        assert_near(pool.submit("inv", strided(pool, rng, a)).result(), np.linalg.inv(a), dtype)
        ours = pool.submit("det", strided(pool, rng, a)).result()
        assert_near(ours, np.linalg.det(a), dtype, 3)


def assert_decomposes(pool, rng, a, upper=False):
    shared, params = strided(pool, rng, with_junk(a, upper)), {"UPLO": "LU"[upper]}
    ours = pool.submit("eigh", shared, **params).result()
    values, vectors = ours.eigenvalues, np.asarray(ours.eigenvectors, np.float64)
    assert_near(values, np.linalg.eigvalsh(a), a.dtype)
    assert_near(pool.submit("eigvalsh", shared, **params).result(), np.linalg.eigvalsh(a), a.dtype)
    assert_near((vectors * values[..., None, :] @ vectors.mT).astype(a.dtype), a, a.dtype)
    identity = np.broadcast_to(np.eye(a.shape[-1]), a.shape)
    assert_near((vectors.mT @ vectors).astype(a.dtype), identity, a.dtype)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_eigh_is_numpys_at_any_scale_and_with_repeated_values(pool, rng, dtype):
    for shape in batches(rng):
        x = rng.standard_normal(shape).astype(dtype)
        assert_decomposes(pool, rng, x + x.mT, bool(rng.integers(2)))
    limits = np.finfo(dtype)
    for n in 3, 6, 25:
        for scale in 0, limits.tiny * 1e3, 1, limits.max / 1e3:
            for a in np.eye(n), np.ones((n, n)), np.eye(n)[::-1], definite(rng, (5, n, n)):
                assert_decomposes(pool, rng, (a * scale).astype(dtype))


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_solve_triangular_is_scipys(pool, rng, dtype):
    for shape in [*batches(rng), (1, 5, 5), (40, 40)]:
        lower, unit, vector = (bool(flag) for flag in rng.integers(2, size=3))
        n, a = shape[-1], definite(rng, shape, dtype)
        sides = (n,) if vector else (n, rng.choice([0, 1, 3, 40, 600 if n < 13 else 2]))
        b = rng.standard_normal((rng.choice([1, 2, 37]), *shape[:-2], *sides)).astype(dtype)
        meant = np.tril(a) if lower else np.triu(a)
        meant = np.where(np.eye(n, dtype=bool) & unit, 1, meant)
        expected = (
            np.linalg.solve(meant, b[..., None])[..., 0] if vector else np.linalg.solve(meant, b)
        )
        params = {"lower": lower, "unit_diagonal": unit}
        if expected.size and a.ndim == 2 and not vector:
            assert_near(scipy.linalg.solve_triangular(a, b[0], **params), expected[0], dtype)
        inputs = (strided(pool, rng, x) for x in (with_junk(a, not lower), b))
        ours = pool.submit("solve_triangular", *inputs, vector=vector, **params).result()
        assert_near(ours, expected, dtype)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_lstsq_is_numpys_for_tall_wide_and_deficient_matrices(pool, rng, dtype):
    sizes = [(0, 3), (3, 0), (0, 14), (1, 1), (2, 5), (5, 12), (33, 7), (9, 9), (300, 4), (20, 45)]
    for m, n in sizes * 2:
        rank = min(m, n) if rng.random() < 0.5 else min(m, n) // 2
        count, k = rng.choice([1, 18]), rng.choice([0, 1, 3, 50])
        left, right = (np.linalg.qr(rng.standard_normal((count, x, rank))).Q for x in (m, n))
        a = (left * rng.uniform(1, 9, rank) @ right.mT).astype(dtype)
        b = rng.standard_normal((count, m, k)).astype(dtype)
        inputs = (strided(pool, rng, x) for x in (a, b))
        ours = pool.submit("lstsq", *inputs, rank=True, rcond=None if m + n > 15 else 1e-5).result()
        expected = np.stack([np.linalg.lstsq(*pair, 1e-5)[0] for pair in zip(a, b, strict=True)])
        assert_near(ours.x, expected, dtype)
        assert ours.rank.tolist() == [rank] * count


def test_many_sides_share_one_fit_and_a_bad_one_spoils_no_other(pool, rng):
    a, b = rng.standard_normal((30, 7)), rng.standard_normal((30, 5000))
    expected = np.linalg.lstsq(a, b)[0]
    b[3, 4321] = expected[:, 4321] = np.nan
    np.testing.assert_allclose(pool.submit("lstsq", a, b).result(), expected, 0, 1e-13)
    vectors = pool.submit("lstsq", a, b.T.reshape(2, 2500, 30), vector=True).result()
    np.testing.assert_allclose(vectors, expected.T.reshape(2, 2500, 7), 0, 1e-13)


@pytest.mark.parametrize("n", [3, 6, 40])
@pytest.mark.parametrize(
    "name", ["cholesky", "inv", "eigh", "eigvalsh", "solve_triangular", "lstsq"]
)
def test_a_bad_matrix_is_named_and_spoils_no_other(pool, rng, name, n):
    good = definite(rng, (3, 9, n, n))
    sides = [np.ones((n, 2))] * (name in ("solve_triangular", "lstsq"))
    expected = first(pool.submit(name, good, *sides).result())
    can_be_singular = name in ("cholesky", "inv", "solve_triangular")
    for value, status in [(np.nan, 2), (-np.inf, 2), (0, 1)][: 2 + can_be_singular]:
        a = good.copy()
        a[1, 7, -1] = a[2, 0, -1] = value
        with pytest.raises(DataError, match=r"at batch index \(1, 7\)"):
            pool.submit(name, a, *sides).result()
        ours = pool.submit(name, a, *sides, on_singular="nan", status=True).result()
        is_bad = (a != good).any((2, 3))
        assert_same(ours.status, (status * is_bad).astype(np.int32))
        assert np.isnan(first(ours)[is_bad]).all()
        assert first(ours)[~is_bad].tobytes() == expected[~is_bad].tobytes()


@pytest.mark.parametrize("n", [4, 40])
def test_a_determinant_survives_its_factors_range_and_is_nan_or_zero_for_a_bad_matrix(pool, n):
    a = np.stack([np.eye(n)] * 4)
    a[0, range(4), range(4)] = [1e300, 1e300, -1e-300, 1e-299]
    a[1, 0, -1], a[2, 1] = np.nan, 0
    np.testing.assert_allclose(pool.submit("det", a).result(), [-10, np.nan, 0, 1], 1e-14)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
@pytest.mark.parametrize(("n", "k"), [(3, 2), (3, 40), (40, 2)])
def test_a_subnormal_matrix_has_the_result_of_its_scaled_twin(pool, rng, dtype, n, k):
    limits = np.finfo(dtype)
    exponent = limits.minexp - 8
    # These have so few bits that the scaling loses none.
    a, b = (np.round(x * 64) / 64 for x in (definite(rng, (n, n)), rng.standard_normal((n, k))))
    tiny_a, tiny_b = (np.ldexp(x, exponent).astype(dtype) for x in (a, b))
    slack = 2**8 / 20  # a product down there has 8 bits fewer
    for lower in False, True:
        ours = pool.submit("solve_triangular", tiny_a, tiny_b, lower=lower).result()
        assert_near(ours, scipy.linalg.solve_triangular(a, b, lower=lower), dtype, slack)
    assert_near(pool.submit("lstsq", tiny_a, tiny_b).result(), np.linalg.solve(a, b), dtype, slack)
    assert pool.submit("det", tiny_a).result() == 0
    exponents = np.array([exponent, -exponent // 2, -exponent // 2] + [0] * (n - 3))
    ours = pool.submit("det", np.ldexp(a, exponents).astype(dtype)).result()
    assert_near(ours, np.linalg.det(a), dtype, slack)


def test_a_fit_whose_singular_values_overflow_is_an_error(pool):
    a = np.full((40, 40), np.finfo("float32").max / 2, "float32")
    with pytest.raises(DataError, match="singular values that overflow"):
        pool.submit("lstsq", a, a[0]).result()


def test_other_types_are_widened_as_in_numpy(pool):
    a = np.array([[2, 1], [1, 3]], np.int16)
    for name in SQUARE:
        expected = getattr(np.linalg, name)(a)
        expected = expected[0] if name == "eigh" else expected
        assert_near(first(pool.submit(name, a).result()), expected, "float64")
    assert_near(pool.submit("lstsq", a.astype("f4"), a[0]).result(), [1, 0], "float64")


@pytest.mark.parametrize("name", SQUARE)
def test_the_bytes_are_the_same_on_any_pool_and_in_any_company(pool, wide_pool, rng, name):
    for shape in (3001, 3, 3), (500, 9, 9), (9, 50, 50):
        a = definite(rng, shape, "float32")
        ours = first(pool.submit(name, a).result())
        assert ours.tobytes() == first(wide_pool.submit(name, a).result()).tobytes()
        assert (
            name == "inv" or ours[5].tobytes() == first(pool.submit(name, a[5]).result()).tobytes()
        )


@pytest.mark.parametrize("upper", [False, True])
def test_a_large_cholesky_is_shared_in_phases(pool, wide_pool, rng, upper):
    a = definite(rng, (900, 900))
    job = pool.submit("cholesky", a, upper=upper)
    assert_near(job.result(), np.linalg.cholesky(a, upper=upper), "float64")
    assert job.stats().parts >= pool.workers
    assert_same(wide_pool.submit("cholesky", a, upper=upper).result(), job.result())
    assert_near(pool.submit("inv", a).result(), np.linalg.inv(a), "float64")
    a[700, 700] = -1
    with pytest.raises(DataError, match="the matrix is not positive definite"):
        pool.submit("cholesky", a, upper=upper).result()


def test_a_wrong_shape_is_named(pool):
    for name in SQUARE:
        with pytest.raises(
            InvalidError, match=r"a is \(2, 3\), but its last two axes must be square"
        ):
            pool.submit(name, np.ones((2, 3))).result()
    with pytest.raises(InvalidError, match="a has 2 rows but b has 3"):
        pool.submit("lstsq", np.ones((2, 3)), np.ones(3)).result()
