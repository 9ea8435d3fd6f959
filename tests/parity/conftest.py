"""Parity tests compare corelane with live MONAI, PyTorch and NumPy.

The fixtures (pool, wide_pool, data, build, rng) are in ../conftest.py, the helpers in compare.py.
"""

import pytest
import torch

pytest.register_assert_rewrite("batches", "compare")

# The peers' idle OpenMP threads spin, on the cores that the pool's workers are pinned to.
torch.set_num_threads(1)


@pytest.fixture
def two_torch_threads():
    """For a test of the host's threads, which would prove nothing with one."""
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)
