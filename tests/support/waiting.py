"""Waits on other processes. Their limits only end a test that would hang."""

import os
import pathlib
import signal
import threading
import time

import pytest

LIMIT_SECONDS = 60


def wait_until(condition):
    deadline = time.monotonic() + LIMIT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def has_ended(pid):
    """A zombie has ended too."""
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def assert_ctrl_c_ends(wait):
    """The key is pressed by a thread, which can only run if the wait releases the GIL."""
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            wait()
    finally:
        timer.cancel()
