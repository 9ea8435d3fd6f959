"""The steps that choose among other steps."""

import collections
import itertools
import math

import numpy as np
import pytest

import corelane
from corelane import Pipeline

ZERO = np.zeros((1, 1, 1))
VOLUME = np.arange(2 * 6 * 7, dtype=np.float32).reshape(2, 6, 7)
SHIFT = {"rand_shift_intensity": {"offsets": 1, "prob": 1}}
DRAWS = 1200


def digit(n):
    """Appends a digit to every value, so that a result spells out which steps ran."""
    return {"scale_intensity_range": {"a_min": 0, "a_max": 1, "b_min": n, "b_max": n + 10}}


DIGITS = [digit(1), digit(2), digit(3)]


def results(pool, steps, value=ZERO, count=DRAWS, **sections):
    return list(pool.map(Pipeline(steps, **sections), [value] * count, seed=3))


def assert_shares(pool, step, expected):
    counts = collections.Counter(int(each.item()) for each in results(pool, [step]))
    assert counts.keys() == expected.keys()
    for outcome, share in expected.items():
        assert abs(counts[outcome] - share * DRAWS) <= 4 * math.sqrt(DRAWS * share * (1 - share))


def spelt(digits):
    return int("".join(map(str, digits)) or 0)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"one_of": DIGITS}, {1: 1 / 3, 2: 1 / 3, 3: 1 / 3}),
        ({"one_of": {"steps": DIGITS, "weights": [1, 0, 3]}}, {1: 0.25, 3: 0.75}),
        ({"one_of": [DIGITS, []]}, {123: 0.5, 0: 0.5}),
        ({"one_of": [digit(4), {"one_of": DIGITS[:2]}]}, {4: 0.5, 1: 0.25, 2: 0.25}),
        ({"one_of": []}, {0: 1}),
        ({"random_apply": {"steps": DIGITS, "p": 0.2}}, {123: 0.2, 0: 0.8}),
        ({"random_order": DIGITS}, {spelt(p): 1 / 6 for p in itertools.permutations((1, 2, 3))}),
        ({"some_of": DIGITS[:2]}, {12: 0.5, 21: 0.5}),
        (
            {"some_of": {"steps": DIGITS[:2], "num_transforms": [0, 2], "weights": [3, 1]}},
            {0: 1 / 3, 1: 1 / 4, 2: 1 / 12, 12: 1 / 4, 21: 1 / 12},
        ),
        (
            {"some_of": {"steps": DIGITS[:2], "num_transforms": 3, "replace": True}},
            {spelt(p): 1 / 8 for p in itertools.product((1, 2), repeat=3)},
        ),
    ],
)
def test_each_outcome_has_its_probability(pool, step, expected):
    assert_shares(pool, step, expected)


def test_a_step_that_is_drawn_twice_draws_twice(pool):
    twice = {"some_of": {"steps": [SHIFT], "num_transforms": 2, "replace": True}}
    # Two draws from [-1, 1] have a variance of 2/3 together, and one draw doubled has 4/3.
    assert np.var(results(pool, [twice])) == pytest.approx(2 / 3, abs=0.1)
    assert np.var(results(pool, [SHIFT, {"one_of": [SHIFT]}])) == pytest.approx(2 / 3, abs=0.1)


def test_steps_inside_move_no_draw_outside(pool):
    expected = results(pool, [{"cast": "float32"}, SHIFT], count=5)
    idle = {"rand_flip": {"prob": 0.5}}
    np.testing.assert_array_equal(
        results(pool, [{"some_of": [idle] * 3}, SHIFT], count=5), expected
    )


def test_chosen_steps_survey_and_cut_patches_as_any_other(pool):
    crop = {"rand_crop_by_pos_neg_label": {"spatial_size": [6, 7], "num_samples": 40}}
    steps = [crop, "normalize_intensity", {"one_of": [[], {"flip": 0}]}]
    sample = {"image": VOLUME, "label": np.ones((1, 6, 7), np.uint8)}
    (patches,) = results(pool, [{"one_of": [steps]}, digit(1)], sample, 1)
    upright = (VOLUME - VOLUME.mean()) / VOLUME.std() * 10 + 1
    flips = [patch["image"][0, 0, 0] > patch["image"][0, -1, 0] for patch in patches]
    assert 8 < sum(flips) < 32 and len(flips) == 40
    for patch, is_flipped in zip(patches, flips, strict=True):
        expected = upright[:, ::-1] if is_flipped else upright
        np.testing.assert_allclose(patch["image"], expected, atol=1e-4)


def test_lazy_resamplings_merge_across_a_choice_of_spatial_steps(pool, rng):
    image = rng.random((1, 20, 21), np.float32)
    turn, back = ({"affine": {"rotate_params": angle}} for angle in (0.4, -0.4))
    for steps in [turn, {"one_of": [back]}], [{"one_of": [[turn, back, {"cast": "float32"}]]}]:
        np.testing.assert_allclose(results(pool, steps, image, 1, lazy=True)[0], image, atol=1e-4)
        assert abs(results(pool, steps, image, 1)[0] - image).max() > 0.1


def test_a_cache_ends_before_a_choice(pool):
    pipeline = Pipeline([digit(4), {"one_of": DIGITS}])
    with corelane.DataLoader([ZERO], pipeline, cache="memory", pool=pool, output="numpy") as loader:
        assert {batch["image"].item() for _ in range(40) for batch in loader} == {41, 42, 43}


def nested(depth):
    return digit(1) if depth == 0 else {"one_of": {"steps": [[nested(depth - 1)]]}}


def test_steps_lie_eight_deep_and_keep_their_text(pool):
    pipeline = Pipeline([nested(8)])
    assert Pipeline.parse(pipeline.text) == pipeline
    assert pool.submit(Pipeline.parse(pipeline.text), ZERO).result().item() == 1
    with pytest.raises(corelane.InvalidError, match="at most 8 deep"):
        Pipeline([nested(9)])
    with pytest.raises(corelane.InvalidError, match="at most 8 deep"):
        Pipeline.parse("steps: &all [{one_of: *all}]")


def repeated(step):
    return {"some_of": {"steps": [step], "num_transforms": 100, "replace": True}}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"one_of": ["flipp"]}, "unknown operation 'flipp'.*flip"),
        ({"one_of": [{"zoom": {"zom": 1}}]}, "zoom: unknown parameter 'zom'"),
        ({"one_of": "flip"}, "steps must be a list of steps"),
        ({"one_of": ["flip", [3]]}, r"step 1\.2\.1 must look like"),
        ({"one_of": [{"python": {"name": "f"}}]}, "cannot lie inside"),
        ({"one_of": {"steps": ["flip"], "keys": ["image"]}}, "unknown parameter 'keys'"),
        ({"one_of": {"steps": ["flip"], "weights": [1, 2]}}, "2 values for 1 steps"),
        ({"one_of": {"steps": ["flip"], "weights": [0]}}, "0 have a weight"),
        ({"some_of": {"steps": ["flip"], "num_transforms": 2}}, "draw 2 of its steps, but 1"),
        ({"some_of": {"steps": ["flip"], "num_transforms": [1, 0]}}, "the least and then"),
        ({"random_order": ["flip", {"flip": 5}]}, r"step 1\.2 \(flip\) on image"),
        ({"zoom": [{"flip": 0}]}, "zoom must be a number, not a mapping"),
        (repeated(repeated("flip")), "at most 4096 chosen steps"),
    ],
)
def test_a_fault_names_its_step(pool, step, message):
    with pytest.raises(corelane.InvalidError, match=message):
        pool.submit(Pipeline([step]), VOLUME).result()


def test_a_fault_inside_has_its_own_line(pool):
    text = "steps:\n  - one_of:\n      - flip\n      - zoom: {zoom: -1}\n"
    with pytest.raises(corelane.InvalidError, match=":4:16: zoom"):
        Pipeline.parse(text).check(pool)
