import faulthandler
import os
import subprocess
import sys
import textwrap

import pytest

import corelane


@pytest.fixture(scope="module", autouse=True)
def quiet_crashes():
    """Workers would inherit pytest's handler, which prints each crash."""
    was_enabled = faulthandler.is_enabled()
    faulthandler.disable()
    yield
    if was_enabled:
        faulthandler.enable(sys.__stderr__)


@pytest.fixture(scope="module")
def pool():
    """Not the session's, whose Python workers may have been forked before `quiet_crashes`."""
    with corelane.Pool(workers=min(2, len(os.sched_getaffinity(0))), threads_per_worker=1) as pool:
        yield pool


@pytest.fixture
def load(load):
    """Takes steps in place of a pipeline."""

    def make(items, steps, *args, plain=(), **options):
        return load(items, corelane.Pipeline(steps, plain=plain), *args, **options)

    return make


@pytest.fixture
def once(tmp_path):
    """A function that is true only the first time that any process calls it."""
    mark = str(tmp_path / "once")

    def is_first():
        try:
            os.mkdir(mark)
        except FileExistsError:
            return False
        return True

    return is_first


@pytest.fixture
def program(tmp_path):
    """Starts a Python program in a session of its own."""
    started = []

    def start(source, *args, **variables):
        path = tmp_path / "program.py"
        path.write_text(textwrap.dedent(source))
        process = subprocess.Popen(
            [sys.executable, path, *args],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env=os.environ | variables,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()
