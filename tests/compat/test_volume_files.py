"""Zarr and TIFF have no place for a whole affine, so corelane stores it under keys of its own."""

import pathlib

import numpy as np
import pytest


@pytest.mark.parametrize("suffix", [".zarr", ".ome.zarr", ".tif", ".ome.tif"])
def test_a_volume_of_version_1_keeps_its_turned_affine(pool, suffix):
    volume = pool.load(pathlib.Path(__file__).parent / "samples" / f"volume_v1{suffix}")
    np.testing.assert_array_equal(
        volume, np.arange(48, dtype=np.int16).reshape(2, 2, 3, 4), strict=True
    )
    assert volume.affine.tolist() == [[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]]
