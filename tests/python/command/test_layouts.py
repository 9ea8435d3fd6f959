"""Datasets as nnU-Net and BIDS lay them out."""

import json
import os
import pathlib

import numpy as np
import pytest

import corelane

DESCRIPTION = {"channel_names": {"0": "T1", "1": "T2"}, "labels": {}, "file_ending": ".npy"}
RUN = "copy.yaml", "raw/dataset.json", "-o", "out"
TRAINING = [
    {
        "image": [f"raw/imagesTr/{case}_000{channel}.npy" for channel in range(2)],
        "label": f"raw/labelsTr/{case}.npy",
    }
    for case in ("a_0001", "b")
]
TEST = [{"image": ["raw/imagesTs/c_0000.npy", "raw/imagesTs/c_0001.npy"]}]


def describe(**members):
    pathlib.Path("raw/dataset.json").write_text(json.dumps(DESCRIPTION | members))


@pytest.fixture
def raw(scans):
    images = [path for item in TRAINING + TEST for path in item["image"]]
    scans(*images, *(item["label"] for item in TRAINING), "raw/imagesTr/._b_0000.npy")
    describe()


def inputs(cli, *words):
    return [item["inputs"] for item in cli.items(*RUN, *words)]


def test_nnunets_channels_stack_and_pair_with_their_labels(cli, raw):
    assert inputs(cli) == TRAINING + TEST
    assert np.load("out/imagesTr/b_0000.npy")[:, 0, 0].tolist() == [3, 4]
    assert np.load("out/labelsTr/b.npy").flat[0] == 8
    assert inputs(cli, "--section", "training", "--exclude", "b.npy") == TRAINING[:1]
    assert inputs(cli, "--section", "test", "--root", "raw") == TEST
    cli("stats", "raw/dataset.json", "--json")
    assert [c["mean"] for c in json.loads(cli.out)["keys"]["image"]["intensities"]] == [2, 3]


def test_the_loader_gets_the_same_cases(raw, pool):
    assert corelane.load_nnunet_datalist("raw/dataset.json", "test") == TEST
    items = corelane.load_nnunet_datalist("raw")
    assert items == TRAINING
    with corelane.DataLoader(items, batch_size=2, pool=pool, output="numpy") as loader:
        assert next(iter(loader))["image"][:, :, 0, 0].tolist() == [[1, 2], [3, 4]]


def test_dataset_json_may_list_the_training_cases_itself(cli, raw):
    describe(
        dataset={
            "x": {
                "images": ["imagesTs/c_0001.npy", "imagesTs/c_0000.npy"],
                "label": "labelsTr/b.npy",
            }
        }
    )
    expected = [{"image": TEST[0]["image"][::-1], "label": "raw/labelsTr/b.npy"}]
    assert inputs(cli, "--section", "training") == corelane.load_nnunet_datalist("raw") == expected


def test_dataset_json_may_have_the_nan_that_python_writes(cli, raw):
    describe(mean=float("nan"))
    assert inputs(cli) == TRAINING + TEST


def test_a_missing_or_extra_channel_is_refused(cli, raw):
    os.rename("raw/imagesTr/b_0001.npy", "raw/imagesTr/b_0002.npy")
    assert "raw/imagesTr/b_0001.npy is missing" in cli("run", *RUN, status=2)
    with pytest.raises(corelane.InvalidError, match=r"imagesTr/b has the channels \[0, 2\]"):
        corelane.load_nnunet_datalist("raw")
    describe(channel_names={"0": "CT"})
    assert "a_0001_0001.npy is a channel that" in cli("run", *RUN, status=2)


def test_the_folder_itself_still_gives_each_file_and_says_what_else_to_give(cli, raw, outputs):
    assert "give raw/dataset.json" in cli("run", "copy.yaml", "raw", "-o", "out")
    assert len(outputs()) == 8


def test_a_bids_tree_is_chosen_by_its_suffixes(cli, scans, outputs):
    wanted = ["sub-01/anat/sub-01_T1w.npy", "sub-02/ses-1/anat/sub-02_ses-1_T1w.npy"]
    others = ["sub-01/func/sub-01_bold.npy", "derivatives/x/sub-01/anat/sub-01_desc-x_T1w.npy"]
    scans(*(f"bids/{path}" for path in wanted + others))
    for path in "dataset_description.json", "participants.tsv", "sub-01/anat/sub-01_T1w.json":
        pathlib.Path("bids", path).write_text("{}")
    flags = "--include", "*_T1w.npy", "--exclude", "derivatives"
    assert "warning" not in cli("run", "copy.yaml", "bids", "-o", "out", *flags)
    assert outputs() == {wanted[0]: 1, wanted[1]: 2}
