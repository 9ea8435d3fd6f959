"""What the tests of DICOM share. dicom_files.py writes their files."""

import ctypes
import ctypes.util

import numpy as np
import pytest
from dicom_files import image, write

import corelane


def flat(value, shape=(4, 3), dtype="int16"):
    return np.full(shape, value, dtype)


def ramp(shape=(6, 5), dtype="uint16"):
    return (np.arange(np.prod(shape)) * 7 % 251).reshape(shape).astype(dtype)


def stack(folder, places, **changes):
    """Slice i is I<i>, and has the value i."""
    for i, z in enumerate(places):
        write(folder / f"I{i}", image(flat(i), z, **changes))
    return folder


def firsts(volume):
    """The first value of each slice, for each channel."""
    return volume[:, 0, 0].tolist()


def refusal(pool, path, **params):
    with pytest.raises(corelane.Error) as caught:
        pool.load(path, **params)
    assert not isinstance(caught.value, corelane.CrashedError)
    return str(caught.value)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


def jpeg_ls(pixels, precision, interleave=0):
    """By CharLS, which GDCM brings. Planes of colour come as (3, rows, columns)."""
    name = ctypes.util.find_library("charls") or pytest.skip("GDCM has its own copy of CharLS")
    library = ctypes.CDLL(name)
    library.charls_jpegls_encoder_create.restype = ctypes.c_void_p
    encoder = ctypes.c_void_p(library.charls_jpegls_encoder_create())
    rows, columns = pixels.shape[:2] if interleave else pixels.shape[-2:]
    frame = (ctypes.c_uint32 * 4)(columns, rows, precision, 3 if pixels.ndim == 3 else 1)
    stream, size = ctypes.create_string_buffer(4096), ctypes.c_size_t
    for call, *values in (
        ("set_frame_info", frame),
        ("set_interleave_mode", interleave),
        ("set_destination_buffer", stream, size(len(stream))),
        ("encode_from_buffer", pixels.tobytes(), size(pixels.nbytes), 0),
        ("get_bytes_written", ctypes.byref(written := size())),
    ):
        assert getattr(library, "charls_jpegls_encoder_" + call)(encoder, *values) == 0
    library.charls_jpegls_encoder_destroy(encoder)
    return stream.raw[: written.value]
