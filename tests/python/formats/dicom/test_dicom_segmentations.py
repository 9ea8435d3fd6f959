"""DICOM segmentations, alone and on the grid of an image."""

import os

import dicom_files as dicom
import numpy as np
import pytest
from dicom_files import groups, image, segmentation, write
from dicom_helpers import assert_close, firsts, flat, refusal

import corelane

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")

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
