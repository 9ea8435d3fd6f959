"""MetaImage files made byte by byte. test_nrrd.py has the tests of writing."""

import gzip
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import corelane

VALUES = np.arange(24, dtype="u1").reshape(4, 3, 2)  # as a file has them, slowest axis first


def header(*lines, sizes="2 3 4", kind="UCHAR", data="LOCAL"):
    start = f"NDims = {len(sizes.split())}\nDimSize = {sizes}\nElementType = MET_{kind}"
    return "\n".join([start, *lines, f"ElementDataFile = {data}\n"])


def test_each_triple_is_the_direction_of_one_axis(pool, write):
    for matrix, spacing, offset in [
        ("TransformMatrix", "ElementSpacing", "Offset"),
        ("Rotation", "ElementSize", "Position"),
        ("Orientation", "ElementSize = 9 9 9\nElementSpacing", "Origin"),
    ]:
        lines = f"{matrix} = 0 1 0 -1 0 0 0 0 1", f"{spacing} = 2 3 4", f"{offset}=1 2 3"
        volume = pool.load(write("a.mha", header(*lines, "AnatomicalOrientation = LPS"), VALUES))
        assert_array_equal(volume, VALUES.T[None], strict=True)
        assert_array_equal(volume.affine[:3], [[0, 3, 0, -1], [-2, 0, 0, -2], [0, 0, 4, 3]])


def test_the_data_follows_the_last_line_or_is_in_another_file(write, crops_match):
    expected, plain = VALUES.T[None], VALUES.tobytes()
    packed = header("CompressedData = True")
    crops_match(write("a.mha", packed, zlib.compress(plain)), expected)
    crops_match(write("a.mha", packed.replace("\n", "\r\n"), gzip.compress(plain)), expected)
    write("a.raw", b"12345", plain)
    for size in -1, 5:
        crops_match(write("a.mha", header(f"HeaderSize = {size}", data="a.raw")), expected)
    text = " ".join(map(str, VALUES.ravel()))
    crops_match(write("unnamed", "Comment = a\n", header("BinaryData = False"), text), expected)


def test_channels_are_interleaved_and_a_fourth_axis_is_volumes(pool, write, crops_match):
    values = np.arange(-24, 24).astype(">i4")
    for order in "BinaryDataByteOrderMSB = True", "ElementByteOrderMSB = True":
        text = header("ElementNumberOfChannels = 4", order, sizes="2 3 2", kind="LONG")
        crops_match(write("a.mha", text, values), values.reshape(2, 3, 2, 4).T.astype("i4"))
    lines = "TransformMatrix = 0 1 0 0 1 0 0 0 0 0 1 0 0 0 0 1", "Offset = 1 2 3 4", order
    path = write("a.mha", header(*lines, sizes="2 3 2 4", kind="LONG"), values)
    crops_match(path, values.reshape(4, 2, 3, 2).transpose(0, 3, 2, 1).astype("i4"))
    assert_array_equal(pool.load(path).affine[:3], [[0, -1, 0, -1], [-1, 0, 0, -2], [0, 0, 1, 3]])


BAD = {
    "both '1 2 3' and '4 5 6'": header("Offset = 1 2 3", "Position = 4 5 6"),
    "must be 9 numbers": header("TransformMatrix = 1 0 0 1"),
    "must be 3 numbers": header("ElementSpacing = 1,5 1,5 2"),
    "has no '='": header("Offset: 1 2 3"),
    "singular": header("ElementSpacing = 1 0 1"),
    "not finite": header("Offset = nan 0 0"),
    "LIST": header(data="LIST"),
    "numbered pattern": header(data="a.%03d 1 4 1"),
    "'Tube', which is no image": header("ObjectType = Tube"),
    "MET_STRING": header(kind="STRING"),
    "truncated": header(sizes="1000 1000 1000"),
    "no gzip or zlib": header("CompressedData = True"),
    "longer than its HeaderSize": header("HeaderSize = 5"),
}


def test_what_is_unsound_or_unsupported_is_refused_by_name(write, refused):
    for cause, text in BAD.items():
        refused(write("a.mha", text, VALUES), cause)
    text, packed = header("CompressedData = True"), zlib.compress(VALUES.tobytes())
    refused(write("a.mha", text, packed[:-1], bytes([packed[-1] ^ 1])), "checksum")
    refused(write("a.mha", text, packed[:-2]), "truncated")
    refused(write("a.mha", text, zlib.compress(bytes(23)), b"more"), "unpacks to only 23")


@pytest.mark.filterwarnings("error::corelane.PoolWarning")
def test_an_unknown_unit_gets_a_warning(pool, write):
    pool.load(write("a.mha", header("DistanceUnits = ?"), VALUES))
    with pytest.warns(corelane.PoolWarning, match="the unit 'furlong' is not known"):
        pool.load(write("a.mha", header("DistanceUnits = furlong"), VALUES))
