"""A loader that is made before its process learns its rank. tests/parity has the real launchers."""

import collections
import os

import numpy as np
import pytest

import corelane

pytestmark = pytest.mark.filterwarnings("error")

STEP = {
    "SLURM_PROCID": "0",
    "SLURM_LOCALID": "0",
    "SLURM_NODEID": "0",
    "SLURM_STEP_NUM_TASKS": "2",
    "SLURM_STEP_TASKS_PER_NODE": "2",
}


@pytest.fixture
def become(command, monkeypatch):
    """Starts with no launcher. Gives a function that sets variables, by default Lightning's."""
    for name in os.environ.keys() - command.env.keys():
        monkeypatch.delenv(name)

    def set_variables(rank=None, **variables):
        if rank is not None:
            variables = {"LOCAL_RANK": str(rank), "NODE_RANK": "0", "WORLD_SIZE": "2"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_variables


def load(items=range(10), *args, **options):
    return corelane.DataLoader(items, *args, output="numpy", **options)


def indices(loader):
    return [index for batch in loader for index in batch.meta["image"]["index"]]


def cpus_of(loader):
    return [cpu for worker in loader.pool.plan()["workers"] for cpu in worker["cpus"]]


def test_ranks_that_come_late_divide_the_items_cores_and_memory(become, cpus, is_portable):
    with load() as lone, load() as first, load() as second:
        whole = lone.pool.plan()["memory"]["bytes"]
        assert len(first) == 10 and "workers=" in repr(first.pool)
        become(0)
        assert (len(first), indices(first)) == (5, [0, 2, 4, 6, 8])
        become(1)
        assert (indices(second), len(second)) == ([1, 3, 5, 7, 9], 5)
        assert first.pool.plan()["cores"] + second.pool.plan()["cores"] == len(cpus)
        assert is_portable or max(cpus_of(first)) < min(cpus_of(second))
        for loader in first, second:
            assert loader.pool.plan()["memory"]["bytes"] == whole // 2


def test_a_loader_that_was_given_the_pool_follows_it(become, cpus):
    with load() as training, load(range(4), pool=training.pool) as validation:
        become(1)
        assert indices(validation) == [1, 3]
        assert indices(training) == [1, 3, 5, 7, 9]
        assert validation.pool.plan()["share"] == {"index": 1, "count": 2}


def test_a_pool_that_opens_anew_keeps_all_that_the_loader_was_made_with(
    become, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    np.save("file.npy", np.arange(3))
    values = np.arange(8000, dtype=np.float32).reshape(2, 40, 100)
    large, small = values.copy(), np.ones(3)
    items = [{"image": large[:, ::-1, i::4], "small": small, "file": "file.npy"} for i in range(4)]
    with load(items, cache="cache") as loader:
        loader.set_epoch(7)
        large[:], small[:] = 0, 0
        items.clear()
        monkeypatch.chdir("/")
        become(1)
        batches = list(loader)
        assert loader.epoch == 8
    for batch, i in zip(batches, [1, 3], strict=True):
        np.testing.assert_array_equal(batch["image"][0], values[:, ::-1, i::4])
        assert (batch["small"].tolist(), batch["file"].tolist()) == ([[1, 1, 1]], [[0, 1, 2]])
    assert any((tmp_path / "cache").rglob("*.npy"))


@pytest.mark.parametrize(
    "use", [lambda loader: loader.pool.workers, lambda loader: next(iter(loader))]
)
def test_a_rank_that_changes_after_the_first_use_shards_again_and_warns(become, use):
    with load() as loader:
        use(loader)
        become(1)
        with pytest.warns(corelane.PoolWarning, match="was rank 0 of 1 and is now rank 1 of 2"):
            assert indices(loader) == [1, 3, 5, 7, 9]
        assert indices(loader) == [1, 3, 5, 7, 9]
        assert loader.pool.plan()["share"] is None


def test_a_given_rank_stays_while_the_cores_follow_the_launcher(become):
    with load(world_size=1) as loader:
        become(1)
        assert indices(loader) == list(range(10))
        assert loader.pool.plan()["share"] == {"index": 1, "count": 2}


def test_a_state_is_saved_and_restored_for_the_late_rank(become):
    with load(shuffle=True) as saving, load(shuffle=True) as resuming:
        become(1)
        assert saving.state_dict()["conditions"]["world_size"] == 2
        batches = iter(saving)
        next(batches)
        resuming.load_state_dict(saving.state_dict())
        rest = indices(batches)
        assert len(rest) == 4 and indices(resuming) == rest


def test_the_constructor_of_a_loader_with_its_own_pool_refuses_bad_input(become):
    with pytest.raises(corelane.InvalidError, match="rand_flip"):
        load(range(2), corelane.Pipeline(["rand_flop"]))
    with pytest.raises(corelane.InvalidError, match="item 1"):
        load([{"a": 1}, {"a": object()}])


def test_sharding_on_slurms_word_alone_is_announced_once(become):
    become(**STEP)
    with load() as loader, load(rank=0, world_size=2) as confirmed:
        with pytest.warns(corelane.PoolWarning, match="gets 5 of the 10 items; only Slurm's"):
            assert indices(loader) == [0, 2, 4, 6, 8]
        assert indices(loader) == indices(confirmed) == [0, 2, 4, 6, 8]


def test_a_lone_program_in_an_interactive_step_gets_all_items_and_cores(become):
    become(**STEP, SLURM_PTY_PORT="4000")
    with load() as loader:
        assert indices(loader) == list(range(10))
        assert loader.pool.plan()["share"] is None


def test_a_batch_that_is_rebuilt_value_by_value_keeps_its_own_meta(become):
    with load(batch_size=2) as loader:
        first, second, *_ = loader
    moved = type(first)(collections.OrderedDict((key, rows + 1) for key, rows in first.items()))
    first.items()
    by_key = type(second)({key: second[key] + 1 for key in second})
    assert (moved.meta["image"]["index"], by_key.meta["image"]["index"]) == ([0, 1], [2, 3])
    assert type(first)({key: rows[:1] for key, rows in first.items()}).meta == {}
