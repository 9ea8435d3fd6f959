"""What the last release converted correctly still converts, and a seed gives the same samples.

Run as a program, this file records what the corelane on PYTHONPATH gives.
"""

import os
import pathlib
import pickle
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from compare import assert_close, assert_same
from monai import transforms as mt
from monai_walk import BOTH, FORMS, as_samples, compare, make_inputs, trials

import corelane
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore")

HERE = pathlib.Path(__file__).resolve().parent
MODES = ("bilinear", "nearest")
INDICES = {"fg_indices_key": "label_fg_indices", "bg_indices_key": "label_bg_indices"}

# One sample's values do not show these faults: the centres' distribution, a type, and a setting
# that this version of MONAI happens to ignore.
ONLY_SEEMED_RIGHT = r"image_key in FgBg|dtype in CastToTyped.*None|'novel'"
# The release added a blend's terms in another order, so these round differently.
BLENDING = r" in (Rand)?(Affine|GaussianSmooth|ResampleToMatch|Resize|Spacing|Zoom)d?\("


def recipes():
    """Whole pipelines with wide ranges. Between the random steps lie those that give several
    steps or none."""
    load = [mt.LoadImaged(BOTH, image_only=False), mt.EnsureChannelFirstd(BOTH)]
    augment = [
        *(mt.RandFlipd(BOTH, 0.5, axis) for axis in range(3)),
        mt.RandRotate90d(BOTH, 0.5),
        mt.RandScaleIntensityd("image", 0.1, prob=0.8),
        mt.RandShiftIntensityd("image", 0.1, prob=0.8),
        mt.RandGaussianNoised("image", 0.8),
    ]
    patches = {"spatial_size": 6, "num_samples": 3, "image_key": "image"}
    return {
        "CT": [
            *load,
            mt.Orientationd(BOTH, "RAS"),
            mt.Spacingd(BOTH, (0.9, 1.1, 1.3), mode=MODES),
            mt.ScaleIntensityRanged("image", -57, 164, 0, 1, clip=True),
            mt.CropForegroundd(BOTH, "image"),
            mt.FgBgToIndicesd("label", image_key="image"),
            mt.EnsureTyped(BOTH, track_meta=False),
            mt.RandCropByPosNegLabeld(BOTH, "label", **patches, **INDICES),
            *augment,
        ],
        "brain tumour": [
            mt.LoadImaged(BOTH),
            mt.EnsureChannelFirstd("image"),
            mt.ConvertToMultiChannelBasedOnBratsClassesd("label"),
            mt.RandSpatialCropd(BOTH, 8),
            mt.NormalizeIntensityd("image", nonzero=True, channel_wise=True),
            *augment,
        ],
        "warps": [
            *load,
            mt.CastToTyped(BOTH, (None, np.uint8)),
            mt.RandAffined(BOTH, None, 0.8, (0.3, 0.2, None), scale_range=(0.1, None), mode=MODES),
            mt.Activationsd(BOTH, sigmoid=(True, False)),
            mt.RandZoomd(BOTH, 0.8, 0.7, 1.3),
            mt.MapLabelValued("label", [4], [3]),
            mt.SpatialPadd(BOTH, 16, value=2),
            mt.AsDiscreted(BOTH, to_onehot=(None, 4)),
            mt.RandGaussianSmoothd("image", prob=0.8),
            mt.RandAdjustContrastd("image", 0.8),
            mt.ToTensord(BOTH, dtype=torch.float32),
            *augment,
        ],
        "lazy": mt.Compose(
            [*load, mt.Orientationd(BOTH, "RAS"), mt.Spacingd(BOTH, 0.9, mode=MODES), *augment],
            lazy=True,
            overrides={"label": {"mode": "nearest"}},
        ),
    }


def batches_of(pool, recipe, item):
    pipeline = Pipeline.from_monai(recipe)
    with corelane.DataLoader([item] * 6, pipeline, seed=7, pool=pool, output="numpy") as loader:
        return [{key: np.array(batch[key]) for key in BOTH} for _ in "12" for batch in loader]


def all_trials(inputs):
    chosen = {name: inputs[name] for name in ("2-D", "file, 3-D")}
    every = (trial for form in FORMS for trial in trials(form, chosen))
    return enumerate(trial for trial in every if not re.search(ONLY_SEEMED_RIGHT, trial.setting))


def with_draws(pool, trial):
    """The trial and then a random step, whose draws show how many steps came before it."""
    last = mt.RandGaussianNoised("image", 1)
    if not isinstance(trial.sample, dict):
        # The release gave no noise to a lone label.
        gives_label = re.search("AsDiscrete|Brats", trial.setting)
        last = mt.RandSpatialCrop(4) if gives_label else mt.RandGaussianNoise(1)
    pipeline = Pipeline.from_monai([trial.compose, last])
    samples = as_samples(pool.submit(pipeline, trial.sample, seed=7).result())
    return [{key: np.array(values) for key, values in sample.items()} for sample in samples]


def record(folder):
    inputs, correct = make_inputs(folder), {}
    with corelane.Pool(1) as pool:
        for number, trial in all_trials(inputs):
            try:
                if compare(pool, trial):
                    correct[number] = with_draws(pool, trial)
            except (AssertionError, AttributeError, corelane.Error):  # it got this one wrong
                continue
        item = inputs["file, 3-D"][1]
        whole = {name: batches_of(pool, recipe, item) for name, recipe in recipes().items()}
    (folder / "record.pickle").write_bytes(pickle.dumps((corelane.__version__, correct, whole)))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The release's samples: for each trial that it got right, and for each recipe."""
    root, folder = HERE.parents[1], tmp_path_factory.mktemp("released")
    commit = re.search(r"^released=(\w+)", (root / "dev").read_text(), re.MULTILINE)[1]
    look_up = ["git", "-C", root, "cat-file", "-e", commit]
    if not shutil.which("git") or subprocess.run(look_up, stderr=subprocess.DEVNULL).returncode:
        pytest.skip(f"no git history here has the last release, {commit}")
    built = subprocess.check_output([root / "dev", "released"], text=True).strip()
    environment = os.environ | {"PYTHONPATH": f"{built}/build/python"}
    subprocess.run([sys.executable, "-W", "ignore", __file__, folder], env=environment, check=True)
    version, correct, whole = pickle.loads((folder / "record.pickle").read_bytes())
    assert version != corelane.__version__
    return correct, whole


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return make_inputs(tmp_path_factory.mktemp("inputs"))


def assert_same_samples(ours, theirs, is_blended):
    for our_sample, their_sample in zip(ours, theirs, strict=True):
        for key, values in their_sample.items():
            if is_blended and key == "image":
                assert_close(our_sample[key], values, 1e-5)
            else:
                assert_same(our_sample[key], values)


def test_each_setting_that_was_right_gives_the_same_sample(pool, inputs, released):
    correct, faults = released[0], []
    assert len(correct) > 1000
    for number, trial in all_trials(inputs):
        try:
            if number in correct:
                is_blended = re.search(BLENDING, trial.setting)
                assert_same_samples(with_draws(pool, trial), correct[number], is_blended)
        except (AssertionError, corelane.Error) as error:
            reason = " ".join(str(error).split())[:200]
            faults.append(f"{trial.setting} on {trial.input_name}: {reason}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", ["CT", "brain tumour", "warps", "lazy"])
def test_a_seed_gives_the_same_batches(pool, inputs, released, name):
    ours = batches_of(pool, recipes()[name], inputs["file, 3-D"][1])
    assert len({batch["image"].tobytes() for batch in ours}) > 6
    assert_same_samples(ours, released[1][name], is_blended=name in ("warps", "lazy"))


if __name__ == "__main__":
    torch.set_num_threads(1)
    record(pathlib.Path(sys.argv[1]))
