"""What `invert` needs of an image, and what it says when that is missing."""

import pickle

import numpy as np
import pytest

import corelane
from corelane import InvalidError, Pipeline

SCAN = np.arange(6 * 8, dtype=np.float32).reshape(1, 6, 8)
FORWARD = Pipeline([{"flip": 0}, {"spatial_crop": {"roi_start": [1, 2], "roi_end": [4, 8]}}])
COVERED = np.s_[:, 2:5, 2:]


@pytest.fixture
def image(pool):
    return pool.submit(FORWARD, SCAN).result()


def assert_is_the_covered_part(back):
    expected = np.zeros_like(SCAN)
    expected[COVERED] = SCAN[COVERED]
    np.testing.assert_array_equal(back, expected)


def test_an_array_a_future_and_a_pickled_way_back_all_serve(pool, image):
    for record in image, pool.submit(FORWARD, SCAN), pickle.loads(pickle.dumps(image.way_back)):
        assert_is_the_covered_part(pool.submit("invert", np.array(image), record).result())


def test_the_way_back_goes_on_from_job_to_job(pool, image):
    later = pool.submit("rotate90", pool.submit("cast", image, dtype="int16")).result()
    assert_is_the_covered_part(pool.submit("invert", np.array(later), later).result())


def test_a_scan_that_was_only_read_is_its_own_original(pool, tmp_path):
    np.save(tmp_path / "scan.npy", SCAN)
    back = pool.submit("invert", SCAN + 1, pool.load(tmp_path / "scan.npy")).result()
    np.testing.assert_array_equal(back, SCAN + 1)


def test_a_copy_or_a_file_has_no_record_and_is_refused(pool, image, tmp_path):
    pool.save(image, tmp_path / "image.npy")
    assert image.copy().way_back is None and image[:, 1:].way_back is None
    for copy in image.copy(), tmp_path / "image.npy":
        with pytest.raises(InvalidError, match="has no record of the steps that made it"):
            pool.submit("invert", np.array(image), copy).result()


def test_a_prediction_of_another_shape_is_refused(pool, image):
    with pytest.raises(InvalidError, match=r"shape \(1, 6, 8\), but must lie on the grid"):
        pool.submit("invert", SCAN, image).result()


def test_a_step_that_changed_the_grid_without_a_map_is_named(pool, image):
    product = pool.submit("bmm", image, np.ones((1, 6, 6), np.float32)).result()
    with pytest.raises(InvalidError, match="no way back across bmm"):
        pool.submit("invert", np.array(product), product).result()


def test_a_damaged_way_back_is_refused(pool, image):
    record = image.way_back
    for damaged in record[:-9], record[1:], np.zeros(40, np.uint8):
        with pytest.raises(InvalidError, match="nor, in memory and unchanged, the way back"):
            pool.submit("invert", np.array(image), damaged).result()


def test_a_prediction_from_elsewhere_gets_a_warning(pool):
    image = pool.submit("flip", pool.array(SCAN, affine=np.diag([2, 2, 2, 1]))).result()
    pred = pool.array(image, affine=image.affine + np.eye(4, k=3) * 10)
    with pytest.warns(corelane.PoolWarning, match="its affine is 5 voxels from"):
        pool.submit("invert", pred, image).result()


def test_a_crop_that_missed_the_scan_comes_back_as_zeros(pool):
    steps = [{"spatial_pad": {"spatial_size": 20, "method": "end"}}]
    steps += [{"spatial_crop": {"roi_start": 12, "roi_end": 16}}]
    image = pool.submit(Pipeline(steps), SCAN).result()
    back = pool.submit("invert", np.ones_like(image), image, mode="linear").result()
    np.testing.assert_array_equal(back, np.zeros_like(SCAN))


def test_no_resampling_loses_a_voxel_at_the_scans_edge(pool, rng):
    for _ in range(100):
        ones = np.ones((1, *rng.integers(9, 40, 2)), np.float32)
        scan = pool.array(ones, affine=np.diag([*rng.choice([-1, 0.7, 1.13], 2), 1, 1]))
        steps = [{"orientation": "RA"}, {"spacing": rng.choice([0.5, 1.619, 2, 4])}]
        image = pool.submit(Pipeline([*steps, {"spatial_pad": 50}]), scan).result()
        back = pool.submit("invert", image, image, mode="linear").result()
        np.testing.assert_allclose(back, ones, atol=1e-6)
