"""OneOf, SomeOf and RandomOrder give each of MONAI's results as often as MONAI does."""

import numpy as np
import pytest
from compare import assert_close, assert_same_shares, meta, to_numpy
from monai import transforms as mt
from monai_walk import parameters, save

import corelane
from corelane import Pipeline

DRAWS = 400
ZERO = np.zeros((1, 1, 1), np.float32)


def digits(form):
    """Each appends a digit to every value, so that a result spells out which ones ran."""
    keys = ["image"] if form is mt.ScaleIntensityRanged else []
    return [form(*keys, 0, 1, n, n + 10) for n in (1, 2, 3)]


IDLE = {"map_items": False, "unpack_items": True, "log_stats": False, "lazy": True, "overrides": {}}
CASES = [
    (mt.OneOf, {}),
    (mt.OneOf, {"weights": [1, 0, 3], **IDLE}),
    (mt.OneOf, {"weights": 0.5}),
    (mt.RandomOrder, IDLE),
    (mt.SomeOf, IDLE),
    (mt.SomeOf, {"num_transforms": 2, "weights": [6, 3, 1]}),
    (mt.SomeOf, {"num_transforms": (0, 2), "replace": True, "weights": [1, 2, 0]}),
]


def assert_same_outcomes(pool, transform, sample):
    def outcome(result):
        return to_numpy(result["image"] if isinstance(result, dict) else result).item()

    pipeline = Pipeline.from_monai(transform, strict=True)
    ours = pool.map(pipeline, [sample] * DRAWS, seed=1)
    transform.set_random_state(1)
    assert_same_shares(map(outcome, ours), (outcome(transform(sample)) for _ in range(DRAWS)))


@pytest.mark.parametrize(("kind", "settings"), CASES)
def test_outcomes_have_monais_distribution(pool, kind, settings):
    assert_same_outcomes(pool, kind(digits(mt.ScaleIntensityRange), **settings), ZERO)


def test_the_cases_try_every_parameter():
    for kind in mt.OneOf, mt.RandomOrder, mt.SomeOf:
        tried = {name for each, settings in CASES if each is kind for name in settings}
        assert tried | {"transforms"} == set(parameters(kind))


def test_members_may_be_composes_choices_or_nothing(pool):
    one, two, three = digits(mt.ScaleIntensityRanged)
    members = [mt.Compose([one, two]), mt.SomeOf([two, three]), mt.Identityd("image"), mt.OneOf([])]
    assert_same_outcomes(pool, mt.Compose([three, mt.OneOf(members)]), {"image": ZERO})


def test_a_member_sees_the_files_axes_and_shows_which_key_is_a_label(pool, rng, tmp_path):
    keys = ["image", "organ"]
    arrays = {"image": rng.random((9, 8, 7), np.float32), "organ": rng.integers(0, 3, (9, 8, 7))}
    item = {k: save(tmp_path, f"{k}.nii", v.astype("f4"), np.eye(4)) for k, v in arrays.items()}
    zoom = mt.Zoomd(keys, 1.3, mode=["trilinear", "nearest"])
    compose = mt.Compose([mt.LoadImaged(keys), mt.EnsureChannelFirstd(keys), mt.OneOf([zoom])])
    ours = pool.submit(Pipeline.from_monai(compose, strict=True), item).result()
    for key, theirs in compose(item).items():
        assert_close(ours[key], theirs, check_dtype=False)
    assert ours["organ"].label


def test_a_lazy_run_ends_at_a_choice(pool, rng):
    coarse, fine = (mt.Spacingd("image", (size, size)) for size in (1.7, 0.8))
    choice = mt.OneOf([mt.Compose([mt.Flipd("image", 0), mt.NormalizeIntensityd("image")])])
    compose = mt.Compose([coarse, choice, fine], lazy=True)
    sample = {"image": meta(rng.random((1, 12, 13), np.float32), np.eye(4))}
    ours = pool.submit(Pipeline.from_monai(compose, strict=True), sample).result()
    assert_close(ours["image"], compose(sample)["image"])


@pytest.mark.parametrize(
    ("transform", "reason"),
    [
        (mt.OneOf([mt.Flip(), mt.Lambda(abs)]), "it holds Lambda: there is no such step"),
        (mt.OneOf([mt.Flip(), abs]), "it holds abs"),
        (mt.OneOf([mt.LoadImage(), mt.Flip()]), "only some of its draws"),
        (mt.SomeOf([mt.Flip(), mt.Flip()], weights=[1, 0]), "cannot draw"),
        (mt.RandomOrder([mt.Zoom(2), mt.Zoom(2)], lazy=True), "lazy=True with zoom"),
    ],
)
def test_what_would_differ_is_refused_as_a_whole(transform, reason):
    with pytest.raises(corelane.InvalidError, match=reason):
        Pipeline.from_monai(transform, strict=True)
