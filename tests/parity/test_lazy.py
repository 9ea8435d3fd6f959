"""`lazy: true` gives what MONAI's lazy mode gives, and a lazy Compose converts to it."""

import itertools
import json

import numpy as np
import pytest
import torch
from compare import (
    assert_close,
    assert_same,
    assert_same_affine,
    labelled_scan,
)
from monai import transforms as mt

import corelane
from corelane import Pipeline

BOTH = ["image", "label"]
MODES = ("bilinear", "nearest")
BORDER = {"padding_mode": "border"}
BORDERS = {"image": BORDER, "label": {"mode": "nearest", **BORDER}}

# Each is a step, and MONAI's transform of the same meaning.
TWINS = [
    ({"affine": {"rotate_params": [0.3, 0.1], **BORDER}}, mt.Affine((0.3, 0.1), image_only=True)),
    ({"center_spatial_crop": 9}, mt.CenterSpatialCrop(9)),
    ({"flip": 1}, mt.Flip(1)),
    ({"orientation": "PIL"}, mt.Orientation("PIL", labels=None)),
    ({"resize": {"spatial_size": [11, 17, 13], "mode": "linear"}}, mt.Resize((11, 17, 13))),
    ({"rotate90": 1}, mt.Rotate90(1)),
    ({"spacing": [1.371, 1.619, 1.137]}, mt.Spacing((1.371, 1.619, 1.137))),
    ({"zoom": {"zoom": 0.7, "mode": "linear"}}, mt.Zoom(0.7)),
    ({"zoom": {"zoom": 1.3, "mode": "linear"}}, mt.Zoom(1.3)),
]


@pytest.fixture
def sample(rng):
    return labelled_scan(rng, oblique=False)


def test_a_random_chain_is_sampled_once_as_in_monai(pool, rng, sample):
    for _ in range(120):
        steps, transforms = zip(*(TWINS[i] for i in rng.integers(len(TWINS), size=4)), strict=True)
        ours = pool.submit(Pipeline(steps, lazy=True), sample["image"]).result()
        theirs = mt.Compose(transforms, lazy=True, overrides=BORDER)(sample["image"].clone())
        try:
            assert_close(ours, theirs)
            assert_same_affine(ours, theirs)
        except AssertionError as error:
            error.add_note(str(steps))
            raise


def test_resamplings_that_undo_each_other_cost_nothing_only_if_lazy(pool, sample):
    steps = [{"affine": {"rotate_params": [angle]}} for angle in (0.5, -0.5)]
    lazy, eager = (pool.submit(Pipeline(steps, lazy=x), sample).result() for x in (True, False))
    assert_close(lazy["image"], sample["image"])
    assert_same(lazy["label"], sample["label"])
    assert np.abs(eager["image"] - sample["image"].numpy()).mean() > 0.3


def test_an_intensity_step_keeps_two_resamplings_apart(pool, sample):
    steps = [{"affine": {"rotate_params": [0.5]}}, {"clamp": {"min": -9}}, {"spacing": 1.37}]
    lazy, eager = (pool.submit(Pipeline(steps, lazy=x), sample).result() for x in (True, False))
    assert_close(lazy["image"], eager["image"], 1e-6)


# ---- Conversion ----


def is_lazy(compose):
    return json.loads(Pipeline.from_monai(compose, strict=True).text).get("lazy", False)


def assert_like_monai(pool, compose, sample):
    ours = pool.submit(Pipeline.from_monai(compose, strict=True), sample).result()
    theirs = compose({key: values.clone() for key, values in sample.items()})
    for key in BOTH:
        assert_close(ours[key], theirs[key], check_dtype=False)


def turn(**options):
    return mt.Affined(BOTH, (0.3, 0.2), mode=MODES, **options)


def test_a_lazy_compose_converts_to_a_lazy_pipeline_that_samples_by_the_overrides(pool, sample):
    steps = [mt.Spacingd(BOTH, 1.37), turn(), mt.CenterSpatialCropd(BOTH, 9), mt.Zoomd(BOTH, 0.81)]
    compose = mt.Compose(steps, lazy=True, overrides=BORDERS)
    assert is_lazy(compose) and not is_lazy(mt.Compose(steps, overrides=BORDERS))
    assert_like_monai(pool, compose, sample)


@pytest.mark.parametrize("padding", ["border", "zeros"])
def test_a_random_warp_that_is_not_drawn_still_reads_beyond_a_crop(pool, sample, padding):
    steps = [mt.CenterSpatialCropd(BOTH, 8), mt.RandAffined(BOTH, (12, 18, 6), prob=0, mode=MODES)]
    overrides = {
        key: {"mode": mode, "padding_mode": padding} for key, mode in zip(BOTH, MODES, strict=True)
    }
    assert_like_monai(pool, mt.Compose(steps, lazy=True, overrides=overrides), sample)


def test_transforms_that_are_lazy_by_themselves_count_only_if_the_compose_lets_them(pool, sample):
    steps = [mt.Spacingd(BOTH, 1.37, mode=MODES, lazy=True), turn(lazy=True)]
    for lazy in None, False:
        compose = mt.Compose(steps, lazy=lazy, overrides=BORDERS)
        assert is_lazy(compose) == (lazy is None)
        assert_like_monai(pool, compose, sample)


@pytest.mark.parametrize("between", [mt.Identityd(BOTH), mt.Flipd(BOTH, 0)])
def test_runs_that_monai_keeps_apart_stay_apart(pool, sample, between):
    steps = [mt.Spacingd(BOTH, 1.37, mode=MODES, lazy=True), between, turn(lazy=True, **BORDER)]
    compose = mt.Compose(steps, lazy=None, overrides=BORDERS)
    assert not is_lazy(compose)
    assert_like_monai(pool, compose, sample)


def test_a_run_goes_into_an_inner_compose_but_not_out_of_it(pool, sample):
    first, second = mt.Spacingd(BOTH, 1.37, mode=MODES), turn(**BORDER)
    for steps, merges in [
        ([first, mt.Compose([second], overrides=BORDERS)], True),
        ([mt.Compose([first], overrides=BORDERS), second], False),
    ]:
        compose = mt.Compose(steps, lazy=True, overrides=BORDERS)
        assert is_lazy(compose) == merges
        assert_like_monai(pool, compose, sample)


@pytest.mark.parametrize(
    ("steps", "overrides", "words"),
    [
        ([mt.Spacingd(BOTH, 2, mode=MODES)], None, "samples by `overrides`"),
        ([turn()], {"label": {"mode": "nearest"}}, "padding_mode 'border' or 'zeros'"),
        ([mt.SpatialPadd(BOTH, 20), turn()], {k: {"padding_mode": "zeros"} for k in BOTH}, "joins"),
        ([turn(), mt.Compose([mt.Flipd(BOTH)])], BORDERS, "a Compose with other overrides"),
        ([turn()], {"image": {"align_corners": True}}, "an override of align_corners"),
    ],
)
def test_what_would_give_other_values_is_refused(steps, overrides, words):
    with pytest.raises(corelane.InvalidError, match=words):
        Pipeline.from_monai(mt.Compose(steps, lazy=True, overrides=overrides), strict=True)


LAZY = [
    mt.Affined(BOTH, 0.3, padding_mode="border", mode=MODES),
    mt.Affined(BOTH, translate_params=(2, -3, 0), padding_mode="border", mode=MODES),
    mt.CenterSpatialCropd(BOTH, (9, 8, 7)),
    mt.CropForegroundd(BOTH, "label", start_coord_key=None, end_coord_key=None),
    mt.CropForegroundd(BOTH, "label", margin=4, start_coord_key=None, end_coord_key=None),
    mt.Identityd(BOTH),
    mt.Orientationd(BOTH, "PIL"),
    mt.RandFlipd(BOTH, 1, 1),
    mt.RandZoomd("image", 0),
    mt.RandZoomd("image", 1, 0.7, 0.7),
    mt.Resized("image", (11, 17, 6), mode="trilinear"),
    mt.ScaleIntensityRanged("image", -1, 1, 2, 3),
    mt.Spacingd(BOTH, (1.371, 1.619, 2.137), mode=MODES),
    mt.SpatialPadd(BOTH, 17),
    mt.Zoomd("image", 1.3, mode="trilinear", keep_size=False),
]


@pytest.mark.parametrize(
    "overrides",
    [
        {"label": {"mode": "nearest"}},
        BORDERS,
        {
            "image": {"padding_mode": "zeros"},
            "label": {"padding_mode": "zeros", "dtype": torch.float32},
        },
        {key: {"mode": "nearest", "padding_mode": "zeros"} for key in BOTH},
        {"image": {"mode": "nearest", "padding_mode": "reflection"}},
        None,
    ],
)
def test_any_two_lazy_transforms_and_some_three_give_monais_result_or_are_refused(
    pool, rng, sample, overrides
):
    triples = ([LAZY[i] for i in rng.integers(len(LAZY), size=3)] for _ in range(100))
    converted = 0
    for steps in *itertools.product(LAZY, repeat=2), *triples:
        if any(a.keys == ("image",) != b.keys for a, b in itertools.pairwise(steps)):
            continue  # the keys would be on different grids
        compose = mt.Compose(steps, lazy=True, overrides=overrides)
        try:
            text = Pipeline.from_monai(compose, strict=True).text
        except corelane.InvalidError:
            continue
        try:
            assert_like_monai(pool, compose, sample)
        except AssertionError as error:
            error.add_note(text)
            raise
        converted += 1
    assert converted >= 30


def test_a_metatensor_with_transforms_pending_is_an_error(pool, sample):
    with pytest.raises(corelane.InvalidError, match="pending"):
        pool.submit("flip", mt.Flip(0, lazy=True)(sample["image"]))
