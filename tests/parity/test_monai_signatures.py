"""Every parameter of every transform that converts gives MONAI's result, or is refused."""

import collections
import contextlib

import numpy as np
import pytest
from compare import assert_same, meta, to_numpy
from monai import transforms as mt
from monai_settings import DICTIONARY_ONLY, SETTINGS, TRIED_APART
from monai_walk import FORMS, Trial, compare, defaults, make_inputs, parameters, trials, variants

import corelane
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore")

WITHOUT_AFFINE = ("no affine", "bare number", "file, npy", "file list, npy", "file, PNG")
COMPOSE_SETTINGS = {
    "transforms": [],
    "map_items": [False, 2],
    "unpack_items": [True],
    "log_stats": [True],
    "lazy": [True, None],
    "overrides": [{"image": {"mode": "nearest"}}],
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return make_inputs(tmp_path_factory.mktemp("inputs"))


def assert_nothing_is_lost(ours, theirs, trial):
    assert ours.keys() == theirs.keys()
    affine = getattr(theirs["image"], "affine", None)
    if affine is not None and not np.array_equal(affine, np.eye(len(affine))):
        assert ours["image"].affine is not None or trial.input_name in WITHOUT_AFFINE
    if trial.names_dtype:
        assert ours["image"].dtype == to_numpy(theirs["image"]).dtype


@pytest.mark.parametrize("form", FORMS)
def test_each_setting_gives_monais_result_or_is_refused(pool, inputs, form):
    faults, comparisons = [], collections.Counter()
    for trial in trials(form, inputs):
        if not trial.converts:
            with contextlib.suppress(corelane.InvalidError):
                faults.append(
                    f"{trial.setting} gave {Pipeline.from_monai(trial.compose, strict=True)}"
                )
            continue
        try:
            pair = compare(pool, trial)
            comparisons[trial.setting] += pair is not None
            if pair:
                assert_nothing_is_lost(*pair, trial)
        except (AssertionError, corelane.Error) as error:
            reason = " ".join(str(error).split())[:200]
            is_refused = isinstance(error, corelane.InvalidError) and "spatial ax" in reason
            if not (is_refused and trial.input_name == "bare number"):
                faults.append(f"{trial.setting} on {trial.input_name}: {reason}")
    faults += [f"{setting}: MONAI ran on no input" for setting, n in comparisons.items() if n == 0]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("parameter", parameters(mt.Compose))
def test_each_setting_of_a_compose_gives_monais_result(pool, inputs, parameter):
    steps = [mt.Flipd("image", 0), mt.SpatialPadd("image", 16), mt.NormalizeIntensityd("image")]
    for setting in [{}, *({parameter: value} for value in COMPOSE_SETTINGS[parameter])]:
        for name in "2-D", "3-D":
            compose = mt.Compose(steps, **setting)
            assert compare(
                pool, Trial(parameter, name, compose, inputs[name][1], True, False, True)
            )


@pytest.mark.parametrize("stated", [0, -1, float("nan")])
def test_a_metatensors_own_channel_axis_holds_unless_it_is_overruled(pool, rng, stated):
    for axis in None, 0, -1, "no_channel":
        image = meta(rng.random((4, 5, 6)))
        image.meta["original_channel_dim"] = stated
        transform = mt.EnsureChannelFirst(channel_dim=axis)
        ours = pool.submit(Pipeline.from_monai(transform, strict=True), image).result()
        assert_same(ours, transform(image))


@pytest.mark.parametrize("form", FORMS)
def test_the_walk_gives_each_parameter_a_value_that_is_not_its_default(form):
    kind, name = getattr(mt, form), form if form in SETTINGS else form[:-1]
    untried = set(parameters(kind)) - {"args"}
    for parameter, arguments, _ in variants(name, kind):
        if parameter in untried and repr(arguments.get(parameter)) != defaults(kind)[parameter]:
            untried.remove(parameter)
    assert not untried


def test_the_walk_covers_every_transform_that_converts():
    assert SETTINGS.keys() | TRIED_APART == corelane._monai.converters.CONVERTERS.keys()


@pytest.mark.parametrize("name", sorted(DICTIONARY_ONLY))
def test_array_forms_that_need_more_than_an_image_are_refused(name):
    arguments = {"spatial_size": 4} if name.startswith("Rand") else {}
    with pytest.raises(corelane.InvalidError, match="the array form"):
        Pipeline.from_monai(getattr(mt, name)(**arguments), strict=True)


def test_every_other_transform_is_refused_by_name():
    refused = 0
    for name, kind in vars(mt).items():
        if not isinstance(kind, type) or kind.__name__ != name or name in (*FORMS, "Compose"):
            continue
        if name.removesuffix("d") in TRIED_APART:
            continue
        try:
            transform = kind(["a", "b"]) if issubclass(kind, mt.MapTransform) else kind()
        except Exception:  # it needs more arguments, or a package that is not here
            continue
        with pytest.raises(corelane.InvalidError, match=f"transform 1, {name}: "):
            Pipeline.from_monai([transform], strict=True)
        refused += 1
    assert refused + len(FORMS) > 190  # the two together, as more come to convert
