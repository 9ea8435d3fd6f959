"""Functions as jobs in a graph: pool.submit(function, ...)."""

import json
import os
import random
import threading
import time

import numpy as np
import pytest

import corelane


def test_a_function_runs_between_kernels_in_another_process(pool, rng):
    x = rng.normal(size=(1, 40, 50, 60)).astype(np.float32)
    scaled = pool.submit(lambda a, by: a * by, pool.submit("flip", x, spatial_axis=0), by=3)
    np.testing.assert_array_equal(pool.submit("flip", scaled, spatial_axis=0).result(), x * 3)
    assert pool.submit(os.getpid).result() != os.getpid()


@pytest.mark.parametrize(
    "value",
    [None, 3, 2.5, True, 2**80, "text", b"\0", [1, "a"], (1, 2), {"a": 1, 2: None}, {}, {1, 2}],
    ids=repr,
)
def test_a_value_comes_back_as_it_went(pool, value):
    once = pool.submit(lambda x: x, value)
    for result in once.result(), pool.submit(lambda x: x, once).result():
        assert result == value
        assert type(result) is type(value)


def test_arrays_of_any_layout_and_type_come_back_equal(pool, rng):
    big = rng.normal(size=(300, 301))
    arrays = [big, big.T, big[::-2, 5:], big.astype(">f4"), big * 1j, big[:0], np.array(["a", "b"])]
    for given, got in zip(arrays, pool.submit(lambda *a: a, *arrays).result(), strict=True):
        np.testing.assert_array_equal(got, given, strict=True)
    for given in arrays:
        np.testing.assert_array_equal(pool.submit(lambda a: a, given).result(), given)


def test_a_dicts_arrays_are_outputs_by_name(pool):
    made = pool.submit(lambda: {"name": "s1", "x": np.zeros((2, 3), np.float32)})
    assert pool.submit("sigmoid", made["x"]).result().tolist() == [[0.5] * 3] * 2
    assert pool.submit(str.upper, made["name"]).result() == "S1"
    with pytest.raises(corelane.InvalidError, match="did not return an array"):
        pool.submit("sigmoid", pool.submit(lambda: "text")).result()


def test_a_file_is_read_for_it_and_keeps_its_affine(pool, tmp_path):
    affine = np.diag([2.0, 3, 4, 1])
    pool.save(np.ones((1, 4, 5, 6), np.float32), tmp_path / "a.nii", affine=affine)
    result = pool.submit(lambda x: x + 1, corelane.File(tmp_path / "a.nii")).result()
    np.testing.assert_array_equal(result.affine, affine)
    assert (result == 2).all()


@pytest.mark.parametrize("count", [10, 100_000, 3_000_000])
def test_a_change_in_place_reaches_neither_the_caller_nor_a_retry(pool, once, count):
    def add_one(x):
        x += 1
        if once():
            os.abort()
        return x

    shared = pool.array(np.zeros(count, np.float32))
    with pytest.warns(corelane.PoolWarning, match="signal 6"):
        assert (pool.submit(add_one, shared).result() == 1).all()
    assert not shared.any()


def test_an_input_that_a_worker_keeps_does_not_change_with_its_block():
    kept = []

    def keep(x, lock=threading.Lock()):  # noqa: B008
        kept.append(x)
        return [float(each.mean()) for each in kept]

    with corelane.Pool(1) as pool:
        for value in range(3):
            means = pool.submit(keep, pool.array(np.full(2_000_000, value, np.float32))).result()
    assert means == [0, 1, 2]


def test_a_callable_travels_as_it_is_at_its_submit(pool):
    class Scale:
        def __call__(self, x):
            return x * self.by

    scale, futures = Scale(), []
    for scale.by in range(3):
        futures.append(pool.submit(scale, 5))
    assert [future.result() for future in futures] == [0, 5, 10]


def test_only_the_first_callable_need_not_pickle():
    lock = threading.Lock()
    with corelane.Pool(1) as pool:
        assert pool.submit(lambda: lock.locked()).result() is False
        with pytest.raises(corelane.InvalidError, match=r"cannot send lambda at .*lock"):
            pool.submit(lambda: not lock.locked())
        assert list(pool.map(abs, [-1, 2, -3])) == [1, 2, 3]


def test_draws_come_from_the_seed_the_epoch_and_the_sample(pool):
    def draw():
        return random.random(), np.random.rand()

    options = {}, {"seed": 1}, {"epoch": 1}, {"sample_index": 1}
    draws = [pool.submit(draw, **each).result() for each in options]
    assert draws == [pool.submit(draw, **each).result() for each in options]
    assert len({number for pair in draws for number in pair}) == 8


def test_a_result_waits_in_its_worker_for_memory_and_is_not_made_twice(tmp_path):
    def make():
        with open(tmp_path / "calls", "a") as file:
            file.write("x")
        return np.ones(20 << 20, np.uint8)

    with corelane.Pool(1, memory="32M") as pool:
        pool.submit(int).result()  # a fork would keep `held`
        held = pool.empty(20 << 20, np.uint8)
        future = pool.submit(make)
        while not pool.status()["clients"][0]["waiting_for_memory"]:
            assert not future.done()
        del held
        assert future.result().all()
        with pytest.raises(corelane.NoMemoryError, match="the result of lambda"):
            pool.submit(lambda: np.ones(40 << 20, np.uint8)).result()
    assert (tmp_path / "calls").read_text() == "x"


def test_the_trace_and_the_counters_name_each_python_step(tmp_path):
    def mine(sample):
        time.sleep(0.1)
        return sample

    with corelane.Pool(1, trace=tmp_path / "trace.json") as pool:
        pool.submit(corelane.Pipeline([{"flip": 0}, mine]), np.zeros((1, 4, 4))).result()
        steps = {step["name"]: step for step in pool.counters()["steps"]}
        assert pool.counters()["worth_replacing"] == "mine"
    assert (steps["mine"]["calls"], steps["mine"]["python"], steps["flip"]["python"]) == (1, 1, 0)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert events[-1]["args"] == {"step": "mine"}
    tracks = {e["tid"]: e["args"]["name"] for e in events if e.get("name") == "thread_name"}
    (event,) = (e for e in events if e["ph"] == "X" and "mine" in json.dumps(e["args"]))
    assert tracks[event["tid"]] == "lane 0, Python worker 0"
