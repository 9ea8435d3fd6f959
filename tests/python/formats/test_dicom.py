"""DICOM's geometry, values, encodings and labels, on files that the tests write."""

import ctypes
import ctypes.util
import os
import struct

import dicom_files as dicom
import numpy as np
import pytest
from dicom_files import enhanced, groups, image, segmentation, write

import corelane

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")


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


@pytest.fixture
def read(pool, tmp_path):
    """Loads one data set, and gives a slice's or a picture's (channels, rows, columns)."""

    def load(data_set, syntax=dicom.EXPLICIT, **params):
        array = np.asarray(pool.load(write(tmp_path / "one", data_set, syntax), **params))
        return array[..., 0].transpose(0, 2, 1) if array.ndim == 4 else array

    return load


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


# ---- Geometry ----


def test_columns_are_x_and_the_affine_is_ras(pool, tmp_path):
    pixels = ramp((3, 38, 23))
    for i, rows in enumerate(pixels):
        write(tmp_path / f"{i}.dcm", image(rows, 30 + 2 * i))
    volume = pool.load(tmp_path)
    assert volume.dtype == np.uint16
    np.testing.assert_array_equal(volume, pixels.T[None])
    assert_close(volume.affine[:3], [[-0.8, 0, 0, -10], [0, -0.5, 0, -20], [0, 0, 2, 30]])


def test_slices_are_sorted_along_their_normal_and_by_nothing_else(pool, tmp_path):
    for name, number, z in ("1", 3, 4), ("10", 1, 0), ("2", 2, 2):
        write(
            tmp_path / "axial" / name, image(flat(z), z, InstanceNumber=-number, SliceLocation=-z)
        )
        sagittal = {"ImageOrientationPatient": (0, 1, 0, 0, 0, -1), "InstanceNumber": number}
        write(tmp_path / "side" / name, image(flat(z), ImagePositionPatient=(z, 0, 9), **sagittal))
    assert firsts(pool.load(tmp_path / "axial")) == [[0, 2, 4]]
    side = pool.load(tmp_path / "side")
    assert firsts(side) == [[4, 2, 0]]
    assert_close(side.affine[:3], [[0, 0, 2, -4], [-0.8, 0, 0, 0], [0, -0.5, 0, 9]])


def test_only_a_lone_slice_takes_its_step_from_the_tags(pool, tmp_path):
    tags = {"SliceThickness": 5, "SpacingBetweenSlices": -3}
    assert pool.load(stack(tmp_path / "a", [0, 2, 4], **tags)).affine[2, 2] == 2
    for step, changes in (3, tags), (5, {"SliceThickness": 5}), (1, {}):
        lone = pool.load(stack(tmp_path / "b", [7], **changes))
        assert (lone.shape, lone.affine[2, 2]) == ((1, 3, 4, 1), step)


def test_a_gap_is_named_and_rounding_is_not_one(pool, tmp_path):
    assert "I1 and I2 are 4 mm apart" in refusal(pool, stack(tmp_path, [0, 2, 6, 8]))
    assert "I2 and I3 are 7 mm apart" in refusal(pool, stack(tmp_path, [0, 4, 5.08, 12.08]))
    stack(tmp_path, [0, 0.62, 1.25, 1.87])
    write(tmp_path / "I1", image(flat(1), 0.62, ImageOrientationPatient=(1, 1e-5, 0, -1e-5, 1, 0)))
    assert_close(pool.load(tmp_path).affine[2, 2], 1.87 / 3)
    write(tmp_path / "I1", image(flat(1), ImagePositionPatient=(11, 20, 0.62)))
    assert "I1 lies 1 mm from its place" in refusal(pool, tmp_path)


def test_a_tilted_series_is_sheared_and_resampling_honours_that(pool, tmp_path):
    down = np.array([0, 0.9483, -0.3173]) / np.hypot(0.9483, 0.3173)
    tilt = {"ImageOrientationPatient": (1, 0, 0, 0, 0.9483, -0.3173), "GantryDetectorTilt": 99}
    for i in range(8):  # each pixel holds its own height, in units of 0.01 mm
        heights = 2.5 * i + 0.5 * np.arange(12)[:, None] * down[2] + np.zeros(3)
        write(tmp_path / f"I{i}", image(np.round(100 * heights).astype("int16"), 2.5 * i, **tilt))
    volume = pool.load(tmp_path)
    assert_close(volume.affine[:3, 1:3].T, [0.5 * down * [1, -1, 1], [0, 0, 2.5]])
    upright = [[-0.8, 0, 0, -10], [0, -1, 0, -21], [0, 0, 3, 2], [0, 0, 0, 1]]
    pool.save(np.zeros((1, 2, 3, 4), "uint8"), tmp_path / "upright.nii", affine=upright)
    heights = pool.submit("resample_to_match", tmp_path, tmp_path / "upright.nii").result()
    np.testing.assert_allclose(heights[0] / 100, np.tile([2, 5, 8, 11], (2, 3, 1)), atol=0.01)


def test_a_copy_is_one_slice_and_two_instances_at_one_place_are_named(pool, tmp_path):
    stack(tmp_path, [0, 2])
    last = image(flat(2), 4)
    write(tmp_path / "I2", last)
    write(
        tmp_path / "copy", last | {"PixelData": [b"", dicom.rle(flat(2).tobytes(), 2)]}, dicom.RLE
    )
    assert firsts(pool.load(tmp_path)) == [[0, 1, 2]]
    write(tmp_path / "copy", last | {"PixelData": flat(9).tobytes()})
    assert "I2 and copy have one SOP Instance UID but other pixels" in refusal(pool, tmp_path)
    write(tmp_path / "copy", image(flat(2), 4))
    assert "I2 and copy lie at one position" in refusal(pool, tmp_path)


def test_slices_that_all_have_one_instance_uid_are_no_copies(pool, tmp_path):
    assert firsts(pool.load(stack(tmp_path, [0, 2, 4], SOPInstanceUID="1.2"))) == [[0, 1, 2]]


def test_repeats_become_channels_in_the_order_of_their_first_key_that_differs(pool, tmp_path):
    keys = ["TemporalPositionIdentifier", "EchoNumbers", "DiffusionBValue", "TriggerTime"]
    keys += ["AcquisitionDate", "AcquisitionTime", "InstanceNumber"]
    for place, key in enumerate(keys):
        for z, repeat in np.ndindex(4, 2):
            tags = dict.fromkeys(keys[place:], 2 - repeat) | {key: 1 + repeat}
            write(tmp_path / f"{1 - repeat}{z}", image(flat(10 * repeat + z), z, **tags))
        assert firsts(pool.load(tmp_path)) == [[0, 1, 2, 3], [10, 11, 12, 13]], key
    os.remove(tmp_path / "02")
    assert "has 2 images, but that of 12 has 1" in refusal(pool, tmp_path)


def test_repeats_that_nothing_orders_or_that_mix_echoes_are_refused(pool, tmp_path):
    assert "I0 and I1 lie at one position, and no" in refusal(pool, stack(tmp_path, [0, 0, 1, 1]))
    for i, echo in enumerate([1, 2, 1, 3]):
        write(tmp_path / f"I{i}", image(flat(i), i // 2, EchoNumbers=echo))
    assert "I1 and I3 would be in one volume" in refusal(pool, tmp_path)


def test_one_stack_never_mixes_echoes_or_contrasts_unnoticed(pool, tmp_path):
    def write_all(key, values):
        for z, value in enumerate(values):
            write(tmp_path / f"I{z}", image(flat(z), z, **{key: value}))
        return tmp_path

    types = [f"ORIGINAL\\PRIMARY\\{component}" for component in "MMP"]
    for key, values in ("EchoNumbers", [1, 1, 2]), ("ImageType", types):
        assert "I0 and I2 would be in one volume" in refusal(pool, write_all(key, values))
    for key, values, text in (
        ("EchoTime", [10, 10, 80], "echo times 10 and 80"),
        ("DiffusionBValue", [0, 0, 1000], "b-values 0 and 1000"),
    ):
        with pytest.warns(corelane.PoolWarning, match=f"I0 and I2 are slices of one .* {text}"):
            pool.load(write_all(key, values))
    for key, values in (
        ("EchoNumbers", [1, None, 1]),
        ("EchoTime", [10, 10.5, None]),
        ("DiffusionBValue", [0, 5, 0]),
    ):
        assert firsts(pool.load(write_all(key, values))) == [[0, 1, 2]]


def test_two_patients_under_one_series_uid_are_refused_without_naming_either(pool, tmp_path):
    stack(tmp_path, [0, 1])
    for tags in {"PatientID": "MRN-5528"}, {"PatientName": "Panza^Sancho"}:
        write(tmp_path / "I2", image(flat(2), 2, **tags))
        assert refusal(pool, tmp_path).endswith(
            "I0 and I2 differ in the patient's name or identifier, so the series is not one stack"
        )
    write(tmp_path / "I2", image(flat(2), 2, PatientID="", PatientName="Quixote^Alonso^^^"))
    assert firsts(pool.load(tmp_path)) == [[0, 1, 2]]


@pytest.mark.parametrize("key", ["TemporalPositionIdentifier", "EchoTime", "DiffusionBValue"])
def test_positions_that_each_lack_another_repeat_are_refused(pool, tmp_path, key):
    def write_all(values):
        for i, value in enumerate(values):
            write(tmp_path / f"I{i}", image(flat(i), i // 2, **{key: value}))
        return tmp_path

    assert "I0 and I2 would be in one volume" in refusal(pool, write_all([10, 20, 20, 30]))
    assert firsts(pool.load(write_all([10, 20, 11, 21]))) == [[0, 2], [1, 3]]


def test_repeats_that_are_even_in_time_give_a_nifti_file_its_time_step(pool, tmp_path):
    def time_step(**tags):
        for z, i in np.ndindex(2, 3):
            own = {name: values[i] for name, values in tags.items()}
            write(tmp_path / "in" / f"{z}{i}", image(flat(0), z, InstanceNumber=i, **own))
        pool.save(pool.load(tmp_path / "in"), tmp_path / "out.nii")
        header = (tmp_path / "out.nii").read_bytes()
        step, has_seconds = struct.unpack_from("<f", header, 92)[0], header[123] == 2 + 8
        return step if has_seconds else None

    midnight = {"AcquisitionTime": ("235958.5", "000001", "000003.5")}
    midnight["AcquisitionDate"] = "20231231", "20240101", "20240101"
    assert time_step(**midnight) == 2.5
    assert time_step(**midnight, RepetitionTime=[4] * 3) == 2.5
    assert time_step(**midnight, TriggerTime=(0, 125, 250)) == 0.125
    assert time_step(AcquisitionTime=(120000, 120002, 120004.01), RepetitionTime=[2000] * 3) == 2
    assert time_step(**midnight, EchoNumbers=(1, 2, 3)) is None
    assert time_step(AcquisitionTime=(120000, 120010, 120040)) is None
    assert time_step(RepetitionTime=[2000] * 3) is None


@pytest.mark.parametrize(
    ("tags", "typed", "shown"),
    [
        ({"PatientName": "Smith-Jones^Li^A"}, "Smith, li: A liver", "*****, **: A liver"),
        ({"PatientName": "M\xdcLLER"}, "M\xfcller liver", "****** liver"),
        ({}, "-" * 60 + "Quixote", "-" * 60 + "****"),
        ({"PatientID": "LUNG-0417"}, "lung 0417", "lung ****"),
        ({(0x00101005, "PN"): "Lorenzo"}, "Lorenzo2", "*******2"),
        ({(0x00101002, "SQ"): [{"PatientID": "X71"}, {"PatientID": "Y82"}]}, "X71/Y82", "***/***"),
    ],
)
def test_each_part_of_the_patients_names_is_withheld(pool, tmp_path, tags, typed, shown):
    write(tmp_path / "a", image(flat(0), SeriesDescription=typed) | tags)
    assert pool.list_series(tmp_path)[0]["description"] == shown


def test_several_series_are_listed_unless_one_is_chosen(pool, tmp_path):
    for number, count in (1, 2), (2, 3), (3, 1):
        tags = {"SeriesInstanceUID": f"1.9.{number}", "SeriesDescription": f"Schädel {number}"}
        for z in range(count):
            write(tmp_path / f"{number}-{z}", image(flat(number), z, SeriesNumber=number, **tags))
    message = refusal(pool, tmp_path)
    for part in '1.9.1 (CT "Schädel 1", 2 files)', '1.9.2 (CT "Schädel 2", 3 files)', "1.9.3":
        assert part in message
    for choice in 2, "2", "1.9.2":
        assert firsts(pool.load(tmp_path, series=choice)) == [[2, 2, 2]]
        assert firsts(pool.load(tmp_path / f"#{choice}")) == [[2, 2, 2]]
    assert firsts(pool.load(tmp_path / "2-1")) == [[2]]
    assert "no series has the number or UID '4'" in refusal(pool, tmp_path, series=4)
    assert "not of the series '1'" in refusal(pool, tmp_path / "2-1", series=1)
    listed = [(os.path.basename(s["path"]), s["files"]) for s in pool.list_series(tmp_path)]
    assert listed == [("#1", 2), ("#2", 3), ("3-0", 1)]
    write(tmp_path / "other", image(flat(0), SeriesInstanceUID="1.8", SeriesNumber=2))
    assert "several series have that number" in refusal(pool, tmp_path, series=2)
    assert pool.list_series(tmp_path)[2]["path"].endswith("/#1.9.2")


def test_a_listing_follows_links_but_not_in_circles(pool, tmp_path):
    (tree := tmp_path / "tree").mkdir()
    (tree / "ct").symlink_to(stack(tmp_path / "elsewhere", [0, 1]))
    (tree / "ct" / "back").symlink_to(tree)
    assert [series["path"] for series in pool.list_series(tree)] == [str(tree / "ct")]


def test_series_whose_uids_were_emptied_go_by_their_numbers(pool, tmp_path):
    stack(tmp_path, [0, 1], SeriesInstanceUID="", SOPInstanceUID="")
    assert [series["path"] for series in pool.list_series(tmp_path)] == [str(tmp_path)]
    write(tmp_path / "I2", image(flat(2), 2, SeriesInstanceUID="", SeriesNumber=2))
    assert "several series" in refusal(pool, tmp_path)
    assert firsts(pool.load(tmp_path, series=1)) == [[0, 1]]


def test_a_localizer_or_capture_is_left_out_but_a_second_stack_is_refused(pool, tmp_path):
    stack(tmp_path, range(100))
    coronal = {"ImageOrientationPatient": (1, 0, 0, 0, 0, -1)}
    for extra in (
        image(flat(0), ImageType="ORIGINAL\\PRIMARY\\LOCALIZER", **coronal),
        image(flat(0), ImageType="DERIVED\\SECONDARY", **coronal),
        image(flat(0, (5, 5, 3), "uint8"), None, SOPClassUID=dicom.CAPTURE),
    ):
        write(tmp_path / "A", extra)
        with pytest.warns(corelane.PoolWarning, match="left out A"):
            assert firsts(pool.load(tmp_path)) == [list(range(100))]
    for cause, pixels, tags in (
        ("orientation", flat(0), coronal | {"ImageType": "DERIVED\\SECONDARY"}),
        ("size", flat(0, (2, 2)), {}),
        ("pixel spacing", flat(0), {"PixelSpacing": (1, 1)}),
    ):
        write(tmp_path / "A", image(pixels, 100, **tags))
        write(tmp_path / "B", image(pixels, 101, **tags))
        assert f"differ in {cause}" in refusal(pool, tmp_path)


def test_images_are_found_by_their_contents(pool, tmp_path):
    write(tmp_path / "I10", image(flat(0), 0))
    write(tmp_path / "1.2.840.5", image(flat(1), 1))
    write(tmp_path / "DICOMDIR", {"SOPClassUID": dicom.DICOMDIR})
    write(tmp_path / "SR1", {"SOPClassUID": dicom.REPORT, "SeriesInstanceUID": "1.7"})
    write(tmp_path / "below" / "I2", image(flat(2), 2))
    (tmp_path / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (tmp_path / "report.txt").write_text("normal")
    os.mkfifo(tmp_path / "pipe")
    assert firsts(pool.load(tmp_path)) == [[0, 1]]
    assert "DICOMDIR is an index" in refusal(pool, tmp_path / "DICOMDIR")
    for name, length in ("I11", 0), ("I12", 130):
        (tmp_path / name).write_bytes((tmp_path / "I10").read_bytes()[:length])
        with pytest.warns(corelane.PoolWarning, match=f"{name} is empty"):
            pool.load(tmp_path)
        os.remove(tmp_path / name)


@pytest.mark.parametrize("syntax", [dicom.EXPLICIT, dicom.DEFLATED, dicom.RLE])
def test_an_end_slice_that_is_cut_anywhere_is_an_error(pool, tmp_path, syntax):
    stack(tmp_path, [0, 1])
    packed = {"PixelData": [b"", dicom.rle(flat(2).tobytes(), 2)]} if syntax == dicom.RLE else {}
    whole = dicom.file_bytes(image(flat(2), 2, **packed), syntax)
    # A deflate stream ends in a byte or two that no pixel needs.
    for length in range(132, len(whole) - 2 * (syntax == dicom.DEFLATED), 2 + 4 * bool(packed)):
        (tmp_path / "I2").write_bytes(whole[:length])
        assert "I2: " in refusal(pool, tmp_path), length


def test_enhanced_frames_take_their_own_groups_before_the_shared_ones(pool, tmp_path):
    order = [(z, time) for z in (4, 0, 2, 6) for time in (2, 1)]
    decoy = groups(z=99) | {"ImagePositionPatient": (0, 0, 0), "RescaleSlope": 9}
    frame_groups = [
        groups(z, time, slope=3 if z == 6 else None) | {(0x2005140F, "SQ"): [decoy]}
        for z, time in order
    ]
    frames = [flat(10 * time + z) for z, time in order]
    icon = [image(flat(0, (2, 2), "uint8"), 50)]
    write(
        tmp_path / "one",
        enhanced(frames, frame_groups, shared=groups(slope=2), IconImageSequence=icon),
    )
    expected = [[20, 24, 28, 48], [40, 44, 48, 78]]
    volume = pool.load(tmp_path / "one")
    assert firsts(volume) == expected
    assert_close(volume.affine[:3], [[-0.8, 0, 0, -10], [0, -0.5, 0, -20], [0, 0, 2, 0]])
    for i in range(2):
        half = enhanced(frames[i::2], frame_groups[i::2], shared=groups(slope=2))
        write(tmp_path / "files" / str(i), half)
    assert firsts(pool.load(tmp_path / "files")) == expected


@pytest.mark.parametrize("sign", [1, -1])
def test_a_mosaic_is_cut_into_its_slices(pool, tmp_path, sign):
    tiles = np.add.outer(np.arange(36) * 100, ramp((64, 64), "int16") % 100).astype("int16")
    pixels = tiles.reshape(6, 6, 64, 64).transpose(0, 2, 1, 3).reshape(384, 384)
    mosaic = image(pixels, 30, ImageType="ORIGINAL\\PRIMARY\\M\\MOSAIC", SpacingBetweenSlices=3)
    volume = pool.load(write(tmp_path / "a", mosaic | dicom.mosaic_tags(35, [0, 0, sign])))
    np.testing.assert_array_equal(volume[0], tiles[:35][::sign].T)
    corner = [-10 - 160 * 0.8, -20 - 160 * 0.5, 30 if sign > 0 else 30 - 34 * 3]
    assert_close(volume.affine[:3, 2:].T, [[0, 0, 3], corner])
    assert "Siemens mosaic" in refusal(pool, write(tmp_path / "a", mosaic))


def test_an_image_without_a_position_gets_only_its_spacing(pool, tmp_path):
    path, pixels = tmp_path / "a", ramp()
    for spacing, tags in (
        ((0.1, 0.2), {"PixelSpacing": (0.1, 0.2), "ImagerPixelSpacing": (0.3, 0.4)}),
        ((0.3, 0.4), {"ImagerPixelSpacing": (0.3, 0.4)}),
    ):
        picture = pool.load(write(path, image(pixels, None, **tags)))
        np.testing.assert_array_equal(picture, pixels[None])
        assert_close(picture.affine, np.diag([*spacing, 1, 1]))
    turned = pool.load(path, transpose_pictures=True)
    assert (turned.shape, turned.affine[0, 0]) == ((1, 5, 6), 0.4)
    frames = ramp((3, 6, 5))
    clip = pool.load(write(path, image(pixels, None, NumberOfFrames=3, PixelData=frames.tobytes())))
    np.testing.assert_array_equal(clip[0], frames.T)
    assert clip.affine is None
    write(tmp_path / "b", image(pixels, None))
    assert "has no Image Position" in refusal(pool, tmp_path)


def test_slices_without_a_position_keep_their_spacing_with_a_warning(pool, tmp_path):
    tags = {"NumberOfFrames": 2, "PixelData": bytes(48), "PixelSpacing": (4, 5)}
    spect = image(flat(0), None, Modality="NM", SpacingBetweenSlices=-3, **tags)
    with pytest.warns(corelane.PoolWarning, match="no place in the patient"):
        assert pool.load(write(tmp_path / "a", spect)).affine.diagonal().tolist() == [5, 4, 3, 1]
    with pytest.warns(corelane.PoolWarning, match="no place in the patient"):
        pool.load(write(tmp_path / "a", image(flat(0), ImageOrientationPatient=None)))


@pytest.mark.parametrize("offsets", [(0, -5, -10), (30, 25, 20)])
def test_a_dose_is_placed_by_its_offsets_and_scaled(pool, tmp_path, offsets):
    frames = np.stack([flat(value, dtype="uint32") for value in (4_000_000_001, 2, 3)])
    tags = {"GridFrameOffsetVector": offsets, "DoseGridScaling": 0.5, "PixelData": frames.tobytes()}
    dose = pool.load(write(tmp_path / "a", image(frames[0], 30, NumberOfFrames=3, **tags)))
    assert firsts(dose) == [[1.5, 1, 2_000_000_000.5]]
    assert dose.affine[2].tolist() == [0, 0, 5, 20]


INVERTED_FLOATS = {"PhotometricInterpretation": "MONOCHROME1", "FloatPixelData": bytes(48)}


@pytest.mark.parametrize(
    ("cause", "tags"),
    [
        ("Image Position (Patient) does not hold 3", {"ImagePositionPatient": (1, 2)}),
        ("Pixel Spacing does not hold 2", {"PixelSpacing": "0,5\\0,5"}),
        ("not two directions at a right angle", {"ImageOrientationPatient": (1, 0, 0, 1, 0, 0)}),
        ("Rescale Slope is 0", {"RescaleSlope": 0}),
        ("65535 x 8000 pixels, which its 24 bytes", {"Rows": 8000, "Columns": 65535}),
        ("the limit is 1 GiB each", {"Rows": 65535, "Columns": 65535}),
        ("2e+09 frames; the limit is 262144", {"NumberOfFrames": 2_000_000_000}),
        ("more frames of 3 x 2 than the 1", {"Rows": 2}),
        ("functional groups for 2", {"PerFrameFunctionalGroupsSequence": [groups(0), groups(1)]}),
        ("CMYK is not supported", {"PhotometricInterpretation": "CMYK"}),
        ("float pixels must be", INVERTED_FLOATS),
        ("do not fit in 16", {"HighBit": 16}),
    ],
)
def test_a_header_that_cannot_be_true_is_refused_by_name(pool, tmp_path, cause, tags):
    assert cause in refusal(pool, write(tmp_path / "a", image(flat(0), **tags)))


# ---- Values ----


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


# ---- Encodings ----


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


# ---- Segmentations ----

MASKS = np.array([np.eye(5, 3, k) for k in (0, -1, -2, 1)], "uint8")  # 15 bits each
FRAMED = [(10, 1), (14, 1), (14, 2), (34, 2)]


def expected_label(slices=40, first=0):
    label = np.zeros((1, 3, 5, slices), "uint8")
    for mask, (z, segment) in zip(MASKS, FRAMED, strict=True):
        label[0, ..., z // 2 - first] += segment * mask.T
    return label


@pytest.fixture
def study(tmp_path):
    for z in range(0, 80, 2):
        write(tmp_path / "ct" / f"I{z}", image(flat(z, (5, 3)), z))
    write(tmp_path / "seg", segmentation(MASKS, [groups(z, segment=n) for z, n in FRAMED]))
    return tmp_path


def beside(pool, image, label):
    result = pool.submit(corelane.Pipeline(), {"image": image, "label": label}).result()
    assert_close(result["label"].affine, result["image"].affine)
    return result["label"]


@pytest.mark.parametrize("syntax", [dicom.EXPLICIT, dicom.DEFLATED])
def test_a_segmentation_takes_the_grid_of_its_samples_image(pool, study, syntax):
    frame_groups = [groups(z, segment=n) for z, n in FRAMED]
    write(study / "seg", segmentation(MASKS[::-1], frame_groups[::-1]), syntax)
    np.testing.assert_array_equal(beside(pool, study / "ct", study / "seg"), expected_label())
    # The same image, with its axes turned, and with a margin.
    steps = [{"border_pad": {"spatial_border": [1, 2, 3, 4, 0, 0]}}, {"orientation": "SRA"}]
    pool.submit(corelane.Pipeline(steps), study / "ct", out=study / "ct.nii").result()
    padded = np.pad(expected_label(), [(0, 0), (1, 2), (3, 4), (0, 0)])
    turned = padded[:, ::-1, ::-1].transpose(0, 3, 1, 2)
    np.testing.assert_array_equal(beside(pool, study / "ct.nii", study / "seg"), turned)
    crop = corelane.Pipeline([{"spatial_crop": {"roi_start": [6, 3, 5], "roi_end": [9, 5, 8]}}])
    result = pool.submit(crop, {"image": study / "ct.nii", "label": study / "seg"}).result()
    np.testing.assert_array_equal(result["label"], turned[:, 6:9, 3:5, 5:8])


def test_a_segmentation_alone_has_the_least_grid_or_that_of_its_folders_series(pool, study):
    alone = pool.load(study / "seg")
    np.testing.assert_array_equal(alone, expected_label(13, 5)[..., ::2], strict=True)
    assert (alone.label, alone.affine[2].tolist()) == (True, [0, 0, 4, 10])
    os.rename(study / "seg", study / "ct" / "seg")
    np.testing.assert_array_equal(pool.load(study / "ct", series=300), expected_label())
    measures = {"PixelMeasuresSequence": [{"PixelSpacing": (0.5, 0.8), "SpacingBetweenSlices": 2}]}
    write(
        study / "seg",
        segmentation(MASKS, [groups(z, segment=n) for z, n in FRAMED], shared=measures),
    )
    np.testing.assert_array_equal(pool.load(study / "seg"), expected_label(13, 5))


def test_a_segmentation_off_the_images_grid_keeps_its_own_with_a_warning(pool, study):
    write(study / "seg", segmentation(MASKS[:1], [groups(11, segment=1)]))
    zeros = {"padding_mode": "zeros"}
    with pytest.warns(corelane.PoolWarning, match="frame 1 lies between its voxels"):
        moved = pool.submit("resample_to_match", study / "seg", study / "ct", **zeros).result()
    assert moved.shape == (1, 3, 5, 40)
    with pytest.raises(corelane.InvalidError, match="on different grids"):
        beside(pool, study / "ct", study / "seg")


def test_overlapping_segments_need_channels_or_a_rule(pool, tmp_path, read):
    masks = np.array([[[1, 1, 0]], [[0, 1, 1]]], "uint8")
    both = [groups(0, segment=2), groups(0, segment=1)]
    overlapping = segmentation(masks, both)
    assert "segments 1 and 2 overlap" in refusal(pool, write(tmp_path / "a", overlapping))
    assert read(overlapping, segments="highest").tolist() == [[[2, 2, 1]]]
    np.testing.assert_array_equal(read(overlapping, segments="channels"), masks[::-1])
    wide = {"BitsAllocated": 8, "BitsStored": 8, "PixelData": (masks * 50).tobytes()}
    chances = segmentation(masks, both, SegmentationType="FRACTIONAL", **wide)
    np.testing.assert_array_equal(read(chances | {"MaximumFractionalValue": 200}), masks[::-1] / 4)
    wide["PixelData"] = bytes([0, 2, 1])
    label_map = segmentation(masks[:1], [groups(0)], SegmentationType="LABELMAP", **wide)
    assert read(label_map).tolist() == [[[0, 2, 1]]]


def test_a_segmentation_is_a_label_when_it_comes_as_bytes_too(pool):
    blob = dicom.file_bytes(segmentation(MASKS[:1], [groups(0, segment=2)]))
    pipeline = corelane.Pipeline(["decode", {"spacing": {"pixdim": [0.3, 0.3, 1]}}])
    result = pool.submit(pipeline, {"image": np.frombuffer(blob, "uint8")}).result()["image"]
    assert result.label
    assert np.unique(result).tolist() == [0, 2]


def test_a_segmentation_in_bytes_off_the_images_grid_is_named_by_its_key(pool, study):
    blob = np.frombuffer(dicom.file_bytes(segmentation(MASKS[:1], [groups(11, segment=1)])), "u1")
    pipeline = corelane.Pipeline([{"decode": {"keys": "seg"}}, {"flip": {"keys": "image"}}])
    with pytest.warns(corelane.PoolWarning, match="seg: the segmentation does not fit"):
        result = pool.submit(pipeline, {"image": study / "ct", "seg": blob}).result()
    assert result["seg"].sum() == MASKS[0].sum()


def test_a_label_maps_value_that_has_no_channel_is_an_error(pool, tmp_path):
    tags = {"SegmentationType": "LABELMAP", "BitsAllocated": 8, "BitsStored": 8}
    label_map = segmentation([flat(5, dtype="uint8")], [groups(0)], PixelData=b"\5" * 12, **tags)
    path = write(tmp_path / "a", label_map)
    assert firsts(pool.load(path)) == [[5]]
    assert "5, which is none of the segments" in refusal(pool, path, segments="channels")


def test_contours_are_refused_by_name(pool, tmp_path):
    contours = {"SOPClassUID": dicom.RTSTRUCT, "Modality": "RTSTRUCT", "SeriesInstanceUID": "1.5"}
    assert "an RTSTRUCT holds contours" in refusal(pool, write(tmp_path / "a", contours))
    assert "an RTSTRUCT holds contours" in refusal(pool, tmp_path)


# ---- Crops and threads ----


def test_a_crop_decodes_only_its_slices(pool, tmp_path):
    pixels = ramp((6, 6, 5))
    for z, rows in enumerate(pixels):
        stream = dicom.lossless_jpeg(rows.tolist(), 16) if 2 <= z < 4 else b"damaged"
        write(tmp_path / f"I{z}", image(rows, z, PixelData=[b"", stream]), dicom.JPEG_LOSSLESS)
    crop = pool.submit("spatial_crop", tmp_path, roi_start=[1, 2, 2], roi_end=[4, 5, 4]).result()
    np.testing.assert_array_equal(crop[0], pixels.T[1:4, 2:5, 2:4])
    assert "I0: the JPEG data is damaged" in refusal(pool, tmp_path)


@pytest.mark.parametrize("syntax", [dicom.EXPLICIT, dicom.DEFLATED, dicom.RLE])
def test_any_box_on_any_threads_is_that_part_of_the_whole(pool, wide_pool, tmp_path, rng, syntax):
    pixels = rng.integers(0, 4096, (2, 7, 40, 50), "uint16")
    for time, z in np.ndindex(2, 7):
        rows = pixels[time, z]
        tags = {"PixelData": [b"", dicom.rle(rows.tobytes(), 2)]} if syntax == dicom.RLE else {}
        tags |= {"TemporalPositionIdentifier": time, "RescaleIntercept": -z}
        write(tmp_path / f"{time}{z}", image(rows, z, **tags), syntax)
    expected = pixels.transpose(0, 3, 2, 1) - np.arange(7)
    for each in [pool, wide_pool] * 4:
        start, end = np.sort([rng.choice(n + 1, 2, replace=False) for n in (50, 40, 7)]).T
        crop = each.submit("spatial_crop", tmp_path, roi_start=start, roi_end=end).result()
        np.testing.assert_array_equal(crop, expected[:, *map(slice, start, end)])
    np.testing.assert_array_equal(wide_pool.load(tmp_path), expected)
