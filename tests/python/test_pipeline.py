"""Pipelines: writing them, shipping them and running them."""

import math
import pickle

import numpy as np
import pytest

import corelane
from corelane import Pipeline

STEPS = [{"flip": {"spatial_axis": (0,)}}, {"clamp": {"min": 1e-05, "max": 1e30}}]
YAML = """
steps:
  - flip: {spatial_axis: [0]}    # left to right
  - clamp: {max: 1.0e+30, min: 0.00001}
"""


def test_steps_text_files_and_pickles_give_one_pipeline(tmp_path):
    (tmp_path / "steps.yaml").write_text(YAML)
    pipeline = Pipeline(STEPS)
    copies = [Pipeline.parse(YAML), Pipeline.load(tmp_path / "steps.yaml")]
    assert {*copies, pickle.loads(pickle.dumps(pipeline))} == {pipeline}
    assert pipeline != Pipeline(STEPS, labels=["image"])


def test_infinity_and_the_file_settings_survive_a_pickle():
    pipeline = Pipeline(
        [{"clamp": {"min": -math.inf}}], load={"channel_dim": -1}, save={"quality": 9}
    )
    text = "{steps: [clamp: {min: -.inf}], load: {channel_dim: -1}, save: {quality: 9}}"
    assert pickle.loads(pickle.dumps(pipeline)) == Pipeline.parse(text)
    assert pipeline != Pipeline([{"clamp": {"min": -math.inf}}])


def test_the_sections_for_keys_survive_a_pickle():
    sections = {"plain": "id", "points": {"p": "ct"}, "boxes": {"b": "ct"}, "lazy": True}
    text = "{steps: [], plain: [id], points: {p: ct}, boxes: {b: ct}, lazy: true}"
    assert pickle.loads(pickle.dumps(Pipeline(**sections))) == Pipeline.parse(text)
    assert len({Pipeline(), *(Pipeline(**{name: sections[name]}) for name in sections)}) == 5


def test_a_sample_gives_a_dict_and_a_lone_array_an_array(pool):
    image = np.array([[-1.0, 2.0]])
    sample = pool.submit(Pipeline(STEPS), {"image": image, "label": [[-1, 1]], "age": 70}).result()
    values = {key: array.tolist() for key, array in sample.items()}
    assert values == {"image": [[2, 1e-05]], "label": [[1, -1]], "age": 70}
    assert pool.submit(Pipeline(STEPS), image).result().tolist() == [[2, 1e-05]]


@pytest.mark.parametrize("key", ["true", "1e3", 'a "b": [c] # \\ \n', "é😀\x85\u2028"])
def test_any_text_can_be_a_key(pool, key):
    pipeline = pickle.loads(pickle.dumps(Pipeline([{"flip": {"keys": [key]}}])))
    assert pool.submit(pipeline, {key: [[1, 2]]}).result()[key].tolist() == [[2, 1]]


def test_patches_come_as_a_list_that_follows_the_seed(pool, rng):
    crop = {"spatial_size": [4, 4], "num_samples": 3}
    pipeline = Pipeline([{"rand_crop_by_pos_neg_label": crop}])
    sample = {"image": rng.random((1, 50, 50)), "label": rng.integers(0, 2, (1, 50, 50))}

    def images(**draw):
        return np.stack(
            [patch["image"] for patch in pool.submit(pipeline, sample, **draw).result()]
        )

    assert images().shape == (3, 1, 4, 4)
    assert np.array_equal(images(seed=1), images(seed=1))
    for draw in {"seed": 1}, {"epoch": 1}, {"sample_index": 1}:
        assert not np.array_equal(images(), images(**draw))


def test_a_job_can_go_from_file_to_file(pool, tmp_path):
    np.save(tmp_path / "in.npy", np.array([-1.0, 2.0]))
    source = corelane.File(tmp_path / "in.npy", channel_dim="no_channel")
    assert pool.submit(Pipeline(STEPS), source, out=tmp_path / "out.npy").result() is None
    assert np.load(tmp_path / "out.npy").tolist() == [[2, 1e-05]]


def test_check_gives_the_steps_number_and_the_nearest_name(pool):
    Pipeline(STEPS).check(pool)
    with pytest.raises(corelane.InvalidError, match=r"<steps>:3:.*keep_size"):
        Pipeline([*STEPS, {"zoom": {"zoom": 2, "keepsize": False}}]).check(pool)


def test_common_slips_are_explained(pool):
    endless = []
    endless.append(endless)
    for words, slip in [
        ("Pipeline.load", lambda: Pipeline("train.yaml")),
        ("nested", lambda: Pipeline([{"zoom": endless}])),
        ("one sample", lambda: pool.submit(Pipeline(), [1], [2])),
        ("whole sample", lambda: pool.submit(Pipeline(), pool.submit(Pipeline(), {"a": 1}))),
        ("zoom is not an option", lambda: pool.submit(Pipeline(), [1], zoom=2)),
    ]:
        with pytest.raises(corelane.InvalidError, match=words):
            slip()


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "shape", [(9, 260, 256), (260, 256, 9), (3, 70000), (70000, 3), (66000, 1, 4)]
)
def test_the_foreground_is_found_in_blocks_that_are_one_slice_thick(pool, rng, shape, order):
    for _ in range(5):
        box = [slice(rng.integers((n + 1) // 2), rng.integers(n // 2, n) + 1) for n in shape]
        image = np.zeros((1, *shape), np.uint8, order=order)
        image[(0, *box)] = 1
        cropped = pool.submit("crop_foreground", image).result()
        assert cropped.shape[1:] == tuple(part.stop - part.start for part in box)
        assert cropped.all()
