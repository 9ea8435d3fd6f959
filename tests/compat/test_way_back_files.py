"""A way back that a release stored still takes a prediction back."""

import pathlib

import numpy as np


def test_a_second_release_way_back_undoes_its_flip_and_crop(pool):
    """Its image was the rows from 1 on of a (1, 3, 2) array with 2 mm voxels, flipped in them."""
    record = np.load(pathlib.Path(__file__).parent / "samples" / "way_back_v2.npy")
    back = pool.submit("invert", np.array([[[1, 2], [3, 4]]]), record).result()
    assert back.tolist() == [[[0, 0], [3, 4], [1, 2]]]
    assert back.affine.tolist() == np.diag([2, 2, 2, 1]).tolist()
