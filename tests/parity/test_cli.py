"""`corelane run` on real scans, from files to files, against MONAI."""

import json
import pathlib
import subprocess

import nibabel
import numpy as np
import pytest
from compare import assert_close, assert_same, assert_same_affine
from monai import transforms

CT_PIPELINE = pathlib.Path(__file__).parents[2] / "examples" / "pipelines" / "ct.yaml"


def run(build, *words):
    line = [build / "cli" / "corelane", "run", *words, "--json"]
    finished = subprocess.run(line, capture_output=True, text=True, check=False)
    return finished.returncode, json.loads(finished.stdout)["items"]


def load(path):
    """Channels first, with the file's affine."""
    image = nibabel.load(path)
    values = np.asarray(image.dataobj)
    return np.moveaxis(values.reshape(*values.shape[:3], -1), -1, 0), image.affine


@pytest.mark.parametrize(("mode", "zoom"), [("nearest", 1.1), ("linear", 0.7), ("area", 0.6)])
def test_run_zooms_every_real_valued_scan_as_monai_does(build, data, tmp_path, mode, zoom):
    pipeline = tmp_path / "zoom.json"
    pipeline.write_text(json.dumps([{"zoom": {"zoom": zoom, "mode": mode, "keep_size": False}}]))
    status, items = run(build, pipeline, data / "nifti", "-o", tmp_path / "out", "--format", "nii")
    assert len(items) == len(list((data / "nifti").iterdir()))

    failures = 0
    for item in items:
        source = item["inputs"]["image"]
        header = nibabel.load(source).header
        if header.get_data_dtype().kind == "c":
            assert "complex" in item["error"].replace(source, "")
            failures += 1
        elif int(min(header.get_data_shape()[:3]) * zoom) == 0:
            assert item["status"] == "failed"
            failures += 1
        elif header.get_data_dtype().names:
            assert len(load(item["outputs"][0]["path"])[0]) % len(header.get_data_dtype()) == 0
        else:
            ours, affine = load(item["outputs"][0]["path"])
            theirs = transforms.Zoom(zoom, mode=mode, keep_size=False)(read_with_monai(source))
            if mode == "nearest":
                assert_same(ours.astype(np.float32), theirs)
            else:
                assert_close(ours, theirs)
            assert_same_affine(affine, theirs)
    assert status == 1
    assert failures == sum(item["status"] != "done" for item in items)


def read_with_monai(path):
    return transforms.LoadImage(reader="NibabelReader", ensure_channel_first=True)(path)


def test_the_ct_example_matches_monai_on_every_labelled_scan(build, data, tmp_path):
    labels = sorted((data / "nifti").glob("*_label.nii.gz"))
    samples = [{"image": str(path).replace("_label", ""), "label": str(path)} for path in labels]
    (tmp_path / "pairs.json").write_text(json.dumps(samples))
    status, items = run(build, CT_PIPELINE, tmp_path / "pairs.json", "-o", tmp_path / "out")
    assert (status, len(items)) == (0, 7)

    keys = ["image", "label"]
    steps = transforms.Compose(
        [
            transforms.Orientationd(keys, "RAS", labels=None),
            transforms.Spacingd(keys, (1.5, 1.5, 2.0), mode=("bilinear", "nearest")),
            transforms.ScaleIntensityRanged("image", -175, 250, 0, 1, clip=True),
            transforms.CropForegroundd(keys, "image"),
        ]
    )
    for sample, item in zip(samples, items, strict=True):
        loaded = {key: read_with_monai(path) for key, path in sample.items()}
        theirs = steps(loaded)
        ours = {output["key"]: load(output["path"]) for output in item["outputs"]}
        for key in keys:
            assert_same_affine(ours[key][1], theirs[key])
        assert_close(ours["image"][0], theirs["image"])
        assert_same_label(ours["label"][0], theirs["label"], *load(sample["label"]))


def assert_same_label(ours, theirs, source, source_affine):
    """Where a voxel lies midway between two of the source's, either of them is right."""
    assert (ours.shape, ours.dtype) == (theirs.shape, source.dtype)
    where = np.argwhere(ours[0] != theirs[0].numpy())
    to_source = np.linalg.inv(source_affine) @ theirs.affine.numpy()
    positions = nibabel.affines.apply_affine(to_source, where)
    is_explained = np.zeros(len(where), bool)
    for corner in np.ndindex(2, 2, 2):
        nearest = np.rint(positions + (np.array(corner) - 0.5) * 1e-4).astype(int)
        nearest = np.clip(nearest, 0, np.array(source.shape[1:]) - 1)
        is_explained |= source[0][tuple(nearest.T)] == ours[0][tuple(where.T)]
    assert is_explained.all()
