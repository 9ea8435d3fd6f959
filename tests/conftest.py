"""Fixtures for every Python test. Run them with `./dev pytest`."""

import functools
import json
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


@functools.cache
def build_is_portable():
    return json.loads(corelane._native.plan(1, (0, 0, 0, 0)))["back_end"] == "portable"


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_linux_back_end(feature): the portable one lacks that")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs_linux_back_end"):
        if build_is_portable():
            pytest.skip(f"the portable back end lacks {mark.args[0]}")


@pytest.fixture(scope="session")
def is_portable():
    """For a test that expects something else of the portable back end."""
    return build_is_portable()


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
