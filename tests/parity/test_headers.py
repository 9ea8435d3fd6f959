"""What a header says reaches the output while it is true, by SimpleITK, nibabel and Pillow."""

import io
import subprocess

import nibabel
import numpy as np
import pytest
import SimpleITK
from nibabel.nifti1 import Nifti1Extension
from PIL import Image, ImageCms, ImageOps

ORIENTATION = 0x112
VOXELS = np.arange(8 * 6 * 4 * 6, dtype="float32").reshape(8, 6, 4, 6)


@pytest.fixture
def corelane(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        done = subprocess.run([build / "cli/corelane", *words], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr

    return call


def save_scan(path, size, unit, voxels=VOXELS[..., 0]):
    image = nibabel.Nifti1Image(voxels, np.diag([size, size, size, 1]))
    image.header.set_xyzt_units(unit)
    image.to_filename(path)


def save_series(path, kind=nibabel.Nifti1Image, order="<"):
    header = kind.header_class(endianness=order)
    image = kind(VOXELS, np.diag([2, 2, 2, 1]), header)
    header = image.header
    header.set_zooms((2, 2, 2, 2.5))
    header.set_xyzt_units("mm", "sec")
    header.set_intent("t test", (17,), "faces")
    header.set_dim_info(0, 1, 2)
    header.set_slice_times([0, 0.5, 0.25, 0.75])
    header["toffset"], header["cal_max"], header["descrip"] = 7, 900, b"second run"
    header.extensions += [Nifti1Extension("comment", b"a note"), Nifti1Extension("afni", b"<a/>")]
    image.to_filename(path)


def facts(path):
    """Those of save_series that the file has."""
    header = nibabel.load(path).header
    timing = header["pixdim"][4], header["toffset"], header.get_xyzt_units()[1]
    extensions = {each.get_code(): each.content for each in header.extensions}
    found = {
        "time": timing == (2.5, 7, "sec"),
        "intent": header.get_intent() == ("t test", (17,), "faces"),
        "encoding": header.get_dim_info() == (0, 1, 2),
        "slices": header["slice_code"] != 0 and header["slice_duration"] == 0.25,
        "display": header["cal_max"] == 900,
        "description": header["descrip"] == b"second run",
        "comment": extensions.get(6) == b"a note",
        "afni": extensions.get(4) == b"<a/>",
    }
    return {name for name, is_there in found.items() if is_there}


ALL_FACTS = {"time", "intent", "encoding", "slices", "display", "description", "comment", "afni"}


@pytest.mark.parametrize(("size", "unit"), [(25, "micron"), (0.025, "mm"), (25e-6, "meter")])
def test_voxels_of_25_micrometres_keep_their_size(corelane, size, unit):
    save_scan("a.nii", size, unit)
    corelane("convert", "a.nii", "-o", "b.nii.gz")
    assert SimpleITK.ReadImage("b.nii.gz").GetSpacing() == pytest.approx([0.025] * 3)
    corelane("resize", "a.nii", "-o", "c.nii", "--spatial-size", "4,3,2")
    assert SimpleITK.ReadImage("c.nii").GetSpacing() == pytest.approx([0.05] * 3)


def test_a_time_step_passes_through_a_spatial_step(corelane):
    save_series("a.nii")
    corelane("spacing", "a.nii", "-o", "b.nii.gz", "--pixdim", "4,4,4")
    assert SimpleITK.ReadImage("b.nii.gz").GetSpacing() == (4, 4, 4, 2.5)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.nii", nibabel.Nifti1Image),
        ("a.nii.gz", nibabel.Nifti2Image),
        ("a.hdr", nibabel.Nifti1Pair),
    ],
)
def test_a_conversion_keeps_all_that_the_header_says(corelane, name, kind, order):
    save_series(name, kind, order)
    assert facts(name) == ALL_FACTS
    corelane("convert", name, "-o", "b.nii.gz")
    assert facts("b.nii.gz") == ALL_FACTS
    np.testing.assert_array_equal(nibabel.load("b.nii.gz").dataobj, VOXELS)


@pytest.mark.parametrize(
    ("step", "lost"),
    [
        ("cast --dtype int16", set()),
        ("flip --spatial-axis 2", {"slices", "afni"}),
        ("center_spatial_crop --roi-size 4,4,2", {"slices", "afni"}),
        ("rotate90", {"slices", "afni", "encoding"}),
        ("normalize_intensity", {"intent", "display", "afni"}),
        ("as_discrete --argmax", ALL_FACTS),
    ],
)
def test_a_step_drops_what_it_makes_untrue_and_no_more(corelane, step, lost):
    save_series("a.nii")
    corelane(*step.split(), "a.nii", "-o", "b.nii")
    assert facts("b.nii") == ALL_FACTS - lost


def test_a_vector_field_is_still_one_after_a_crop(corelane):
    field = SimpleITK.GetImageFromArray(VOXELS[..., :3], isVector=True)
    SimpleITK.WriteImage(field, "a.nii")
    corelane("center_spatial_crop", "a.nii", "-o", "b.nii", "--roi-size", "2,2,2")
    cropped = SimpleITK.ReadImage("b.nii")
    assert (cropped.GetSize(), cropped.GetNumberOfComponentsPerPixel()) == ((2, 2, 2), 3)


def test_stacked_files_are_compared_in_one_unit(corelane, tmp_path):
    save_scan("a.nii", 25, "micron")
    save_scan("same.nii", 0.025, "mm")
    save_scan("larger.nii", 25, "mm")
    (tmp_path / "p.yaml").write_text("steps: []")
    start = "run", "p.yaml", "-o", "out", "--input", "image.0=a.nii", "--input"
    assert "affines differ" in corelane(*start, "image.1=larger.nii", status=1)
    corelane(*start, "image.1=same.nii")
    assert SimpleITK.ReadImage("out/a.nii").GetSpacing()[:3] == pytest.approx([0.025] * 3)


def test_keys_are_compared_in_one_unit(corelane, tmp_path):
    save_scan("a.nii", 25, "micron")
    save_scan("same.nii", 0.025, "mm")
    save_scan("larger.nii", 25, "mm")
    (tmp_path / "p.yaml").write_text("steps: [{flip: {spatial_axis: 0}}]")
    start = "run", "p.yaml", "-o", "out", "--input", "image=a.nii", "--input"
    assert "label" in corelane(*start, "label=larger.nii", status=1)
    assert "warning" not in corelane(*start, "label=same.nii")


def colour_profile(data):
    return Image.open(data / "jpeg/skimage_rocket.jpg").info["icc_profile"]


def shown(path, size=None):
    """The picture as a viewer shows it: upright, and in sRGB."""
    image = Image.open(path)
    profile = image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)
    if profile:
        image = ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB")
        )
    return np.asarray(image.resize(size, Image.Resampling.BOX) if size else image, float)


@pytest.mark.parametrize("output", ["b.jpg", "b.png"])
@pytest.mark.parametrize(
    ("flags", "size"),
    [
        ([], "450,300"),
        (["--apply-exif-orientation"], "300,450"),
        (["--transpose-pictures"], "300,450"),
    ],
)
def test_a_resized_photo_shows_upright_and_in_the_same_colours(corelane, data, flags, size, output):
    photo, sideways = "a.jpg", Image.open(data / "jpeg/exif_landscape_6.jpg")
    sideways.save(photo, exif=sideways.getexif(), icc_profile=colour_profile(data), quality=95)
    corelane("resize", photo, "-o", output, "--spatial-size", size, *flags)
    assert Image.open(output).info["icc_profile"] == Image.open(photo).info["icc_profile"]
    assert np.abs(shown(output) - shown(photo, (450, 300))).mean() < 3
    if "--apply-exif-orientation" in flags:
        assert ORIENTATION not in Image.open(output).getexif()


@pytest.mark.parametrize("output", ["b.jpg", "b.png"])
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_resolution_holds_until_the_picture_is_resampled(corelane, name, output):
    Image.new("RGB", (16, 8)).save(name, dpi=(300, 150))
    corelane("convert", name, "-o", output)
    assert Image.open(output).info["dpi"] == pytest.approx((300, 150), abs=0.02)
    corelane("convert", name, "-o", output, "--transpose-pictures")
    assert Image.open(output).info["dpi"] == pytest.approx((150, 300), abs=0.02)
    corelane("resize", name, "-o", output, "--spatial-size", "4,8")
    assert "dpi" not in Image.open(output).info


def test_a_png_keeps_its_gamma_and_its_primaries(corelane, data):
    for name, key in ("g03n2c08.png", "gamma"), ("ccwn2c08.png", "chromaticity"):
        corelane("flip", data / "png/pngsuite" / name, "-o", "b.png")
        assert Image.open("b.png").info[key] == Image.open(data / "png/pngsuite" / name).info[key]


def test_a_profile_for_inks_is_not_given_to_rgb_pixels(corelane, data):
    profile = bytearray(colour_profile(data))
    profile[16:20] = b"CMYK"
    Image.new("CMYK", (8, 8)).save("a.jpg", icc_profile=bytes(profile))
    corelane("convert", "a.jpg", "-o", "b.jpg")
    assert "icc_profile" not in Image.open("b.jpg").info
