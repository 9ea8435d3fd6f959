"""Parts of a DICOM series, on any number of threads."""

import dicom_files as dicom
import numpy as np
import pytest
from dicom_files import image, write
from dicom_helpers import ramp, refusal

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")


def test_a_crop_decodes_only_its_slices(pool, tmp_path):
    pixels = ramp((6, 6, 5))
    for z, rows in enumerate(pixels):
        stream = dicom.lossless_jpeg(rows.tolist(), 16) if 2 <= z < 4 else b"damaged"
        write(tmp_path / f"I{z}", image(rows, z, PixelData=[b"", stream]), dicom.JPEG_LOSSLESS)
    crop = pool.submit("spatial_crop", tmp_path, roi_start=[1, 2, 2], roi_end=[4, 5, 4]).result()
    np.testing.assert_array_equal(crop[0], pixels.T[1:4, 2:5, 2:4])
    assert "I0: the JPEG data is damaged" in refusal(pool, tmp_path)


@pytest.mark.parametrize("syntax", [dicom.EXPLICIT, dicom.DEFLATED, dicom.RLE])
def test_any_box_on_any_threads_is_that_part_of_the_whole(pool, wide_pool, tmp_path, rng, syntax):
    pixels = rng.integers(0, 4096, (2, 7, 40, 50), "uint16")
    for time, z in np.ndindex(2, 7):
        rows = pixels[time, z]
        tags = {"PixelData": [b"", dicom.rle(rows.tobytes(), 2)]} if syntax == dicom.RLE else {}
        tags |= {"TemporalPositionIdentifier": time, "RescaleIntercept": -z}
        write(tmp_path / f"{time}{z}", image(rows, z, **tags), syntax)
    expected = pixels.transpose(0, 3, 2, 1) - np.arange(7)
    for each in [pool, wide_pool] * 4:
        start, end = np.sort([rng.choice(n + 1, 2, replace=False) for n in (50, 40, 7)]).T
        crop = each.submit("spatial_crop", tmp_path, roi_start=start, roi_end=end).result()
        np.testing.assert_array_equal(crop, expected[:, *map(slice, start, end)])
    np.testing.assert_array_equal(wide_pool.load(tmp_path), expected)
