"""corelane.monai beside MONAI's own loader, datasets and Compose."""

import copy
import os
import pathlib
import signal
import subprocess
import sys

import monai.data
import monai.transforms as mt
import nibabel
import numpy as np
import pytest
import torch
from batches import assert_alike
from compare import random_affine
from monai.data import MetaTensor, decollate_batch
from PIL import Image

import corelane
import corelane.monai as ours
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

BOTH = ["image", "label"]
MODES = ("bilinear", "nearest")


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("scans"), np.random.default_rng(0)
    made = []
    for number in range(4):
        affine, shape = random_affine(rng, oblique=False), (20 + number, 19, 18)
        label = np.zeros(shape, np.uint8)
        label[4:15, 5:14, 3:12], label[6:11, 7:12, 5:9] = 1, 2
        image = (rng.normal(0, 30, shape) + 100 * label).astype(np.int16)
        for key, values in ("image", image), ("label", label):
            nibabel.save(nibabel.Nifti1Image(values, affine), folder / f"{key}{number}.nii.gz")
        files = {key: str(folder / f"{key}{number}.nii.gz") for key in BOTH}
        made.append({**files, "name": f"case {number}", "grade": number, "more": {"age": 0.5}})
    return made


class Regions(mt.MapTransform):
    """As users write them: it relies on a MetaTensor, and changes it in place."""

    def __call__(self, data):
        label = data["label"]
        assert label.meta["filename_or_obj"].endswith(".nii.gz") and label.dtype == torch.float32
        data["image"] += float(label.pixdim[0])
        return {**data, "label": torch.cat([label == 1, label > 0]).float(), "seen": True}


def halves(data):
    return [{**data, **{key: data[key][:, at : at + 6] for key in BOTH}} for at in (0, 6)]


def numbers(data):
    return {**data, "p": 0.5, "q": [0, 1]}


def prepare(*more):
    load = mt.LoadImaged(BOTH), mt.EnsureChannelFirstd(BOTH), mt.Orientationd(BOTH, "RAS")
    return [*load, *more, mt.ResizeWithPadOrCropd(BOTH, (16, 15, 14))]


# Each with the names of its Python steps.
RECIPES = {
    "kernels": (
        lambda: prepare(
            mt.Spacingd(BOTH, (1.37, 1.21, 1.13), mode=MODES),
            mt.ScaleIntensityRanged("image", -50, 250, 0, 1, clip=True),
            mt.CropForegroundd(BOTH, "label"),
        ),
        [],
    ),
    "own class": (lambda: prepare(Regions("label"), mt.Flipd(BOTH, 0)), ["Regions"]),
    "Python first": (lambda: [dict, *prepare()], ["dict", "LoadImaged", "EnsureChannelFirstd"]),
    "Python last": (lambda: [*prepare(), mt.Lambdad("image", torch.abs)], ["Lambdad"]),
    "Python cuts": (lambda: [*prepare(), halves, mt.Flipd(BOTH, 1)], ["halves"]),
    "kernels cut": (
        lambda: [
            *prepare(),
            mt.RandCropByPosNegLabeld(BOTH, "label", (16, 15, 14), num_samples=2),
            mt.Flipd(BOTH, 0),  # or MONAI's patches would share their memory
            Regions("label"),
        ],
        ["Regions"],
    ),
    "old metadata": (
        lambda: [mt.LoadImaged(BOTH, image_only=False), *prepare()[1:], mt.ToTensord(BOTH)],
        [],
    ),
    "numbers from Python": (
        lambda: [*prepare(), numbers, mt.ToTensord(["p", "q"])],
        ["numbers"],
    ),
    "plain tensors": (lambda: [*prepare(), mt.EnsureTyped(BOTH, track_meta=False)], []),
    "arrays": (lambda: [*prepare(), mt.ToNumpyd(BOTH), mt.CastToTyped("label", np.uint8)], []),
}


def batches_of(module, dataset, **options):
    torch.manual_seed(3)
    return list(module.DataLoader(dataset, batch_size=2, shuffle=True, **options))


def monais(items, transforms, **options):
    return batches_of(monai.data, monai.data.Dataset(items, mt.Compose(transforms)), **options)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("name", RECIPES)
def test_batches_are_monais_in_types_values_and_metadata(items, name, workers):
    make, in_python = RECIPES[name]
    dataset = monai.data.Dataset(items, mt.Compose(make()))
    assert [step.name for step in ours.DataLoader(dataset).python_steps] == in_python
    assert_alike(batches_of(ours, dataset, num_workers=workers), monais(items, make()), 1e-4)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("collate_fn", [monai.data.pad_list_data_collate, lambda rows: rows])
def test_a_collate_fn_gets_monais_samples(items, collate_fn, workers):
    transforms = prepare()[:-1]
    dataset = monai.data.Dataset(items, mt.Compose(transforms))
    assert_alike(
        batches_of(ours, dataset, num_workers=workers, collate_fn=collate_fn),
        monais(items, transforms, collate_fn=collate_fn),
    )


def test_subsets_and_concatenations_run_on_kernels_and_a_subclass_as_python(items):
    class Mine(monai.data.Dataset):
        def __getitem__(self, index):
            return {**super().__getitem__(index), "grade": -1}

    first = monai.data.Dataset(items[:3], mt.Compose(prepare()))
    second = monai.data.Dataset(items[3:], mt.Compose(prepare(mt.Flipd(BOTH))))
    joined = torch.utils.data.Subset(first + second, [3, 0, -1, 2])
    for dataset, steps in (joined, []), (Mine(items, first.transform), ["Mine"]):
        assert [step.name for step in ours.DataLoader(dataset).python_steps] == steps
        assert_alike(batches_of(ours, dataset, num_workers=2), batches_of(monai.data, dataset))


def test_items_in_a_numpy_array_run_on_kernels(items):
    dataset = ours.CacheDataset(np.array(items)[[0, 3]], prepare())
    assert not ours.DataLoader(dataset).python_steps
    assert_alike(batches_of(ours, dataset), monais([items[0], items[3]], prepare()))


def test_a_picture_has_monais_metadata(tmp_path):
    Image.new("L", (6, 5)).save(tmp_path / "picture.png")
    transforms = [mt.LoadImage(), mt.EnsureChannelFirst(), mt.Flip(0)]
    assert_alike(*(m.Compose(transforms)(tmp_path / "picture.png") for m in (ours, mt)))


@pytest.mark.filterwarnings("error::corelane.PoolWarning")
def test_a_label_may_lack_the_channel_axis_that_its_image_has(items):
    transforms = [mt.LoadImaged(BOTH), mt.EnsureChannelFirstd("image"), mt.EnsureTyped(BOTH)]
    assert_alike(ours.Compose(transforms)(items[0]), mt.Compose(transforms)(items[0]))


def test_an_item_that_kernels_cannot_take_is_made_by_monai(items, tmp_path):
    odd = {**items[1], "image": str(tmp_path / "image.npz")}
    np.savez(odd["image"], np.ones((20, 19, 18), np.float32))
    transforms = [mt.LoadImaged("image"), mt.EnsureChannelFirstd("image", channel_dim="no_channel")]
    transforms += [mt.CenterSpatialCropd("image", 8), mt.EnsureTyped("image", track_meta=False)]
    dataset = monai.data.Dataset([items[0], odd], mt.Compose(transforms))
    with pytest.warns(corelane.PoolWarning, match=r"own code makes each batch.*image\.npz"):
        assert_alike(batches_of(ours, dataset, num_workers=1), batches_of(monai.data, dataset))


def test_a_missing_file_is_an_error_that_names_it(items):
    dataset = monai.data.Dataset([{**items[0], "image": "absent.nii.gz"}], mt.Compose(prepare()))
    with pytest.raises(RuntimeError) as caught:
        list(ours.DataLoader(dataset, num_workers=1))
    assert "absent.nii.gz" in f"{caught.value} {caught.value.__cause__}"


def test_a_device_is_applied_on_delivery_even_after_a_python_step(items):
    transforms = [*prepare(mt.EnsureTyped("image", device="meta")), mt.Lambdad("label", abs)]
    dataset = monai.data.Dataset(items, mt.Compose(transforms))
    files = [{key: item[key] for key in BOTH} for item in items]
    with corelane.DataLoader(files, Pipeline.from_monai(transforms)) as loader:
        for batch in next(iter(loader)), next(iter(ours.DataLoader(dataset, num_workers=1))):
            assert (batch["image"].device.type, batch["label"].device.type) == ("meta", "cpu")


def test_from_monai_gives_its_python_steps_what_monai_would(items, pool):
    transforms = prepare(Regions("label"), mt.Flipd(BOTH, 0))
    pipeline = Pipeline.from_monai(transforms)
    ((name, reason),) = [(step.name, step.reason) for step in pipeline.python_steps]
    assert (name, reason) == ("Regions", "it is not one of MONAI's own")
    got, expected = pool.submit(pipeline, items[0]).result(), mt.Compose(transforms)(items[0])
    for key in BOTH:
        np.testing.assert_array_equal(got[key], expected[key])
        np.testing.assert_allclose(got[key].affine, expected[key].affine, atol=1e-5)
    with pytest.raises(corelane.InvalidError, match="transform 4, Regions: it is not one"):
        Pipeline.from_monai(transforms, strict=True)


# ---- Draws ----


class Jitter(mt.Randomizable, mt.Transform):
    def __init__(self, aborted=None):
        self.aborted = aborted

    def __call__(self, data):
        if self.aborted and data["grade"] == 2 and not self.aborted.exists():
            self.aborted.touch()
            signal.signal(signal.SIGABRT, signal.SIG_DFL)
            os.abort()
        return {**data, "draw": self.R.random()}


def test_draws_follow_pytorchs_seed_for_any_workers_and_after_an_abort(items, tmp_path):
    def epochs(workers, seed=1, aborted=None):
        transforms = prepare(mt.RandShiftIntensityd("image", 9, prob=1), Jitter(aborted))
        dataset = monai.data.Dataset(items, mt.Compose(transforms))
        torch.manual_seed(seed)
        loader = ours.DataLoader(dataset, batch_size=2, num_workers=workers)
        batches = [batch for _ in range(2) for batch in loader]
        return torch.cat([torch.cat([b["draw"], b["image"][:, 0, 8, 8, 8]]) for b in batches])

    expected = epochs(1)
    assert len(expected.unique()) == 16 and not (epochs(1, seed=2) == expected).any()
    with pytest.warns(corelane.PoolWarning, match="died of signal 6"):
        assert torch.equal(epochs(2, aborted=tmp_path / "aborted"), expected)
    assert torch.equal(epochs(8), expected)


def test_with_no_workers_draws_follow_the_compose_and_outlast_a_new_loader(items):
    compose = mt.Compose(prepare(mt.RandShiftIntensityd("image", 9, prob=1)))
    loader = ours.DataLoader(monai.data.Dataset(items[:1], compose))

    def draws():
        compose.set_random_state(1)
        for _ in range(3):
            ours.DataLoader(items)  # which resets PyTorch's generator
            yield float(next(iter(loader))["image"].sum())

    assert len(set(first := list(draws()))) == 3 and list(draws()) == first


def paired_composes():
    """For an image and its label. Only the first has a step that draws nothing."""
    load = mt.LoadImage(ensure_channel_first=True)
    return [
        ours.Compose([load, *more, mt.RandSpatialCrop(9), mt.RandRotate90(0.5)])
        for more in ([mt.ScaleIntensityRange(0, 1, 0, 1)], [])
    ]


@pytest.mark.parametrize("workers", [0, 2])
def test_an_array_dataset_keeps_an_image_and_its_label_in_step(items, workers):
    files, (first, second) = [item["image"] for item in items], paired_composes()
    dataset = monai.data.ArrayDataset(files, first, files, second)
    for image, label in ours.DataLoader(dataset, num_workers=workers):
        assert torch.equal(image, label)


@pytest.mark.parametrize("workers", [0, 2])
def test_composes_that_were_seeded_alike_stay_in_step(items, workers):
    class Pairs(torch.utils.data.Dataset):
        def __init__(self):
            self.composes = [each.set_random_state(5) for each in paired_composes()]

        def __getitem__(self, index):
            return [compose(items[0]["image"]) for compose in self.composes]

    loader = corelane.torch.DataLoader(Pairs(), sampler=range(4), num_workers=workers)
    images, labels = (torch.cat(each).as_tensor() for each in zip(*loader, strict=True))
    assert torch.equal(images, labels) and len(images.unique(dim=0)) == 4


# ---- Caches ----


class Counted(mt.Transform):
    def __init__(self, log):
        self.log = str(log)

    def __call__(self, data):
        with open(self.log, "a") as file:
            file.write(f"{data['grade']}")
        return data


class Doubled(mt.RandomizableTrait, mt.Transform):
    """In place, which must not reach the cache."""

    def __call__(self, data):
        data["image"] *= 2
        return data


@pytest.mark.parametrize(
    ("kind", "workers", "calls"),
    [("all", 0, 4), ("all", 2, 4), ("half", 0, 8), ("half", 2, 8), ("folder", 2, 4)],
)
def test_cached_transforms_run_once_for_each_item(items, tmp_path, kind, calls, workers):
    expected = monais(items, [*prepare(), Doubled()])
    compose = ours.Compose([*prepare(Counted(tmp_path / "log")), Doubled()])
    if kind != "folder":
        dataset = ours.CacheDataset(items, compose, cache_rate=1 if kind == "all" else 0.5)
    for _ in range(3):
        if kind == "folder":  # as a later run would
            dataset = ours.PersistentDataset(items, compose, tmp_path / "cache")
        assert_alike(batches_of(ours, dataset, num_workers=workers), expected)
    assert len((tmp_path / "log").read_text()) == calls


def test_a_cache_dataset_can_be_indexed_and_given_new_data(items):
    dataset, theirs = (
        module.CacheDataset(items, prepare(), progress=False) for module in (ours, monai.data)
    )
    assert_alike(dataset[1], theirs[1])
    assert_alike(batches_of(ours, dataset), batches_of(monai.data, theirs))
    for each in dataset, theirs:
        each.set_data(items[::-1])
    assert_alike(batches_of(ours, dataset), batches_of(monai.data, theirs))


def reverse_items(dataset):
    dataset.data.reverse()


def change_an_item(dataset):
    dataset.data[0]["grade"] = 9


def drop_items(dataset):
    dataset.data = dataset.data[:2]


def replace_transform(dataset):
    dataset.transform = mt.Compose([mt.RandFlipd(BOTH, 1, 0)])


def stop_tracking(dataset):
    monai.data.set_track_meta(False)


@pytest.mark.parametrize(("workers", "passes_before"), [(0, 0), (1, 1)])
@pytest.mark.parametrize(
    "change", [reverse_items, change_an_item, drop_items, replace_transform, stop_tracking]
)
def test_a_cache_holds_what_its_dataset_was_built_from(items, change, workers, passes_before):
    def batches(module):
        load, channels, *rest = prepare()
        untracked = mt.EnsureTyped(BOTH, track_meta=False)
        compose = mt.Compose([load, channels, mt.Lambdad("image", abs), *rest, untracked])
        dataset = module.CacheDataset(copy.deepcopy(items), compose, progress=False)
        for _ in range(passes_before):
            batches_of(module, dataset, num_workers=workers)
        try:
            change(dataset)
            return batches_of(module, dataset, num_workers=workers)
        finally:
            monai.data.set_track_meta(True)

    assert_alike(batches(ours), batches(monai.data))


def test_a_copy_of_a_cache_dataset_has_random_transforms_of_its_own(items):
    def batches(module):
        cached = prepare()
        first = module.CacheDataset(items, [*cached, mt.RandFlipd(BOTH, 0, 0)], progress=False)
        second = copy.copy(first)
        second.transform = mt.Compose([*cached, mt.RandFlipd(BOTH, 1, 0)])
        assert module is not ours or not ours.DataLoader(first + second).python_steps
        return batches_of(module, first + second)

    assert_alike(batches(ours), batches(monai.data))


# ---- Compose, and the way back ----


@pytest.mark.parametrize("name", RECIPES)
def test_a_compose_that_is_called_gives_monais_sample(items, name):
    make = RECIPES[name][0]
    assert_alike(ours.Compose(make())(items[1]), mt.Compose(make())(items[1]), 1e-4)


def test_a_compose_gives_a_loaded_array_one_channel_axis():
    scan = MetaTensor(torch.rand(41, 41, 41), meta={"original_channel_dim": float("nan")})
    transforms = [mt.EnsureChannelFirst(), mt.Flip(0)]
    assert_alike(ours.Compose(transforms)(scan), mt.Compose(transforms)(scan))


def test_a_worker_cannot_change_a_sample_that_the_program_keeps(items):
    kept = [ours.Compose(prepare())(items[0])]
    before = kept[0]["image"].clone()
    list(ours.DataLoader(monai.data.Dataset(kept, Doubled()), num_workers=1))
    assert torch.equal(kept[0]["image"], before)


def test_a_compose_in_a_forked_child_opens_no_pool(items):
    def children(sample):
        return pathlib.Path(f"/proc/self/task/{os.getpid()}/children").read_text()

    dataset = monai.data.Dataset(items[:1], ours.Compose([*prepare(), children]))
    assert list(monai.data.DataLoader(dataset, num_workers=1)) == [[""]]


def test_post_processing_runs_on_kernels_with_monais_result(rng):
    scores = MetaTensor(torch.from_numpy(rng.standard_normal((3, 40, 40, 40), np.float32)))
    transforms = [mt.Activations(softmax=True), mt.AsDiscrete(argmax=True, to_onehot=3)]
    jobs = corelane._shared_pool.shared_pool().counters()["jobs"]["succeeded"]
    assert_alike(ours.Compose(transforms)(scores), mt.Compose(transforms)(scores))
    assert corelane._shared_pool.shared_pool().counters()["jobs"]["succeeded"] > jobs


def inverted(module, compose, items, workers):
    dataset = monai.data.Dataset(items[:2], compose)
    (batch,) = module.DataLoader(dataset, batch_size=2, num_workers=workers)
    batch["pred"] = batch["image"] * 0.5
    invert = mt.Invertd("pred", compose, "image", nearest_interp=False)
    return [invert(sample)["pred"] for sample in decollate_batch(batch)]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "between", [[], [Regions("label")], [mt.Lambdad("image", abs, inv_func=lambda x: x + 1)]]
)
def test_invertd_takes_a_prediction_back_as_in_monai(items, between, workers):
    def transforms():
        spacing = mt.Spacingd(BOTH, (1.37, 1.21, 1.13), mode=MODES)
        start = prepare(spacing, *copy.deepcopy(between), mt.Flipd(BOTH, 1))[:-1]
        return [*start, mt.SpatialPadd(BOTH, 64)]

    got = inverted(ours, ours.Compose(transforms()), items, workers)
    expected = inverted(monai.data, mt.Compose(transforms()), items, 0)
    for prediction, theirs, item in zip(got, expected, items, strict=False):
        assert prediction.shape[1:] == nibabel.load(item["image"]).shape
        torch.testing.assert_close(prediction.affine, theirs.affine, atol=1e-4, rtol=0)
        torch.testing.assert_close(prediction, theirs, atol=0.01, rtol=0)


def test_a_padded_batch_goes_back_to_where_it_was(items):
    compose = ours.Compose(prepare()[:-1])
    dataset = monai.data.Dataset(items, compose)
    loader = ours.DataLoader(dataset, batch_size=4, collate_fn=monai.data.pad_list_data_collate)
    samples = mt.BatchInverseTransform(compose, loader)(next(iter(loader)))
    for sample, item in zip(samples, items, strict=True):
        np.testing.assert_array_equal(sample["label"][0], nibabel.load(item["label"]).dataobj)


def test_monais_own_compose_refuses_to_invert_our_steps_and_says_what_to_import(items):
    with pytest.raises(RuntimeError) as caught:
        inverted(ours, mt.Compose(prepare()), items, 0)
    assert "import Compose from corelane.monai" in str(caught.value.__cause__)


def test_there_is_no_way_back_across_a_python_step_that_changed_the_grid(items):
    def cut(data):
        return {**data, **{key: data[key][:, 1:] for key in BOTH}}

    with pytest.raises(corelane.InvalidError, match="no way back across cut"):
        inverted(ours, ours.Compose(prepare(cut)), items, 1)


def test_a_segmentation_script_learns_with_only_its_import_changed(build, tmp_path):
    subprocess.run([build / "examples/phantoms", tmp_path, "3", "64"], check=True)
    script = pathlib.Path(__file__).parents[2] / "examples/train_monai.py"
    command = [sys.executable, "-W", "error::RuntimeWarning", script, tmp_path, "--epochs", "40"]
    output = subprocess.check_output(command, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert float(output.removeprefix("Dice ")) > 0.6
