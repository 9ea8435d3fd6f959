"""The mean and the vote of several models' predictions, beside MONAI."""

import numpy as np
import pytest
from compare import assert_close, meta
from monai import transforms as mt

import corelane
import corelane.monai
from corelane import Pipeline

MODELS = [f"model{number}" for number in range(10)]


def predictions(rng, count, channels, classes):
    shape = (count, channels, 5, 30, 31)
    return rng.integers(0, classes, shape, np.uint8) if classes else rng.random(shape, np.float32)


@pytest.mark.filterwarnings("ignore:no need to specify")
@pytest.mark.parametrize("count", [2, 6, 10])
@pytest.mark.parametrize(
    ("name", "settings", "channels", "classes"),
    [
        ("MeanEnsemble", {}, 3, None),
        ("MeanEnsemble", {"weights": ()}, 3, None),
        ("MeanEnsemble", {"weights": (3,)}, 3, None),
        ("VoteEnsemble", {}, 3, 2),
        ("VoteEnsemble", {"num_classes": 5}, 1, 5),
        ("VoteEnsemble", {"num_classes": 3}, 3, 2),
    ],
)
def test_an_ensemble_is_monais(pool, rng, name, settings, channels, classes, count):
    stacked = predictions(rng, count, channels, classes)
    if "weights" in settings:
        settings = {"weights": rng.uniform(0.1, 2, (count, *settings["weights"]))}
    sample = dict(zip(MODELS, [meta(each) for each in stacked], strict=False))
    keyed = getattr(mt, name + "d")(list(sample), "all", **settings)
    ours = pool.submit(Pipeline.from_monai(keyed, strict=True), sample).result()
    theirs = keyed(sample)["all"]
    assert ours.keys() == {*sample, "all"} and ours["all"].label == bool(classes)
    assert_close(ours["all"], theirs, 1e-6)
    if np.ndim(settings.get("weights")) < 2 and not (settings and classes and channels > 1):
        bare = Pipeline.from_monai(getattr(mt, name)(**settings), strict=True)
        assert_close(pool.submit(bare, stacked).result(), theirs, 1e-6)


def test_predictions_that_cannot_be_combined_are_refused(pool):
    ones = np.ones((1, 3, 4), np.uint8)
    with pytest.raises(corelane.InvalidError, match=r"shapes \(1, 3, 4\) and \(2, 3, 4\)"):
        pool.submit("mean_ensemble", ones, ones.repeat(2, 0)).result()
    with pytest.raises(corelane.InvalidError, match="3 weights for 2 predictions"):
        pool.submit("mean_ensemble", ones, ones, weights=[1, 2, 3]).result()
    with pytest.raises(corelane.DataError, match="not from 0 to 1"):
        pool.submit("vote_ensemble", ones, 2 * ones, num_classes=2).result()


def test_a_vote_widens_a_type_that_cannot_hold_the_classes(pool):
    narrow, wide = np.zeros((1, 2, 2), np.uint8), np.full((1, 2, 2), 300, np.int16)
    assert (pool.submit("vote_ensemble", narrow, wide, wide, num_classes=301).result() == 300).all()


@pytest.mark.parametrize(("dtype", "count"), [("bool", 3), ("uint8", 300)])
def test_a_one_hot_vote_gives_a_class_that_the_predictions_type_cannot_hold(pool, dtype, count):
    """MONAI casts the winner back to that type, and so loses it."""
    one_hot = np.eye(count, dtype=dtype)
    winners = pool.submit("vote_ensemble", one_hot, one_hot, num_classes=count).result()
    assert winners.tolist() == [list(range(count))]
