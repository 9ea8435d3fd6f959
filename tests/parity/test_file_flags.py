"""Commands that run a pipeline take the flags of `load` and `save`, and the catalogue's formats."""

import json
import os
import shutil
import subprocess

import nibabel
import numpy as np
import pytest
from PIL import Image, ImageOps


@pytest.fixture
def corelane(build, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("photos")
    shutil.copy(data / "jpeg/exif_landscape_6.jpg", "photos/a.jpg")
    (tmp_path / "none.yaml").write_text("steps: []")

    def call(line, status=0):
        done = subprocess.run(
            [build / "cli/corelane", *line.split()], capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return call


def upright():
    return np.asarray(ImageOps.exif_transpose(Image.open("photos/a.jpg")))


def test_run_gives_the_file_that_one_operation_gives_with_the_same_flags(corelane, tmp_path):
    flags = "--apply-exif-orientation --quality 30"
    corelane(f"convert photos/a.jpg -o one.jpg {flags}")
    corelane(f"run none.yaml {flags} photos -o out")
    assert (tmp_path / "out/a.jpg").read_bytes() == (tmp_path / "one.jpg").read_bytes()
    Image.fromarray(upright()).save("theirs.jpg", quality=30)
    np.testing.assert_array_equal(Image.open("out/a.jpg"), Image.open("theirs.jpg"))


def test_a_flag_replaces_one_parameter_of_the_pipeline_and_keeps_the_others(corelane, tmp_path):
    load = "load: {transpose_pictures: true, apply_exif_orientation: false}\nsteps: []"
    (tmp_path / "own.yaml").write_text(load)
    corelane("run own.yaml photos -o out --format npy --apply-exif-orientation")
    np.testing.assert_array_equal(np.load("out/a.npy"), upright().T)


def test_another_flag_makes_an_output_outdated(corelane):
    def changed_after(flags):
        corelane(f"run none.yaml photos -o out {flags}")
        return os.stat("out/a.jpg").st_mtime_ns

    first = changed_after("--quality 30")
    assert changed_after("--quality=30") == first
    assert changed_after("--quality 31") != first


def test_wrong_file_flags_are_refused_before_any_work(corelane, tmp_path):
    assert "quality" in corelane("run none.yaml photos -o out --quality 101", 2)
    assert "did you mean --quality?" in corelane("run none.yaml photos -o out --qualty 9", 2)
    assert "unknown option" in corelane("preview none.yaml photos -o p.png --quality 9", 2)
    (tmp_path / "keyed.yaml").write_text("load: {keys: [label], channel_dim: none}\nsteps: []")
    assert "names its keys" in corelane("run keyed.yaml photos -o out --transpose-pictures", 2)
    assert not os.path.exists("out")


def test_preview_and_tune_load_as_their_flags_say(corelane):
    np.save("a.npy", np.zeros((8, 8), "uint8"))
    corelane("preview none.yaml a.npy -o p.png --channel-dim none")
    for start in "preview none.yaml a.npy -o p.png", "tune none.yaml a.npy":
        assert "channel_dim is 5" in corelane(f"{start} --channel-dim 5", 2)


def test_help_and_completion_offer_the_file_flags(corelane):
    assert "--apply-exif-orientation" in corelane("run --help")
    assert corelane("complete -- run --qua") == "--quality\n"


def test_run_writes_every_suffix_that_the_catalogue_lists_and_reads_it_again(corelane):
    formats = json.loads(corelane("ops save --json"))["formats"]
    suffixes = [suffix for each in formats for suffix in each["suffixes"]]
    assert {".nii.gz", ".npy", ".png", ".jpeg"} <= set(suffixes)
    np.save("a.npy", np.zeros((1, 4, 5), "uint8"))
    for index, suffix in enumerate(suffixes):
        corelane(f"run none.yaml a.npy -o out/{index} --format {suffix}")
    corelane("run none.yaml out --include * -o again")
    for index, suffix in enumerate(suffixes):
        names = set(os.listdir(f"again/{index}"))
        assert f"a{suffix}" in names and names == set(os.listdir(f"out/{index}")) - {".corelane"}
    refusal = corelane("run none.yaml a.npy -o out --format hdr", 2)
    assert all(suffix[1:] in refusal for suffix in suffixes)


def test_new_voxels_of_a_pair_are_noticed_when_only_they_are_packed(corelane):
    os.mkdir("pairs")
    for value in 1, 2:
        nibabel.Nifti1Pair(np.full((2, 3, 4), value, "int16"), np.eye(4)).to_filename("x.hdr")
        if value == 1:
            os.rename("x.hdr", "pairs/x.hdr")
        subprocess.run(["gzip", "x.img"], check=True)
        os.replace("x.img.gz", "pairs/x.img.gz")
        corelane("run none.yaml pairs -o out")
        assert nibabel.load("out/x.nii").get_fdata().max() == value
