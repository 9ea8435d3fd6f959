"""Every parameter of every transform that converts gives MONAI's result, or is refused."""

import collections
import contextlib

import pytest
from monai import transforms as mt
from monai_settings import DICTIONARY_ONLY, SETTINGS
from monai_walk import FORMS, compare, make_inputs, trials

import corelane
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return make_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.mark.parametrize("form", FORMS)
def test_each_setting_gives_monais_result_or_is_refused(pool, inputs, form):
    faults, comparisons = [], collections.Counter()
    for trial in trials(form, inputs):
        if not trial.converts:
            with contextlib.suppress(corelane.InvalidError):
                faults.append(f"{trial.setting} gave {Pipeline.from_monai(trial.compose)}")
            continue
        try:
            pair = compare(pool, trial)
            comparisons[trial.setting] += pair is not None
            assert pair is None or pair[0].keys() == pair[1].keys()
        except (AssertionError, corelane.Error) as error:
            reason = " ".join(str(error).split())[:200]
            faults.append(f"{trial.setting} on {trial.input_name}: {reason}")
    faults += [f"{setting}: MONAI ran on no input" for setting, n in comparisons.items() if n == 0]
    assert not faults, "\n".join(faults)


def test_the_walk_covers_every_transform_that_converts():
    assert SETTINGS.keys() == corelane._monai.CONVERTERS.keys()


@pytest.mark.parametrize("name", sorted(DICTIONARY_ONLY))
def test_array_forms_that_need_more_than_an_image_are_refused(name):
    arguments = {"spatial_size": 4} if name.startswith("Rand") else {}
    with pytest.raises(corelane.InvalidError, match="the array form"):
        Pipeline.from_monai(getattr(mt, name)(**arguments))


def test_every_other_transform_is_refused_by_name():
    refused = 0
    for name, kind in vars(mt).items():
        if not isinstance(kind, type) or kind.__name__ != name or name in (*FORMS, "Compose"):
            continue
        try:
            transform = kind(["a", "b"]) if issubclass(kind, mt.MapTransform) else kind()
        except Exception:  # it needs more arguments, or a package that is not here
            continue
        with pytest.raises(corelane.InvalidError, match=f"transform 1, {name}: "):
            Pipeline.from_monai([transform])
        refused += 1
    assert refused > 100
