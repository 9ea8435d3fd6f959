"""Takes the `corelane` on the PATH through every format module: convert_formats.py NEW_FOLDER."""

import base64
import pathlib
import subprocess
import sys

import dicom_files
import numpy as np

RED_WEBP = "UklGRhwAAABXRUJQVlA4TA8AAAAvAkAAAAcQ/Y/+ByKi/wEA"
folder = pathlib.Path(sys.argv[1])


def convert(source, target):
    subprocess.run(["corelane", "convert", folder / source, "-o", folder / target], check=True)


def load(name):
    convert(name, f"{name}.npy")
    return np.load(folder / f"{name}.npy")


# The slices are compressed, so that GDCM has to decode them.
slices = np.random.default_rng(0).integers(0, 4096, (5, 12, 16), np.uint16)
for z, pixels in enumerate(slices):
    fragments = [b"", dicom_files.lossless_jpeg(pixels.tolist(), 16)]
    image = dicom_files.image(pixels, z, PixelData=fragments)
    dicom_files.write(folder / f"series/{z}.dcm", image, dicom_files.JPEG_LOSSLESS)

for name in "scan.nii.gz", "scan.ome.tif", "scan.zarr":
    convert("series", name)
    np.testing.assert_array_equal(load(name), slices.T[None], err_msg=name)

(folder / "red.webp").write_bytes(base64.b64decode(RED_WEBP))
assert [np.unique(channel).tolist() for channel in load("red.webp")] == [[255], [0], [0]]
print("DICOM, TIFF, Zarr and WebP work")
