"""What a key holds: plain values and text, keys with odd names, and keys on different grids."""

import pickle
import warnings

import numpy as np
import pytest

import corelane
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("error")

VOLUME = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
HALVE = {"scale_intensity_range": {"a_min": 0, "a_max": 2, "b_min": 0, "b_max": 1}}
BESIDE = {"target": [0, 1, 0], "age": [63.0], "box": [[0, 0, 1, 2, 2, 3], [1, 1, 1, 2, 3, 4]]}


@pytest.fixture(params=[None, "memory", "folder"])
def cache(request, tmp_path):
    return tmp_path / "cache" if request.param == "folder" else request.param


def test_a_key_that_starts_with_a_dot_is_like_any_other(pool):
    pipeline = Pipeline([{"flip": 0}, {"add": {"inputs": [".a", ".a"], "output": ".b"}}])
    sample = pool.submit(pipeline, {".a": VOLUME}).result()
    assert {key: array.tolist() for key, array in sample.items()} == {
        ".a": VOLUME[:, ::-1].tolist(),
        ".b": (2 * VOLUME[:, ::-1]).tolist(),
    }


@pytest.mark.parametrize("key", [".a", ".", "0.npy", ".pos_neg_index"])
def test_a_loader_delivers_a_key_of_any_name(load, cache, key):
    crop = {"spatial_size": [2, 3, 4], "label_key": key}
    with load([{key: VOLUME}], Pipeline([{"rand_crop_by_pos_neg_label": crop}]), cache=cache) as it:
        for (batch,) in it, it, it:
            assert {key: rows.tolist() for key, rows in batch.items()} == {key: [VOLUME.tolist()]}


def test_an_item_may_have_as_many_keys_as_a_job(load):
    item = {f"k{i}": i for i in range(256)}
    with load([item], None, cache="memory") as loader:
        (batch,) = loader
    assert {key: rows[0] for key, rows in batch.items()} == item
    with pytest.raises(corelane.InvalidError, match="from 1 to 256 keys"):
        load([{**item, "more": 0}], None)


def test_small_arrays_beside_an_image_are_left_alone_with_a_warning(pool):
    with pytest.warns(corelane.PoolWarning) as caught:
        sample = pool.submit(Pipeline([HALVE, HALVE]), {"image": VOLUME, **BESIDE}).result()
    np.testing.assert_array_equal(sample.pop("image"), VOLUME / 4)
    assert {key: array.tolist() for key, array in sample.items()} == BESIDE
    for key in BESIDE:
        assert sum(f"'{key}'" in str(warning.message) for warning in caught) == 1


def test_keys_still_reaches_a_small_array(pool):
    step = {"scale_intensity_range": {**HALVE["scale_intensity_range"], "keys": ["age"]}}
    sample = pool.submit(Pipeline([step]), {"image": VOLUME, "age": [63.0]}).result()
    assert (sample["age"].tolist(), sample["image"].tolist()) == ([31.5], VOLUME.tolist())


def test_small_arrays_with_no_image_beside_them_are_acted_on(pool):
    assert pool.submit(Pipeline([HALVE]), {"age": [63.0]}).result()["age"].tolist() == [31.5]


def test_a_declared_plain_key_is_untouched_at_any_rank_and_gets_no_warning(pool):
    values = {**BESIDE, "prior": VOLUME.astype(np.int16).tolist()}
    pipeline = Pipeline([{"flip": 0}, HALVE], plain=[*values, "absent"])
    sample = pool.submit(pipeline, {"image": VOLUME, **values}).result()
    np.testing.assert_array_equal(sample.pop("image"), VOLUME[:, ::-1] / 2)
    assert {key: array.tolist() for key, array in sample.items()} == values


def test_a_loader_neither_casts_plain_keys_nor_warns_of_keys_that_no_step_meets(load, cache):
    item = {"image": VOLUME.astype(np.int16), "prior": VOLUME.astype(np.int16), "age": [63.0]}
    with load([item], Pipeline(plain=["prior"]), cache=cache) as loader:
        for (batch,) in loader, loader, loader:
            types = {key: str(rows.dtype) for key, rows in batch.items()}
            assert types == {"image": "float32", "prior": "int16", "age": "float64"}


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_the_cast_to_float32_is_among_a_loaders_steps_only_if_it_has_work(load, dtype):
    with load([VOLUME.astype(dtype)], None) as loader:
        list(loader)
        names = [step["name"] for step in loader.stats()["steps"]]
    assert ("float_volumes" in names) == (dtype == "int16")


@pytest.mark.parametrize("steps", [[HALVE, "rand_flip"], ["rand_flip", HALVE]], ids=["in", "after"])
def test_a_loader_gives_a_warning_once(load, cache, steps, tmp_path):
    items = [{"image": tmp_path / f"{i}.npy", "age": [60.0 + i]} for i in range(4)]
    for item in items:
        np.save(item["image"], VOLUME)
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        load(items, Pipeline(steps), cache=cache) as loader,
    ):
        ages = [batch["age"].item() for _ in range(3) for batch in loader]
    assert ages == [60, 61, 62, 63] * 3
    assert ["'age'" in str(warning.message) for warning in caught] == [True]


def test_text_under_a_plain_key_comes_back_from_a_job(pool, tmp_path):
    np.save(tmp_path / "target.npy", [0, 1])
    texts = {"subject": "not/a/file.nii", "tags": ["é", ""], "raw": b"\0\xff"}
    pipeline = Pipeline([{"flip": 0}], plain=[*texts, "target"])
    future = pool.submit(pipeline, {"image": VOLUME, "target": tmp_path / "target.npy", **texts})
    sample = future.result()
    np.testing.assert_array_equal(sample.pop("image"), VOLUME[:, ::-1])
    assert sample.pop("target").tolist() == [0, 1]
    assert sample == texts
    assert future["subject"].result() == texts["subject"]
    with pytest.raises(corelane.InvalidError, match="'subject' is text"):
        pool.submit("flip", future["subject"])


def test_each_row_of_a_batch_has_its_own_items_text(load, cache):
    items = [{"image": VOLUME * 0 + i, "label": VOLUME, "subject": f"s{i}"} for i in range(7)]
    items[3]["image"] = "absent.npy"
    crop = {"rand_crop_by_pos_neg_label": {"spatial_size": 2, "num_samples": 2}}
    pipeline = pickle.loads(pickle.dumps(Pipeline([crop], plain="subject")))
    with load(items, pipeline, 3, True, cache=cache, on_error="skip") as loader:
        for _ in range(2):
            batches = list(loader)
            for batch in batches:
                assert batch["subject"] == [f"s{row.flat[0]:.0f}" for row in batch["image"]]
            assert {s for batch in batches for s in batch["subject"]} == {f"s{i}" for i in "012456"}


@pytest.mark.parametrize("value", [None, {"site": 1}, [[1], [1, 2]]])
def test_the_refusal_of_a_plain_value_names_its_key(pool, load, value):
    item, pipeline = {"image": VOLUME, "notes": value}, Pipeline(plain=["notes"])
    with pytest.raises(corelane.InvalidError, match=r"item 0: .* the plain key 'notes' takes"):
        load([item], pipeline)
    with pytest.raises(corelane.InvalidError, match="the plain key 'notes' takes"):
        pool.submit(pipeline, item)


def test_a_key_does_not_hold_text_in_one_item_and_a_number_in_another(load):
    items = [{"image": VOLUME, "subject": "s1"}, {"image": VOLUME, "subject": 2}]
    for order in items, items[::-1]:
        with pytest.raises(corelane.InvalidError, match=r"item 1: only some .* under 'subject'"):
            load(order, Pipeline(plain=["subject"]))


def test_a_label_must_be_on_its_images_grid(pool):
    sample = {"image": VOLUME, "label": np.ones((1, 3, 3, 4), np.uint8)}
    with pytest.raises(corelane.InvalidError, match=r"label.*image|image.*label"):
        pool.submit(Pipeline([{"flip": 0}]), sample).result()
