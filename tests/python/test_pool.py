"""Pools and futures: results, failures, waiting and options."""

import contextlib
import json
import os
import pathlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from waiting import assert_ctrl_c_ends, wait_until

import corelane

ONE = np.ones(1, np.float32)
LARGE = 300 << 20


def slow_job(pool, **options):
    """Minutes of products, from inputs and to an output of a few megabytes."""
    steps = [{"bmm": {"inputs": ["a", "a"], "output": "a"}}] * 200
    return pool.submit(corelane.Pipeline(steps), {"a": np.eye(2000)}, **options)


@pytest.fixture
def lone():
    with corelane.Pool(workers=1, threads_per_worker=1, queue_limit=8, max_attempts=1) as pool:
        yield pool


def test_a_future_is_the_next_jobs_input(pool):
    x = pool.array(np.arange(4.0).reshape(1, 4))
    y = pool.submit("zoom", x, zoom=1.5, mode="nearest", keep_size=False)
    z = pool.submit("sigmoid", y)
    assert y.result().tolist() == [[0, 0, 1, 2, 2, 3]]
    assert np.allclose(z.result(), 1 / (1 + np.exp(-y.result())))
    assert z.result() is z.result()


def test_several_outputs_come_as_a_named_tuple_and_each_has_a_future(pool):
    solved = pool.submit("solve", [[0.0, 2], [4, 0]], [2.0, 8], lu=True, pivots=True)
    doubled = pool.submit("add", solved["lu"], solved["lu"])
    x, lu, pivots = solved.result()
    assert (x.tolist(), pivots.tolist()) == ([2, 1], [2, 2])
    assert solved.result().lu is lu
    assert doubled.result().tolist() == [[8, 0], [0, 4]]
    with pytest.raises(corelane.InvalidError, match="qr"):
        solved["qr"].result()


def test_parameters_may_be_numpy_values_tuples_and_types(pool):
    image = np.zeros((1, 4, 4), np.float32)
    for zoom in np.float32(2), np.array([2, 2]), (2, np.int8(2)):
        assert pool.submit("zoom", image, zoom=zoom, keep_size=np.False_).result().shape == (
            1,
            8,
            8,
        )
    assert pool.submit("cast", image, dtype=np.int16).result().dtype == np.int16
    with pytest.raises(corelane.InvalidError, match="zoom cannot be a set"):
        pool.submit("zoom", image, zoom={2})


def test_each_failure_has_its_class_and_names_its_cause(pool, tmp_path):
    (tmp_path / "bad.nii").write_bytes(b"no scan" * 100)
    for error, words, work in [
        (corelane.InvalidError, "sigmoid", lambda: pool.submit("sigmod", ONE).result()),
        (corelane.DataError, "singular", lambda: pool.submit("solve", [[0.0]], [1.0]).result()),
        (corelane.FileError, "absent.nii", lambda: pool.load(tmp_path / "absent.nii")),
        (corelane.FormatError, "bad.nii", lambda: pool.load(tmp_path / "bad.nii")),
        (corelane.NoMemoryError, "budget", lambda: pool.empty(2**45, np.uint8)),
    ]:
        with pytest.raises(error, match=words) as caught:
            work()
        assert isinstance(caught.value, corelane.Error)


def test_a_failure_reaches_the_jobs_that_depend_on_it(pool):
    dependant = pool.submit("sigmoid", pool.submit("solve", [[0.0]], [1.0]))
    assert isinstance(dependant.exception(), corelane.DataError)


@pytest.mark.parametrize(
    "options",
    [
        {"workers": 0},
        {"workers": 1.5},
        {"memory": "lots"},
        {"cpus": []},
        {"share": (2, 2)},
        {"cpus": 3},
        {"share": 1},
    ],
    ids=str,
)
def test_a_wrong_option_is_refused_by_name(options):
    with pytest.raises(corelane.InvalidError, match=next(iter(options))):
        corelane.Pool(**options)


def test_a_layout_that_is_cut_back_gives_a_warning():
    with pytest.warns(corelane.PoolWarning, match="1000"), corelane.Pool(workers=1000) as pool:
        assert pool.workers == len(pool.plan()["workers"]) <= os.cpu_count()


def test_a_wait_that_runs_out_leaves_the_job_to_be_cancelled(lone):
    future = slow_job(lone)
    dependant = lone.submit("sigmoid", future)
    with pytest.raises(TimeoutError):
        future.result(timeout=0.02)
    assert not future.done()
    assert future.cancel()
    assert isinstance(dependant.exception(), corelane.CancelledError)
    finished = lone.submit("add", ONE, ONE)
    assert finished.result() == 2
    assert not finished.cancel()


@pytest.mark.filterwarnings("ignore::corelane.PoolWarning")
def test_a_job_past_its_time_limit_fails(lone):
    with pytest.raises(corelane.JobTimeoutError):
        slow_job(lone, timeout=0.05).result()


def test_higher_priorities_run_first(lone):
    gate = slow_job(lone)
    wait_until(lambda: lone.status()["workers"][0]["state"] == "busy")
    large = np.eye(400)
    futures = {lone.submit("bmm", large, large, priority=rank): rank for rank in (0, 5, -3, 2)}
    gate.cancel()
    assert [futures[future] for future in lone.as_completed(futures)] == [5, 2, 0, -3]


def test_ctrl_c_ends_every_kind_of_wait(lone):
    gate = slow_job(lone)
    assert_ctrl_c_ends(gate.result)
    assert_ctrl_c_ends(lambda: list(lone.as_completed([gate])))
    with pytest.raises(corelane.BusyError):
        for _ in range(8):
            lone.submit("sigmoid", gate, block=False)
    assert_ctrl_c_ends(lambda: lone.submit("sigmoid", ONE))
    assert not gate.done()
    gate.cancel()
    assert lone.submit("add", ONE, ONE).result() == 2


@pytest.fixture
def crowded():
    """A pool that has room for LARGE only once a slow job has ended."""
    with corelane.Pool(workers=1, threads_per_worker=1, memory="512M") as pool:
        pool.submit("add", slow_job(pool), pool.empty(250 << 20, np.uint8)[:1])
        yield pool


def test_ctrl_c_ends_a_wait_for_memory(crowded):
    assert_ctrl_c_ends(lambda: crowded.empty(LARGE, np.uint8))
    assert_ctrl_c_ends(lambda: crowded.submit("flip", np.empty(LARGE, "u1")))
    assert crowded.status()["clients"][0]["finished"] == 0
    assert crowded.array([1, 2]).tolist() == [1, 2]


def test_closing_from_a_thread_ends_a_wait_for_memory(crowded):
    threading.Timer(0.1, crowded.close).start()
    with pytest.raises((corelane.CancelledError, corelane.ClosedError)):
        crowded.empty(LARGE, np.uint8)


def test_closing_from_a_signal_handler_ends_a_wait_for_memory(crowded):
    worker = pathlib.Path("/proc", str(crowded.status()["workers"][0]["pid"]))
    previous = signal.signal(signal.SIGALRM, lambda *_: crowded.close())
    try:
        with pytest.raises((corelane.CancelledError, corelane.ClosedError)):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            crowded.empty(LARGE, np.uint8)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert not worker.exists()


def test_a_full_queue_makes_submit_wait(lone):
    futures = [lone.submit("add", ONE * i, ONE) for i in range(100)]
    assert [future.result().item() for future in futures] == list(range(1, 101))


def test_map_keeps_the_order_and_reads_only_a_little_ahead(pool):
    source = iter(range(1000))
    results = pool.map("cast", source, dtype="float32")
    assert [next(results).item() for _ in range(20)] == list(range(20))
    assert next(source) <= 21 + 2 * pool.workers


def test_as_completed_gives_each_future_once_even_if_it_was_waited_for(pool):
    futures = [pool.submit("add", ONE * i, ONE) for i in range(50)]
    futures[7].result()
    assert sorted(f.result().item() for f in pool.as_completed(futures * 2)) == list(range(1, 51))


def test_threads_share_a_pool(pool):
    def total(i):
        return sum(pool.submit("add", ONE * i, ONE).result().item() for _ in range(50))

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(total, range(8))) == [50 * (i + 1) for i in range(8)]


def test_closing_wakes_a_waiting_thread_and_refuses_more_work(lone):
    with ThreadPoolExecutor(1) as threads:
        waiter = threads.submit(slow_job(lone).exception)
        lone.close()
        assert isinstance(waiter.result(10), corelane.CancelledError)
    with pytest.raises(corelane.ClosedError):
        lone.submit("sigmoid", ONE)


def test_a_pool_that_nobody_holds_ends_its_processes():
    pool = corelane.Pool(workers=1)
    pool.submit("sigmoid", ONE).result()
    worker = pathlib.Path("/proc", str(pool.status()["workers"][0]["pid"]))
    assert worker.exists()
    del pool
    assert not worker.exists()


def test_a_future_of_another_pool_is_refused(pool, lone):
    with pytest.raises(corelane.InvalidError, match="another pool"):
        pool.submit("sigmoid", lone.submit("sigmoid", ONE))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_an_error_and_leaves_the_pool_alone(lone):
    if (child := os.fork()) == 0:
        status = 1
        try:
            lone.submit("sigmoid", ONE).result(5)
        except corelane.ClosedError:
            lone.close()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert lone.submit("add", ONE, ONE).result() == 2


def descriptor_of(path):
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # the listing's own is closed
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
    raise LookupError(path)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("job_count", [1, 500])  # 500 fill the trace's buffer
def test_a_trace_whose_disk_fills_gives_one_warning_and_fails_no_job(tmp_path, job_count):
    def run():
        with corelane.Pool(workers=1, trace=tmp_path / "trace.json") as pool:
            with open("/dev/full", "wb") as full:
                os.dup2(full.fileno(), descriptor_of(tmp_path / "trace.json"), inheritable=False)
            return [
                job.result() for job in [pool.submit("add", ONE, ONE) for _ in range(job_count)]
            ]

    with pytest.warns(corelane.PoolWarning, match="trace is cut short.*No space") as caught:
        assert run() == [2] * job_count
    assert sum("trace" in str(warning.message) for warning in caught) == 1


def test_statistics_counters_and_the_trace_tell_of_each_job(tmp_path):
    with corelane.Pool(workers=1, trace=tmp_path / "trace.json") as pool:
        for _ in range(3):
            stats = pool.submit("sigmoid", np.zeros(100_000, np.float32)).stats()
        assert (stats.attempts, stats.parts, stats.worker) == (1, 1, 0)
        assert stats.output_bytes >= 400_000
        assert stats.run_seconds > 0
        assert "sigmoid" in json.dumps(pool.counters())
        assert "sigmoid" in json.dumps(pool.operations())
    events = json.loads((tmp_path / "trace.json").read_text())
    assert json.dumps(events).count('"sigmoid"') >= 3
