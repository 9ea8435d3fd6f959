"""A loader's saved state and its cache folder still serve in later releases."""

import json
import pathlib
import shutil

import numpy as np

import corelane

SAMPLES = pathlib.Path(__file__).parent / "samples"
ITEMS = [np.arange(6, dtype=np.int16).reshape(1, 2, 3) + 10 * i for i in range(6)]


def test_a_version_1_state_gives_the_rest_of_its_epoch(pool):
    """It was saved after the first batch of epoch 2, with seed 7."""
    options = {"batch_size": 2, "shuffle": True, "pool": pool, "output": "numpy"}
    with corelane.DataLoader(ITEMS, **options) as loader:
        loader.load_state_dict(json.loads((SAMPLES / "loader_state_v1.json").read_text()))
        rest = [batch.meta["image"]["index"] for batch in loader]
    order = list(range(6))
    for i in range(6):
        # An inside-out Fisher-Yates shuffle. NumPy's Philox steps its counter before it draws.
        counter = (2 << 64) + i - 1
        other = (
            int(np.random.Philox(counter=counter, key=(1 << 64) + 7).random_raw()) * (i + 1) >> 64
        )
        order[i], order[other] = order[other], i
    assert rest == [order[2:4], order[4:6]]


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
