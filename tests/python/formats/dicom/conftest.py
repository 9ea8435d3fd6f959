import dicom_files as dicom
import numpy as np
import pytest
from dicom_files import write


@pytest.fixture
def read(pool, tmp_path):
    """Loads one data set, and gives a slice's or a picture's (channels, rows, columns)."""

    def load(data_set, syntax=dicom.EXPLICIT, **params):
        array = np.asarray(pool.load(write(tmp_path / "one", data_set, syntax), **params))
        return array[..., 0].transpose(0, 2, 1) if array.ndim == 4 else array

    return load
