"""A forked child keeps the values of the arrays and batches that it was forked with."""

import contextlib
import multiprocessing
import os
import subprocess

import numpy as np
import pytest

import corelane

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

MIB = 1 << 20


@pytest.fixture
def own():
    with corelane.Pool(1, memory="64M") as pool:
        yield pool


@contextlib.contextmanager
def child_checking(check, first=lambda: None):
    """Forks. The child runs `first`, and then `check` once the parent leaves the block."""
    ours, its = multiprocessing.Pipe()
    if (child := os.fork()) == 0:
        try:
            first()
            its.send(None)
            its.recv()
            its.send(bool(check()))
        finally:
            os._exit(0)
    del check
    its.close()
    ours.recv()
    try:
        yield child
    finally:
        ours.send(None)
        has_passed = ours.recv()
        os.waitpid(child, 0)
    assert has_passed


def held_mib(pool):
    return pool.status()["memory"]["tensor_bytes"] / MIB


def overwrite_free_memory(pool):
    for array in [pool.empty(MIB, np.uint8) for _ in range(16)]:
        array[:] = 255


def numbered(pool, **options):
    items = [np.full((1, 64, 64, 16), i, np.float32) for i in range(16)]
    return corelane.DataLoader(items, batch_size=2, pool=pool, output="numpy", **options)


def test_a_batch_keeps_its_values_in_a_child_after_the_parent_drops_it(own):
    with numbered(own) as loader:
        batches = iter(loader)
        next(batches)
        kept = [next(batches)]
        with child_checking(lambda: np.unique(kept[0]["image"]).tolist() == [2, 3]):
            kept.clear()
            for _ in batches:
                pass


@pytest.mark.parametrize(
    "make",
    [
        lambda pool: pool.array(np.full(MIB, 6, np.uint8)),
        lambda pool: pool.array(np.full(MIB, 6, np.uint8))[5::7],
        lambda pool: memoryview(pool.array(np.full(MIB, 6, np.uint8))),
        lambda pool: pool.submit("add", np.full(MIB, 2, "u1"), np.full(MIB, 4, "u1")).result(),
    ],
    ids=["array", "slice", "memoryview", "result"],
)
def test_an_array_is_held_until_the_child_exits(own, make):
    kept = [make(own)]
    with child_checking(lambda: (np.asarray(kept[0]) == 6).all()):
        kept.clear()
        overwrite_free_memory(own)
        assert held_mib(own) == 1
    assert held_mib(own) == 0


def test_an_array_outlives_the_parents_pool(own):
    kept = [own.array(np.full(MIB, 6, np.uint8))]
    with child_checking(lambda: (kept[0] == 6).all()):
        kept.clear()
        own.close()


def test_an_array_is_held_for_a_daemon_that_left_its_parent_and_closed_descriptors(own):
    def daemonize():
        if os.fork() != 0:
            os._exit(0)
        for name in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                if int(name) > 2 and "socket" not in os.readlink(f"/proc/self/fd/{name}"):
                    os.close(int(name))

    kept = [own.array(np.full(MIB, 6, np.uint8))]
    with child_checking(lambda: (kept[0] == 6).all(), daemonize) as child:
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        kept.clear()
        overwrite_free_memory(own)


def test_a_child_that_calls_exec_holds_nothing(own, is_portable):
    kept = own.empty(MIB, np.uint8)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["cat"], preexec_fn=lambda: None, **pipes) as child:
        child.stdin.write(b"x")
        assert child.stdout.read(1) == b"x"
        del kept
        assert held_mib(own) == (1 if is_portable else 0)  # it is found gone only when it ends
    assert held_mib(own) == 0


def test_caches_work_ahead_and_later_arrays_are_not_held(own):
    loader = numbered(own, cache="memory")
    for _ in loader:
        pass
    del _
    with child_checking(lambda: True):
        loader.close()
        for _ in range(3):
            own.empty(60 * MIB, np.uint8)
        assert held_mib(own) == 0


def test_a_job_gets_the_memory_of_a_child_that_has_exited(own):
    kept = [own.empty(40 * MIB, np.uint8)]
    with child_checking(lambda: True):
        kept.clear()
        with pytest.raises(corelane.NoMemoryError, match="forked children, so let those exit"):
            own.empty(40 * MIB, np.uint8)
        job = own.submit("spatial_pad", np.ones((1, 1), np.uint8), spatial_size=40 * MIB)
    assert job.result().sum() == 1
    with pytest.raises(corelane.NoMemoryError, match=r"raise the budget$"):
        own.empty(40 * MIB, np.uint8)


def test_forks_leave_no_descriptors_behind(own):
    counts = []
    for _ in range(20):
        with child_checking(lambda: True):
            counts.append(len(os.listdir("/proc/self/fd")))
    assert counts[-1] <= counts[0]
