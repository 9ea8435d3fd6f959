"""Lossless WebP files of 3 x 2 pixels of one colour. test_modules.py has a red one."""

import base64
import struct

GREY = base64.b64decode("UklGRh4AAABXRUJQVlA4TBEAAAAvAkAAAAfQpja1qf+BiOh/AAA=")  # 77
FAINT = base64.b64decode("UklGRh4AAABXRUJQVlA4TBEAAAAvAkAAEAdQsiJXpgqBiOh/AAA=")  # 200 100 50 10


def extended(flags, *chunks):
    body = b"WEBPVP8X" + struct.pack("<II", 10, flags) + b"\2\0\0\1\0\0" + b"".join(chunks)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def test_grey_has_three_channels_and_alpha_is_not_multiplied_in(pool, write, refused):
    for file, colour in (GREY, [77, 77, 77]), (FAINT, [200, 100, 50, 10]):
        assert pool.load(write("a.webp", file)).tolist() == [[[part] * 3] * 2 for part in colour]
    refused(write("a.webp", extended(2, b"ANIM\6\0\0\0", bytes(6))), "an animation")
    refused(write("a.webp", GREY[:-6]), "cut short")


def test_an_exif_orientation_is_applied_on_request(pool, write):
    exif = b"II*\0" + struct.pack("<IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    path = write("a.webp", extended(8, GREY[12:], b"EXIF", struct.pack("<I", len(exif)), exif))
    assert pool.load(path).shape == (3, 2, 3)
    assert pool.load(path, apply_exif_orientation=True).shape == (3, 3, 2)
