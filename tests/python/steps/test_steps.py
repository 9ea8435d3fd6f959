"""Callables as steps of a pipeline."""

import pathlib
import pickle

import numpy as np
import pytest

import corelane
from corelane import Pipeline

AFFINE = np.array([[0, -2.0, 0, 5], [1.5, 0, 0, -3], [0, 0, 3, 1], [0, 0, 0, 1]])


def same(sample):
    return sample


@pytest.fixture
def scan(pool, rng, tmp_path):
    shape = 1, 20, 22, 18
    pool.save(rng.normal(size=shape).astype(np.float32), tmp_path / "image.nii", affine=AFFINE)
    pool.save(rng.integers(0, 3, shape, np.uint8), tmp_path / "label.nii", affine=AFFINE)
    return {"image": tmp_path / "image.nii", "label": tmp_path / "label.nii"}


def test_a_step_that_does_nothing_changes_nothing_wherever_it_stands(pool, scan):
    steps = [
        {"orientation": "RAS"},
        {"spacing": 2.5},
        "normalize_intensity",
        {"rand_crop_by_pos_neg_label": {"spatial_size": 8, "num_samples": 3}},
        {"rand_flip": {"prob": 0.5, "spatial_axis": 0}},
        {"rand_gaussian_noise": {"prob": 1.0}},
    ]
    # A step draws by its place, so a kernel that does nothing holds the callable's.
    nothing = {"rand_flip": 0.0}
    for place in range(len(steps) + 1):
        ours, expected = (
            pool.submit(Pipeline([*steps[:place], step, *steps[place:]]), scan, seed=3).result()
            for step in (same, nothing)
        )
        for patch, wanted in zip(ours, expected, strict=True):
            assert list(patch) == list(wanted)
            for key, array in wanted.items():
                np.testing.assert_allclose(patch[key], array, atol=1e-5)
                np.testing.assert_allclose(patch[key].affine, array.affine)
                assert (patch[key].dtype, patch[key].label) == (array.dtype, array.label)


def test_a_step_sees_affines_and_its_crop_moves_them(pool, scan):
    def crop(sample):
        assert sample["label"].label
        return {key: array[:, 2:, ::-1] for key, array in sample.items()}

    result = pool.submit(Pipeline([crop, {"flip": 1}]), scan).result()
    np.testing.assert_array_equal(result["image"], pool.load(scan["image"])[:, 2:])
    np.testing.assert_allclose(result["image"].affine[:3, 3], (AFFINE @ [2, 0, 0, 1])[:3])


def test_a_new_array_on_the_same_grid_keeps_the_affine_and_the_mark(pool, scan):
    def regions(sample):
        label = np.asarray(sample["label"])
        return {**sample, "label": np.concatenate([label == 1, label == 2]).astype(np.uint8)}

    label = pool.submit(Pipeline([regions, {"spacing": 1.0}]), scan).result()["label"]
    assert (label.shape[0], label.label, np.unique(label).tolist()) == (2, True, [0, 1])
    np.testing.assert_allclose(np.linalg.norm(label.affine[:3, :3], axis=0), 1)


def test_opaque_values_travel_beside_the_sample_through_kernels_and_patches(pool):
    def note(sample):
        return {**sample, "seen": [*sample.get("seen", ()), sample["image"].shape]}

    crops = {
        "rand_crop_by_pos_neg_label": {"spatial_size": 4, "num_samples": 2, "label_key": "image"}
    }
    sample = {"image": np.eye(9)[None], "id": "s1", "info": {"site": None}, 7: pathlib.Path}
    patches = pool.submit(Pipeline([note, crops, note], plain=["id"]), sample).result()
    rest = {"id": "s1", "info": {"site": None}, 7: pathlib.Path, "seen": [(1, 9, 9), (1, 4, 4)]}
    assert [{**patch, "image": None} for patch in patches] == [{"image": None, **rest}] * 2


def test_a_step_may_read_its_own_files_and_cut_its_own_patches(pool):
    def read(sample):
        return [{"image": np.full((1, 2, 2), int(digit), np.float32)} for digit in sample["name"]]

    pipeline = Pipeline(
        [read, {"scale_intensity_range": {"a_min": 0, "a_max": 10}}], plain=["name"]
    )
    patches = pool.submit(pipeline, {"name": "258"}).result()
    assert [patch["image"][0, 0, 0] for patch in patches] == pytest.approx([0.2, 0.5, 0.8])


def test_the_result_of_a_last_python_step_can_be_saved(pool, scan, tmp_path):
    negate = Pipeline([lambda sample: {"image": -sample["image"]}])
    pool.submit(negate, scan["image"], out=tmp_path / "out.nii").result()
    saved = pool.load(tmp_path / "out.nii")
    np.testing.assert_array_equal(saved, -pool.load(scan["image"]))
    np.testing.assert_allclose(saved.affine, AFFINE)


def test_invert_crosses_a_python_step_unless_that_changed_the_grid(pool, scan):
    def shrink(sample):
        return {"image": np.array(sample["image"][:, ::2])}

    def double(sample):
        return {"image": 2 * np.asarray(sample["image"])}

    def there_and_back(step):
        image = pool.submit(Pipeline([{"flip": 0}, step, {"flip": 1}]), scan["image"]).result()
        return pool.submit(
            Pipeline([{"invert": {"orig_key": "image", "keys": "pred"}}]),
            {"pred": np.array(image), "image": image},
        ).result()

    np.testing.assert_array_equal(there_and_back(double)["pred"], 2 * pool.load(scan["image"]))
    with pytest.raises(corelane.InvalidError, match="shrink"):
        there_and_back(shrink)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "must return a dict or a list of dicts, not NoneType"),
        ([], "not an empty list"),
        ([{"a": np.ones(1)}, {"b": np.ones(1)}], "but patch 1 has"),
    ],
)
def test_a_result_that_is_no_sample_is_refused(pool, result, message):
    with pytest.raises(corelane.InvalidError, match=rf"step 1 \(lambda at .*{message}"):
        pool.submit(Pipeline([lambda sample: result]), np.ones((1, 2, 2))).result()


def test_a_pipeline_lists_and_pickles_its_python_steps_but_its_text_cannot_run_them(pool):
    pipeline = Pipeline([{"flip": 0}, corelane.cacheable(same), same])
    steps = [(step.index, step.name, step.cacheable) for step in pipeline.python_steps]
    assert steps == [(1, "same", True), (2, "same", False)]
    assert pickle.loads(pickle.dumps(pipeline)) == pipeline
    with pytest.raises(corelane.InvalidError, match="needs its callable"):
        pool.submit(Pipeline.parse(pipeline.text), np.ones((1, 2, 2))).result()
