"""Under `ulimit -v` and `ulimit -d`, what fits runs, and the rest gets a clear error."""

import re

import numpy as np
import pytest


def test_the_whole_default_budget_can_be_used_under_an_address_limit(python):
    script = """
import numpy as np, corelane
with corelane.Pool(1) as pool:
    memory = pool.plan()["memory"]
    assert memory["limited_by"] == "ulimit" and memory["bytes"] > 500 << 20, memory
    arrays = [pool.empty(memory["bytes"] // 10 - 4096, np.uint8) for _ in range(10)]
    for array in arrays:
        array[-1] = 1
        assert pool.submit("add", array[-5000:], array[-5000:]).result()[-1] == 2
"""
    python(script, ulimit="-v 2097152")


def test_a_memory_cache_stops_growing_under_an_address_limit(python):
    # 160 items of 16 MiB each are more than the limit itself.
    script = """
import numpy as np, corelane
steps = [{"spatial_pad": {"spatial_size": [64, 256, 256]}}, {"rand_spatial_crop": {"roi_size": 2}}]
items = [np.full((1, 1, 1, 1), i, np.float32) for i in range(160)]
options = {"cache": "memory", "output": "numpy"}
with corelane.DataLoader(items, corelane.Pipeline(steps), **options) as loader:
    assert len(list(loader)) == len(list(loader)) == 160
    cache = loader.stats()["cache"]
assert cache["is_full"] and cache["hits"] >= 8 and cache["bytes"] < 1 << 30, cache
"""
    python(script, ulimit="-v 2097152")


@pytest.fixture
def product(tmp_path):
    """The words of a command that needs BLAS. Its result is full of 300s."""
    np.save(tmp_path / "a.npy", np.ones((300, 300), np.float32))
    return "bmm", tmp_path / "a.npy", tmp_path / "a.npy", "-o", tmp_path / "c.npy"


# With AVX-512, a large product would go to our own kernel.
THROUGH_BLAS = {"CORELANE_ISA": "baseline"}


def test_a_data_limit_too_low_for_a_worker_is_named_and_its_advice_works(command, product):
    command(*product, ulimit="-d 102400", status=1)
    assert "`ulimit -d` allows 100 MiB" in command.messages
    command(*product, ulimit=re.search(r"`ulimit (-d \d+)`", command.messages)[1])


def test_with_a_budget_a_low_data_limit_refuses_only_what_needs_blas(command, product, tmp_path):
    command("sigmoid", product[1], "-o", tmp_path / "s.npy", "--memory", "32M", ulimit="-d 102400")
    np.testing.assert_allclose(np.load(tmp_path / "s.npy"), 1 / (1 + np.exp(-1)), rtol=1e-6)
    command(*product, "--memory", "32M", ulimit="-d 102400", env=THROUGH_BLAS, status=1)
    assert "more than `ulimit -d` (100 MiB) leaves" in command.messages


@pytest.mark.parametrize("ulimit", ["-d 204800", "-v 307200"])
def test_room_for_one_blas_buffer_is_enough_for_one_thread(command, product, ulimit):
    command(*product, "--cores", 1, ulimit=ulimit, env=THROUGH_BLAS)
    assert (np.load(product[-1]) == 300).all()


def test_buffers_that_fitted_once_serve_every_later_product(python):
    script = """
import numpy as np, corelane
ones = np.ones((600, 600), np.float32)
with corelane.Pool(1, 2, oversubscribe=True) as pool:
    for _ in range(3):
        assert (pool.submit("bmm", ones, ones).result() == 600).all()
"""
    python(script, ulimit="-d 358400", env=THROUGH_BLAS)
