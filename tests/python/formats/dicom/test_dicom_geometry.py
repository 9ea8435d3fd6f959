"""Which files make a series, and where its slices lie."""

import os
import struct

import dicom_files as dicom
import numpy as np
import pytest
from dicom_files import enhanced, groups, image, write
from dicom_helpers import assert_close, firsts, flat, ramp, refusal, stack

import corelane

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")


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


def test_two_patients_under_one_series_uid_are_warned_of_without_naming_either(pool, tmp_path):
    stack(tmp_path, [0, 1])
    for tags in {"PatientID": "MRN-5528"}, {"PatientName": "Panza^Sancho"}:
        write(tmp_path / "I2", image(flat(2), 2, **tags))
        warning = ": I0 and I2 are in one series, but name different patients$"
        with pytest.warns(corelane.PoolWarning, match=warning):
            assert firsts(pool.load(tmp_path)) == [[0, 1, 2]]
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
    (tree / "up").symlink_to(tmp_path)
    assert [series["path"] for series in pool.list_series(tree)] == [str(tree / "ct")]


def test_a_folder_that_cannot_be_listed_is_named(pool, tmp_path, monkeypatch):
    for name in "ab":
        stack(tmp_path / name, [0, 1])
    with pytest.raises(corelane.FileError, match=r"cannot list .*absent: No such file"):
        pool.list_series(tmp_path / "absent")

    def scandir(path, real=os.scandir):  # permissions would not stop root
        if path == str(tmp_path / "a"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.warns(corelane.PoolWarning, match=r"cannot list .*a: Permission denied"):
        assert [series["path"] for series in pool.list_series(tmp_path)] == [str(tmp_path / "b")]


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
