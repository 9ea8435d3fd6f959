"""A Zarr store as one input or output of the command and the loader."""

import json
import os
import pathlib
import shutil
import signal
import time

import numpy as np
import pytest

import corelane

TO_NPY = "-o", "out", "--format", "npy"


def write_store(path, *values):
    """One chunk for each value."""
    (path := pathlib.Path(path)).mkdir(parents=True, exist_ok=True)
    metadata = {"zarr_format": 2, "shape": [1, 2, 2], "chunks": [1, 1, 2], "dtype": "|u1"}
    (path / ".zarray").write_text(json.dumps(metadata | {"order": "C", "fill_value": 0}))
    for row, value in enumerate(values):
        (path / f"0.{row}.0").write_bytes(bytes([value] * 2))


def write_image(path, spacing):
    steps = [{"type": "scale", "scale": [1, spacing, spacing]}]
    image = {"axes": list("cyx"), "datasets": [{"path": "1", "coordinateTransformations": steps}]}
    pathlib.Path(path, ".zattrs").write_text(json.dumps({"multiscales": [image]}))


@pytest.fixture
def stores(cli):
    for number, path in enumerate(["in/a.zarr", "in/deep/b", "labels/a.zarr", "labels/deep/b"], 1):
        write_store(path, number, 9)


BOTH = {"a.npy": 1, "deep/b.npy": 2}
PAIRED = {"in/a.npy": 1, "in/deep/b.npy": 2, "labels/a.npy": 3, "labels/deep/b.npy": 4}
SECOND_PAIR = {"in/deep/b.npy": 2, "labels/deep/b.npy": 4}


@pytest.mark.parametrize(
    ("inputs", "manifest", "expected"),
    [
        ("in", "", BOTH),
        ("in/a.zarr/ in/deep/b", "", BOTH),
        ("in/a.zarr", "", {"a.npy": 1}),
        ("--input image=in --input label=labels", "", PAIRED),
        ("--input image=in/deep/b --input label=labels/deep/b/", "", SECOND_PAIR),
        ("m.txt", "in/deep/b\n", {"b.npy": 2}),
        ("m.csv", "case,ct,seg\n1,in/deep/b,labels/deep/b\n", SECOND_PAIR),
        ("m.csv", "image,origin\nin/a.zarr/,in/deep/b\n", {"a.npy": 1}),
        ("m.json", '{"test": [{"ct": "in/deep/b", "label": "labels/deep/b"}]}', SECOND_PAIR),
    ],
)
def test_a_store_is_one_sample_however_it_is_named(
    cli, stores, outputs, inputs, manifest, expected
):
    if manifest:
        pathlib.Path(inputs).write_text(manifest)
    cli("run", "copy.yaml", *inputs.split(), *TO_NPY)
    assert outputs() == expected


def test_a_store_beside_older_formats_is_a_stray(cli, stores, scans, outputs):
    scans("in/c.npy")
    assert "left out 2 images in other formats, such as a.zarr" in cli(
        "run", "copy.yaml", "in", *TO_NPY
    )
    assert list(outputs()) == ["c.npy"]


def test_info_convert_and_preview_take_a_store(cli, stores):
    cli("convert", "in/a.zarr/", "-o", "a.ome.zarr/")
    cli("info", "--json", "a.ome.zarr")
    assert json.loads(cli.out)[0]["shape"] == [1, 2, 2]
    cli("preview", "copy.yaml", "a.ome.zarr", "-o", "a.png")
    assert pathlib.Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert "name its folder" in cli("info", "a.ome.zarr/zarr.json", status=1)
    assert "holds an input" in cli("convert", "a.ome.zarr/0", "-o", "a.ome.zarr", status=2)


@pytest.mark.parametrize("folder", ["in/a.zarr", "in/deep/b/new/out", "link/out"])
def test_a_run_does_not_write_inside_an_input_store(cli, stores, folder):
    os.symlink("in/a.zarr", "link")
    before = sorted(pathlib.Path().rglob("*"))
    said = cli(
        "run", "copy.yaml", "in/a.zarr", "in/deep", "-o", folder, "--format", "npy", status=2
    )
    assert "would lie inside the input in/" in said
    assert sorted(pathlib.Path().rglob("*")) == before


def test_a_run_notices_a_change_in_any_file_of_a_store(cli, stores):
    def redone():
        items = cli.items("copy.yaml", "in", "-o", "out")
        return [item["outputs"][0]["path"] for item in items if item["status"] == "done"]

    assert redone() == ["out/a.zarr", "out/deep/b.nii.gz"]
    assert redone() == []
    os.utime("in/deep/b/0.1.0", (1, 1))
    assert redone() == ["out/deep/b.nii.gz"]
    os.remove("in/a.zarr/0.1.0")
    assert redone() == ["out/a.zarr"]
    os.remove("out/a.zarr/c/0/0/0")
    assert redone() == ["out/a.zarr"]


def test_a_run_notices_a_change_in_the_image_around_a_level(cli):
    write_store("a.zarr/1", 1, 2)
    statuses = []
    for spacing in 1, None, 1.5:
        if spacing:
            write_image("a.zarr", spacing)
        statuses += [cli.items("copy.yaml", "a.zarr/1", "-o", "out")[0]["status"]]
    assert statuses == ["done", "up_to_date", "done"]


@pytest.mark.parametrize("cache", ["memory", "a.zarr/1/cache"])
def test_a_loaders_cache_notices_a_change_in_any_file_of_a_store(cli, pool, cache):
    write_store("a.zarr/1", 1, 2)
    write_image("a.zarr", 1)
    pipeline = corelane.Pipeline([{"spacing": {"pixdim": 1, "mode": "nearest"}}])
    options = {"pool": pool, "cache": cache, "output": "numpy"}
    with corelane.DataLoader(["a.zarr/1"], pipeline, **options) as loader:

        def epoch():
            (batch,) = loader
            return batch["image"][0, 0]

        assert [epoch()[0].tolist() for _ in range(3)] == [[1, 2]] * 3
        assert loader.stats()["cache"]["hits"] == 2
        os.remove("a.zarr/1/0.1.0")
        assert epoch()[0].tolist() == [1, 0]
        write_image("a.zarr", 2.0)
        assert epoch().shape == (3, 3)


def test_a_store_replaces_a_store_or_a_file_but_no_other_folder(cli, pool, scans):
    write_store("a.zarr", 1, 2)
    scans("b.zarr", "c.zarr/keep.npy")
    for path in "a.zarr", "b.zarr":
        pool.save(np.arange(3), path)
        assert sorted(os.listdir(path)) == ["c", "zarr.json"]
    with pytest.raises(corelane.Error, match=r"c\.zarr: a folder of other files has this name"):
        pool.save(np.arange(3), "c.zarr")
    assert sorted(os.listdir()) == ["a.zarr", "b.zarr", "c.zarr", "copy.yaml"]


@pytest.mark.parametrize(
    ("kind", "other"),
    [("group", "1"), ("image", "labels"), ("image", "2"), ("array", "notes.txt"), ("none", "1")],
)
def test_a_store_never_removes_more_than_the_one_tensor_that_it_replaces(cli, pool, kind, other):
    write_store("a.zarr" if kind == "array" else "a.zarr/1", 1, 2)
    if kind == "group":
        pathlib.Path("a.zarr/.zgroup").write_text('{"zarr_format": 2}')
    if kind == "image":
        write_image("a.zarr", 1)
    pathlib.Path("a.zarr", other).touch()
    before = sorted(pathlib.Path().rglob("*"))
    with pytest.raises(corelane.Error, match=f"replacing it would remove '{other}'"):
        pool.save(np.arange(3), "a.zarr")
    assert sorted(pathlib.Path().rglob("*")) == before


def test_a_store_replaces_an_image_with_its_levels_and_a_damaged_array(cli, pool):
    write_store("a.zarr/1", 1, 2)
    write_image("a.zarr", 1)
    pool.save(np.arange(3), "a.zarr")
    assert pool.load("a.zarr").tolist() == [0, 1, 2]
    pathlib.Path("a.zarr/zarr.json").write_text("")
    pool.save(np.arange(2), "a.zarr")
    assert pool.load("a.zarr").tolist() == [0, 1]


def test_a_failed_job_leaves_the_older_store_and_nothing_else(cli, pool):
    write_store("a.zarr", 1, 2)
    write_store("damaged.zarr", 3)
    pathlib.Path("damaged.zarr/0.1.0").write_bytes(b"")
    cli("convert", "damaged.zarr", "-o", "a.zarr", status=1)
    assert pool.load("a.zarr").tolist() == [[[1, 1], [2, 2]]]
    assert sorted(os.listdir()) == ["a.zarr", "copy.yaml", "damaged.zarr"]


@pytest.mark.filterwarnings("ignore::corelane.PoolWarning")
def test_a_killed_worker_leaves_the_older_store_and_the_next_attempt_cleans_up(cli):
    write_store("a.zarr", 1, 2)
    write_store("vast.zarr")
    metadata = json.loads(pathlib.Path("vast.zarr/.zarray").read_text())
    vast = {"shape": [2**16, 64, 64, 64], "chunks": [1, 64, 64, 64], "fill_value": 1}
    pathlib.Path("vast.zarr/.zarray").write_text(json.dumps(metadata | vast))
    with corelane.Pool(1, 1, max_attempts=1) as pool:
        job = pool.submit(corelane.Pipeline(), "vast.zarr", out="a.zarr")
        while not list(pathlib.Path().glob(".corelane-*.part/c/*/*/*/*")):
            assert not job.done()
            time.sleep(0.001)
        os.kill(pool.status()["workers"][0]["pid"], signal.SIGKILL)
        with pytest.raises(corelane.Error):
            job.result()
        assert pool.load("a.zarr").tolist() == [[[1, 1], [2, 2]]]
        pool.save(np.arange(3), "a.zarr")
        assert pool.load("a.zarr").tolist() == [0, 1, 2]
    shutil.rmtree("vast.zarr")
    assert sorted(os.listdir()) == ["a.zarr", "copy.yaml"]
