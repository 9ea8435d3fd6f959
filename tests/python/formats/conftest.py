import numpy as np
import pytest

import corelane


@pytest.fixture
def write(tmp_path):
    """Makes a file of these texts, bytes and arrays."""

    def write(name, *parts):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        parts = [part.encode() if isinstance(part, str) else part for part in parts]
        path.write_bytes(b"".join(p if isinstance(p, bytes) else p.tobytes() for p in parts))
        return path

    return write


@pytest.fixture
def refused(pool):
    def refused(path, cause, error=corelane.FormatError, **params):
        with pytest.raises(error, match=f"{path.name}.*{cause}"):
            pool.load(path, **params)

    return refused


@pytest.fixture
def crops_match(wide_pool, rng):
    """Checks the whole of a file and some random crops of it."""

    def crops_match(path, expected, **params):
        source = corelane.File(path, **params)
        np.testing.assert_array_equal(wide_pool.load(path, **params), expected, strict=True)
        for _ in range(3):
            start = rng.integers(0, expected.shape[1:])
            end = rng.integers(start, expected.shape[1:]) + 1
            crop = wide_pool.submit("spatial_crop", source, roi_start=start, roi_end=end).result()
            np.testing.assert_array_equal(crop, expected[:, *map(slice, start, end)])

    return crops_match
