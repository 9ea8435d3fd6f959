"""Python steps in corelane.DataLoader."""

import functools
import multiprocessing
import os
import random
import threading
import time

import numbered_items
import numpy as np
import pytest

import corelane
from corelane import cacheable

volumes = functools.partial(numbered_items.volumes, dtype=np.float32)


def listed(loader):
    return [{key: np.asarray(rows).tolist() for key, rows in batch.items()} for batch in loader]


def jitter(sample):
    sample["image"] += np.random.rand()
    return {**sample, "draw": random.random()}


def counting(path):
    """A step that adds 100 in place, and a line to that file."""

    def add(sample):
        with open(path, "a") as file:
            file.write("\n")
        sample["image"] += 100
        return sample

    return add


def test_batches_have_the_steps_arrays_numbers_and_opaque_values(load):
    def describe(sample):
        assert type(sample["number"]) is int
        return {**sample, "image": sample["image"] * 2, "name": f"{sample['id']}!", "half": 0.5}

    items = [{**item, "id": f"s{i}"} for i, item in enumerate(volumes(5))]
    batches = list(load(items, [{"flip": 0}, describe, {"flip": 1}], 2, plain=["id"]))
    assert [batch["name"] for batch in batches] == [["s0!", "s1!"], ["s2!", "s3!"], ["s4!"]]
    assert [batch["image"].mean(axis=(1, 2, 3, 4)).tolist() for batch in batches] == [
        [0, 2],
        [4, 6],
        [8],
    ]
    assert batches[1]["half"].tolist() == [0.5, 0.5]
    assert set(batches[1]) == {"image", "number", "id", "name", "half"}
    assert set(batches[1].meta) == {"image", "number", "half"}


def test_draws_are_the_same_for_1_2_and_8_workers_and_differ_otherwise(load):
    steps = [jitter, {"rand_gaussian_noise": {"prob": 1.0}}, jitter]
    runs = []
    for count in 1, 2, 8:
        loader = load(volumes(6, (1, 2, 2)), steps, 2, True, seed=5, num_workers=count, pool=None)
        runs.append(listed(loader) + listed(loader))
        assert len(loader.pool.status()["python_workers"]) == count
    assert runs[0] == runs[1] == runs[2]
    assert len({draw for batch in runs[0] for draw in batch["draw"]}) == 12


def test_a_step_that_aborts_its_process_once_changes_no_batch(load, once):
    def aborting(sample):
        sample = jitter(sample)
        if sample["number"] == 3 and once():
            os.abort()
        return sample

    loader = load(volumes(8), [{"flip": 0}, aborting], 2, cache="memory")
    with pytest.warns(corelane.PoolWarning, match=r"signal 6.* in step 2 \(aborting\)"):
        batches = listed(loader)
    assert batches == listed(load(volumes(8), [{"flip": 0}, jitter], 2))
    assert loader.stats()["retries"] == 1


@pytest.mark.parametrize("shape", [(1, 4, 4), (1, 40, 40, 40), (1, 110, 100, 100)])
@pytest.mark.parametrize("where", ["memory", "folder"])
def test_a_cache_keeps_cacheable_steps_and_no_later_change_in_place(load, tmp_path, where, shape):
    steps = [cacheable(counting(tmp_path / "first")), counting(tmp_path / "second")]
    cache = where if where == "memory" else tmp_path / where
    loader = load(volumes(3, shape), steps, cache=cache, prefetch_batches=1)
    for _ in range(3):
        assert [np.unique(batch["image"]).tolist() for batch in loader] == [[200], [201], [202]]
    assert len((tmp_path / "first").read_text()) == 3
    assert len((tmp_path / "second").read_text()) >= 9


@pytest.mark.parametrize("where", ["memory", "folder"])
def test_cacheable_steps_may_give_other_keys_for_each_item_or_patches(load, tmp_path, where):
    def rename(sample):
        return {f"key{sample['number']}": sample["image"], "name": str(sample["number"])}

    for step in rename, lambda sample: [sample, {**sample, "image": -sample["image"]}]:
        expected = listed(load(volumes(3, (1, 2, 2)), [step]))
        cache = where if where == "memory" else tmp_path / where
        loader = load(volumes(3, (1, 2, 2)), [cacheable(step)], cache=cache)
        assert [listed(loader) for _ in range(4)] == [expected] * 4
        assert (loader.stats()["cache"]["hits"] > 0) == (step is rename or where == "memory")


def test_a_cached_step_that_draws_keeps_one_draw_for_each_item(load):
    loader = load(volumes(4, (1, 1, 1)), [cacheable(jitter)], 4, cache="memory")
    (first,), (second,) = listed(loader), listed(loader)
    assert first == second
    assert len(set(first["draw"])) == 4


def test_a_step_whose_state_cannot_be_read_is_not_kept_on_disk(load, tmp_path):
    for amount in 1, 2:

        def add(sample, amount=amount, lock=threading.Lock()):  # noqa: B008
            return {"image": sample["image"] + amount}

        loader = load(volumes(1), [cacheable(add)], cache=tmp_path)
        with loader, pytest.warns(corelane.PoolWarning, match="only the steps before add.*lock"):
            (batch,) = loader
        assert (batch["image"] == amount).all()


def test_an_exception_names_its_item_and_the_pass_goes_on(load):
    def picky(sample):
        return {**sample, "inverse": 1 / (sample["number"] - 1)}

    batches = iter(load(volumes(3), [{"flip": 0}, picky]))
    assert next(batches)["inverse"] == -1
    with pytest.raises(ZeroDivisionError, match=r"item 1: step 2 \(picky\): division by zero"):
        next(batches)
    assert next(batches)["inverse"] == 1
    loader = load(volumes(4), [picky], 2, on_error="skip")
    assert [batch["number"].tolist() for batch in loader] == [[0], [2, 3]]
    assert "ZeroDivisionError" in loader.stats()["errors"][0]["message"]


def test_stats_say_which_python_step_is_worth_replacing(load):
    def quick(sample):
        return sample

    def slow(sample):
        time.sleep(0.03)
        return sample

    loader = load(volumes(4), [quick, {"flip": 0}, slow], 2)
    list(loader)
    stats = loader.stats()
    steps = {step["name"]: step for step in stats["steps"]}
    assert [steps[name]["python"] for name in ("quick", "flip", "slow")] == [True, False, True]
    assert steps["slow"]["seconds"] >= 0.12
    assert stats["worth_replacing"] == "slow"
    assert "worth replacing is slow" in stats["summary"]


def most_at_once(spans):
    return max(sum(begin <= at < end for begin, end in spans) for at, _ in spans)


def test_ten_workers_that_compute_run_no_more_threads_than_there_are_cores(load, pool, is_portable):
    def compute(sample):
        began, until = time.monotonic(), time.process_time() + 0.01
        while time.process_time() < until:
            np.ones((200, 200)) @ np.ones((200, 200))
        tasks = os.listdir("/proc/self/task")
        if is_portable:
            del tasks[1]  # it wakes four times a second, to see whether its parent lives
        threads = [
            open(f"/proc/self/task/{task}/stat").read().rpartition(")")[2].split()[0]  # noqa: SIM115
            for task in tasks
        ]
        facts = [began, time.monotonic(), threads.count("R"), len(os.sched_getaffinity(0))]
        return {"facts": np.array(facts)}

    facts = np.concatenate([batch["facts"] for batch in load(range(40), [compute], num_workers=10)])
    assert most_at_once(facts[:, :2]) <= pool.workers
    assert (facts[:, 2] == 1).all()
    assert is_portable or (facts[:, 3] == len(pool.plan()["workers"][0]["cpus"])).all()


def test_workers_that_wait_all_run_at_once(load):
    barrier = multiprocessing.get_context("fork").Barrier(8)

    def meet(sample):
        return {"place": barrier.wait(20)}

    batch = next(iter(load(range(8), [meet], 8, num_workers=8)))
    assert sorted(batch["place"]) == list(range(8))
