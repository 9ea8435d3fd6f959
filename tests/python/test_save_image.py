"""The step save_image, which names a file after the scan that its key came from."""

import numpy as np
import pytest

import corelane
from corelane import InvalidError, Pipeline

SCAN = np.arange(6 * 8, dtype=np.float32).reshape(1, 6, 8)


@pytest.fixture
def scan_file(tmp_path):
    np.save(tmp_path / "scan.npy", SCAN)
    return tmp_path / "scan.npy"


def saving(folder, **params):
    return {"save_image": {"output_dir": str(folder), "output_ext": "npy", **params}}


def test_saving_leaves_the_key_and_its_points_as_they_were(pool, scan_file, tmp_path):
    steps = [
        {"flip": 0},
        saving(tmp_path, resample=True, output_dtype="int16"),
        "normalize_intensity",
    ]
    sample = {"image": scan_file, "marks": [[1.0, 2.0]]}
    result = pool.submit(Pipeline(steps, points={"marks": "image"}), sample).result()
    assert result["marks"].tolist() == [[4, 2]] and result["image"][0, 0, 0] > 0
    saved = np.load(tmp_path / "scan" / "scan_trans.npy")
    assert saved.dtype == np.int16 and saved.tolist() == SCAN.tolist()


def test_a_prediction_is_named_after_its_image(pool, scan_file, tmp_path):
    sample = {"pred": SCAN + 1, "seen": pool.load(scan_file).way_back}
    with pytest.raises(InvalidError, match="came from no file, so it has no name"):
        pool.submit(Pipeline([saving(tmp_path)], plain="seen"), sample).result()
    pool.submit(Pipeline([saving(tmp_path, orig_key="seen")], plain="seen"), sample).result()
    np.testing.assert_array_equal(np.load(tmp_path / "scan" / "scan_trans.npy"), SCAN + 1)


def test_no_save_replaces_the_scan_or_another_save(pool, scan_file, tmp_path):
    in_place = saving(tmp_path, output_postfix="", separate_folder=False)
    for given in scan_file, pool.load(scan_file):
        with pytest.raises(InvalidError, match="would overwrite the input"):
            pool.submit(Pipeline([{"flip": 0}, in_place]), given).result()
    with pytest.raises(InvalidError, match="would both be saved to"):
        pool.submit(Pipeline([saving(tmp_path)]), {"a": scan_file, "b": scan_file}).result()
    assert list(tmp_path.iterdir()) == [scan_file]
    np.testing.assert_array_equal(np.load(scan_file), SCAN)


def test_a_job_that_fails_later_saves_nothing(pool, scan_file, tmp_path):
    steps = [saving(tmp_path), {"as_discrete": {"to_onehot": 2}}]
    with pytest.raises(corelane.DataError):
        pool.submit(Pipeline(steps), scan_file).result()
    assert not list(tmp_path.rglob("*_trans*"))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"output_dir": "out"}, "output_dir must be an absolute path"),
        ({"output_ext": ".doc"}, "name must end in"),
    ],
)
def test_a_wrong_folder_or_suffix_is_refused_before_any_work(pool, tmp_path, params, message):
    with pytest.raises(InvalidError, match=message):
        Pipeline([saving(tmp_path, **params)]).check(pool)
