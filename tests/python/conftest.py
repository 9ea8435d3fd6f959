import contextlib

import pytest

import corelane


@pytest.fixture
def load(pool):
    """Makes a loader of NumPy batches, by default on `pool`, which closes when the test ends."""
    with contextlib.ExitStack() as stack:

        def make(*args, **options):
            options = {"pool": pool, "output": "numpy", **options}
            return stack.enter_context(corelane.DataLoader(*args, **options))

        yield make
