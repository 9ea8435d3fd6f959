"""A cache folder that is deleted, damaged or cannot be written."""

import resource
import shutil

import numpy as np
import pytest

import corelane

pytestmark = pytest.mark.filterwarnings("error")

COUNT = 12
ITEM_BYTES = 4 * 32**3
FLIPS = corelane.Pipeline([{"flip": 0}, {"rand_flip": 0.5}])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "deep" / "cache"


def cached_in(folder, pool, **options):
    items = [np.full((1, 32, 32, 32), i, np.float32) for i in range(COUNT)]
    return corelane.DataLoader(items, FLIPS, 2, pool=pool, cache=folder, output="numpy", **options)


def hits_in(loader, epochs):
    """Of the last of these epochs, in which every batch must be right."""
    for _ in range(epochs):
        before = loader.stats()["cache"]["hits"]
        means = [batch["image"].mean(axis=(1, 2, 3, 4)) for batch in loader]
        assert np.concatenate(means).tolist() == list(range(COUNT))
    return loader.stats()["cache"]["hits"] - before


def entries_in(folder):
    return sorted(path.parent for path in folder.glob("*/*/entry.json"))


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.glob("*/*/*"))


@pytest.mark.parametrize("room", [COUNT, 4], ids=["roomy", "full"])
def test_a_folder_that_is_deleted_in_mid_run_is_made_again(pool, folder, room):
    with cached_in(folder, pool, cache_limit=(room + 0.5) * ITEM_BYTES) as loader:
        assert hits_in(loader, 4) == room
        shutil.rmtree(folder.parent)
        assert hits_in(loader, 4) == room
        assert len(entries_in(folder)) == room
        assert loader.stats()["cache"]["error"] is None


def test_a_folder_that_is_deleted_at_every_batch_costs_no_item_and_no_warning(pool, folder):
    with cached_in(folder, pool) as loader:
        for _ in range(10):
            for number, batch in enumerate(loader):
                assert batch["image"][:, 0, 0, 0, 0].tolist() == [2 * number, 2 * number + 1]
                shutil.rmtree(folder, ignore_errors=True)
        assert hits_in(loader, 4) == COUNT


def make_file_of(path):
    shutil.rmtree(path)
    path.touch()


def make_folder_of(path):
    path.unlink()
    path.mkdir()


# Permissions would not stop root.
@pytest.mark.parametrize(
    "spoil", [make_file_of, lambda folder: make_folder_of(folder / "v1" / "usage")]
)
def test_a_folder_that_cannot_be_written_is_reported_once_and_used_when_it_can(pool, folder, spoil):
    with cached_in(folder, pool) as loader:
        spoil(folder)
        with pytest.warns(corelane.PoolWarning, match=f"not being cached: .*{folder}") as heard:
            hits_in(loader, 3)
        assert len(heard) == 1
        assert str(folder) in loader.stats()["cache"]["error"]
        folder.rename(folder.with_name("spoiled"))
        assert hits_in(loader, 4) == COUNT


def test_files_that_cannot_be_written_are_reported_and_take_no_room(folder):
    with corelane.Pool(1) as pool, cached_in(folder, pool) as loader:
        worker = pool.status()["workers"][0]["pid"]
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.warns(corelane.PoolWarning, match="not being cached: .*File too large"):
            hits_in(loader, 3)
    with corelane.Pool(1) as pool, cached_in(folder, pool) as loader:
        assert loader.stats()["cache"]["bytes"] == bytes_in(folder) == 0


def test_the_bytes_reported_are_those_of_the_files(pool, folder):
    def assert_bytes_agree(loader):
        assert hits_in(loader, 4) == COUNT
        for _ in range(1000):  # an entry that is still being written counts for more
            if not any(folder.glob("*/*/claim-*")) and len(entries_in(folder)) == COUNT:
                break
            hits_in(loader, 1), hits_in(twin, 1)
        assert loader.stats()["cache"]["bytes"] == bytes_in(folder) > COUNT * ITEM_BYTES

    with cached_in(folder, pool) as loader, cached_in(folder, pool) as twin:
        for _ in zip(loader, twin, strict=True):  # both write each entry
            pass
        hits_in(twin, 3)
        assert_bytes_agree(loader)
        first, second, third, *_ = entries_in(folder)
        (first / "0.npy").unlink()
        (second / "entry.json").write_text("")
        assert_bytes_agree(loader)
        shutil.rmtree(third)
        assert_bytes_agree(loader)
        shutil.rmtree(folder)
        assert loader.stats()["cache"]["bytes"] == 0


def test_a_copy_that_is_about_to_replace_its_twin_is_not_counted(pool, folder):
    with cached_in(folder, pool) as loader:
        assert hits_in(loader, 4) == COUNT
    (folder / "v1/usage").unlink()  # so that the folder is measured
    held = bytes_in(folder)
    next(folder.glob("v1/*/0.npy")).with_name(".corelane-0.part").write_bytes(bytes(ITEM_BYTES))
    with cached_in(folder, pool) as loader:
        assert loader.stats()["cache"]["bytes"] == held
