"""TIFF files made byte by byte, with results from the definitions of TIFF, ImageJ and OME."""

import itertools
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiff_bytes import ome_xml, tiff_bytes

import corelane

PLANES = np.arange(120, dtype="u1").reshape(6, 4, 5)  # pages of 5 x 4
SIZES = 'SizeX="5" SizeY="4" SizeZ="3" SizeC="2" SizeT="1"'


def page(pixels, **tags):
    """(H, W) or (H, W, samples), in one strip unless `blocks` says otherwise."""
    height, width, samples = np.atleast_3d(pixels).shape
    kind = {"bits": 8 * pixels.itemsize, "format": "_uif".index(pixels.dtype.kind)}
    shape = {"width": width, "height": height, "samples": samples}
    return shape | kind | {"blocks": [pixels.tobytes()]} | tags


def stack(planes=PLANES, **first):
    return tiff_bytes(page(planes[0], **first), *map(page, planes[1:]))


def test_pages_are_slices_and_samples_are_channels(pool, write, crops_match, refused):
    crops_match(write("a.tif", stack(PLANES[:3])), PLANES[:3].T[None])
    rgb = PLANES[:3].transpose(1, 2, 0)
    crops_match(write("a.tif", tiff_bytes(page(rgb, photometric=2))), PLANES[:3])
    two = tiff_bytes(page(rgb, photometric=2), page(rgb + 1, photometric=2))
    crops_match(write("a.tif", two), np.stack([rgb, rgb + 1]).T)
    small = page(PLANES[0, :2, :2], subfile=1)
    path = write("a.tif", tiff_bytes(small, page(PLANES[0]), small, page(PLANES[1]), small))
    crops_match(path, PLANES[:2].T[None])
    for other in PLANES[1, :2], PLANES[1].astype("u2"):
        path = write("a.tif", tiff_bytes(page(PLANES[0]), page(other)))
        refused(path, "page 2 has another size or type")


def test_imagej_has_its_channels_fastest_and_its_own_voxel_size(pool, write, crops_match):
    text = "ImageJ=1.53\nimages=6\nchannels=2\nslices=3\nspacing=2\nunit=micron\n"
    tags = {"description": text, "x_resolution": 4, "y_resolution": 4}
    in_a_row = page(PLANES[0], blocks=[PLANES.tobytes()], strip_bytes=20, **tags)
    for file in stack(**tags), tiff_bytes(in_a_row):
        crops_match(path := write("a.tif", file), PLANES.reshape(3, 2, 4, 5).transpose(1, 3, 2, 0))
        assert_array_equal(pool.load(path).affine, np.diag([0.25, 0.25, 2, 1]))
    pool.submit(corelane.Pipeline([]), path, out=(nifti := path.with_suffix(".nii"))).result()
    assert nifti.read_bytes()[123] == 3  # NIFTI_UNITS_MICRON
    assert pool.load(write("a.tif", stack(x_resolution=72, y_resolution=72, unit=2))).affine is None


def test_a_calibrated_plane_is_a_picture_whose_affine_follows_its_axes(pool, write):
    tags = {"description": "ImageJ=1\nunit=mm\n", "x_resolution": 4, "y_resolution": 2}
    path = write("a.tif", stack(PLANES[:1], orientation=6, **tags))
    assert_array_equal(picture := pool.load(path), PLANES[:1])
    assert_array_equal(picture.affine[:2], [[0, 0.25, 0, 0], [0.5, 0, 0, 0]])
    upright = pool.load(path, apply_exif_orientation=True)
    assert_array_equal(upright[0], np.rot90(PLANES[0], -1))
    assert_array_equal(upright.affine[:2], [[0.25, 0, 0, 0], [0, -0.5, 0, 1.5]])


def test_ome_says_which_page_is_which_plane(pool, write, crops_match):
    sizes = (
        f'{SIZES} PhysicalSizeX=".5" PhysicalSizeY="250" PhysicalSizeYUnit="nm" PhysicalSizeZ="2"'
    )
    expected = PLANES.reshape(2, 3, 4, 5).transpose(0, 3, 2, 1)
    xml = ome_xml(f'DimensionOrder="XYZCT" {sizes}')
    for text in xml, "ImageJ=1.53\nimages=6\nchannels=6\n" + xml:
        crops_match(path := write("a.ome.tif", stack(description=text)), expected)
        assert_allclose(pool.load(path).affine, np.diag([0.5, 0.25, 2, 1]))
    swapped = '<TiffData IFD="3" PlaneCount="3"/><TiffData FirstC="1" IFD="0" PlaneCount="3"/>'
    text = ome_xml(f'DimensionOrder="XYZCT" {SIZES}', swapped)
    crops_match(write("a.tif", stack(description=text)), expected[::-1])
    text = ome_xml('DimensionOrder="XYTZC" SizeX="5" SizeY="2" SizeZ="1" SizeC="6" SizeT="2"')
    rgb = PLANES.reshape(4, 2, 5, 3)  # the pages are (C, T), and the channels (T, C, samples)
    file = tiff_bytes(*(page(each, photometric=2, description=text) for each in rgb))
    expected = rgb.reshape(2, 2, 2, 5, 3).transpose(1, 0, 4, 2, 3).reshape(12, 2, 5)
    crops_match(write("a.tif", file), expected)


def test_tifffiles_axes_are_followed(write, crops_match):
    path = write("a.tif", stack(description='{"shape": [2, 3, 4, 5], "axes": "CZYX"}'))
    crops_match(path, PLANES.reshape(2, 3, 4, 5).transpose(0, 3, 2, 1))
    crops_match(write("a.tif", stack(description='{"shape": [6, 4, 5], "axes": "SYX"}')), PLANES)
    appended = write("a.tif", stack(description='{"shape": [3, 4, 5], "axes": "ZYX"}'))
    crops_match(appended, PLANES.T[None])


def test_slices_that_tifffile_stored_as_colours_are_refused(write, crops_match, refused):
    def colours(axes):
        text = f'{{"shape": [3, 4, 5], "axes": "{axes}"}}'
        tags = {"photometric": 2, "planar": 2, "blocks": [plane.tobytes() for plane in PLANES[:3]]}
        return write(
            "a.tif", tiff_bytes(page(PLANES[:3].transpose(1, 2, 0), description=text, **tags))
        )

    crops_match(colours("CYX"), PLANES[:3])
    refused(colours("ZYX"), "the axes ZYX.*minisblack")


def test_a_metamorph_stack_does_not_pass_for_its_first_plane(write, crops_match, refused):
    crops_match(write("a.tif", stack(PLANES[:1], metamorph_planes=[1])), PLANES[:1])
    first = page(PLANES[0], blocks=[PLANES.tobytes()], strip_bytes=20, metamorph_planes=[1] * 6)
    refused(write("a.tif", tiff_bytes(first)), "MetaMorph")


def test_an_imagej_description_may_state_another_order(write, crops_match):
    path = write("a.tif", stack(description="ImageJ=1\nchannels=2\nslices=3\norder=zct\n"))
    crops_match(path, PLANES.reshape(2, 3, 4, 5).transpose(0, 3, 2, 1))


def test_a_description_that_is_unsound_or_ambiguous_is_refused(write, refused):
    order = f'DimensionOrder="XYZCT" {SIZES}'
    uuids = "".join(f'<TiffData IFD="{i}" FirstZ="{i}"><UUID>{i}</UUID></TiffData>' for i in (0, 1))
    for cause, text in {
        "several images": ome_xml(order, f"</Pixels></Image><Image><Pixels {order}>"),
        "in other files": ome_xml(order, uuids),
        "more planes than the file's 6 pages": ome_xml(order.replace('T="1"', 'T="2"')),
        "plane 1 in no page": ome_xml(order, '<TiffData IFD="0"/>'),
        "DimensionOrder": ome_xml(SIZES),
        "DOCTYPE": ome_xml(order).replace("<OME", '<!DOCTYPE OME [<!ENTITY a "b">]><OME'),
        "is damaged": ome_xml(order)[:-3],
        "8 planes, but the file has 6 pages": "ImageJ=1\nimages=8\n",
        "6 images, but 4 channels": "ImageJ=1\nimages=6\nchannels=4\nslices=2\n",
        "order=zzt": "ImageJ=1\norder=zzt\n",
        "the axes XYZ": '{"shape": [6, 4, 5], "axes": "XYZ"}',
        "the axes YXC": '{"shape": [6, 4, 5], "axes": "YXC"}',
        "the axes ZXY": '{"shape": [6, 4, 5], "axes": "ZXY"}',
        "several arrays": '{"shape": [2, 4, 5], "axes": "CYX"}',
        "which are slices": '{"shape": [2, 3, 4, 5]}',
    }.items():
        refused(write("a.tif", stack(description=text)), cause)


def tiles(planes, predicts=False):
    """Of 16 x 16, deflated and big-endian."""
    padded = np.pad(planes, [(0, 0), (0, 12), (0, 12)], constant_values=77)
    for plane, y, x in itertools.product(padded, (0, 16), (0, 16)):
        tile = plane[y : y + 16, x : x + 16]
        tile = np.diff(tile, prepend=0) if predicts else tile
        yield zlib.compress(tile.astype(">i2").tobytes())


TILED = {"tile_width": 16, "tile_height": 16, "planar": 2, "compression": 8}


def test_edge_tiles_are_cropped_and_the_last_strip_is_short(write, crops_match, rng):
    planes = rng.integers(-(2**15), 2**15, (2, 20, 20), "i2")
    tiled = page(planes.T, blocks=list(tiles(planes, True)), predictor=2, **TILED)
    crops_match(write("a.tif", tiff_bytes(tiled, order=">")), planes)
    floats = rng.random((20, 3000), "f4")  # so wide that a crop reads parts of rows
    for order, compression in itertools.product("<>", (1, 8)):
        strips = [floats[y : y + 16].astype(order + "f4").tobytes() for y in (0, 16)]
        strips = strips if compression == 1 else list(map(zlib.compress, strips))
        striped = page(floats, blocks=strips, strip_rows=16, compression=compression)
        crops_match(write("a.tif", tiff_bytes(striped, order=order, is_big=True)), floats[None])


@pytest.mark.parametrize("bits", [1, 4, 12])
def test_rows_of_few_bits_are_padded_to_bytes(write, crops_match, rng, bits):
    values = rng.integers(0, 2**bits, (5, 7), "u1" if bits < 8 else "u2")
    digits = values[..., None] >> np.arange(bits)[::-1] & 1
    packed = {"bits": bits, "blocks": [np.packbits(digits.reshape(5, -1), axis=1).tobytes()]}
    crops_match(write("a.tif", tiff_bytes(page(values, **packed))), values[None])
    path = write("a.tif", tiff_bytes(page(values, photometric=0, **packed)))
    crops_match(path, 2**bits - 1 - values[None])
    crops_match(path, values[None], label=True)
    colours = rng.integers(0, 256, (3, 2**bits), "u1")
    palette = (colours.astype(int) * 257).ravel().tolist()
    path = write("a.tif", tiff_bytes(page(values, photometric=3, palette=palette, **packed)))
    crops_match(path, colours[:, values])
    crops_match(path, values[None], label=True)


def test_a_crop_decodes_only_its_tiles(pool, write, refused, rng):
    planes = rng.integers(0, 999, (2, 20, 20), "i2")
    blocks = [block if i % 4 == 3 else b"damaged" for i, block in enumerate(tiles(planes))]
    path = write("a.tif", tiff_bytes(page(planes.T, blocks=blocks, **TILED), order=">"))
    crop = pool.submit("spatial_crop", path, roi_start=(16, 17), roi_end=(20, 19)).result()
    assert_array_equal(crop, planes[:, 16:, 17:19])
    refused(path, "cannot read the TIFF")


def test_what_is_cut_short_or_claims_too_much_is_refused(write, refused):
    refused(write("a.tif", stack()[:-30]), "TIFF")
    huge = {"width": 60000, "height": 60000, "compression": 8}
    for cause, tags in {
        "more than .* of TIFF can hold": huge,
        "lacks strip 1": {"strip_rows": 2, "strip_offsets": [8, 9999], "strip_bytes": [10, 10]},
        "compression 34712": {"compression": 34712},
        "complex": {"format": 6, "bits": 64, "width": 1},
    }.items():
        refused(write("a.tif", tiff_bytes(page(PLANES[0], **tags))), cause)


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif"])
def test_what_is_written_reads_back(pool, wide_pool, crops_match, rng, tmp_path, suffix):
    shapes = (1, 9, 7), (3, 300, 200), (4, 9, 7), (2, 9, 7), (1, 9, 7, 1), (2, 150, 200, 5)
    for shape, dtype, compress in zip(
        shapes * 2, "BBHfhfdiBbHI", [True] * 6 + [False] * 6, strict=True
    ):
        values = rng.integers(0, 99, shape).astype(dtype).view(corelane.Array)
        if rng.random() < 0.7:
            values.affine = np.vstack([rng.normal(size=(3, 4)), [0, 0, 0, 1]])
        pool.save(values, path := tmp_path / f"a{suffix}", compress=compress)
        crops_match(path, np.asarray(values))
        if values.affine is None:
            assert pool.load(path).affine is None
        else:
            assert_array_equal(pool.load(path).affine, values.affine)
        wide_pool.save(values, other := tmp_path / f"b{suffix}", compress=compress)
        assert other.read_bytes() == path.read_bytes()
