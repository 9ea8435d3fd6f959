"""Jobs on the same data run in the order of their submits."""

import time

import numpy as np
import pytest

import corelane

N = 192


def whole_numbers(*shape):
    return np.random.default_rng(0).integers(-4, 5, shape).astype(np.float64)


def test_a_reader_sees_a_product_that_was_not_waited_for(pool):
    a, c = pool.array(whole_numbers(N, N)), pool.empty((N, N), np.float64)
    for _ in range(10):
        c[...] = 0
        pool.submit("bmm", a, a, out=c)
        assert np.array_equal(pool.submit("add", c, c).result(), 2 * a @ a)


def test_a_reader_comes_after_four_writers_of_tiles_and_before_the_next_write(pool):
    a, c = pool.array(whole_numbers(N, N)), pool.empty((N, N), np.float64)
    halves = slice(N // 2), slice(N // 2, N)
    for _ in range(10):
        for rows in halves:
            for columns in halves:
                pool.submit("bmm", a[rows], a[:, columns], out=c[rows, columns])
        square = pool.submit("bmm", c, c)
        pool.submit("subtract", a, a, out=c, priority=1).result()
        assert np.array_equal(square.result(), a @ a @ a @ a)
        assert not c.any()


def test_a_job_may_write_one_tile_of_a_tensor_from_two_others(pool):
    before = whole_numbers(8, 8)
    c = pool.array(before)
    tile = pool.submit("add", c[:4, :4], c[4:, :4], out=c[3::-1, 4:]).result()
    assert np.array_equal(tile, before[:4, :4] + before[4:, :4])
    assert np.array_equal(c[3::-1, 4:], tile) and np.shares_memory(tile, c)
    with pytest.raises(corelane.InvalidError, match="overlaps"):
        pool.submit("add", c[:4, :4], c[4:, :4], out=c[:4, 3:7]).result()


def test_an_empty_tile_can_be_a_destination(pool):
    a, c = whole_numbers(4, 3), pool.array(np.ones((4, 3)))
    for empty in c[4:], c[:0], pool.empty((0, 3), np.float64):
        assert pool.submit("abs", a[4:], out=empty).result().shape == (0, 3)
        assert pool.submit("sum", pool.submit("abs", a[4:], out=empty)).result() == 0
        with pytest.raises(corelane.InvalidError, match="its destination is"):
            pool.submit("abs", a, out=empty).result()
    assert (c == 1).all()


def test_a_python_function_reads_in_its_turn(pool):
    a, c = pool.array(whole_numbers(N, N)), pool.array(np.zeros((N, N)))
    pool.submit(np.sum, 1).result()
    pool.submit("bmm", a, a, out=c)
    total = pool.submit(np.sum, c)
    pool.submit("subtract", a, a, out=c)
    assert total.result() == (a @ a).sum()


@pytest.mark.parametrize("count", [1, 130])
def test_a_python_function_reads_small_arrays_in_its_turn_too(pool, count):
    c = pool.array(np.zeros((count, 2)))
    late = pool.submit(lambda: time.sleep(0.1) or np.full((count, 2), -3.0))
    pool.submit("abs", late, out=c)
    total = pool.submit(np.sum, list(c))
    pool.submit("subtract", late, late, out=c)
    assert total.result() == 6 * count


def test_a_file_is_read_after_it_is_written_under_any_spelling(pool, tmp_path):
    a = whole_numbers(N, N)
    (tmp_path / "sub").mkdir()
    pool.submit("bmm", a, a, out=tmp_path / "c.npy")
    first = pool.submit("add", f"{tmp_path}/sub/..//./c.npy", a)
    pool.submit("add", a, a, out=tmp_path / "c.npy", priority=1)
    assert np.array_equal(pool.load(tmp_path / "c.npy"), 2 * a)
    assert np.array_equal(first.result(), a @ a + a)


def test_only_a_failure_that_was_told_stops_failing_readers(pool):
    x = pool.array([1.0])
    writer = pool.submit("solve", [[0.0]], [1.0], out=x)
    assert list(pool.as_completed([writer])) == [writer] and writer.done()
    with pytest.raises(corelane.DataError, match=r"an input failed: .*singular"):
        pool.submit("add", x, x).result()
    assert pool.submit("add", x, x).exception() is None
