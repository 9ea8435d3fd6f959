"""DICOM's transfer syntaxes, sequences and fragments."""

import dicom_files as dicom
import numpy as np
import pytest
from dicom_files import image, write
from dicom_helpers import firsts, flat, jpeg_ls, ramp, refusal, stack

import corelane

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")


def test_every_transfer_syntax_gives_the_same_slice(pool, tmp_path, read):
    """JPEG 2000 needs an encoder, and so is among the parity tests."""
    pixels = ramp() * 200
    for syntax, data in (
        (dicom.IMPLICIT, pixels.tobytes()),
        (dicom.EXPLICIT, pixels.tobytes()),
        (dicom.BIG_ENDIAN, pixels.byteswap().tobytes()),
        (dicom.DEFLATED, pixels.tobytes()),
        (dicom.RLE, [b"", dicom.rle(pixels.tobytes(), 2)]),
        (dicom.JPEG_LOSSLESS, [b"", dicom.lossless_jpeg(pixels.tolist(), 16)]),
        (dicom.JPEG_LS, [b"", jpeg_ls(pixels, 16)]),
    ):
        np.testing.assert_array_equal(read(image(pixels, PixelData=data), syntax)[0], pixels)
    for syntax in dicom.IMPLICIT, dicom.EXPLICIT:
        (tmp_path / "bare").write_bytes(dicom.encode(image(pixels), syntax))
        np.testing.assert_array_equal(pool.load(tmp_path / "bare")[0, ..., 0], pixels.T)
    video = write(tmp_path / "a", image(pixels, PixelData=[b"", b"12"]), "1.2.840.10008.1.2.4.102")
    assert "transfer syntax 1.2.840.10008.1.2.4.102 is not" in refusal(pool, video)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("interleave", [0, 1, 2])
def test_jpeg_ls_colours_load_however_they_are_interleaved(read, interleave, dtype):
    pixels = ramp((4, 5, 3), dtype)
    given = pixels if interleave else pixels.transpose(2, 0, 1)
    data_set = image(pixels, None, PixelData=[b"", jpeg_ls(given, 8 * pixels.itemsize, interleave)])
    np.testing.assert_array_equal(read(data_set, dicom.JPEG_LS), pixels.transpose(2, 0, 1))


@pytest.mark.parametrize("syntax", [dicom.IMPLICIT, dicom.EXPLICIT, dicom.DEFLATED])
def test_private_sequences_and_icons_are_stepped_over_by_their_structure(read, syntax):
    delimiters = b"\xfe\xff\x0d\xe0\0\0\0\0\xfe\xff\xdd\xe0\0\0\0\0"
    inner = {"Rows": 9, (0x00091002, "OB"): delimiters * 600, (0x00091003, "SQ"): [{"Rows": 8}]}
    data_set = image(flat(2), RescaleSlope=" 1.5E+0 ", RescaleIntercept="", SliceThickness="  ")
    data_set |= {(0x00291001, "SQ"): [inner, {}], (0x00291002, "UN"): [inner]}
    data_set["IconImageSequence"] = [image(flat(7, (2, 2), "uint8"))]
    np.testing.assert_array_equal(read(data_set, syntax)[0], flat(3))
    for _ in range(40):
        inner = {(0x00091001, "SQ"): [inner]}
    with pytest.raises(corelane.FormatError, match="more than 32 deep"):
        read(data_set | inner, syntax)


def test_fragments_are_shared_among_frames_by_table_count_or_marker(pool, tmp_path):
    frames = ramp((3, 6, 5))

    def load(streams, syntax, cuts, has_table=False):
        fragments = [
            [s[:cuts], s[cuts : 2 * cuts], s[2 * cuts :]] if cuts else [s] for s in streams
        ]
        sizes = [sum(8 + len(part) + len(part) % 2 for part in frame) for frame in fragments]
        table = np.cumsum([0, *sizes[:-1]]).astype("<u4").tobytes() * has_table
        data = [table, *(part for frame in fragments for part in frame)]
        clip = image(frames[0], None, NumberOfFrames=len(streams), PixelData=data)
        return pool.load(write(tmp_path / "a", clip, syntax))[0]

    jpegs = [dicom.lossless_jpeg(frame.tolist(), 16) for frame in frames]
    runs = [dicom.rle(frame.tobytes(), 2) for frame in frames]
    np.testing.assert_array_equal(load(jpegs[:1], dicom.JPEG_LOSSLESS, 20), frames[0])
    for arguments in (
        (runs, dicom.RLE, 0),
        (runs, dicom.RLE, 20, 1),
        (jpegs, dicom.JPEG_LOSSLESS, 20),
    ):
        np.testing.assert_array_equal(load(*arguments), frames.T)
    with pytest.raises(corelane.FormatError, match="which of the 9 fragments begin the 3 frames"):
        load(runs, dicom.RLE, 20)


def test_one_files_bytes_decode_without_its_neighbours(pool, tmp_path):
    path = stack(tmp_path, [0, 2, 4]) / "I1"
    decoded = pool.submit("decode", np.fromfile(path, "uint8")).result()
    assert (firsts(decoded), decoded.affine[2, 3]) == ([[1]], 2)


def test_an_odd_number_of_bytes_is_padded(read):
    pixels = ramp((3, 3, 3), "uint8")
    np.testing.assert_array_equal(read(image(pixels, None)), pixels.transpose(2, 0, 1))
