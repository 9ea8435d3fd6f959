"""corelane.torch.DataLoader beside PyTorch's own. These tests need only PyTorch and NumPy."""

import collections
import copy
import itertools
import os
import pickle
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from batches import assert_alike
from torch.utils import data
from waiting import assert_ctrl_c_ends, has_ended, wait_until

import corelane
from corelane.torch import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

Point = collections.namedtuple("Point", "x name")

ITEMS = {
    "number": lambda i: i,
    "scalars": lambda i: (i / 2, np.float32(i), i % 2 == 0, f"s{i}", b"x" * i),
    "dict": lambda i: {"image": np.full((2, 3), i, np.int16), 7: {"at": [i, i + 0.5]}},
    "named": lambda i: Point(torch.full((3,), i, dtype=torch.bfloat16), str(i)),
    "ordered": lambda i: collections.OrderedDict(b=torch.tensor(i), a=np.array([i > 3])),
    "large tensor": lambda i: (torch.arange(40000.0).reshape(200, 200).T + i, i),
    "large array": lambda i: {"x": np.arange(30000, dtype=np.float64) * i, "y": np.uint8(i)},
    "large halves": lambda i: torch.full((40000,), i, dtype=torch.bfloat16),
}


class Numbered(data.Dataset):
    def __init__(self, make, length):
        self.make, self.length = make, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.make(range(self.length)[index])


class InBulk(Numbered):
    def __getitems__(self, indices):
        return [self[index] for index in reversed(indices)]


class Streamed(data.IterableDataset):
    """Each worker has another number of items."""

    def __init__(self, make, length):
        self.make, self.length, self.shift = make, length, 0

    def __iter__(self):
        info = data.get_worker_info()
        start, step = (0, 1) if info is None else (3 * info.id, info.num_workers)
        return (self.make(i + self.shift) for i in range(start, self.length, step))


def shift_by_worker(worker_id):
    info = data.get_worker_info()
    assert info.id == worker_id and info.seed == torch.initial_seed()
    info.dataset.shift = worker_id + info.seed % 5


def draw_dataset(rng):
    make, length = ITEMS[rng.choice(list(ITEMS))], int(rng.integers(1, 14))
    plain = Numbered(make, length)
    return [
        plain,
        InBulk(make, length),
        Streamed(make, length),
        Streamed(make, length),
        [make(i) for i in range(length)],
        data.Subset(plain, rng.integers(0, length, 9).tolist()),
        data.ConcatDataset([plain, Numbered(make, 3)]),
        data.TensorDataset(torch.arange(length), torch.eye(length)),
    ][rng.integers(8)]


def draw_order(rng, dataset):
    """Gives a function, since a sampler and a generator have state."""
    kind, size, drop = rng.integers(8), int(rng.integers(1, 5)), bool(rng.integers(2))
    batched = (
        {"batch_size": size, "drop_last": drop} if rng.random() < 0.8 else {"batch_size": None}
    )
    if isinstance(dataset, data.IterableDataset):
        return lambda: batched
    count = len(dataset)
    return lambda: [
        batched,
        {**batched, "shuffle": True},
        {**batched, "shuffle": True, "generator": torch.Generator().manual_seed(size)},
        {**batched, "sampler": [count - 1, 0, 0, count // 2]},
        {**batched, "sampler": data.WeightedRandomSampler(range(1, count + 1), 7)},
        {**batched, "sampler": data.DistributedSampler(dataset, 2, 1, seed=size)},
        {"batch_sampler": data.BatchSampler(data.RandomSampler(dataset, True, 9), size, drop)},
        {"batch_sampler": [[0], [count - 1] * 3, [0, count // 2]]},
    ][kind]


def draw_options(rng, dataset):
    options = {"num_workers": int(rng.choice([0, 1, 2, 2, 3]))}
    options["collate_fn"] = [None, None, lambda samples: {"all": samples}][rng.integers(3)]
    if options["num_workers"]:
        options["prefetch_factor"] = [None, 1, 3][rng.integers(3)]
        options["persistent_workers"] = bool(rng.integers(2))
        options["timeout"] = [0, 60][rng.integers(2)]
        if isinstance(dataset, Streamed) and rng.integers(2):
            options["worker_init_fn"] = shift_by_worker
    return options


def three_passes(kind, dataset, order, options):
    """The second is cut short. The caller's random states are part of the result."""
    torch.manual_seed(5), np.random.seed(5), random.seed(5)
    loader = kind(dataset, **order(), **options)
    passes = [list(itertools.islice(loader, count)) for count in (None, 1, None)]
    length = None if isinstance(dataset, Streamed) else len(loader)
    return passes, length, torch.rand(1), np.random.rand(), random.random()


@pytest.mark.parametrize("trial", range(40))
def test_batches_are_pytorchs_in_nesting_types_and_values(rng, trial):
    dataset = draw_dataset(rng)
    drawn = dataset, draw_order(rng, dataset), draw_options(rng, dataset)
    assert_alike(three_passes(DataLoader, *drawn), three_passes(data.DataLoader, *drawn))


def test_a_type_that_numpy_lacks_comes_from_a_worker():
    row = torch.tensor([0.5, 3]).to(torch.float8_e4m3fn)
    assert_alike(list(DataLoader([row], num_workers=1)), [row[None]])


def test_unordered_batches_overtake_a_slow_one(tmp_path):
    def make(i):
        while i == 0 and not (tmp_path / "go").exists():
            time.sleep(0.005)
        return i

    batches = iter(DataLoader(Numbered(make, 6), num_workers=2, in_order=False, timeout=60))
    first = next(batches).item()
    (tmp_path / "go").touch()
    assert first != 0 and sorted([first, *map(int, batches)]) == list(range(6))


# ---- Habits ----


def test_it_opens_nothing_and_reads_no_sampler_until_it_is_iterated():
    script = """if True:
        import os, sys, corelane
        assert not {"torch", "monai"} & set(sys.modules)
        from corelane.torch import DataLoader
        class Untouched:
            def __iter__(self): raise AssertionError
        DataLoader([1], sampler=Untouched(), num_workers=2)
        assert not {"monai", "torchvision"} & set(sys.modules)
        assert open(f"/proc/self/task/{os.getpid()}/children").read() == ""
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_it_has_pytorchs_attributes_and_pickles_after_a_pass():
    ours, theirs = (kind(range(6), 2, num_workers=1) for kind in (DataLoader, data.DataLoader))
    assert isinstance(ours, data.DataLoader) and vars(ours).keys() == vars(theirs).keys()
    assert ours.stats() is None
    batches = list(ours)
    assert (ours.stats()["batches"], ours.stats()["slowest_step"]) == (3, "range")
    assert "does not look into range" in ours.python_steps[0].reason
    for twin in pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours):
        assert_alike(list(twin), batches)


@pytest.mark.parametrize("is_persistent", [False, True])
def test_a_change_between_epochs_is_seen_unless_the_workers_persist(is_persistent):
    dataset = Numbered(lambda i: i, 2)
    loader = DataLoader(dataset, 2, num_workers=1, persistent_workers=is_persistent)
    assert_alike(list(loader), [torch.tensor([0, 1])])
    dataset.make = lambda i: -i
    assert_alike(list(loader), [torch.tensor([0, 1 if is_persistent else -1])])


@pytest.mark.parametrize("workers", [0, 1])
def test_the_dataset_and_collate_fn_run_in_the_caller_only_with_no_workers(workers):
    dataset = Numbered(lambda i: os.getpid(), 1)
    (pids,) = DataLoader(dataset, num_workers=workers, collate_fn=lambda s: {*s, os.getpid()})
    assert len(pids) == 1 and (os.getpid() in pids) == (workers == 0)


def test_two_passes_over_one_loader_can_be_under_way():
    loader = DataLoader(range(5), num_workers=2)
    assert [(int(a), int(b)) for a, b in zip(loader, loader, strict=True)] == [
        (i, i) for i in range(5)
    ]


def test_a_start_method_that_does_not_fork_is_kept():
    loader = DataLoader(range(4), 2, num_workers=1, multiprocessing_context="spawn")
    assert_alike(list(loader), [torch.tensor([0, 1]), torch.tensor([2, 3])])


# ---- Draws and faults ----


def draws(i):
    return torch.rand(1).item(), np.random.rand(), random.random()


def seeded_epochs(dataset, workers, **options):
    torch.manual_seed(1)
    loader = DataLoader(dataset, 2, num_workers=workers, **options)
    return [torch.stack([torch.stack(batch) for batch in loader]) for _ in range(2)]


@pytest.mark.parametrize("is_persistent", [False, True])
def test_draws_all_differ_and_are_the_same_for_any_workers_and_after_an_abort(
    tmp_path, is_persistent
):
    def aborting_once(i):
        if i == 5 and not (tmp_path / "aborted").exists():
            (tmp_path / "aborted").touch()
            signal.signal(signal.SIGABRT, signal.SIG_DFL)
            os.abort()
        return draws(i)

    options = {"persistent_workers": is_persistent}
    expected = seeded_epochs(Numbered(draws, 12), 1, **options)
    assert len(torch.cat(expected).unique()) == 2 * 12 * 3
    assert_alike(seeded_epochs(Numbered(draws, 12), 8, **options), expected)
    assert_alike(seeded_epochs(Numbered(aborting_once, 12), 2, **options), expected)
    assert (tmp_path / "aborted").exists()


class Unlucky(LookupError):
    pass


def test_an_exception_keeps_its_type_names_its_item_and_spoils_one_batch():
    def make(i):
        if i == 3:
            raise Unlucky("no three")
        return i

    batches = iter(DataLoader(Numbered(make, 6), 2, num_workers=2))
    assert next(batches).tolist() == [0, 1]
    with pytest.raises(Unlucky, match=r"Numbered on item 3.*no three") as caught:
        next(batches)
    assert 'raise Unlucky("no three")' in str(caught.value.__cause__)
    assert_alike(list(batches), [torch.tensor([4, 5])])


def test_a_crash_of_an_iterable_dataset_is_an_error():
    def make(i):
        return i if i < 2 else os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(corelane.CrashedError, match="signal 9"):
        list(DataLoader(Streamed(make, 5), num_workers=1))


def test_a_hang_ends_at_the_timeout_with_its_worker(tmp_path):
    def make(i):
        if i == 1:
            (tmp_path / "hung").touch()
            time.sleep(600)
        return os.getpid()

    batches = iter(DataLoader(Numbered(make, 2), num_workers=1, timeout=1.5))
    wait_until((tmp_path / "hung").exists)  # so item 0 is made before any timeout runs
    pid = next(batches).item()
    with pytest.raises(RuntimeError, match=r"timed out after 1\.5 seconds, waiting for item 1"):
        next(batches)
    wait_until(lambda: has_ended(pid))


def test_ctrl_c_leaves_a_pass_that_goes_on_and_a_dropped_pass_ends_its_workers(tmp_path):
    def make(i):
        while i == 1 and not (tmp_path / "go").exists():
            time.sleep(0.005)
        return i, os.getpid()

    batches = iter(DataLoader(Numbered(make, 9), num_workers=1))
    pid = next(batches)[1].item()
    assert_ctrl_c_ends(batches.__next__)
    (tmp_path / "go").touch()
    assert next(batches)[0].item() == 1
    del batches
    wait_until(lambda: has_ended(pid))


# ---- Cores ----


def test_ten_workers_on_two_cores_compute_two_at_a_time(is_portable):
    script = """if True:
        import os, time, torch
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        from corelane.torch import DataLoader
        class Busy:
            def __len__(self): return 60
            def __getitem__(self, index):
                began, until = time.monotonic(), time.process_time() + 0.01
                while time.process_time() < until:
                    torch.ones(200, 200) @ torch.ones(200, 200)
                return began, time.monotonic(), len(os.listdir("/proc/self/task"))
        spans = list(DataLoader(Busy(), None, num_workers=10))
        print(max(sum(b <= at < e for b, e, _ in spans) for at, _, _ in spans))
        print(max(threads for _, _, threads in spans))
    """
    at_once, threads = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert 1 <= at_once <= 2 and threads == 1 + is_portable  # one watches the parent


# ---- Pinned memory ----


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("is_persistent", [False, True])
def test_pinned_batches_reach_the_gpu(workers, is_persistent):
    def make(i):
        if i == 6:
            raise Unlucky
        return {"x": torch.full((300, 300), float(i)), "more": [np.int64(i), f"s{i}"]}

    options = {"num_workers": workers, "persistent_workers": is_persistent and workers > 0}
    loader = DataLoader(Numbered(make, 12), 2, pin_memory=True, **options)
    for _ in range(2):  # the second forks with CUDA in use
        batches = iter(loader)
        for first in range(0, 12, 2):
            time.sleep(0.02)  # so that the next batch is pinned ahead
            if first == 6:
                with pytest.raises(Unlucky):
                    next(batches)
                continue
            batch = next(batches)
            assert batch["x"].is_pinned() and batch["more"][0].is_pinned()
            assert list(batch["more"][1]) == [f"s{first}", f"s{first + 1}"]
            assert batch["x"].to("cuda", non_blocking=True).mean().item() == pytest.approx(
                first + 0.5
            )
        assert list(batches) == []


@pytest.mark.skipif(torch.accelerator.is_available(), reason="needs a machine with no GPU")
def test_pinning_without_a_gpu_is_a_warning_as_in_pytorch():
    with pytest.warns(UserWarning, match="no accelerator"):
        assert len(list(DataLoader(range(3), num_workers=1, pin_memory=True))) == 3
