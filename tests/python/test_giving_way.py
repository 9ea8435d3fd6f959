"""Caches and work done ahead give their memory to whatever needs it, and take it back later."""

import concurrent.futures
import contextlib
import time

import numpy as np
import pytest
from waiting import wait_until

import corelane

KIB, MIB = 1 << 10, 1 << 20
PAGE = 4 * KIB


def open_pool(budget):
    return corelane.Pool(2, 1, oversubscribe=True, memory=budget)


def padded(pool, count, item_bytes, **options):
    """A loader whose items take no shared memory, but whose samples and cache entries do."""
    items = [{"image": np.full((1, 1, 1, 1), i, np.float32), "number": i} for i in range(count)]
    pad = {"spatial_size": [item_bytes // PAGE, 32, 32], "mode": "edge"}
    pipeline = corelane.Pipeline([{"spatial_pad": pad}, {"rand_flip": 0.5}])
    return corelane.DataLoader(items, pipeline, pool=pool, output="numpy", **options)


def checked_numbers(batch):
    rows = batch["image"].reshape(len(batch["number"]), -1)
    assert (rows[:, ::509] == batch["number"][:, None]).all()
    return batch["number"].tolist()


def numbers_in(batches):
    return [number for numbers in map(checked_numbers, batches) for number in numbers]


def hits_in(loader, epochs=1):
    """Of the last of these epochs, each of which must have every item once."""
    for _ in range(epochs):
        before = loader.stats()["cache"]
        assert sorted(numbers_in(loader)) == list(range(len(loader.items)))
    return before and loader.stats()["cache"]["hits"] - before["hits"]


def at_rest(pool):
    """The pool's memory, once it has done all that it can."""
    while True:
        status = pool.status()
        if not any(client["running"] or client["ready"] for client in status["clients"]):
            return status["memory"]
        time.sleep(0.002)


@pytest.mark.parametrize("in_folder", [False, True], ids=["memory", "folder"])
@pytest.mark.parametrize("large_mib", [[40], [20, 21]], ids=["over_the_limit", "over_the_rest"])
def test_a_large_item_does_not_keep_small_ones_out_of_the_cache(tmp_path, in_folder, large_mib):
    items = [np.full((1, mib, 512, 512), mib, np.float32) for mib in large_mib]
    items += [np.full((1, 16, 16, 16), i, np.float32) for i in range(100)]
    pipeline = corelane.Pipeline([{"flip": 0}, {"rand_spatial_crop": 8}])
    cache = {"cache": tmp_path if in_folder else "memory", "cache_limit": "32M"}
    with (
        open_pool("512M") as pool,
        corelane.DataLoader(items, pipeline, pool=pool, output="numpy", **cache) as loader,
    ):
        for _ in range(2):
            assert len(list(loader)) == len(items)
        stats = loader.stats()["cache"]
        assert stats["hits"] == 100 + len(large_mib) - 1
        assert stats["bytes"] <= 32 * MIB


def test_a_cache_that_shrank_in_a_passing_shortage_grows_again():
    with open_pool("64M") as pool, padded(pool, 24, MIB, cache="memory") as loader:
        assert hits_in(loader, 2) == 24
        kept = pool.empty(56 * MIB, np.uint8)
        assert hits_in(loader, 2) < 8
        del kept
        assert hits_in(loader, 3) == 24
        assert not loader.stats()["cache"]["is_full"]


def test_a_cache_that_shrank_for_its_own_kept_batches_grows_again():
    with open_pool("64M") as pool, padded(pool, 24, MIB, cache="memory") as loader:
        kept = [list(loader), list(loader)]
        del kept
        assert hits_in(loader, 3) == 24


def test_a_cache_in_a_lasting_shortage_keeps_what_has_room():
    with (
        open_pool("64M") as pool,
        padded(pool, 40, MIB, cache="memory", cache_limit="1G") as loader,
    ):
        kept = pool.empty(32 * MIB, np.uint8)
        # 32 MiB are left, less an eighth of the budget and six batches.
        assert 16 <= hits_in(loader, 4) <= 32
        del kept


def test_a_prefetch_depth_that_shrank_in_a_passing_shortage_grows_again():
    with open_pool("64M") as pool, padded(pool, 40, MIB, prefetch_batches=12) as loader:
        kept = []
        with pytest.raises(corelane.NoMemoryError):
            while True:
                kept.extend(loader)
        kept.clear()
        hits_in(loader)
        assert at_rest(pool)["tensor_bytes"] == 12 * MIB


def test_the_bytes_of_a_cache_are_the_pages_that_it_holds():
    items = [np.full((1, 1), i, np.uint8) for i in range(50)]
    pipeline = corelane.Pipeline([{"spatial_pad": 4 * PAGE + 1}, {"rand_spatial_crop": 8}])
    with (
        open_pool("2M") as pool,
        corelane.DataLoader(items, pipeline, pool=pool, cache="memory", output="numpy") as loader,
    ):
        list(loader)
        assert at_rest(pool)["tensor_bytes"] == loader.stats()["cache"]["bytes"] == 50 * 5 * PAGE
        kept = pool.empty(2 * MIB - 20 * 5 * PAGE, np.uint8)
        assert loader.stats()["cache"]["bytes"] == 20 * 5 * PAGE
        del kept


def test_the_training_cache_gives_way_to_a_validation_batch():
    with (
        open_pool("64M") as pool,
        padded(pool, 28, MIB, batch_size=2, shuffle=True, cache="memory") as training,
        padded(pool, 4, 20 * MIB, batch_size=2) as validation,
    ):
        for _ in range(2):
            hits_in(training)
            hits_in(validation)
        validation.close()
        at_rest(pool)
        assert hits_in(training, 3) == 28


@pytest.mark.parametrize("cache", [None, "memory", "folder"])
@pytest.mark.parametrize("polls", [False, True], ids=["waiting", "polling"])
def test_a_job_may_take_the_whole_budget_from_an_idle_loader(tmp_path, cache, polls):
    cache = tmp_path if cache == "folder" else cache
    with open_pool("32M") as pool, padded(pool, 12, MIB, batch_size=2, cache=cache) as loader:
        batches = iter(loader)
        assert checked_numbers(next(batches)) == [0, 1]
        job = pool.submit("spatial_pad", np.ones((1, 1), np.uint8), spatial_size=32 * MIB)
        if polls:
            wait_until(job.done)
        assert job.result().sum() == 1
        del job
        assert numbers_in(batches) == list(range(2, 12))


def test_columns_that_were_forecast_too_large_do_not_refuse_a_batch_that_fits():
    items = [np.full((1, 1, 1, 1), 0, np.float32)] * 4
    items[0] = np.zeros((1, 6, 512, 512), np.float32)
    with (
        open_pool("32M") as pool,
        corelane.DataLoader(items, None, 4, pool=pool, unequal="list", output="numpy") as loader,
    ):
        kept = pool.empty(8 * MIB, np.uint8)
        assert [row.size for row in next(iter(loader))["image"]] == [6 * 512 * 512, 1, 1, 1]
        del kept


def test_an_item_that_is_too_large_to_cache_is_computed_each_time():
    items = [np.full((1, 1, 1, 1), i, np.float32) for i in range(4)]
    steps = [{"spatial_pad": {"spatial_size": 128, "mode": "edge"}}, {"rand_spatial_crop": 4}]
    options = {"cache": "memory", "cache_limit": "1G", "output": "numpy"}
    with (
        open_pool("12M") as pool,
        corelane.DataLoader(items, corelane.Pipeline(steps), pool=pool, **options) as loader,
    ):
        for _ in range(2):
            assert [batch["image"].mean() for batch in loader] == [0, 1, 2, 3]


def test_an_item_that_can_never_fit_is_named_and_can_be_skipped(tmp_path):
    paths = [tmp_path / f"{name}.npy" for name in ("a", "huge", "b")]
    for path, length in zip(paths, (8, 9 * MIB, 8), strict=True):
        np.save(path, np.zeros((1, length), np.uint8))
    with open_pool("8M") as pool:
        options = {"batch_size": 3, "pool": pool, "output": "numpy"}
        with pytest.raises(corelane.NoMemoryError, match=r"item 1 \(.*huge.npy\).*needs 9 MiB"):
            list(corelane.DataLoader(paths, **options))
        batches = corelane.DataLoader(paths, on_error="skip", **options)
        assert [batch["image"].shape for batch in batches] == [(2, 1, 8)]


def test_a_batch_that_came_early_does_not_come_again_when_work_ahead_starts_over():
    with (
        open_pool("8M") as pool,
        padded(pool, 5, PAGE, in_order=False, prefetch_batches=1) as loader,
    ):
        loader.load_state_dict({**loader.state_dict(), "early": [1, 2]})
        assert numbers_in(loader) == [0, 3, 4]


# ---- Anything, in any order ----

BUDGET = 16 * MIB
MOST_HELD = BUDGET * 8 // 10


def whole_pages(size):
    return -(-size // PAGE) * PAGE


class Stream:
    """A loader with random options, and a check that each epoch has every item once."""

    def __init__(self, pool, rng, folder, most_held):
        batch_size = int(rng.integers(1, 5))
        item_bytes = PAGE * int(np.exp(rng.uniform(np.log(2), np.log(most_held / PAGE / 8))))
        self.batch_bytes = batch_size * item_bytes
        # A sample may be made from a whole copy of its item.
        self.working_bytes = item_bytes
        self.loader = padded(
            pool,
            int(rng.integers(4, 60)),
            item_bytes,
            batch_size=batch_size,
            shuffle=True,
            in_order=bool(rng.random() < 0.7),
            cache=["memory", "memory", "memory", folder, None][rng.integers(5)],
            cache_limit=[None, BUDGET // 4, 4 * BUDGET][rng.integers(3)],
            prefetch_batches=[None, 1, 32][rng.integers(3)],
            prefetch_limit=[None, 4 * BUDGET][rng.integers(2)],
        )
        self.batches, self.seen = iter(self.loader), []

    def take(self):
        while (batch := next(self.batches, None)) is None:
            assert sorted(self.seen) == list(range(len(self.loader.items)))
            self.batches, self.seen = iter(self.loader), []
        self.seen += checked_numbers(batch)
        return batch


def use_at_random(pool, rng, folder, most_held, turns):
    """Keeps arrays and batches, makes temporaries and reads two loaders, within `most_held`."""
    streams = [Stream(pool, rng, folder, most_held) for _ in range(2)]
    kept = []  # what, its bytes, and a check of its values

    def make_room(size):
        while size + sum(held for _, held, _ in kept) > most_held:
            thing, _, check = kept.pop(rng.integers(len(kept)))
            check(thing)

    def any_size():
        is_large = rng.random() < 0.3
        return int(rng.uniform(1, most_held - PAGE) if is_large else np.exp(rng.uniform(0, 14)))

    def check_array(array):
        assert (array[::PAGE] == len(array) % 251).all()

    with contextlib.ExitStack() as stack:
        for stream in streams:
            stack.enter_context(stream.loader)
        for action in rng.choice(["keep", "temporary", "job", "read", "read"], turns):
            if action == "read":
                stream = streams[rng.integers(2)]
                for _ in range(rng.integers(1, 12)):
                    make_room(stream.batch_bytes + stream.working_bytes)
                    kept.append((stream.take(), stream.batch_bytes, checked_numbers))
                    if rng.random() < 0.9:
                        kept.pop()
                continue
            size = any_size()
            make_room(whole_pages(size))
            if action == "job":
                one = np.ones((1, 1), np.uint8)
                assert pool.submit("spatial_pad", one, spatial_size=size).result().sum() == 1
                continue
            kept.append((pool.empty(size, np.uint8), whole_pages(size), check_array))
            kept[-1][0][::PAGE] = size % 251
            if action == "temporary":
                kept.pop()
        make_room(most_held)


@pytest.mark.parametrize("seed", range(8))
def test_nothing_is_refused_while_the_owner_holds_under_80_percent(rng, tmp_path, seed):
    with open_pool(BUDGET) as pool:
        use_at_random(pool, rng, tmp_path, MOST_HELD, 250)
        memory = at_rest(pool)
        assert memory["tensor_bytes"] == 0
        assert memory["peak_bytes"] <= BUDGET
        assert memory["mapped_bytes"] <= 2 * BUDGET


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_refused_to_two_threads_that_hold_under_80_percent(rng, tmp_path, seed):
    with open_pool(BUDGET) as pool, concurrent.futures.ThreadPoolExecutor(2) as threads:
        runs = [
            threads.submit(
                use_at_random, pool, np.random.default_rng(own), tmp_path, MOST_HELD // 2, 200
            )
            for own in rng.integers(1 << 32, size=2)
        ]
        for run in runs:
            run.result()
