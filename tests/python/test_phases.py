"""One job with a survey, or one large solve, on a pool of narrow workers."""

import json
import os
import signal
import time

import numpy as np
import pytest

import corelane

CHAIN = corelane.Pipeline([{"gaussian_smooth": 2}, "normalize_intensity"])


@pytest.fixture(scope="module")
def narrow():
    with corelane.Pool(2, 1, oversubscribe=True) as pool:
        yield pool


def test_a_chain_with_a_survey_uses_every_worker_and_gives_one_workers_bytes(tmp_path):
    volume = np.random.default_rng(0).random((1, 128, 128, 128), np.float32)
    with corelane.Pool(1, 1) as pool:
        expected = pool.submit(CHAIN, volume).result()
    with corelane.Pool(2, 1, oversubscribe=True, trace=tmp_path / "trace.json") as pool:
        shared = pool.array(volume)
        future = pool.submit(CHAIN, shared)
        assert np.array_equal(future.result(), expected) and future.stats().parts == 2
        assert pool.status()["memory"]["tensor_bytes"] == 2 * volume.nbytes  # the state has gone
        assert all(step["seconds"] > 0 for step in pool.counters()["steps"])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [(e["args"]["phase"], e["args"]["part"]) for e in events if e["ph"] == "X"]
    assert slices == [(phase, part) for phase in range(3) for part in range(2)]


@pytest.mark.parametrize("columns", [1, 130])
def test_a_large_solve_uses_every_worker_and_agrees_with_numpy(narrow, columns):
    rng = np.random.default_rng(columns)
    a, b = rng.standard_normal((1000, 1000)), rng.standard_normal((1000, columns))
    future = narrow.submit("solve", a.T, b)
    assert np.allclose(future.result(), np.linalg.solve(a.T, b), rtol=0, atol=1e-8)
    assert future.stats().parts == 2


def test_a_worker_that_dies_in_a_later_phase_starts_the_job_again(narrow):
    rng = np.random.default_rng(0)
    a, x = narrow.array(rng.standard_normal((2000, 2000))), rng.standard_normal(2000)
    b = a @ x
    for _ in range(20):  # the job may end before the signal comes
        before = narrow.status()["workers"][1]["busy_seconds"]
        future = narrow.submit("solve", a, b)
        while (worker := narrow.status()["workers"][1])["busy_seconds"] < before + 0.02:
            if future.done():
                break
            time.sleep(0.001)
        os.kill(worker["pid"], signal.SIGKILL)
        with pytest.warns(corelane.PoolWarning, match="signal 9"):
            while narrow.status()["workers"][1]["restarts"] == worker["restarts"]:
                time.sleep(0.001)
            assert np.allclose(future.result(), x, rtol=0, atol=1e-7)
        if future.stats().attempts == 2:
            return
    pytest.fail("no signal reached a running job")
