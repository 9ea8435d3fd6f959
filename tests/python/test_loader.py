"""corelane.DataLoader with NumPy alone. tests/loader covers the library beneath it."""

import copy
import json
import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numbered_items import numbers, volumes
from waiting import assert_ctrl_c_ends

import corelane

NOISE = corelane.Pipeline([{"rand_gaussian_noise": {"prob": 1.0}}])


def test_volumes_become_float32_and_labels_and_numbers_keep_their_kind(load):
    items = [
        {**item, "label": np.full((1, 12, 10, 11), 576073732, np.int32), "weight": 0.5, "ok": True}
        for item in volumes(5)
    ]
    loader = load(items, batch_size=2)
    batches = list(loader)
    assert len(loader) == 3
    assert numbers(batches) == [[0, 1], [2, 3], [4]]
    assert {key: (str(rows.dtype), rows.shape) for key, rows in batches[1].items()} == {
        "image": ("float32", (2, 1, 12, 10, 11)),
        "number": ("int64", (2,)),
        "label": ("int32", (2, 1, 12, 10, 11)),
        "weight": ("float64", (2,)),
        "ok": ("bool", (2,)),
    }
    assert (batches[1]["image"][1] == 3).all()
    assert (batches[1]["label"] == 576073732).all()


def test_a_file_under_a_label_key_is_never_blended(load, pool, tmp_path):
    stripes = np.tile(np.array([0, 10], np.uint8), (1, 4, 4, 2))
    pool.save(stripes, tmp_path / "stripes.nii")
    item = dict.fromkeys(["image", "label"], tmp_path / "stripes.nii")
    (batch,) = load([item], corelane.Pipeline([{"zoom": {"zoom": 1.5, "mode": "linear"}}]))
    assert batch["label"].dtype == np.uint8
    assert set(batch["label"].flat) == {0, 10} != set(batch["image"].flat)


def test_each_pass_is_the_next_epoch_even_after_a_break(load):
    loader = load(volumes(12), batch_size=4, shuffle=True)
    first, second = numbers(loader), numbers(loader)
    assert first != second
    assert sorted(np.ravel(first)) == sorted(np.ravel(second)) == list(range(12))
    loader.set_epoch(0)
    abandoned = iter(loader)
    assert numbers([next(abandoned)]) == first[:1]
    assert numbers(loader) == second
    with pytest.raises(corelane.InvalidError, match="pass is over"):
        next(abandoned)


def test_meta_describes_each_patch_with_or_without_a_cache(load, pool, tmp_path):
    affine = np.array([[2, 0, 0, 5], [0, 3, 0, 6], [0, 0, 4, 7], [0, 0, 0, 1.0]])
    values = np.arange(8000, dtype=np.float32).reshape(1, 20, 20, 20)
    pool.save(values, tmp_path / "a.nii.gz", affine=affine)
    items = [{"image": tmp_path / "a.nii.gz", "label": values % 7 == 0}] * 2
    crop = {"spatial_size": 12, "num_samples": 3}
    pipeline = corelane.Pipeline([{"flip": 1}, {"rand_crop_by_pos_neg_label": crop}])
    for cache in [None, "memory", tmp_path / "cache", tmp_path / "cache"]:
        with load(items, pipeline, 2, cache=cache) as loader:
            (batch,) = loader
        rows = batch.meta["image"]
        assert list(batch) == ["image", "label"]
        assert rows["index"] == [0, 0, 0, 1, 1, 1]
        assert rows["patch"] == [0, 1, 2, 0, 1, 2]
        for patch, row in zip(batch["image"], rows, strict=True):
            assert row["path"] == str(tmp_path / "a.nii.gz")
            assert row["original_shape"] == (1, 20, 20, 20)
            np.testing.assert_array_equal(row["original_affine"], affine)
            source = np.linalg.solve(affine, row["affine"] @ [1, 2, 3, 1]).round().astype(int)
            assert patch[0, 1, 2, 3] == values[(0, *source[:3])]
    assert pickle.loads(pickle.dumps(batch)).meta["image"]["index"] == rows["index"]
    assert copy.copy(batch).meta["label"]["path"] == [None] * 6


@pytest.mark.parametrize("size", [[37, 60, 64], [13, 70, 80], [50, 50, 57]])
def test_large_patches_hold_the_voxels_that_their_affines_name(load, pool, size):
    values = np.arange(2 * 70 * 75 * 90, dtype=np.float32).reshape(2, 70, 75, 90)
    steps = [
        {"rand_spatial_crop": {"roi_size": size}},
        *({"rand_flip": {"prob": 0.5, "spatial_axis": axis}} for axis in range(3)),
        {"rand_rotate90": {"prob": 0.5}},
        {"rand_shift_intensity": {"offsets": [0.25, 0.25], "prob": 0.5}},
    ]
    for batch in load([pool.array(values, affine=np.eye(4))] * 24, corelane.Pipeline(steps)):
        patch, affine = batch["image"][0], batch.meta["image"][0]["affine"].round().astype(int)
        source = np.tensordot(affine[:3, :3], np.indices(patch.shape[1:]), 1).T + affine[:3, 3]
        assert np.unique(patch - values[:, *source.T]).tolist() in ([0], [0.25])


def test_unequal_shapes_are_named_or_listed(load):
    items = volumes(3) + volumes(1, (1, 12, 10, 13)) + volumes(2)
    batches = iter(load(items, batch_size=2))
    next(batches)
    with pytest.raises(corelane.InvalidError, match=r"item 2 .*11\).*item 3 .*13\).*unequal"):
        next(batches)
    assert numbers(batches) == [[0, 1]]
    _, ragged, even = load(items, batch_size=2, unequal="list")
    assert [row.shape[-1] for row in ragged["image"]] == [11, 13]
    assert ragged["number"].tolist() == [2, 0]
    assert even["image"].shape == (2, 1, 12, 10, 11)


def test_an_array_that_many_items_share_is_copied_once():
    volume = np.ones((1, 100, 100, 100), np.float32)
    crop = corelane.Pipeline([{"center_spatial_crop": 2}])
    with corelane.Pool(1, memory="64M") as pool:
        items = [volume[:] for _ in range(100)]
        loader = corelane.DataLoader(items, crop, 100, pool=pool, output="numpy")
        volume[:] = 2
        assert next(iter(loader))["image"].sum() == 800


def test_a_new_process_with_other_workers_yields_exactly_the_rest(load):
    loader = load(volumes(10), NOISE, 2, True, seed=5)
    loader.set_epoch(2)
    states, sums = [loader.state_dict()], []
    for batch in loader:
        states.append(loader.state_dict())
        sums.append(batch["image"].sum().item())
    script = """
import json, sys, corelane, test_loader as t
for state in json.load(sys.stdin):
    options = {"num_workers": 0, "output": "numpy"}
    with corelane.DataLoader(t.volumes(10), t.NOISE, 2, True, **options) as loader:
        loader.load_state_dict(state)
        loader.set_epoch(2)
        print([batch["image"].sum().item() for batch in loader])
"""
    lines = subprocess.check_output(
        [sys.executable, "-c", script],
        input=json.dumps([states[0], states[3], states[5]]),
        env={**os.environ, "PYTHONPATH": os.pathsep.join([os.path.dirname(__file__), *sys.path])},
        text=True,
    )
    assert [json.loads(line) for line in lines.splitlines()] == [sums, sums[3:], []]
    changed = volumes(10)
    changed[7]["image"][0, 1, 2, 3] = -1
    with pytest.raises(corelane.InvalidError, match="other items"):
        load(changed, NOISE, 2, True).load_state_dict(states[3])


def test_blends_round_alike_whether_or_not_an_item_fits_in_the_cache(load, pool, tmp_path):
    path = tmp_path / "scan.nii"  # whose first axis is the fastest in memory
    pool.save(np.random.default_rng(0).random((1, 30, 31, 32), np.float32), path)
    pipeline = corelane.Pipeline(["sigmoid", {"rand_zoom": {"prob": 1, "mode": "linear"}}])
    (held,) = load([path], pipeline, cache="memory")
    for cache, limit in [("memory", 1), (tmp_path / "cache", None), (tmp_path / "small", 1)]:
        (batch,) = load([path], pipeline, cache=cache, cache_limit=limit)
        np.testing.assert_array_equal(batch["image"], held["image"])
    (plain,) = load([path], pipeline)
    np.testing.assert_allclose(plain["image"], held["image"], rtol=1e-6)


@pytest.mark.parametrize("cache", [None, "memory"])
def test_a_bad_file_raises_with_its_path_or_is_skipped_and_counted(load, tmp_path, cache):
    paths = [tmp_path / f"{i}.npy" for i in range(4)]
    for path in paths:
        np.save(path, np.zeros((1, 40, 40), np.float32))
    paths[2].write_bytes(paths[2].read_bytes()[:500])
    with pytest.raises(corelane.FormatError, match=r"^item 2: /.*2\.npy"):
        list(load(paths, batch_size=2, cache=cache))
    loader = load(paths, batch_size=2, cache=cache, on_error="skip")
    assert [batch.meta["image"]["index"] for batch in loader] == [[0, 1], [3]]
    assert loader.stats()["skipped"] == 1
    assert "2.npy" in loader.stats()["errors"][0]["message"]


def test_stats_say_whether_the_loop_waits_and_on_which_step(load):
    blur = corelane.Pipeline([{"flip": 0}, {"gaussian_smooth": 6}])
    hungry = load([np.ones((1, 96, 96, 96), np.float32)] * 40, blur)
    assert sum(1 for _ in hungry) == 40
    assert hungry.stats()["is_waiting"]
    assert hungry.stats()["slowest_step"] == "gaussian_smooth"
    fed = load(volumes(4))
    for _ in fed:
        time.sleep(0.1 + 20 * fed.stats()["wait_seconds"])  # however slow the machine is
    assert not fed.stats()["is_waiting"]


def test_ctrl_c_interrupts_a_wait_and_the_pass_goes_on():
    with corelane.DataLoader(volumes(4), num_workers=1, output="numpy") as loader:
        worker, batches = loader.pool.status()["workers"][0]["pid"], iter(loader)
        os.kill(worker, signal.SIGSTOP)
        try:
            assert_ctrl_c_ends(batches.__next__)
        finally:
            os.kill(worker, signal.SIGCONT)
        assert numbers(batches) == [[0], [1], [2], [3]]


def test_the_host_keeps_its_handlers_cpus_threads_and_environment():
    script = """
import os, re, signal, numpy, corelane
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
os.close(0)
def host():
    status = open("/proc/self/status").read()
    return re.findall("(?:Sig(?:Blk|Ign|Cgt)|Threads|Cpus_allowed):.*", status), dict(os.environ)
before = host()
with corelane.DataLoader([numpy.ones((1, 40, 40))] * 6, cache="memory", output="numpy") as loader:
    assert sum(batch["image"].sum() for batch in loader) == 9600
    assert host() == before
assert host() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_batches_outlive_the_loader_which_then_refuses():
    with corelane.DataLoader(volumes(4), batch_size=2, output="numpy") as loader:
        batches = list(loader)
    assert (batches[1]["image"][1] == 3).all()
    assert batches[1].meta["number"]["index"] == [2, 3]
    with pytest.raises(corelane.ClosedError):
        next(iter(loader))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"items": [{f"k{i}": 1} for i in range(257)]}, "item 256: .* more than 256 keys"),
        ({"items": [("cat.jpg", 3)]}, "item 0: a path and a class"),
        ({"items": [1, None]}, "item 1: cannot use this NoneType"),
        ({"items": "folder"}, "list of items"),
        ({"pipeline": corelane.Pipeline(["rand_flop"])}, "rand_flip"),
        ({"pipeline": abs}, "from_monai"),
        ({"batch_size": 0}, "batch_size"),
        ({"cache": True}, "cache must be"),
        ({"rank": 2, "world_size": 2}, "no rank 2"),
        ({"rank": 1}, "together"),
        ({"sharding": "even"}, "'pad', 'drop', 'exact'"),
        ({"num_workers": 2}, "has its workers"),
    ],
)
def test_a_wrong_argument_is_named(load, arguments, words):
    with pytest.raises(corelane.InvalidError, match=words):
        load(**{"items": volumes(2), **arguments})


def test_the_c_example_feeds_three_epochs_from_its_cache(build, tmp_path):
    subprocess.run([build / "examples/phantoms", tmp_path, "3", "32"], check=True)
    files = [
        tmp_path / f"{key}/phantom_{i}.nii.gz" for i in range(3) for key in ("images", "labels")
    ]
    *epochs, stats = subprocess.check_output([build / "examples/loader", *files]).splitlines()
    assert [b"12 patches" in line for line in epochs] == [True] * 3
    assert json.loads(stats)["cache"]["hits"] == 6


# ---- Optional keys ----


def partly_labelled():
    items = volumes(6)
    for i in 2, 3, 4:
        items[i] = {"label": np.full((1, 12, 10, 11), 10 + i, np.uint8), **items[i], "who": f"s{i}"}
    return items


@pytest.mark.parametrize("cache", [None, "memory", "folder"])
def test_a_batch_has_the_keys_that_its_items_have(load, tmp_path, cache):
    pipeline = corelane.Pipeline([{"center_spatial_crop": [8, 8, 8]}], plain=["who"])
    cache = tmp_path if cache == "folder" else cache
    loader = load(partly_labelled(), pipeline, 2, unequal="list", cache=cache)
    for _ in range(2):
        none, both, one = loader
        assert list(none) == ["image", "number"]
        assert np.array_equal(
            both["label"], np.full((1, 8, 8, 8, 2), [12, 13]).transpose(4, 0, 1, 2, 3)
        )
        assert both["who"] == ["s2", "s3"]
        assert np.array_equal(one["label"][0], np.full((1, 8, 8, 8), 14))
        assert (one["label"][1], one["who"]) == (None, ["s4", None])
        assert one.meta["label"]["index"] == [4, None]
        assert one["image"][:, 0, 0, 0, 0].tolist() == [4, 5]


def test_a_key_that_some_rows_lack_is_not_stacked_or_dropped(load):
    batches = iter(load(partly_labelled()[1:], corelane.Pipeline(plain=["who"]), 2))
    with pytest.raises(corelane.InvalidError, match=r"'label': item 0 lacks it.*unequal"):
        next(batches)
    assert next(batches)["label"].shape == (2, 1, 12, 10, 11)
