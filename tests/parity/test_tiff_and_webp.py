"""TIFF and WebP load as tifffile and Pillow read them, and the TIFFs that we write open there."""

import itertools

import numpy as np
import pytest
import SimpleITK
from compare import assert_same
from PIL import Image

import corelane

tifffile = pytest.importorskip("tifffile")


def tifffile_values(path):
    """With our axes: the frames, channels and samples as one, and then (H, W) or (X, Y, Z)."""
    with tifffile.TiffFile(path) as file:
        values, axes = file.series[0].asarray(), file.series[0].axes
    axes = axes.replace("Q", "Z").replace("I", "Z")
    spatial = "XYZ" if "Z" in axes else "YX"
    values = values.transpose([axes.index(axis) for axis in "TCS" + spatial if axis in axes])
    values = values.reshape(-1, *values.shape[-len(spatial) :])
    return values.astype("uint8") if values.dtype == bool else values


def pillow_values(path, mode=None):
    return np.atleast_3d(Image.open(path).convert(mode)).transpose(2, 0, 1)


def test_every_tiff_sample_loads_as_in_tifffile_or_pillow(pool, data):
    paths = sorted(data.glob("tiff/*"))
    assert len(paths) >= 26
    for path in paths:
        try:
            expected = tifffile_values(path)
        except (ValueError, NotImplementedError, ImportError):  # it needs imagecodecs for some
            expected = np.atleast_3d(Image.open(path)).transpose(2, 0, 1)
        np.testing.assert_array_equal(pool.load(path, label=True), expected, path.name)


def test_colours_are_shown_as_pillow_shows_them(pool, data):
    for name in "palette4", "palette8", "cmyk8", "jpeg_ycbcr", "planar_rgb":
        path = data / f"tiff/{name}.tif"
        assert_same(pool.load(path), pillow_values(path, "RGB"))
    path = data / "tiff/miniswhite_1bit.tif"
    assert_same(pool.load(path), pillow_values(path, "L") // 255)


def test_every_webp_sample_loads_as_in_pillow(pool, data):
    paths = sorted(data.glob("webp/loss*"))
    assert len(paths) >= 6
    for path in paths:
        assert_same(pool.load(path), pillow_values(path))
    with pytest.raises(corelane.FormatError, match="an animation"):
        pool.load(data / "webp/animated.webp")


def test_what_tifffile_writes_loads(wide_pool, rng, tmp_path):
    values, path = rng.integers(0, 999, (2, 3, 4, 40, 50), "uint16"), tmp_path / "a.tif"
    expected = values.transpose(0, 2, 4, 3, 1).reshape(8, 50, 40, 3)
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    imagej = {"imagej": True, "resolution": (4, 2), "metadata": {"spacing": 2, "unit": "um"}}
    ome = {"ome": True, "metadata": sizes, "photometric": "minisblack"}
    for options in (
        imagej,
        imagej | {"truncate": True},
        ome,
        ome | {"tile": (16, 32), "compression": "zlib"},
    ):
        tifffile.imwrite(
            path, values, **options | {"metadata": options["metadata"] | {"axes": "TZCYX"}}
        )
        assert_same(volume := wide_pool.load(path), expected)
        np.testing.assert_allclose(volume.affine, np.diag([0.25, 0.5, 2, 1]))


def test_what_we_write_opens_in_tifffile_with_its_voxel_size(pool, rng, tmp_path):
    shapes = (1, 30, 20), (3, 30, 20), (2, 30, 20), (1, 300, 250, 4), (3, 30, 20, 4)
    types = itertools.cycle(["uint8", "uint16", "float32", "int32", "float64", "uint8", "int16"])
    for shape, name, compress in itertools.product(shapes, ["a.tif", "a.ome.tif"], (True, False)):
        values = rng.integers(0, 99, shape).astype(next(types)).view(corelane.Array)
        values.affine = np.diag([-0.5, 0.25, 2, 1])
        pool.save(values, path := tmp_path / name, compress=compress)
        assert_same(values, tifffile_values(path))
        across, down = (0.5, 0.25) if len(shape) == 4 else (0.25, 0.5)
        with tifffile.TiffFile(path) as file:
            assert file.pages[0].resolution == (1 / across, 1 / down)
            if file.is_ome:
                pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
                assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == [across, down, 2]
                assert pixels["PhysicalSizeXUnit"] == "mm"
            else:
                assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (2, "mm")


def test_what_we_write_opens_in_pillow_and_simpleitk(pool, rng, tmp_path):
    for channels in 1, 3, 4:
        values = rng.integers(0, 256, (channels, 30, 20), "uint8")
        pool.save(values, path := tmp_path / "a.tif")
        assert_same(values, pillow_values(path))
    pool.save(values := rng.random((1, 30, 20, 4), "float32"), path)
    assert_same(values, SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)).T[None])
