"""bmm and solve against NumPy, PyTorch and LAPACK."""

import numpy as np
import pytest
import scipy.linalg
import torch
from compare import FLOAT_TYPES, assert_close, assert_same, random_array, random_shape, strided

import corelane

TOLERANCE = {"float32": 1e-5, "float64": 1e-13}


@pytest.fixture(scope="module")
def avx2_pool():
    """Below AVX-512, large products and the updates of a large LU go through the BLAS."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORELANE_ISA", "avx2")
        with corelane.Pool(workers=1, threads_per_worker=2, oversubscribe=True) as pool:
            pool.submit("bmm", [[1.0]], [[1.0]]).result()
            patch.undo()
            yield pool


@pytest.fixture(params=["pool", "wide_pool", "avx2_pool"])
def any_pool(request):
    return request.getfixturevalue(request.param)


def leading_shapes(rng, longest):
    """Two shapes that broadcast."""
    whole = random_shape(rng, rng.integers(4), high=longest)
    return [
        tuple(n if rng.random() < 0.7 else 1 for n in whole)[rng.choice([0, 0, 1]) :]
        for _ in range(2)
    ]


def well_conditioned(rng, leading, n, dtype):
    """One large element in each row and column, so that any LU takes the same pivots."""
    order = rng.permuted(np.broadcast_to(np.arange(n), (*leading, n)), axis=-1)
    return (random_array(rng, (*leading, n, n)) + 4 * (n + 2) * np.eye(n)[order]).astype(dtype)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_bmm_matches_numpy_on_random_shapes_and_strides(any_pool, rng, dtype):
    for trial in range(60):
        m, k, n = random_shape(rng, 3, high=[4, 9, 20, 70][trial % 4])
        left, right = leading_shapes(rng, 7 if m * n < 100 else 3)
        a, b = random_array(rng, (*left, m, k), dtype), random_array(rng, (*right, k, n), dtype)
        inputs = [strided(any_pool, rng, x) if rng.random() < 0.5 else x for x in (a, b)]
        assert_close(any_pool.submit("bmm", *inputs).result(), a @ b, TOLERANCE[dtype] * k)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((70_001, 4, 4), (70_001, 4, 4)),
        ((4100, 16, 16), (4100, 16, 16)),
        ((270, 64, 64), (64, 64)),
        ((3, 64, 64), (4096, 3, 64, 1)),
        ((400_000, 3), (3, 3)),
        ((3, 301, 257), (3, 257, 333)),
        ((701, 1100), (1100, 530)),
        ((40, 600), (600, 3001)),
    ],
    ids=str,
)
def test_bmm_matches_pytorch_on_jobs_that_are_shared_out(any_pool, rng, left, right):
    a, b = random_array(rng, left), random_array(rng, right)
    expected = torch.matmul(torch.from_numpy(a), torch.from_numpy(b))
    assert_close(any_pool.submit("bmm", a, b).result(), expected, 1e-6)
    transposed = any_pool.submit("bmm", any_pool.array(b).mT, any_pool.array(a).mT).result()
    assert_close(transposed, expected.mT, 1e-6)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_solve_and_its_factors_match_pytorch(any_pool, rng, dtype):
    for trial in range(48):
        n = int(rng.integers(1, [5, 12, 40, 150][trial % 4]))
        left, right = leading_shapes(rng, 7 if n < 12 else 3)
        is_vector = trial % 3 == 0
        a = well_conditioned(rng, left, n, dtype)
        b = random_array(rng, (*right, n, 1 if is_vector else rng.integers(1, 10)), dtype)
        sides = b[..., 0] if is_vector else b
        inputs = [strided(any_pool, rng, x) if rng.random() < 0.5 else x for x in (a, sides)]
        job = any_pool.submit("solve", *inputs, vector=is_vector, lu=True, pivots=True)
        x, lu, pivots = job.result()
        expected = np.linalg.solve(a, b)
        assert_close(x, expected[..., 0] if is_vector else expected, TOLERANCE[dtype])
        factors = torch.linalg.lu_factor(torch.from_numpy(a))
        assert_close(lu, factors.LU, TOLERANCE[dtype])
        assert_same(pivots, factors.pivots)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 3, 1, 4, 4), (2, 3, 1, 4, 6)),
        ((10_000, 23, 23), (10_000, 23, 1)),
        ((50, 50), (3000, 50, 1)),
        ((7, 300, 300), (7, 300, 5)),
        ((1100, 1100), (1100, 200)),
    ],
    ids=str,
)
def test_solve_matches_numpy_on_jobs_that_are_shared_out(any_pool, rng, left, right):
    a, b = well_conditioned(rng, left[:-2], left[-1], "float32"), random_array(rng, right)
    assert_close(any_pool.submit("solve", a, b).result(), np.linalg.solve(a, b), 1e-5)


def orthogonal(rng, count, n):
    return np.linalg.qr(rng.standard_normal((count, n, n))).Q


def graded_singular_values(rng, count, n, digits):
    return orthogonal(rng, count, n) * np.logspace(0, -digits, n) @ orthogonal(rng, count, n)


def tiny_diagonal(rng, count, n, digits):
    return rng.standard_normal((count, n, n)) * np.where(np.eye(n), 10.0 ** (-2 * digits), 1)


def scaled_rows_and_columns(rng, count, n, digits):
    rows, columns = 10 ** rng.uniform(-digits, digits, (2, count, n))
    return rows[:, :, None] * rng.standard_normal((count, n, n)) * columns[:, None, :]


def noisy_hilbert(rng, count, n, digits):
    """Like Hilbert's matrix, with just enough noise to keep it regular."""
    hilbert = scipy.linalg.hilbert(n)[rng.permutation(n)]
    return hilbert + 10.0**-digits * rng.standard_normal((count, n, n))


def exchange_at_every_step(rng, count, n, digits):
    return np.eye(n)[np.roll(np.arange(n), 1)] + 10.0**-digits * rng.standard_normal((count, n, n))


def wilkinson(rng, count, n, digits):
    """Its last column doubles with each step of a block, and every pivot is one of a tie."""
    growing = np.eye(min(n, 2 * digits)) - np.tri(min(n, 2 * digits), k=-1)
    growing[:, -1] = 1
    matrix = scipy.linalg.block_diag(growing, np.eye(n - len(growing)))
    return matrix * rng.choice([-1, 1], (count, n, 1))


def backward_error(a, x, b):
    """The normwise error of the worst system, with the residual in extended precision."""
    a, x, b = (np.asarray(values, np.longdouble) for values in (a, x, b))
    residual, size_of_x = np.abs(a @ x - b).max(axis=1), np.abs(x).max(axis=1)
    size_of_a = np.abs(a).sum(axis=2).max(axis=1, keepdims=True)
    return (residual / (size_of_a * size_of_x + np.abs(b).max(axis=1))).max()


@pytest.mark.parametrize(
    "make",
    [
        graded_singular_values,
        tiny_diagonal,
        scaled_rows_and_columns,
        noisy_hilbert,
        exchange_at_every_step,
        wilkinson,
    ],
)
@pytest.mark.parametrize(("dtype", "digits"), [("float32", 6), ("float64", 14)])
def test_backward_error_is_within_ten_times_lapacks(wide_pool, avx2_pool, rng, make, dtype, digits):
    """NumPy solves float32 in float64, so the reference is LAPACK's own gesv."""
    for count, n in [(99, 3), (99, 4), (50, 7), (50, 16), (20, 33), (17, 64), (3, 130), (1, 400)]:
        a, b = make(rng, count, n, digits).astype(dtype), random_array(rng, (count, n, 3), dtype)
        gesv = scipy.linalg.get_lapack_funcs("gesv", (a,))
        lapack = backward_error(a, [gesv(*system)[2] for system in zip(a, b, strict=True)], b)
        for pool in (wide_pool, avx2_pool):
            ours = backward_error(a, pool.submit("solve", a, b).result(), b)
            assert ours <= 10 * lapack, f"{count} of {n}x{n}"


@pytest.mark.parametrize(("count", "n"), [(20, 4), (20, 11), (1, 40), (1, 300)])
def test_ties_are_settled_as_lapack_settles_them(pool, rng, count, n):
    """These sums are exact, and two or three rows tie at every step."""
    lower = np.eye(n) + np.eye(n, k=-1) * rng.choice([-1, 1], (count, n, 1))
    a = np.stack([rng.permutation(matrix) for matrix in lower])
    _, lu, pivots = pool.submit("solve", a, np.ones(n), lu=True, pivots=True).result()
    for item, matrix in enumerate(a):
        expected_lu, expected_pivots = scipy.linalg.lu_factor(matrix)
        assert_same(pivots[item] - 1, expected_pivots, check_dtype=False)
        assert_same(lu[item], expected_lu)


def test_a_singular_system_in_a_split_job_is_named_or_left_as_nan(pool, rng):
    a, b = well_conditioned(rng, (4, 9000), 8, "float32"), random_array(rng, (8,))
    a[3, 8000, :, 5] = 0
    with pytest.raises(corelane.DataError, match=r"batch index \(3, 8000\) is singular"):
        pool.submit("solve", a, b).result()
    x, status = pool.submit("solve", a, b, on_singular="nan", status=True).result()
    expected, info = torch.linalg.solve_ex(torch.from_numpy(a), torch.from_numpy(b))
    assert_same(status, (info > 0).int())
    expected[3, 8000] = np.nan
    assert_close(x, expected, 1e-5)
