"""Fixtures for every Python test. Run them with `./dev pytest`."""

import os
import pathlib
import signal
import zlib

import numpy as np
import pytest

import corelane

ROOT = pathlib.Path(__file__).resolve().parent.parent

# A shell's background jobs start with Ctrl-C ignored, and tests that press it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def pool():
    """One single-threaded worker a core (up to two), so large jobs are split."""
    with corelane.Pool(workers=min(2, len(os.sched_getaffinity(0))), threads_per_worker=1) as pool:
        yield pool


@pytest.fixture(scope="session")
def wide_pool():
    """One worker with three threads, however many cores there are."""
    with corelane.Pool(workers=1, threads_per_worker=3, oversubscribe=True) as pool:
        yield pool


@pytest.fixture(scope="session")
def data():
    """The folder of real scans, photos and arrays. A test that asks for it skips without it."""
    folder = pathlib.Path(os.environ.get("CORELANE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no sample data in {folder}")
    return folder


@pytest.fixture(scope="session")
def build():
    """The build folder that the package was imported from."""
    return pathlib.Path(corelane.__file__).resolve().parents[2]


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, and by CORELANE_TEST_SEED for a wider search."""
    seed = int(os.environ.get("CORELANE_TEST_SEED", "0"))
    return np.random.default_rng([seed, zlib.crc32(request.node.name.encode())])
