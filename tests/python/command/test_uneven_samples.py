"""`split_dim` makes as many patches or keys as a sample has slices, so samples differ."""

import json
import os
import pathlib

import numpy as np
import pytest

COUNTS = {"a": 2, "b": 3, "c": 1}
FILES = [[f"out/{name}_{i}.npy" for i in range(count)] for name, count in COUNTS.items()]


@pytest.fixture(autouse=True)
def samples(scans):
    for name, count in COUNTS.items():
        scans(f"in/{name}.npy", shape=(count, 2, 2))
    pathlib.Path("patches.yaml").write_text("[split_dim: {dim: 0, list_output: true}]")


def files(items):
    return [[output["path"] for output in item["outputs"]] for item in items]


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--slurm", "2"]])
def test_the_report_has_each_samples_own_patches(cli, slurm, flags):
    assert files(cli.items("patches.yaml", "in", "-o", "out", *flags)) == FILES


def test_resuming_follows_every_patch(cli):
    cli("run", "patches.yaml", "in", "-o", "out")
    items = cli.items("patches.yaml", "in", "-o", "out")
    assert (files(items), {item["status"] for item in items}) == (FILES, {"up_to_date"})
    os.remove("out/b_2.npy")
    items = cli.items("patches.yaml", "in", "-o", "out")
    assert [item["status"] for item in items] == ["up_to_date", "done", "up_to_date"]


def test_a_further_patch_does_not_overwrite_an_input(cli, scans):
    scans("in/b_2.npy")
    assert "overwrite the input in/b_2.npy" in cli(
        "run", "patches.yaml", "in", "-o", "in", status=2
    )


def test_a_further_key_is_not_lost_in_silence(cli):
    pathlib.Path("keys.yaml").write_text("[split_dim: 0]")
    words = "keys.yaml", "in/a.npy", "in/b.npy", "-o", "out"
    first, second = cli.items(*words, status=1)
    assert first["status"] == "done" and "also gives the key 'image_2'" in second["error"]
    assert files(cli.items(*words, "--keys", "image_1"))[1] == ["out/b_image_1.npy"]


@pytest.mark.parametrize("flags, status", [([], "done"), (["--dry-run"], "planned")])
def test_a_further_key_is_named_beside_a_shared_file(cli, scans, flags, status):
    scans("atlas.npy")
    os.remove("in/c.npy")
    pathlib.Path("keys.yaml").write_text("[split_dim: {keys: [image], dim: 0}]")
    words = "keys.yaml", "--input", "image=in", "--input", "atlas=atlas.npy", "-o", "out"
    first, second = cli.items(*words, *flags, status=1)
    assert first["status"] == status and "also gives the key 'image_2'" in second["error"]
    assert [output["key"] for output in first["outputs"]] == ["image", "image_0", "image_1"]


def test_a_shared_file_is_not_computed_as_an_output(cli, scans):
    scans("atlas.npy")
    pathlib.Path("flip.yaml").write_text("[flip: 0]")
    words = "flip.yaml", "--input", "image=in", "--input", "atlas=atlas.npy", "-o", "out"
    for item in cli.items(*words, "--dry-run"):
        assert {each["key"] for each in item["plan"]["passes"]} == {"image"}


@pytest.mark.parametrize(
    "steps, names",
    [
        ("flip: 0", {"flip"}),
        ("flip: 0, delete_items: other", {"flip", "delete_items"}),
        (", ".join(["flip: 0"] * 1024), {"flip"}),
    ],
    ids=["one step", "the user's own deletion", "the most steps"],
)
def test_a_shared_file_adds_no_step_to_the_users(cli, scans, outputs, steps, names):
    scans("atlas.npy")
    pathlib.Path("p.yaml").write_text(f"[{steps}]")
    cli("run", "p.yaml", "--input", "image=in", "--input", "atlas=atlas.npy", "-o", "out", "--json")
    assert {step["name"] for step in json.loads(cli.out)["steps"]} == names | {"load", "save"}
    assert len(outputs()) == len(COUNTS)


def test_points_may_follow_a_shared_file(cli, scans):
    scans("atlas.npy", shape=(1, 10, 10))
    os.mkdir("tips")
    for name in COUNTS:
        np.save(f"tips/{name}.npy", np.float32([[2, 3]]))
    pathlib.Path("flip.yaml").write_text("{points: {tips: atlas}, steps: [flip: 0]}")
    inputs = "--input", "image=in", "--input", "tips=tips", "--input", "atlas=atlas.npy"
    cli("run", "flip.yaml", *inputs, "-o", "out")
    assert np.load("out/tips/a.npy").tolist() == [[7, 3]]
