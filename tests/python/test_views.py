"""Views of futures, against NumPy's of the array."""

import contextlib
import math
import operator

import numpy as np
import pytest

import corelane

COPY = corelane.Pipeline()


@contextlib.contextmanager
def pending(pool, values):
    """A future of `values` that cannot end inside the block: it is behind a job with no memory."""
    shared = pool.array(values)
    ballast = pool.empty(7 << 20, np.uint8)
    blocker = pool.submit("add", np.zeros((1500, 1), np.uint8), np.zeros(1000, np.uint8))
    pool.submit("multiply", shared.copy(), blocker[0, 0], out=shared)
    pool.submit(COPY, values, out=shared)
    future = pool.submit(COPY, shared)
    del blocker
    yield future
    assert not future.done()
    del ballast


@pytest.fixture(scope="module")
def small_pool():
    with corelane.Pool(workers=1, threads_per_worker=1, memory="8MiB") as pool:
        yield pool


def draw_index(rng, shape):
    def end(n):
        return None if rng.random() < 0.5 else int(rng.integers(-n - 2, n + 3))

    items = [
        int(rng.integers(-n, n))
        if n and rng.random() < 0.2
        else slice(end(n), end(n), [None, 1, 2, -1, -3, 100][rng.integers(6)])
        if rng.random() < 0.5
        else slice(None)
        for n in shape
    ]
    first, last = np.sort(rng.integers(0, len(items) + 1, 2))
    items[first:last] = [...]
    if len(shape) < 6 and rng.random() < 0.3:
        items.insert(rng.integers(len(items) + 1), None)
    return operator.itemgetter(tuple(items))


def draw_shape(rng, count):
    shape = []
    for _ in range(rng.integers(4)):
        shape.append(math.gcd(count, int(rng.integers(1, 13))))
        count //= shape[-1]
    return operator.methodcaller("reshape", rng.permutation([*shape, -1]).tolist())


def draw_change(rng, array):
    kind = rng.integers(6)
    if kind == 0:
        return operator.methodcaller("transpose", *(rng.permutation(array.ndim) - array.ndim))
    if kind == 1 and array.ndim:
        return operator.methodcaller("swapaxes", -1, int(rng.integers(array.ndim)))
    if kind == 2:
        return operator.attrgetter("T")
    return draw_shape(rng, array.size) if kind == 3 else draw_index(rng, array.shape)


@pytest.mark.parametrize("shape", [(4, 3, 6), (2, 12, 10, 6)], ids=["inline", "shared"])
def test_random_views_match_numpy_before_and_after_the_result_exists(small_pool, shape):
    rng = np.random.default_rng(0)
    values = np.arange(math.prod(shape), dtype=np.float32).reshape(shape)
    cases = []
    with pending(small_pool, values) as future:
        for _ in range(300):
            view, expected, is_copy = future, values, False
            for _ in range(3):
                change = draw_change(rng, expected)
                view, expected = change(view), change(expected)
                is_copy |= expected.size > 0 and not np.may_share_memory(expected, values)
            cases.append((view, small_pool.submit(COPY, view), None if is_copy else expected))
    assert 10 < sum(expected is None for _, _, expected in cases) < 100
    for view, copy, expected in cases:
        for result in view.result, copy.result, lambda: small_pool.submit(COPY, view).result():  # noqa: B023
            if expected is None:
                with pytest.raises(corelane.InvalidError, match="without a copy"):
                    result()
            else:
                assert result().shape == expected.shape and np.array_equal(result(), expected)


def test_the_affine_follows_a_crop_a_flip_and_a_turn(small_pool):
    affine = np.array([[0, 2.0, 0, 5], [3, 0, 0, 6], [0, 0, 4, 7], [0, 0, 0, 1]])
    image = small_pool.array(np.zeros((2, 5, 6, 7), np.float32), affine=affine, label=True)
    with pending(small_pool, image) as future:
        view = future[1:, 2:, ::-2].swapaxes(1, 3)
        moved, flat = small_pool.submit(COPY, view), small_pool.submit(COPY, future[0])
    to_image = np.array([[0, 0, 1, 2], [0, -2, 0, 5], [1, 0, 0, 0], [0, 0, 0, 1]])
    for result in moved.result(), view.result():
        assert np.array_equal(result.affine, affine @ to_image) and result.label
    assert flat.result().affine is None


def test_a_view_of_a_named_output_feeds_a_function(pool):
    solved = pool.submit("solve", [[0.0, 2], [4, 1]], [2.0, 8], lu=True)
    assert pool.submit(np.ndarray.tolist, solved["lu"].T[1]).result() == [1, 2]
    assert (
        pool.submit("add", pool.submit(np.arange, 6).reshape(2, 3)[1, ::2], 1).result().sum() == 10
    )


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda f: f[2], "index 2"),
        (lambda f: f[:, ..., :, :], "no axis 2"),
        (lambda f: f.reshape(4, -1), "shape"),
        (lambda f: f.transpose(0, 0), "axis"),
        (lambda f: f[::0], "step"),
        (lambda f: f[[0, 1]], "whole numbers"),
        (lambda f: f[True], "whole numbers"),
        (lambda f: f[0]["x"], "name the output first"),
        (list, "unpacked"),
    ],
)
def test_a_wrong_view_is_an_error_that_says_why(pool, change, words):
    future = pool.submit(COPY, np.zeros((2, 3)))
    with pytest.raises(corelane.InvalidError, match=words):
        pool.submit(COPY, change(future)).result()
    with pytest.raises(corelane.InvalidError, match=words):
        change(future).result()
