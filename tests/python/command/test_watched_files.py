"""A run and a cache notice a change in any of the files that an input is made of."""

import pathlib

import numpy as np
import pytest

import corelane


@pytest.fixture
def pair(cli, pool):
    """Writes a.hdr, and gives a function that writes a.img."""
    pool.save(np.zeros((1, 2, 2, 2), np.uint8), "a.nii")
    header = bytearray(pathlib.Path("a.nii").read_bytes()[:348])
    header[108:112], header[344:348] = bytes(4), b"ni1\0"
    pathlib.Path("a.hdr").write_bytes(header)
    return lambda data: pathlib.Path("a.img").write_bytes(data)


def test_a_run_notices_a_change_in_the_other_half_of_a_pair(cli, pair, outputs):
    words = "copy.yaml", "a.hdr", "-o", "out", "--format", "npy"
    pair(bytes([1] * 8))
    assert [cli.items(*words)[0]["status"] for _ in range(2)] == ["done", "up_to_date"]
    pair(bytes([2] * 9))
    assert cli.items(*words)[0]["status"] == "done"
    assert outputs() == {"a.npy": 2}


def test_list_files_gives_each_inputs_files_and_none_for_an_unreadable_one(pair, pool, tmp_path):
    pair(bytes(8))
    paths = [str(tmp_path / name) for name in ("a.hdr", "missing.nii", "a.nii")]
    listed = pool.submit("list_files", paths=paths).result().tobytes().decode().split("\0")
    assert listed == [paths[0], str(tmp_path / "a.img"), "", "", paths[2], "", ""]
    with pytest.raises(corelane.InvalidError, match="not absolute"):
        pool.submit("list_files", paths="a.hdr").result()


def test_a_loader_caches_a_file_of_no_known_suffix(scans, pool):
    scans("a", "b")
    options = {"pool": pool, "cache": "memory", "output": "numpy"}
    with corelane.DataLoader(["a", "b"], corelane.Pipeline([{"flip": 0}]), **options) as loader:
        for _ in range(2):
            assert [batch["image"].flat[0] for batch in loader] == [1, 2]
        assert loader.stats()["cache"]["hits"] == 2


@pytest.fixture
def detached(cli):
    """Gives a function that writes a header, and one that writes the data that it names."""

    def header(name, data):
        lines = "NRRD0004", "type: uchar", "dimension: 2", "sizes: 2 2", "encoding: raw"
        pathlib.Path(name).write_text("\n".join([*lines, f"data file: {data}", "", ""]))

    return header, lambda name, value: pathlib.Path(name).write_bytes(bytes([value] * (4 + value)))


def test_a_run_notices_a_change_in_the_data_that_a_header_names(cli, detached, outputs):
    header, data = detached
    words = "copy.yaml", "a.nrrd", "-o", "out", "--format", "npy"
    header("a.nrrd", "voxels")
    data("voxels", 1)
    assert [cli.items(*words)[0]["status"] for _ in range(2)] == ["done", "up_to_date"]
    data("voxels", 2)
    assert cli.items(*words)[0]["status"] == "done"
    assert outputs() == {"a.npy": 2}


@pytest.mark.parametrize(("suffix", "data"), [("nhdr", "raw.gz"), ("mhd", "zraw")])
def test_a_run_notices_that_an_outputs_data_is_gone(cli, scans, suffix, data):
    scans("a.npy")
    words = "copy.yaml", "a.npy", "-o", "out", "--format", suffix
    assert [cli.items(*words)[0]["status"] for _ in range(2)] == ["done", "up_to_date"]
    pathlib.Path(f"out/a.{data}").unlink()
    assert cli.items(*words)[0]["status"] == "done"


@pytest.mark.filterwarnings("ignore:.*more data than its header")  # so that its size changes too
@pytest.mark.parametrize("cache", ["memory", "cache"])
def test_a_cache_notices_a_change_in_the_data_that_a_header_names(detached, pool, cache):
    header, data = detached
    for name, value in ("a", 1), ("b", 2):
        header(f"{name}.nhdr", f"{name}.bin")
        data(f"{name}.bin", value)
    options = {"pool": pool, "cache": cache, "output": "numpy"}
    pipeline = corelane.Pipeline([{"flip": 0}])
    with corelane.DataLoader(["a.nhdr", "b.nhdr"], pipeline, **options) as loader:

        def epoch():
            return [batch["image"].flat[0] for batch in loader]

        assert epoch() == epoch() == [1, 2]
        data("b.bin", 3)
        assert epoch() == [1, 3]
        header("a.nhdr", "other.bin")
        data("other.bin", 4)
        assert epoch() == [4, 3]
        data("other.bin", 5)
        assert epoch() == [5, 3]
