"""corelane.worker_init with a runtime that does not survive a fork by itself."""

import subprocess
import sys


def test_a_forked_worker_can_use_gnu_openmp_after_its_parent_has():
    script = """
import ctypes, os, signal, corelane
openmp = ctypes.CDLL("libgomp.so.1")
def run_two_threads():
    openmp.GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
corelane.worker_init(2)
run_two_threads()
if os.fork() == 0:
    signal.alarm(10)
    run_two_threads()
    os._exit(0)
assert os.wait()[1] == 0
run_two_threads()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
