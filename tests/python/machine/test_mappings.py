"""Shared memory that a process cannot map, or receive, fails only the job that needs it."""

PRELUDE = """
import os, resource, numpy as np, pytest, corelane
MIB = 1 << 20
pool = corelane.Pool(1, memory="4G")
worker = pool.status()["workers"][0]["pid"]

def leave(pid, room):
    mapped = int(open(f"/proc/{pid}/statm").read().split()[0]) * resource.getpagesize()
    resource.prlimit(pid, resource.RLIMIT_AS, (mapped + room, resource.RLIM_INFINITY))

def doubles(count):
    ones = pool.array(np.ones(count, np.float32))
    sums = pool.submit("add", ones, pool.submit("add", ones, ones), out=pool.empty(count))
    return (sums.result() == 3).all()
"""


def test_a_host_that_is_short_of_address_space_loses_only_the_array_that_does_not_fit(python):
    script = """
leave(os.getpid(), 64 * MIB)
kept = pool.array(np.arange(5000))
with pytest.raises(corelane.NoMemoryError, match="cannot map 100 MiB .* `ulimit -v`"):
    pool.empty(100 * MIB, np.uint8)
for _ in range(20):  # 240 MiB in all, so the mappings must be given back
    assert doubles(MIB)
pool.close()
assert (kept == np.arange(5000)).all()
"""
    python(PRELUDE + script)


def test_a_worker_that_is_short_of_address_space_fails_one_job_and_stays(python):
    script = """
leave(worker, 64 * MIB)
with pytest.raises(corelane.NoMemoryError, match="cannot map 100 MiB .* `ulimit -v`"):
    pool.submit("sigmoid", pool.empty(25 * MIB)).result()
for _ in range(20):
    assert doubles(MIB)
assert pool.status()["workers"][0]["pid"] == worker
"""
    python(PRELUDE + script)


def test_a_host_that_was_out_of_descriptors_gets_its_memory_once_it_has_one(python):
    script = """
pool.submit("sigmoid", 1.0).result()
usual = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (3, usual[1]))
try:
    with pytest.raises(corelane.NoMemoryError, match="no descriptor was free"):
        pool.empty(MIB)
finally:
    resource.setrlimit(resource.RLIMIT_NOFILE, usual)
pool.status()
assert doubles(MIB)
"""
    python(PRELUDE + script)
