"""The transforms on keys and axes give MONAI's arrays, and in a drop-in its whole sample."""

import copy
import pickle

import monai.data
import numpy as np
import pytest
import torch
from batches import assert_alike
from compare import assert_close, assert_same_affine, meta, random_affine
from monai import transforms as mt
from monai_walk import as_samples, save

import corelane
import corelane.monai
from corelane import Pipeline

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.filterwarnings("error:.*corelane")]

KEYS = ["image", "extra", "label"]
MISSING = {"allow_missing_keys": True}


def slab(*lengths):
    return mt.CenterSpatialCropd(KEYS, lengths)


def cases(axes):
    """Each is a list of transforms, for an image of two channels and two arrays of one."""
    thin = [1 if axis == 1 else -1 for axis in range(axes)]
    return [
        [mt.CopyItemsd("image"), mt.NormalizeIntensityd("image")],
        [mt.CopyItemsd(["image", "label"], 2), mt.Flipd("label_1", 0)],
        [mt.CopyItemsd(["label", "no"], 1, ["a", "b"], **MISSING), mt.ShiftIntensityd("a", 0.5)],
        [mt.CopyItemsd("extra", names="a"), mt.Spacingd("a", (1.37, 1.61, 2.13)[:axes])],
        [
            mt.CopyItemsd("image", names="a"),
            mt.DeleteItemsd("image"),
            mt.CopyItemsd("extra", names="image"),
        ],
        [mt.SelectItemsd(["label", "image"])],
        [mt.SelectItemsd(["image", "no"], **MISSING)],
        [mt.DeleteItemsd(["extra", "no", "name"])],
        [mt.DeleteItemsd(["^ex.*a$", "imag"], sep="/", use_re=[True, False])],
        [mt.ConcatItemsd(["image", "extra", "label"], "all"), mt.DeleteItemsd(["image", "extra"])],
        [mt.ConcatItemsd(["image", "extra"], "image"), mt.CenterSpatialCropd("image", 4)],
        [mt.ConcatItemsd(["extra", "image"], "image"), mt.ScaleIntensityd("image")],
        [mt.ConcatItemsd(["extra", "label"] * 6, "wide", dim=-1), mt.Flipd("wide", -1)],
        [mt.SplitDimd(["image", "label", "no"], **MISSING), mt.ShiftIntensityd("image_1", 0.5)],
        [mt.SplitDimd("image", ["t1", "t2"], keepdim=False)],
        [slab(2, 3, 4) if axes == 3 else slab(2, 3), mt.SplitDimd("image", dim=2)],
        [mt.SplitDimd("extra", dim=1, update_meta=False)],
        [mt.SplitDimd("extra", dim=1, keepdim=False)],
        [mt.SplitDimd(["image", "label"], dim=1, list_output=True), mt.Flipd("label", 1)],
        [slab(*thin), mt.SqueezeDimd(KEYS, 2)],
        [slab(*thin[::-1][-2:] if axes == 2 else (-1, -1, 1)), mt.SqueezeDimd(KEYS, -2 + axes % 2)],
        [slab(*thin), mt.SqueezeDimd("image", 2, update_meta=False), mt.SqueezeDimd("label", 0)],
        [mt.Transposed(KEYS, (0, 2, 1, 3)[: axes + 1]), mt.Flipd(KEYS, 0)],
        [mt.Transposed("image", None), mt.EnsureChannelFirstd("image", channel_dim=-1)],
        [mt.SqueezeDimd("label"), mt.EnsureChannelFirstd("label", channel_dim="no_channel")],
        [mt.OneOf([mt.Flipd("image", 0), mt.ScaleIntensityd("label")], weights=[1, 0])],
    ]


def arrays(rng, axes):
    shape = (9, 8, 7)[:axes]
    return {
        "image": (rng.random((2, *shape)) * 99).astype(np.int16),
        "extra": rng.random((1, *shape), np.float32),
        "label": rng.integers(0, 3, (1, *shape), np.uint8),
    }


def in_files(rng, folder):
    """An item, and the transforms that load it."""
    affine = random_affine(rng, oblique=False)
    stored = {key: np.moveaxis(v, 0, -1).squeeze() for key, v in arrays(rng, 3).items()}
    item = {key: str(save(folder, f"{key}.nii", v, affine)) for key, v in stored.items()}
    return item, [mt.LoadImaged(KEYS), mt.EnsureChannelFirstd(KEYS)]


def assert_same_arrays(pool, transforms, item, check_dtype):
    compose = mt.Compose(transforms)
    ours = as_samples(pool.submit(Pipeline.from_monai(compose, strict=True), item).result())
    theirs = as_samples(compose(copy.deepcopy(item)))
    for own, other in zip(ours, theirs, strict=True):
        assert own.keys() == other.keys()
        for key, tensor in other.items():
            assert_close(own[key], tensor, check_dtype=check_dtype)
            axes = [*range(len(tensor.affine) - 1), 3]
            assert_same_affine(own[key].affine[np.ix_(axes, axes)], tensor.affine)


CASES = range(len(cases(3)))


@pytest.mark.parametrize("case", CASES)
def test_values_types_and_affines_are_monais(pool, rng, tmp_path, case):
    for axes, affine in (3, random_affine(rng)), (2, np.diag([0.9, -1.3, 1]) + np.eye(3, k=2)):
        item = {key: meta(values, affine) for key, values in arrays(rng, axes).items()}
        assert_same_arrays(pool, cases(axes)[case], item, check_dtype=True)
    item, loading = in_files(rng, tmp_path)
    assert_same_arrays(pool, [*loading, *cases(3)[case]], item, check_dtype=False)


def keep(sample):
    return sample


def first_batches(item, transforms):
    """Ours, which the kernels must have made, and MONAI's."""
    dataset = monai.data.Dataset([item, item], mt.Compose(transforms))
    theirs = next(iter(monai.data.DataLoader(dataset, batch_size=2)))
    loader = corelane.monai.DataLoader(dataset, batch_size=2, num_workers=1)
    ours = next(iter(loader))
    assert "load" in [step["name"] for step in loader.stats()["steps"]]
    return ours, theirs


@pytest.mark.parametrize("case", CASES)
def test_the_drop_in_delivers_monais_batch(rng, tmp_path, case):
    item, loading = in_files(rng, tmp_path)
    item |= {"name": "scan", "age": 61}
    # Every third case meets a Python step before it, and every third one after it.
    around = [[], [keep], []][case % 3], [[], [], [keep]][case % 3]
    transforms = [*loading, *around[0], *cases(3)[case], *around[1]]
    assert_alike(*first_batches(item, transforms), 1e-4)


@pytest.mark.parametrize(
    "transforms",
    [
        [mt.CopyItemsd("image", names="path"), mt.LoadImaged(KEYS)],
        [mt.LoadImaged(KEYS), mt.CopyItemsd("image"), mt.EnsureChannelFirstd(["image", "image_0"])],
        [mt.LoadImaged(KEYS), mt.CopyItemsd("image"), mt.EnsureChannelFirstd("image")],
        [mt.LoadImaged(KEYS), mt.CopyItemsd("name"), mt.DeleteItemsd("name")],
        [mt.LoadImaged(KEYS, image_only=False), mt.SelectItemsd(["image", "image_meta_dict"])],
        [mt.LoadImaged(KEYS, image_only=False), mt.DeleteItemsd(["label", "extra_meta_dict"])],
        [mt.LoadImaged(KEYS, image_only=False), mt.CopyItemsd(["image", "image_meta_dict"])],
        [mt.SelectItemsd("image"), mt.LoadImaged("image", image_only=False)],
    ],
)
def test_text_and_metadata_are_copied_and_dropped_as_in_monai(rng, tmp_path, transforms):
    item = in_files(rng, tmp_path)[0] | {"name": "scan"}
    ours = corelane.monai.Compose(transforms)(item)
    assert_alike(ours, mt.Compose(transforms)(item), 1e-6)


@pytest.mark.parametrize("before", [[], [keep]])
@pytest.mark.parametrize("after", [[], [keep]])
def test_a_selected_key_must_be_there_and_may_be_text(pool, rng, tmp_path, before, after):
    files, loading = in_files(rng, tmp_path)
    compose = mt.Compose([*loading, *before, mt.SelectItemsd(["image", "age"]), *after])
    pipeline, dataset = Pipeline.from_monai(compose), monai.data.Dataset([files], compose)
    for run in (
        lambda: pool.submit(pipeline, files).result(),
        lambda: corelane.monai.Compose(compose.transforms)(files),
        lambda: next(iter(corelane.monai.DataLoader(dataset, num_workers=1))),
    ):
        with pytest.raises(Exception, match=r"no key 'age'|SelectItemsd"):
            run()
    item = files | {"age": "old" if before or after else 61, "name": files["image"]}
    assert pool.submit(pipeline, item).result().keys() == {"image", "age"}


def test_text_is_deleted_after_a_python_step(pool):
    pipeline = Pipeline.from_monai([keep, mt.Flipd("image"), mt.DeleteItemsd("name")])
    item = {"image": np.zeros((1, 2, 2)), "name": "scan"}
    assert pool.submit(pipeline, item).result().keys() == {"image"}


def test_the_array_form_of_split_dim_gives_a_list(pool, rng):
    image = meta(arrays(rng, 3)["image"], random_affine(rng))
    for transform in (
        mt.SplitDim(),
        mt.SplitDim(0, keepdim=False),
        mt.SplitDim(2, update_meta=False),
    ):
        assert_same_arrays(pool, [transform], image, check_dtype=True)


def test_from_meta_tensor_is_no_step_unless_python_may_read_its_keys(pool, rng):
    item = {"image": meta(arrays(rng, 3)["image"], random_affine(rng))}
    transforms = [mt.FromMetaTensord(["image", "no"], "numpy", **MISSING), mt.Flipd("image", 0)]
    ours = pool.submit(Pipeline.from_monai(transforms, strict=True), item).result()
    assert_close(ours["image"], mt.Compose(transforms)(item)["image"])

    def read(sample):
        return sample | {"first": np.array(sample["image_meta_dict"]["affine"][0])}

    ours = pool.submit(Pipeline.from_monai([*transforms, read]), item).result()
    assert_close(ours["first"], item["image"].affine[0])


def test_ensure_channel_first_goes_by_each_metatensors_own_word(pool, rng):
    transforms = [mt.ScaleIntensity(), mt.EnsureChannelFirst(), mt.Resize((4, 5))]
    items = [meta(rng.random(shape, np.float32)) for shape in [(6, 7), (6, 7, 1), (1, 6, 7)]]
    for item, axis in zip(items, [float("nan"), -1, 0], strict=True):
        item.meta["original_channel_dim"] = axis
    pipeline = pickle.loads(pickle.dumps(Pipeline.from_monai(transforms, strict=True)))
    with corelane.DataLoader(items, pipeline, batch_size=3, pool=pool, shuffle=False) as loader:
        assert_close(next(iter(loader))["image"], torch.stack(mt.Compose(transforms)(items)))
    with pytest.raises(corelane.InvalidError, match="needs a channel_dim"):
        pool.submit(pipeline, np.zeros((1, 6, 7)))
    lenient = Pipeline.from_monai(mt.EnsureChannelFirst(strict_check=False), strict=True)
    assert pool.submit(lenient, np.zeros((2, 6, 7))).result().shape == (2, 6, 7)


@pytest.mark.parametrize(
    ("transforms", "reason"),
    [
        ([mt.CopyItemsd("image", names="path"), mt.LoadImaged("image")], "still a file's name"),
        ([mt.DeleteItemsd("image_meta_dict.affine")], "nested key"),
        ([mt.DeleteItemsd(r"\d+", use_re=True)], "the pattern"),
        ([mt.OneOf([mt.DeleteItemsd("a"), mt.Flipd("a")])], "only some of its draws"),
        ([mt.OneOf([mt.CopyItemsd("a"), mt.Flipd("a")])], "only some of its draws"),
        ([mt.Flip(0), mt.EnsureChannelFirst()], "before anything else uses"),
    ],
)
def test_what_would_differ_is_refused(transforms, reason):
    with pytest.raises(corelane.InvalidError, match=reason):
        Pipeline.from_monai(transforms, strict=True)


def test_a_transposition_or_a_choice_is_inverted_with_its_neighbours(rng):
    image = meta(rng.random((1, 48, 40, 40), np.float32), random_affine(rng))
    choice = mt.OneOf([mt.Flipd("image", 0), mt.Rotate90d("image")])
    for transforms in (
        [mt.Transposed("image", (0, 3, 1, 2)), choice],
        [mt.OneOf([mt.ShiftIntensityd("image", 0)])],
    ):
        compose = corelane.monai.Compose(transforms)
        back = compose.inverse(compose({"image": image}))["image"]
        assert_close(back, image)
        assert_same_affine(back, image)
