"""What a Python worker's exception, crash or hang costs, and what is left when a program ends."""

import ctypes
import os
import signal
import threading
import time

import numpy as np
import pytest
from waiting import has_ended, wait_until

import corelane

pytestmark = pytest.mark.filterwarnings("ignore::corelane.PoolWarning")


def raise_it(make):
    raise make()


def test_an_exception_has_its_own_type_its_traceback_and_its_attributes(pool, tmp_path):
    def read(path):
        return open(path)

    failed = pool.submit(read, str(tmp_path / "absent"))
    for future in failed, pool.submit("sigmoid", failed), pool.submit(abs, failed):
        error = future.exception()
        assert (type(error), error.filename) == (FileNotFoundError, str(tmp_path / "absent"))
        assert "read" in error.__notes__[0]
        assert "return open(path)" in str(error.__cause__)


def test_an_exception_that_does_not_pickle_keeps_its_type(pool):
    class OddError(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")
            self.lock = threading.Lock()

    with pytest.raises(OddError, match="raise_it: 1 and 2"):
        pool.submit(raise_it, lambda: OddError(1, 2)).result()


def test_exceptions_that_would_end_a_loop_or_a_program_do_not(pool):
    for kind in StopIteration, SystemExit, KeyboardInterrupt:
        with pytest.raises(RuntimeError, match=kind.__name__):
            pool.submit(raise_it, kind).result()


def test_a_result_that_does_not_pickle_is_an_error(pool):
    with pytest.raises(TypeError, match=r"the result of lambda.*cannot pickle"):
        pool.submit(lambda: threading.Lock()).result()


DEATHS = {
    "signal 11": lambda: ctypes.string_at(8),
    "signal 9": lambda: os.kill(os.getpid(), signal.SIGKILL),  # as for lack of memory
    "status 3": lambda: os._exit(3),
}


@pytest.mark.parametrize("how", DEATHS)
def test_a_death_is_retried_and_then_named(pool, once, how):
    def die(always):
        return DEATHS[how]() if always or once() else "alive"

    future = pool.submit(die, False)
    assert (future.result(), future.stats().attempts) == ("alive", 2)
    with pytest.raises(corelane.CrashedError, match=rf"die: its worker .*{how}.*attempts: 3"):
        pool.submit(die, True).result()
    assert pool.submit(abs, -1).result() == 1


def test_a_hang_ends_at_the_timeout_even_if_it_ignores_signals(load):
    def hang(sample):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(1000 * sample["number"])
        return sample

    def batch_after_the_hang(timeout_ms):
        with corelane.Pool(1, max_attempts=1) as pool:
            items = [{"number": 1}, {"number": 0}]
            batches = iter(load(items, [hang], timeout=timeout_ms / 1000, pool=pool))
            message = rf"item 0: step 1 \(hang\).*{timeout_ms} ms"
            with pytest.raises(corelane.JobTimeoutError, match=message):
                next(batches)
            return next(batches)

    try:
        batch = batch_after_the_hang(300)
    except corelane.JobTimeoutError:  # on a busy machine, the healthy item can take that long too
        batch = batch_after_the_hang(10_000)
    assert batch["number"] == 0


def test_a_template_that_is_killed_fails_its_jobs_and_the_pool_forks_another():
    with corelane.Pool(1) as pool:
        template = pool.submit(os.getppid).result()
        hung = pool.submit(time.sleep, 1000)
        os.kill(template, signal.SIGKILL)
        with pytest.raises(corelane.ResourceError, match="forks its Python workers ended"):
            hung.result()
        os.waitid(os.P_PID, template, os.WEXITED | os.WNOWAIT)
        assert pool.submit(os.getppid).result() != template


STUCK = """
    import os, time
    import corelane

    def hang(sample):
        os.write(1, b"%d %d %d\\n" % (os.getpid(), os.getppid(), coordinator))
        time.sleep(1000)

    loader = corelane.DataLoader(range(9), corelane.Pipeline([hang]), num_workers=3, output="numpy")
    coordinator = loader.pool.status()["pid"]
    list(loader)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl_c", "killed"])
def test_a_program_that_is_stopped_leaves_nothing(program, number):
    host = program(STUCK)
    pids = {pid for _ in range(3) for pid in host.stdout.readline().split()}
    (os.killpg if number == signal.SIGINT else os.kill)(host.pid, number)
    errors = host.communicate(timeout=20)[1]
    assert (
        errors.count("KeyboardInterrupt") == errors.count("Traceback") == (number == signal.SIGINT)
    )
    assert len(pids) == 5
    wait_until(lambda: all(map(has_ended, pids)))


def test_a_worker_keeps_the_users_descriptors_and_output_is_written_once(program):
    source = """
        import os, sys
        import corelane

        def links():
            print("from the worker")
            return [os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")]

        print("before")
        with open(sys.argv[0]) as own, corelane.Pool(1) as other, corelane.Pool(1) as pool:
            ours = {link.rpartition("/")[2] for link in links() if "socket" in link}
            its = pool.submit(links).result()
            assert own.name in its and not any(link.endswith(tuple(ours)) for link in its)
    """
    lines, errors = program(source).communicate()
    assert (sorted(lines.splitlines()), errors) == (["before", *["from the worker"] * 2], "")


def test_a_program_with_no_python_step_forks_nothing_and_imports_no_framework(program):
    source = """
        import os, sys
        import corelane

        os.register_at_fork(before=lambda: print("forked"))
        pipeline = corelane.Pipeline([{"flip": 0}])
        with corelane.DataLoader([[[1.0, 2.0]]], pipeline, output="numpy") as loader:
            list(loader)
            loaded = {"torch", "monai", "cloudpickle", "corelane._template"} & set(sys.modules)
            print(loader.pool.status()["python_workers"], loaded)
    """
    assert program(source).communicate() == ("[] set()\n", "")


def test_a_step_cannot_use_the_hosts_pool():
    with corelane.Pool(1) as own, pytest.raises(corelane.ClosedError):
        own.submit(lambda: own.submit("sigmoid", np.ones(1)).result()).result()
