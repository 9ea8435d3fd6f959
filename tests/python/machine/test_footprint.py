"""What a whole program takes: its address space, its own memory, and its part of a server's."""

import time

import numpy as np

import corelane

MIB = 1 << 20


def test_an_array_that_grows_from_300_to_410_mib_fits_in_4_gib_of_address_space(python):
    script = """
import numpy as np, corelane
with corelane.Pool(1, memory="1G") as pool:
    for mib in range(300, 411):
        array = pool.empty(mib << 20, np.uint8)
        array[-1] = 3
        assert pool.submit("add", array[-1:], array[-1:]).result() == 6
    maps = [line.split()[0].split("-") for line in open("/proc/self/maps") if " rw-s " in line]
    print(sum(int(high, 16) - int(low, 16) for low, high in maps) >> 20)
"""
    assert 410 <= int(python(script, ulimit="-v 4194304")) <= 2048


def test_a_cache_leaves_address_space_to_a_program_whose_budget_is_too_large(python):
    script = """
import numpy as np, pytest, corelane
with pytest.warns(corelane.PoolWarning, match="ulimit -v"):
    pool = corelane.Pool(1, memory="8G")
items = [np.full((1, 1, 1, 1), i, np.float32) for i in range(130)]
steps = [{"spatial_pad": {"spatial_size": 128, "mode": "edge"}}, {"rand_spatial_crop": 32}]
options = {"cache": "memory", "output": "numpy"}
loader = corelane.DataLoader(items, corelane.Pipeline(steps), pool=pool, **options)
assert [batch["image"].mean() for batch in loader] == list(range(130))
np.empty(200 << 20, np.uint8)
print(loader.stats()["cache"]["bytes"] >> 20)
"""
    assert int(python(script, ulimit="-v 1048576")) == 256


def test_a_deep_prefetch_of_small_items_stays_near_the_budget(python):
    script = """
import numpy as np, corelane

def peak_kib(pid):
    return int(open(f"/proc/{pid}/status").read().split("VmHWM:")[1].split()[0])

items = [{"image": np.full((1, 8, 8), i, np.float32), "label": i} for i in range(2048)]
pipeline = corelane.Pipeline([{"rand_flip": 0.5}])
with corelane.Pool(1, memory="128M") as pool:
    pids = ["self", pool.status()["pid"]]
    before = sum(map(peak_kib, pids))
    loader = corelane.DataLoader(
        items, pipeline, 256, pool=pool, prefetch_batches=1024, output="numpy"
    )
    assert sum(len(batch["label"]) for _ in range(3) for batch in loader) == 3 * 2048
    print((sum(map(peak_kib, pids)) - before) >> 10)
"""
    # Work ahead may take a quarter of the budget.
    assert int(python(script)) <= 2 * 32


def test_the_cache_of_an_idle_program_gives_way_to_another_on_the_same_server(command, tmp_path):
    socket = tmp_path / "socket"
    server = command.start("serve", "--socket", socket, "--memory", "64M", "--workers", 1)
    while not socket.exists():
        assert server.poll() is None
        time.sleep(0.01)
    items = [np.full((1, 1, 1, 1), i, np.float32) for i in range(20)]
    steps = [{"spatial_pad": {"spatial_size": 64, "mode": "edge"}}, {"rand_spatial_crop": 4}]
    options = {"cache": "memory", "output": "numpy"}
    with (
        corelane.Pool(socket=socket) as ours,
        corelane.Pool(socket=socket) as theirs,
        corelane.DataLoader(items, corelane.Pipeline(steps), pool=ours, **options) as loader,
    ):
        for size, cached_mib in [(1, 20), (42 * MIB, 8), (1, 20)]:
            for _ in range(2):
                assert [batch["image"].mean() for batch in loader] == list(range(20))
            # A guest may have three quarters of what the others leave.
            theirs.empty(size, np.uint8)
            theirs.status()
            assert loader.stats()["cache"]["bytes"] == cached_mib * MIB
