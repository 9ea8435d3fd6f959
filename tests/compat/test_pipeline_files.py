"""A pipeline of a release means the same in later ones, as a file and as a pickle."""

import pathlib
import pickle

import numpy as np
import pytest

import corelane

SAMPLES = pathlib.Path(__file__).parent / "samples"
READERS = {"yaml": corelane.Pipeline.load, "pickle": lambda path: pickle.loads(path.read_bytes())}


@pytest.fixture(params=READERS)
def read(request):
    return lambda name: READERS[request.param](SAMPLES / f"{name}.{request.param}")


def test_a_first_release_pipeline_gives_what_its_steps_say(pool, tmp_path, read):
    files = {"image": tmp_path / "image.npy", "truth": tmp_path / "truth.npy"}
    np.save(files["image"], np.array([[1, 2], [3, 4]], np.float32))
    np.save(files["truth"], np.array([[0, 1], [1, 0]], np.uint8))
    sample = pool.submit(read("pipeline_v1"), files).result()
    assert sample["image"].tolist() == [[[50, 50, 25, 25], [100, 100, 75, 75]]]
    assert sample["masked"].tolist() == [[[50, 50, 0, 0], [0, 0, 75, 75]]]
    assert (sample["truth"].dtype, sample["truth"].label) == (np.uint8, True)


def test_a_second_release_pipeline_gives_what_its_sections_say(pool, read):
    given = {"image": [[[1.0, 2], [3, 4]]], "age": [63], "marks": [[0, 1]], "box": [[0, 0, 1, 2]]}
    sample = pool.submit(read("pipeline_v2"), {**given, "subject": "s1"}).result()
    assert sample.pop("subject") == "s1"
    assert {key: array.tolist() for key, array in sample.items()} == {
        "image": [[[3, 4], [1, 2]]],  # merged, the two sizes cancel out
        "age": [63],
        "marks": [[1, 1]],
        "box": [[1, 0, 2, 2]],
    }


@pytest.mark.parametrize(
    ("source", "library", "expected"),
    [
        ("python", "numpy", [[-9, 8, 7], [-6, -5, 4], [-3, -2, -1]]),  # flip, dict, flip
        ("monai", "monai", [[-7, -8], [-4, 5]]),  # flip, negate, crop to what is negative
        ("torchvision", "torchvision", [[5]]),  # abs, then the centre
    ],
)
def test_a_second_release_pickle_keeps_its_python_steps(pool, source, library, expected):
    """Such a pickle names the package's private classes, which must therefore stay."""
    pytest.importorskip(library)
    pipeline = pickle.loads((SAMPLES / f"pipeline_v2_{source}.pickle").read_bytes())
    image = np.float32([[[-1, -2, -3], [4, -5, -6], [7, 8, -9]]])
    if library != "numpy":
        image = pytest.importorskip("torch").from_numpy(image)
    assert pool.submit(pipeline, {"image": image}).result()["image"].tolist() == [expected]
