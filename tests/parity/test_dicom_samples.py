"""Real DICOM files against pydicom, dcm2niix and SimpleITK."""

import io
import pathlib
import subprocess
import sys

import dicom_files as dicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image

import corelane

REFUSED = {
    "ct_tilt_uneven": "not evenly spaced",
    "dicomdir_tree": "itself has no DICOM image",
    "mr_sts003_rtstruct.dcm": "RTSTRUCT",
    "rtstruct_no_preamble.dcm": "RTSTRUCT",
}
VOLUMES = """
ct_enhanced.dcm ct_liver_implicit ct_small.dcm ct_tiny_classic ct_tiny_multiframe.dcm mr_4d_classic
mr_4d_enhanced.dcm mr_4d_enhanced_files mr_enhanced_anatomical.dcm mr_enhanced_fieldmap.dcm
mr_head_jpeg_lossless mr_head_raw mr_head_rle mr_mosaic_bigendian.dcm mr_mosaic_explicit.dcm
mr_mosaic_jpeg_lossless.dcm mr_mosaic_jpegls.dcm mr_mosaic_sagittal mr_sts003
""".split()  # noqa: SIM905
# How far two decoders of a lossy stream may differ.
LOSSY = {
    "cr_monochrome1_j2k.dcm": 1,
    "rgb_jpeg_ybr.dcm": 1,
    "us_cine_jpeg.dcm": 1,
    "ybr_422_raw.dcm": 1,
}


def canonical(values, affine):
    """(X, Y, Z, C), with the axes closest to RAS."""
    values = np.asarray(values, "float64")
    values = values.reshape(*(*values.shape, 1)[:3], -1)
    return nibabel.as_closest_canonical(nibabel.Nifti1Image(values, affine))


def ours_canonical(array):
    return canonical(np.moveaxis(array, 0, -1), array.affine)


def assert_same_volume(ours, theirs):
    np.testing.assert_allclose(ours.get_fdata(), theirs.get_fdata(), rtol=1e-6, atol=1e-4)
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=2e-3)


@pytest.mark.parametrize("name", VOLUMES)
def test_a_volume_is_as_dcm2niix_gives_it(pool, data, tmp_path, name):
    # conda-forge builds it without JPEG-LS.
    path = data / "dicom" / name.replace("jpegls", "explicit")
    program = pathlib.Path(sys.executable).with_name("dcm2niix")
    options = "-b n -z n -p n -l n -f x".split() + ["-s", "y"] * path.is_file()  # noqa: SIM905
    subprocess.run([program, *options, "-o", tmp_path, path], capture_output=True, check=True)
    # It writes a field map and its magnitude apart.
    files = [nibabel.load(f) for f in sorted(tmp_path.glob("*.nii"), reverse=True)]
    values = np.stack([file.get_fdata() for file in files], -1)
    ours = pool.load(data / "dicom" / name)
    assert_same_volume(ours_canonical(ours), canonical(values, files[0].affine))


def decoded(path):
    """(frames, rows, columns, samples). pydicom decodes what its plug-ins here can."""
    header = pydicom.dcmread(path)
    try:
        values = header.pixel_array
    except (RuntimeError, NotImplementedError):
        values = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
    else:
        values = pydicom.pixels.apply_modality_lut(values, header) * header.get(
            "DoseGridScaling", 1
        )
    if header.get("PhotometricInterpretation") == "PALETTE COLOR":
        values = pydicom.pixels.apply_color_lut(values, header)
    return values.reshape(int(header.get("NumberOfFrames", 1)), header.Rows, header.Columns, -1)


def assert_as_decoded(pool, path):
    ours = pool.load(path, invert_monochrome1=False, transpose_pictures=True)
    expected = decoded(path)
    actual = np.asarray(ours, "float64").T.reshape(expected.shape)
    np.testing.assert_allclose(actual, expected, 1e-6, LOSSY.get(path.name, 0), err_msg=path.name)
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "ImagePositionPatient" in header:
        steps = np.reshape(header.ImageOrientationPatient, (2, 3)).T * header.PixelSpacing[::-1]
        lps = np.column_stack([steps, header.ImagePositionPatient])
        np.testing.assert_allclose(ours.affine[:3, [0, 1, 3]], lps * [[-1], [-1], [1]], atol=1e-4)


def assert_slices_lie_where_they_say(pool, folder):
    ours, slices = pool.load(folder), set()
    for path in folder.iterdir():
        header = pydicom.dcmread(path, stop_before_pixels=True)
        across, down = np.reshape(header.ImageOrientationPatient, (2, 3))
        corners = np.array([[0, 0], [header.Columns, 0], [0, header.Rows]])
        lps = header.ImagePositionPatient + corners * header.PixelSpacing[::-1] @ [across, down]
        indices = nibabel.affines.apply_affine(np.linalg.inv(ours.affine), lps * [-1, -1, 1])
        slices.add(z := round(indices[0, 2]))
        np.testing.assert_allclose(indices, np.column_stack([corners, [z] * 3]), atol=0.005)
        np.testing.assert_allclose(ours[..., z], decoded(path)[0].T, rtol=1e-6)
    assert slices == set(range(ours.shape[3]))


def test_every_other_sample_is_as_pydicom_gives_it_or_is_refused_by_name(pool, data):
    for path in sorted((data / "dicom").iterdir()):
        if path.name in REFUSED:
            with pytest.raises(corelane.Error, match=REFUSED[path.name]):
                pool.load(path)
        elif path.name not in VOLUMES:
            (assert_as_decoded if path.is_file() else assert_slices_lie_where_they_say)(pool, path)


def test_each_file_of_a_disc_is_found_in_its_series(pool, data):
    tree = data / "dicom" / "dicomdir_tree"
    files = [path for path in tree.rglob("*") if path.is_file() and path.name != "DICOMDIR"]
    uids = [pydicom.dcmread(path).SeriesInstanceUID for path in files]
    listed = [series["uid"] for series in pool.list_series(tree) for _ in range(series["files"])]
    assert sorted(listed) == sorted(uids)
    for path in files:
        assert_as_decoded(pool, path)


@pytest.mark.parametrize(
    ("name", "twin"),
    [("mr_sts003", "ibsi_sts003_mr.nii.gz"), ("mr_mosaic_sagittal", "dcmqa_sag_fmri.nii")],
)
def test_a_series_is_its_published_conversion(pool, data, name, twin):
    ours = ours_canonical(pool.load(data / "dicom" / name))
    theirs = nibabel.load(data / "nifti" / twin)
    theirs = canonical(theirs.get_fdata(), theirs.affine)
    np.testing.assert_allclose(ours.get_fdata(), theirs.get_fdata(), atol=0.5)
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=2e-3)


def test_a_segmentation_is_its_twin_on_its_images_grid(pool, data):
    sample = {"image": "ct_liver_implicit", "label": "ct_liver_seg.dcm"}
    sample = {key: data / "dicom" / name for key, name in sample.items()}
    result = pool.submit(corelane.Pipeline(), sample).result()
    twin = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(data / "nrrd" / "liver_label.nrrd"))
    np.testing.assert_array_equal(result["label"][0], twin.T)
    np.testing.assert_array_equal(result["label"].affine, result["image"].affine)


def test_a_radiograph_is_inverted_as_in_itk(pool, data):
    path = data / "dicom" / "cr_monochrome1_j2k.dcm"
    theirs = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
    np.testing.assert_allclose(pool.load(path), theirs, atol=1)


def jpeg_2000(pixels, **options):
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG2000", **options)
    return [b"", stream.getvalue()]


def test_jpeg_2000_gives_the_slice_whatever_its_own_sign_depth_and_boxes(pool, rng, tmp_path):
    def load(data_set):
        return pool.load(dicom.write(tmp_path / "a", data_set, dicom.JPEG_2000))

    words = rng.integers(0, 65536, (33, 35), "uint16")
    for is_bare in True, False:
        data = jpeg_2000(words, no_jp2=is_bare)
        np.testing.assert_array_equal(load(dicom.image(words, None, PixelData=data))[0], words)
    signed = dicom.image(words.view("int16"), None, BitsStored=12, PixelData=data)
    np.testing.assert_array_equal(load(signed)[0], words.view("int16") << 4 >> 4)
    colours = rng.integers(0, 256, (33, 35, 3), "uint8")
    for photometric in "YBR_RCT", "YBR_FULL", "RGB":
        tags = {"PhotometricInterpretation": photometric, "PixelData": jpeg_2000(colours, mct=1)}
        np.testing.assert_array_equal(
            load(dicom.image(colours, None, **tags)).T, colours.swapaxes(0, 1)
        )
    with pytest.raises(
        corelane.FormatError, match="35 x 33 x 1 samples of 16 bits, but the header"
    ):
        load(dicom.image(words[:9], None, PixelData=data))


def test_a_jpeg_2000_stream_that_lacks_a_tile_or_a_part_of_one_is_refused(pool, rng, tmp_path):
    def load(stream):
        data_set = dicom.image(pixels, None, PixelData=[b"", stream])
        return pool.load(dicom.write(tmp_path / "a", data_set, dicom.JPEG_2000))[0]

    pixels = rng.integers(0, 256, (70, 40), "uint8")
    _, whole = jpeg_2000(pixels, no_jp2=True, tile_size=(32, 32))
    head, *tiles = whole[:-2].split(start := b"\xff\x90\0\x0a")
    assert len(tiles) == 6

    def join(*parts):
        return start.join([head, *parts]) + whole[-2:]

    last = tiles[-1]  # its number, its length, which part it is, and of how many
    np.testing.assert_array_equal(load(whole), pixels)
    np.testing.assert_array_equal(load(join(*tiles[:-1], last[:2] + bytes(4) + last[6:])), pixels)
    for stream in (
        join(*tiles[:-1]),
        join(*tiles[:2], *tiles[3:]),
        join(*tiles[:-1], last[:-9]),
        join(*tiles[:-1], last[:7] + b"\2" + last[8:]),
    ):
        with pytest.raises(corelane.FormatError, match="JPEG 2000 data is damaged or cut short"):
            load(stream)
