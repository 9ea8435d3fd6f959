"""Conversions that once differed from MONAI in silence, or converted and then failed."""

import copy

import nibabel
import numpy as np
import pytest
from compare import (
    assert_close,
    assert_same,
    assert_same_affine,
    labelled_scan,
    meta,
)
from monai import transforms as mt
from monai.data import NibabelReader
from PIL import Image

import corelane
from corelane import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

BOTH = ["image", "label"]
MODES = ("bilinear", "nearest")
INDICES = {"fg_indices_key": "label_fg_indices", "bg_indices_key": "label_bg_indices"}


@pytest.fixture
def sample(rng):
    return labelled_scan(rng, oblique=False)


def write(folder, arrays, suffix=".nii"):
    paths = {key: folder / f"{key}{suffix}" for key in arrays}
    for key, path in paths.items():
        values = np.asarray(arrays[key])
        if suffix == ".npy":
            np.save(path, values)
        else:
            nibabel.save(nibabel.Nifti1Image(values, np.diag([2.0, 1, 3, 1])), path)
    return paths


@pytest.fixture
def files(sample, tmp_path):
    return write(tmp_path, {key: values[0] for key, values in sample.items()})


def load(keys=BOTH, **options):
    return mt.LoadImaged(keys, ensure_channel_first=True, **options)


def assert_like_monai(pool, transforms, sample, **options):
    compose = transforms if isinstance(transforms, mt.Compose) else mt.Compose(transforms)
    ours = pool.submit(Pipeline.from_monai(compose, **options, strict=True), sample).result()
    theirs = compose(copy.deepcopy(sample))
    if not isinstance(theirs, dict):
        assert_close(ours, theirs, check_dtype=False)
        return ours, theirs
    assert ours.keys() == theirs.keys()
    for key in theirs:
        assert_close(ours[key], theirs[key], check_dtype=False)
    return ours, theirs


def assert_refused(transforms, words):
    with pytest.raises(corelane.InvalidError, match=words):
        Pipeline.from_monai(transforms, strict=True)


def one_batch(pool, items, pipeline=None, **options):
    with corelane.DataLoader(items, pipeline, len(items), pool=pool, **options) as loader:
        return next(iter(loader))


# ---- Lists of centres ----


@pytest.fixture
def body():
    """Air but for a box of tissue, which holds a small label. `other` is a second label."""
    image, label = np.zeros((2, 1, 16, 16, 16), np.float32)
    image[:, 4:12, 4:12, 4:12] = 1
    image[:, 4:8, 4:12, 4:12] = 3
    label[:, 8:10, 8:10, 8:10] = 1
    return {"image": image, "label": label, "other": np.roll(label, -3, 1)}


def centres(pool, transforms, sample, key="image"):
    patches = pool.submit(Pipeline.from_monai(transforms, strict=True), sample).result()
    return {patch[key].item() for patch in patches}


def one_voxel_crop(**options):
    options = {"pos": 0, "num_samples": 200} | INDICES | options
    return mt.RandCropByPosNegLabeld([*BOTH, "other"], "label", 1, **options)


def test_no_negative_centre_falls_in_air_when_the_indices_name_the_image(pool, body):
    indices = mt.FgBgToIndicesd("label", image_key="image")
    assert centres(pool, [indices, mt.EnsureTyped(BOTH), one_voxel_crop()], body) == {1, 3}


def test_the_indices_decide_the_centres_and_not_the_crops_own_settings(pool, body):
    bright = mt.FgBgToIndicesd("label", image_key="image", image_threshold=2)
    assert centres(pool, [bright, one_voxel_crop()], body) == {3}
    anywhere = mt.FgBgToIndicesd("label")
    assert 0 in centres(pool, [anywhere, one_voxel_crop(image_key="image")], body)
    lists = {"fg_indices_key": "other_fg_indices", "bg_indices_key": "other_bg_indices"}
    crop = one_voxel_crop(pos=1, neg=0, **lists)
    assert centres(pool, [mt.FgBgToIndicesd("other"), crop], body, "other") == {1}


def test_indices_that_come_with_the_sample_are_used(pool, body):
    body["image"] = np.arange(16**3, dtype=np.float32).reshape(1, 16, 16, 16)
    lists = {"label_fg_indices": np.array([5, 700]), "label_bg_indices": np.array([4000])}
    assert centres(pool, [one_voxel_crop(pos=1)], body | lists) == {5, 700, 4000}
    assert centres(pool, [one_voxel_crop(pos=1, neg=0)], body, "label") == {1}
    lists["label_bg_indices"] = np.array([4096])
    with pytest.raises(corelane.DataError, match="label_bg_indices holds 4096"):
        centres(pool, [one_voxel_crop()], body | lists)


def test_indices_that_the_crop_cannot_find_anew_are_refused():
    indices = mt.FgBgToIndicesd("label", image_key="image")
    for change in mt.NormalizeIntensityd("image"), mt.Flipd("label"):
        assert_refused([indices, change, one_voxel_crop()], "changes .* after FgBgToIndicesd")
    swapped = dict(zip(INDICES, reversed(INDICES.values()), strict=True))
    assert_refused([indices, one_voxel_crop(**swapped)], "foreground and background of one label")
    assert_refused([indices], "unless the crop is in the same Compose")
    cast = mt.CastToTyped("label_fg_indices", np.int32)
    assert_refused([indices, cast, one_voxel_crop()], "does not make the key label_fg_indices")


# ---- Sampling ----


def test_one_nearest_mode_samples_an_image_and_its_label_alike(pool):
    ramp = np.arange(20, dtype=np.uint8)[None]
    resize = mt.Resized(BOTH, 8, mode="nearest")
    ours, _ = assert_like_monai(pool, [resize], {"image": ramp, "label": ramp})
    assert ours["image"].tolist() == ours["label"].tolist() == [[0, 2, 5, 7, 10, 12, 15, 17]]


def test_keys_that_differ_in_align_corners_stay_on_one_grid(pool, sample):
    zoom = mt.RandZoomd(BOTH, 0.5, 0.6, 1.4, ("trilinear", "nearest"), align_corners=(True, None))
    batch = one_batch(
        pool, [sample] * 16, Pipeline.from_monai([zoom, mt.RandFlipd(BOTH, 0.5)], strict=True)
    )
    assert len({affine.tobytes() for affine in batch.meta["image"]["affine"]}) > 4
    assert_same(np.array(batch.meta["image"]["affine"]), np.array(batch.meta["label"]["affine"]))


def test_align_corners_on_one_key_alone_gives_monais_affine(pool, sample):
    apart = [
        mt.Resized("image", (7, 6, 5), mode="trilinear", align_corners=True),
        mt.Resized("label", (7, 6, 5), mode="nearest"),
        mt.Flipd(BOTH, 0),
    ]
    ours, theirs = assert_like_monai(pool, apart, sample)
    assert_same_affine(ours["image"], theirs["image"])


@pytest.mark.parametrize(
    "regrid", [mt.Spacingd("image", 1.37), mt.ResampleToMatchd("image", "grid")]
)
def test_a_resampling_after_align_corners_goes_by_monais_affine(pool, sample, regrid):
    resize = mt.Resized("image", (7, 6, 5), mode="trilinear", align_corners=True)
    assert_like_monai(pool, [resize, regrid], {"image": sample["image"], "grid": sample["label"]})


def test_a_mode_of_none_is_the_transforms_default(pool, sample):
    for kind, size in (mt.Spacingd, 1.37), (mt.Zoomd, 1.3), (mt.SpatialPadd, 17):
        unnamed = Pipeline.from_monai([kind(BOTH, size, mode=None)], strict=True)
        assert unnamed == Pipeline.from_monai([kind(BOTH, size)], strict=True)


BLENDS = [
    mt.Affined(BOTH, rotate_params=0.3),
    mt.RandZoomd(BOTH, 1, 1.3, 1.3),
    mt.Resized(BOTH, (7, 6, 5), mode="trilinear", anti_aliasing=True),
    mt.Spacingd(BOTH, 1.37),
]


@pytest.mark.parametrize("blend", BLENDS, ids=lambda t: type(t).__name__)
def test_a_float_target_named_label_is_blended_unless_it_is_declared_a_label(pool, sample, blend):
    target = sample | {"label": sample["label"] * 0.5}
    assert not assert_like_monai(pool, [blend], target)[0]["label"].label
    declared = pool.submit(
        Pipeline.from_monai([blend], labels=["label"], strict=True), target
    ).result()
    whole = pool.submit(Pipeline.from_monai([blend], strict=True), sample).result()
    assert whole["label"].dtype == np.uint8
    assert_same(declared["label"] * 2, whole["label"], check_dtype=False)


@pytest.mark.parametrize(
    "transforms",
    [
        [mt.GaussianSmoothd("label", 1), mt.Zoomd(BOTH, 1.3)],
        [mt.AsDiscreted("label", to_onehot=5), mt.GaussianSmoothd(BOTH, 0.7)],
        [mt.RandGaussianSmoothd("label", (1, 1), (1, 1), (1, 1), prob=1)],
        [mt.Spacingd("label", 1.37)],
        [mt.Zoomd(BOTH, 1.3, mode=("trilinear", "area"))],
    ],
    ids=["smoothed", "one-hot and smoothed", "smoothed at random", "alone", "by its own mode"],
)
@pytest.mark.parametrize("labels", [None, ["label"]])
def test_a_label_that_is_blended_by_name_becomes_an_image(pool, sample, transforms, labels):
    label = assert_like_monai(pool, transforms, sample, labels=labels)[0]["label"]
    assert (label.dtype, label.label) == (np.float32, False)


def test_a_picture_takes_as_many_ranges_as_it_has_axes(pool, rng):
    ranges = {"rotate_range": [(0.3, 0.3), (0.5, 0.5)], "scale_range": [(0.1, 0.1)] * 3}
    image = rng.random((1, 20, 17), np.float32)
    assert_like_monai(pool, [mt.RandAffined("image", prob=1, **ranges)], {"image": image})


def test_a_range_of_none_is_left_out_as_in_monai(pool, sample):
    warp = mt.RandAffined("image", prob=1, translate_range=[None, (2.2, 2.2)])
    assert_like_monai(pool, [warp], sample)


def test_spacing_takes_the_identity_for_an_input_with_no_affine(pool, rng):
    steps = [mt.Zoomd("image", 2, keep_size=False), mt.Spacingd("image", 0.7)]
    assert_like_monai(pool, steps, {"image": rng.random((1, 9, 8), np.float32)})


def test_steps_that_need_an_affine_are_refused_once_monai_has_dropped_it():
    for drop in mt.ToNumpyd(BOTH), mt.EnsureTyped(BOTH, track_meta=False):
        assert_refused([drop, mt.Spacingd(BOTH, 1)], "dropped the affine of image")


def test_a_metatensor_of_one_axis_keeps_its_affine(pool):
    line = meta(np.arange(5.0)[None], np.array([[2.0, 7], [0, 1]]))
    ours, _ = assert_like_monai(pool, [mt.Flip(0)], line)
    assert ours.affine[0, [0, 3]].tolist() == [-2, 7 + 2 * 4]


def test_a_metatensor_in_lps_is_oriented_and_saved_by_its_anatomy(pool, sample, tmp_path):
    sample["image"].meta["space"] = "LPS"
    ours, _ = assert_like_monai(pool, [mt.Orientation("RAS")], sample["image"])
    pool.save(ours, tmp_path / "ras.nii")
    assert nibabel.aff2axcodes(nibabel.load(tmp_path / "ras.nii").affine) == ("R", "A", "S")


# ---- Loading ----


@pytest.mark.parametrize("shape", [(4, 5, 6), (4, 5, 6, 2), (4, 5, 6, 1)])
def test_channel_dim_names_an_axis_of_a_nifti_as_it_is_stored(pool, rng, tmp_path, shape):
    steps = [
        mt.LoadImaged("image"),
        mt.EnsureChannelFirstd("image", channel_dim=-1),
        mt.SpatialCropd("image", roi_start=(1, 2), roi_end=(3, 5)),
    ]
    for suffix in ".nii", ".nii.gz":
        image = write(tmp_path, {"image": rng.random(shape, np.float32)}, suffix)
        assert_like_monai(pool, steps, image)


def test_a_channel_is_added_only_to_the_keys_that_ask(pool, sample, tmp_path):
    paths = write(tmp_path, {"image": sample["image"][0], "label": sample["label"]}, ".npy")
    ours, _ = assert_like_monai(pool, [mt.LoadImaged(BOTH), mt.EnsureChannelFirstd("image")], paths)
    assert ours["image"].shape == ours["label"].shape == (1, 14, 13, 12)


def test_keys_are_read_by_their_own_readers(pool, rng, tmp_path):
    paths = write(tmp_path, {"a": rng.random((4, 5, 2)), "b": rng.random((4, 5))}, ".npy")
    paths |= write(tmp_path, {"c": rng.random((2, 4, 5))})
    steps = [load("a", channel_dim=-1), load("b"), load("c", reader=NibabelReader(channel_dim=0))]
    assert_like_monai(pool, steps, paths)


def test_a_file_that_gets_no_channel_axis_is_moved_along_monais_axes(pool, files):
    assert_like_monai(pool, [mt.LoadImaged(BOTH), mt.Flipd(BOTH, 0)], files)
    late = [mt.LoadImaged(BOTH), mt.Flipd(BOTH, 0), mt.EnsureChannelFirstd(BOTH)]
    assert_refused(late, "must come before")
    assert_refused([load(), mt.EnsureChannelFirstd(BOTH)], "must come before")


@pytest.mark.parametrize("mode", ["P", "1"])
def test_a_png_of_indices_stays_one_under_any_key(pool, rng, tmp_path, mode):
    picture = Image.fromarray(rng.integers(0, 4, (9, 14), np.uint8) * (80 if mode == "1" else 1))
    picture = picture.convert(mode)
    if mode == "P":
        picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
    picture.save(tmp_path / "gt.png")
    ours, _ = assert_like_monai(pool, [load("gt")], {"gt": tmp_path / "gt.png"})
    assert ours["gt"].shape == (1, 14, 9)


def test_crop_foreground_delivers_its_coordinates(pool, sample):
    ours, theirs = assert_like_monai(pool, [mt.CropForegroundd(BOTH, "label", margin=3)], sample)
    assert_same(ours["foreground_start_coord"], np.array([0, 1, -1]))
    assert_same(ours["foreground_end_coord"], theirs["foreground_end_coord"])


@pytest.mark.parametrize("cache", [None, "memory", "folder"])
def test_each_patch_of_a_batch_has_its_scans_coordinates(pool, sample, files, tmp_path, cache):
    (tmp_path / "flipped").mkdir()
    flipped = write(tmp_path / "flipped", {k: v[0].numpy()[::-1] for k, v in sample.items()})
    crops = [
        mt.CropForegroundd(BOTH, "label"),
        mt.RandCropByPosNegLabeld(BOTH, "label", 4, 1, 1, 2),
    ]
    pipeline = Pipeline.from_monai([load(), *crops], strict=True)
    cache = tmp_path / cache if cache == "folder" else cache
    with corelane.DataLoader([files, flipped], pipeline, 2, pool=pool, cache=cache) as loader:
        for batch in [*loader, *loader]:
            assert batch["foreground_start_coord"].tolist() == [[3, 4, 2]] * 2 + [[4, 4, 2]] * 2


# ---- Settings that are new ----


def test_a_setting_that_corelane_has_never_heard_of_is_refused():
    brats = mt.ConvertToMultiChannelBasedOnBratsClassesd("label")
    brats.converter.et_label = 3
    assert_refused([brats], "does not know the setting et_label")
    compose = mt.Compose([mt.Flip()])
    compose.novel = True
    assert_refused(compose, "Compose: .* setting novel")
    loader = load()
    loader._loader.readers[-1].novel = True
    assert_refused([loader], "setting novel")


def test_a_new_parameter_is_refused_even_if_no_attribute_shows_it(monkeypatch):
    def construct(self, spatial_axis=None, lazy=False, twice=False):
        self.spatial_axis, self._lazy = (() if twice else spatial_axis), lazy

    monkeypatch.setattr(mt.Flip, "__init__", construct)
    assert_refused([mt.Flip(0)], "setting twice")


# ---- Types ----


@pytest.mark.parametrize(
    ("transform", "dtype"),
    [
        (mt.MapLabelValued("label", [4], [-1]), np.int16),
        (mt.MapLabelValued("label", [1, 4], [70000, 0.5]), np.float64),
        (mt.SpatialPadd(BOTH, 17, value=-1000), np.int16),
        (mt.SpatialPadd(BOTH, 5, constant_values=0.5), np.float32),
        (mt.ResizeWithPadOrCropd(BOTH, (20, 6, 12), value=300), np.int16),
        (mt.CropForegroundd(BOTH, "label", margin=4, value=-1), np.int16),
        (mt.SpatialPadd(BOTH, 17, value=255), np.uint8),
    ],
)
def test_a_label_widens_to_hold_a_new_value(pool, files, transform, dtype):
    label = assert_like_monai(pool, [load(), transform], files)[0]["label"]
    assert (label.dtype, label.label) == (dtype, True)


def test_sigmoid_takes_a_scan_of_integers(pool, rng, tmp_path):
    path = write(tmp_path, {"image": rng.integers(-9, 9, (4, 5, 6), np.int16)})
    assert_like_monai(pool, [load("image"), mt.Activationsd("image", sigmoid=True)], path)


@pytest.mark.parametrize("dtype", ["int16", "float64"])
def test_a_dtype_of_none_keeps_the_inputs_type(pool, rng, dtype):
    image = rng.integers(-900, 900, (1, 6, 7)).astype(dtype)
    scale = mt.ScaleIntensityRange(-1024, 1024, 0, 64, dtype=None)
    assert assert_like_monai(pool, [scale], image)[0].dtype == dtype


def test_cast_to_type_reads_none_as_float32(pool, sample):
    steps = [mt.CastToTyped(BOTH, (np.float64, None)), mt.RandFlipd(BOTH, 1)]
    assert assert_like_monai(pool, steps, sample)[0]["label"].dtype == np.float32


def test_array_transforms_reach_a_bare_number_and_a_result_that_is_a_label(pool, sample):
    assert assert_like_monai(pool, [mt.AsDiscrete(to_onehot=3)], 1)[0].tolist() == [0, 1, 0]
    assert_like_monai(pool, [mt.ScaleIntensityRange(0, 4, 0, 1)], 3.0)
    steps = [mt.AsDiscrete(threshold=0), mt.ScaleIntensityRange(0, 1, 2, 5), mt.GaussianSmooth()]
    assert_like_monai(pool, steps, sample["image"])


@pytest.mark.parametrize("side", [3, 40])
@pytest.mark.parametrize("cache", [None, "memory"])
@pytest.mark.parametrize(
    ("dtypes", "common"),
    [
        (["uint8", "int16", "uint8"], "int16"),
        (["int16", "uint8"], "int16"),
        (["int8", "uint8", "uint32"], "int64"),
        (["uint8", "float32"], "float32"),
    ],
)
def test_labels_of_several_types_share_a_batch(pool, rng, tmp_path, dtypes, common, side, cache):
    limits = [np.iinfo(dtype if "int" in dtype else "int16") for dtype in dtypes]
    labels = [rng.integers(each.min, each.max, (side,) * 3) for each in limits]
    paths = write(tmp_path, {i: labels[i].astype(dtype) for i, dtype in enumerate(dtypes)})
    items = [{"label": path} for path in paths.values()]
    batch = one_batch(pool, items, Pipeline.from_monai([load("label")], strict=True), cache=cache)
    assert_same(batch["label"], np.stack(labels)[:, None].astype(common))


def test_labels_that_no_type_holds_exactly_do_not_share_a_batch(pool):
    items = [{"label": np.ones((1, 2), dtype)} for dtype in ("int64", "float32")]
    with pytest.raises(corelane.InvalidError, match="cannot stack 'label'"):
        one_batch(pool, items)
