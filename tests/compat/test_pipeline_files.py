"""A pipeline of release 0.1 means the same in later ones, as a file and as a pickle."""

import pathlib
import pickle

import numpy as np
import pytest

import corelane

SAMPLES = pathlib.Path(__file__).parent / "samples"
READERS = {
    "pipeline_v1.yaml": corelane.Pipeline.load,
    "pipeline_v1.pickle": lambda path: pickle.loads(path.read_bytes()),
}


@pytest.mark.parametrize("name", READERS)
def test_a_first_release_pipeline_gives_what_its_steps_say(pool, tmp_path, name):
    files = {"image": tmp_path / "image.npy", "truth": tmp_path / "truth.npy"}
    np.save(files["image"], np.array([[1, 2], [3, 4]], np.float32))
    np.save(files["truth"], np.array([[0, 1], [1, 0]], np.uint8))
    sample = pool.submit(READERS[name](SAMPLES / name), files).result()
    assert sample["image"].tolist() == [[[50, 50, 25, 25], [100, 100, 75, 75]]]
    assert sample["masked"].tolist() == [[[50, 50, 0, 0], [0, 0, 75, 75]]]
    assert (sample["truth"].dtype, sample["truth"].label) == (np.uint8, True)
