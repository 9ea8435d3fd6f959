"""From DICOM's stored pixels to a tensor's values and colours."""

import struct

import dicom_files as dicom
import numpy as np
import pytest
from dicom_files import image, write
from dicom_helpers import firsts, flat, jpeg_ls, ramp, refusal

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")


def test_the_type_is_chosen_after_all_slopes_are_known(pool, tmp_path, read):
    for z, slope in enumerate([1, 0.5, 2]):
        write(tmp_path / "pet" / str(z), image(flat(100), z, RescaleSlope=slope, WindowWidth=1))
    volume = pool.load(tmp_path / "pet")
    assert (volume.dtype, firsts(volume)) == (np.float32, [[100, 50, 200]])
    for bits, dtype in (12, "int16"), (16, "int32"):
        pixels = np.array([[0, 2**bits - 1]], "uint16")
        values = read(image(pixels, BitsStored=bits, RescaleIntercept=-1024))
        assert (values.dtype, values.tolist()) == (dtype, [[[-1024, 2**bits - 1025]]])


def test_a_modality_table_replaces_the_slope(read):
    table = [{"LUTDescriptor": (3, 65535, 16), "LUTData": struct.pack("<3H", 500, 60000, 7)}]
    pixels = np.array([[-9, -1, 0, 1, 9]], "int16")
    values = read(image(pixels, ModalityLUTSequence=table, RescaleSlope=2))
    assert values.tolist() == [[[500, 500, 60000, 7, 7]]]


def test_floats_load_as_they_are(read):
    pixels = np.array([[-0.5, 1e30]], "float32")
    values = read(image(pixels, PixelData=None, FloatPixelData=pixels.tobytes()))
    np.testing.assert_array_equal(values[0], pixels, strict=True)


def test_unused_bits_are_dropped_and_the_sign_extended_after_any_codec(read):
    words = np.array([[0x0FFF, 0x8001, 0x0800]], "uint16")
    for syntax, data in (
        (dicom.EXPLICIT, words.tobytes()),
        (dicom.RLE, [b"", dicom.rle(words.tobytes(), 2)]),
        (dicom.JPEG_LOSSLESS, [b"", dicom.lossless_jpeg(words.tolist(), 16)]),
        (dicom.JPEG_LOSSLESS, [b"", dicom.lossless_jpeg((words & 0xFFF).tolist(), 12)]),
        (dicom.JPEG_LS, [b"", jpeg_ls(words & 0xFFF, 12)]),
    ):
        for is_signed, expected in (1, [-1, 1, -2048]), (0, [4095, 1, 2048]):
            tags = {"BitsStored": 12, "PixelRepresentation": is_signed, "PixelData": data}
            assert read(image(words, **tags), syntax).tolist() == [[expected]]
    assert read(image(words, BitsStored=12, HighBit=15)).tolist() == [[[0xFF, 0x800, 0x80]]]


def test_a_stream_never_sizes_a_write(pool, tmp_path, read):
    narrow = [b"", dicom.lossless_jpeg([[0, 200, 255]], 8)]
    assert read(image(flat(0, (1, 3)), PixelData=narrow), dicom.JPEG_LOSSLESS).tolist() == [
        [[0, 200, 255]]
    ]
    for rows, precision in (ramp().tolist(), 8), ([[1, 2, 3]], 16):
        data = image(
            flat(0, (1, 3), "uint8"), PixelData=[b"", dicom.lossless_jpeg(rows, precision)]
        )
        message = refusal(pool, write(tmp_path / "a", data, dicom.JPEG_LOSSLESS))
        assert f"of {precision} bits, but the header claims 3 x 1 x 1 of 8" in message


@pytest.mark.parametrize("precision", [8, 12, 16])
def test_a_jpeg_with_one_fault_is_refused_but_padding_is_none(pool, tmp_path, read, precision):
    pixels = ramp((16, 16))
    body, end = dicom.lossless_jpeg(pixels.tolist(), precision)[:-2], b"\xff\xd9"
    for stream in body[:-40] + end, body[:-80] + body[-60:] + end, body + body[-40:] + end:
        write(tmp_path / "a" / "I0", image(pixels, PixelData=[b"", stream]), dicom.JPEG_LOSSLESS)
        assert "I0: the JPEG data is damaged" in refusal(pool, tmp_path / "a")
    padded = image(pixels, PixelData=[b"", body + bytes(40) + end])
    np.testing.assert_array_equal(read(padded, dicom.JPEG_LOSSLESS)[0], pixels)


def test_monochrome1_is_inverted_unless_it_is_a_label_or_that_is_turned_off(read):
    tags = {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 10}
    radiograph = image(np.array([[0, 1000]], "uint16"), None, **tags)
    assert read(radiograph).tolist() == [[[1023, 23]]]
    assert read(radiograph, invert_monochrome1=False).tolist() == [[[0, 1000]]]
    assert read(radiograph, label=True).tolist() == [[[0, 1000]]]
    assert read(image(np.array([[-512, 0]], "int16"), None, **tags)).tolist() == [[[511, -1]]]


def test_padding_keeps_its_value(read):
    ct = image(np.array([[-2000, 0]], "int16"), PixelPaddingValue=-2000, RescaleIntercept=-1024)
    assert read(ct, dicom.IMPLICIT).tolist() == [[[-3024, -1024]]]


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_planes_repeat_in_each_frame_and_a_codec_ignores_the_tag(pool, tmp_path, dtype):
    frames = ramp((2, 1, 2, 3), dtype) * (1 if dtype == "uint8" else 200)
    packed = [b"", *(dicom.rle(frame.tobytes(), frames.itemsize, 3) for frame in frames)]
    for planar, data, syntax in (
        (0, frames.tobytes(), dicom.EXPLICIT),
        (1, frames.transpose(0, 3, 1, 2).tobytes(), dicom.EXPLICIT),
        (0, packed, dicom.RLE),
        (1, packed, dicom.RLE),
    ):
        clip = image(frames[0], None, NumberOfFrames=2, PlanarConfiguration=planar, PixelData=data)
        np.testing.assert_array_equal(pool.load(write(tmp_path / "a", clip, syntax)), frames.T)


def test_ybr_is_converted_once(pool, tmp_path, read):
    def colour(photometric, data, syntax=dicom.EXPLICIT):
        tags = {"PhotometricInterpretation": photometric, "PixelData": data}
        return read(image(flat(0, (8, 8, 3), "uint8"), None, **tags), syntax)[:, 0, :2].T

    red = np.full((8, 8, 3), [254, 0, 0], "uint8")
    assert colour("YBR_FULL", bytes([76, 85, 255] * 64)).tolist() == [[254, 0, 0]] * 2
    halves = colour("YBR_FULL_422", bytes([76, 77, 85, 255] * 32))
    assert halves.tolist() == [[254, 0, 0], [255, 1, 1]]
    pool.save(red.transpose(2, 0, 1), tmp_path / "red.jpg", quality=100)
    marked = (tmp_path / "red.jpg").read_bytes()
    assert marked[6:10] == b"JFIF"
    bare = marked[:2] + marked[20:]
    adobe = marked[:2] + dicom.jpeg_segment(0xEE, b"Adobe" + bytes(7)) + marked[20:]
    for photometric, stream, expected in (
        ("YBR_FULL", marked, [254, 0, 0]),
        ("YBR_FULL_422", bare, [254, 0, 0]),
        ("RGB", marked, [254, 0, 0]),
        ("RGB", bare, [76, 85, 255]),
        ("YBR_FULL", adobe, [76, 85, 255]),
    ):
        actual = colour(photometric, [b"", stream], dicom.JPEG)
        np.testing.assert_allclose(actual, [expected] * 2, atol=1)


@pytest.mark.parametrize(("count", "dtype"), [(256, "uint8"), (65536, "uint16")])
def test_a_palette_gives_colours_or_for_a_label_its_indices(read, count, dtype):
    indices = np.array([[0, 1, count - 1]], dtype)
    tables = np.arange(count), np.arange(count) * 3, np.arange(count)[::-1]
    data_set = image(indices, None, PhotometricInterpretation="PALETTE COLOR")
    for i, table in enumerate(tables):
        data_set[0x00281101 + i, "US"] = (count % 65536, 0, 8 * indices.itemsize)
        data_set[0x00281201 + i, "OW"] = table.astype(dtype).tobytes()
    expected = np.array(tables).astype(dtype)[:, indices]
    np.testing.assert_array_equal(read(data_set), expected, strict=True)
    np.testing.assert_array_equal(read(data_set, label=True)[0], indices)
