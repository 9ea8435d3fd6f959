"""A loader's saved state and its cache folder still serve in later releases."""

import json
import pathlib
import shutil

import numpy as np
import pytest

import corelane

SAMPLES = pathlib.Path(__file__).parent / "samples"
ITEMS = [np.arange(6, dtype=np.int16).reshape(1, 2, 3) + 10 * i for i in range(6)]


def rest_of_the_epoch(pool, sample, **options):
    """Each sample was saved after the first batch of epoch 2, with seed 7."""
    with corelane.DataLoader(ITEMS, batch_size=2, pool=pool, output="numpy", **options) as loader:
        loader.load_state_dict(json.loads((SAMPLES / sample).read_text()))
        return [batch.meta["image"]["index"] for batch in loader]


def random_bits(stream, place):
    """NumPy's Philox steps its counter before it draws."""
    return int(np.random.Philox(counter=(2 << 64) + place - 1, key=(stream << 64) + 7).random_raw())


def test_a_version_1_state_gives_the_rest_of_its_epoch(pool):
    order = list(range(6))
    for i in range(6):  # an inside-out Fisher-Yates shuffle
        other = random_bits(1, i) * (i + 1) >> 64
        order[i], order[other] = order[other], i
    rest = rest_of_the_epoch(pool, "loader_state_v1.json", shuffle=True)
    assert rest == [order[2:4], order[4:6]]


def test_a_version_1_state_with_weights_gives_the_rest_of_its_draws(pool):
    weights = [1, 2, 3, 4, 5, 6]
    points = [random_bits(3, place) / 2**64 * sum(weights) for place in range(2, 8)]
    rest = rest_of_the_epoch(pool, "loader_state_v1_weights.json", weights=weights, epoch_length=8)
    assert rest == np.searchsorted(np.cumsum(weights), points).reshape(3, 2).tolist()


def test_a_version_1_cache_folder_is_read(pool, tmp_path):
    folder = shutil.copytree(SAMPLES / "cache-1", tmp_path / "cache")
    pipeline = corelane.Pipeline([{"flip": 1}])
    with corelane.DataLoader(
        ITEMS[:2], pipeline, 2, cache=folder, pool=pool, output="numpy"
    ) as loader:
        (batch,) = loader
        hits = loader.stats()["cache"]["hits"]
    np.testing.assert_array_equal(batch["image"], np.flip(ITEMS[:2], -1))
    # Another release may compute other values, so it makes its own entries beside these.
    assert hits == 0


@pytest.mark.parametrize("version", [1, 2])
def test_an_entry_of_each_version_is_read_whole(pool, tmp_path, version):
    """An entry's name depends on the release, so the sample takes the place of a new one."""

    def run():
        options = {"cache": tmp_path, "pool": pool, "output": "numpy"}
        with corelane.DataLoader([np.zeros((1, 1, 1))], **options) as loader:
            (batch,) = loader
            return batch, loader.stats()["cache"]["hits"]

    run()
    (entry,) = tmp_path.glob("v1/*/")
    sample = min((SAMPLES / f"cache-{version}").glob("v1/*/"))
    shutil.copytree(sample, entry, dirs_exist_ok=True)
    batch, hits = run()
    assert hits == 1
    np.testing.assert_array_equal(batch["image"][0], np.load(sample / "0.npy"))
    assert batch.meta["image"]["original_shape"] == [(1, 2, 3)]
