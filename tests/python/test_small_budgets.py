"""A job needs memory for what it computes, and not for an upper bound or its whole input."""

import numpy as np
import pytest

import corelane

pytestmark = pytest.mark.filterwarnings("error")

CROP_AND_ZOOM = corelane.Pipeline(
    ["crop_foreground", {"zoom": {"zoom": 4, "mode": "nearest", "keep_size": False}}]
)


@pytest.fixture
def spot(tmp_path, rng):
    """A file of 100³ with 10³ of foreground, and the 250 KiB that CROP_AND_ZOOM makes of that."""
    volume = np.zeros((1, 100, 100, 100), np.float32)
    inside = volume[:, 20:30, 40:50, 60:70]
    inside[...] = rng.uniform(1, 2, inside.shape)
    np.save(tmp_path / "spot.npy", volume)
    return tmp_path / "spot.npy", inside.repeat(4, 1).repeat(4, 2).repeat(4, 3)


def test_a_step_after_a_crop_to_the_foreground_is_planned_with_the_true_shape(spot):
    path, expected = spot
    with corelane.Pool(1, memory="64M") as pool:
        for source in path, np.load(path):
            np.testing.assert_array_equal(pool.submit(CROP_AND_ZOOM, source).result(), expected)


@pytest.mark.parametrize("in_folder", [False, True])
def test_such_a_result_is_cached_by_its_true_size(spot, tmp_path, in_folder):
    path, expected = spot
    cache = {"cache": tmp_path / "cache" if in_folder else "memory", "cache_limit": "20M"}
    with (
        corelane.Pool(1, memory="64M") as pool,
        corelane.DataLoader([path], CROP_AND_ZOOM, pool=pool, output="numpy", **cache) as loader,
    ):
        for _ in range(5):
            (batch,) = loader
            np.testing.assert_array_equal(batch["image"][0], expected)
        stats = loader.stats()["cache"]
    assert stats["hits"] >= 2 and not stats["is_full"]
    assert expected.nbytes <= stats["bytes"] < 2 * expected.nbytes


def test_a_crop_of_a_file_larger_than_the_budget_reads_only_its_box(tmp_path, rng):
    path, shape = tmp_path / "large.npy", (1, 512, 500, 500)
    expected = rng.random((1, 32, 32, 32), np.float32)
    np.lib.format.open_memmap(path, "w+", np.float32, shape)[:, 300:332, 7:39, 468:] = expected
    with corelane.Pool(1, memory="16M") as pool:
        crop = pool.submit("spatial_crop", path, roi_start=[300, 7, 468], roi_end=[332, 39, 500])
        np.testing.assert_array_equal(crop.result(), expected)
