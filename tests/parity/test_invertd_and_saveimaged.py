"""Invertd and SaveImaged convert, and then give MONAI's results and write MONAI's files."""

import inspect

import nibabel
import numpy as np
import pytest
import torch
from compare import assert_close, assert_same, assert_same_affine, meta, random_affine, to_numpy
from monai import transforms as mt
from monai.data import FolderLayout, decollate_batch, list_data_collate
from PIL import Image

import corelane
import corelane.monai
from corelane import Pipeline

BOTH = ["image", "label"]
FORWARD = mt.Compose(
    [
        mt.LoadImaged(BOTH, ensure_channel_first=True),
        mt.Flipd(BOTH, 0),
        mt.Spacingd(BOTH, (1.371, 1.619, 2.137), mode=("bilinear", "nearest")),
    ]
)


@pytest.fixture
def scans(rng, tmp_path):
    affine, folder = random_affine(rng, oblique=False), tmp_path / "study" / "site.1"
    folder.mkdir(parents=True)
    paths = {"image": folder / "a.ct.nii.gz", "label": folder / "a_seg.nii"}
    for path in paths.values():
        nibabel.save(nibabel.Nifti1Image(rng.integers(0, 9, (15, 16, 17), np.uint8), affine), path)
    return paths


def assert_every_parameter_is_tried(kind, *settings):
    assert set(inspect.signature(kind).parameters) <= {name for each in settings for name in each}


# ---- Invert ----

INVERT = {"keys": "pred", "transform": FORWARD, "orig_keys": "image"}
INVERTS = [
    {},
    {"nearest_interp": False},
    {"nearest_interp": False, "orig_keys": "label"},
    {"keys": ["pred", "label"], "orig_keys": BOTH, "nearest_interp": [False, True]},
    {"keys": BOTH, "orig_keys": None, "nearest_interp": False},
    {"keys": ["pred", "absent"], "allow_missing_keys": True},
    {"meta_keys": "pred_meta_dict", "orig_meta_keys": "image_meta_dict", "meta_key_postfix": "m"},
    {"to_tensor": False, "device": "cpu"},
]
REFUSED_INVERTS = [{"post_func": torch.abs}, {"transform": FORWARD.transforms[2]}]


@pytest.mark.parametrize("settings", INVERTS, ids=str)
def test_invertd_gives_monais_result(pool, rng, scans, settings):
    ours, theirs = (
        pool.submit(Pipeline.from_monai(FORWARD, strict=True), scans).result(),
        FORWARD(scans),
    )
    ours["pred"] = rng.standard_normal((3, *ours["image"].shape[1:]), np.float32)
    back = mt.Invertd(**INVERT | settings)
    theirs = back(theirs | {"pred": meta(ours["pred"])})
    ours = pool.submit(Pipeline.from_monai(back, strict=True), ours).result()
    for key in set(back.keys) - {"absent"}:
        assert_close(ours[key], theirs[key], check_dtype=False)
        assert_same_affine(ours[key], theirs[key])


@pytest.mark.parametrize("mode", [0, "bilinear"])
@pytest.mark.parametrize("resample", [False, True])
def test_the_way_back_follows_the_mode_of_what_it_undoes(
    pool, rng, scans, tmp_path, monkeypatch, mode, resample
):
    """Order 0 is nearest too, and SaveImage's own `nearest` is no part of the way."""
    monkeypatch.setattr(corelane._dropin.monai_compose, "_MIN_ELEMENTS", 0)
    steps = [
        mt.LoadImaged("image", ensure_channel_first=True),
        mt.Spacingd("image", (1.371, 1.619, 2.137), mode=mode),
        mt.SaveImaged("image", output_dir=tmp_path / "seen", resample=resample, print_log=False),
    ]
    results = []
    for compose in mt.Compose, corelane.monai.Compose:
        forward = compose(steps)
        seen = forward({"image": scans["image"]})
        back = mt.Invertd("pred", forward, "image", nearest_interp=False)
        results.append(compose([back])(seen | {"pred": seen["image"].clone()})["pred"])
    assert_close(results[1], results[0])
    assert_close(forward.inverse(seen)["image"], results[0])


def test_invertd_delivers_each_key_on_its_device(scans):
    forward = corelane.monai.Compose(FORWARD.transforms)
    back = mt.Invertd(BOTH, forward, device=[torch.device("meta"), "cpu"], nearest_interp=False)
    assert not Pipeline.from_monai(back, strict=True).python_steps
    result = corelane.monai.Compose([back])(forward(scans))
    assert [result[key].device.type for key in BOTH] == ["meta", "cpu"]


def test_the_other_settings_of_invertd_are_refused():
    assert_every_parameter_is_tried(mt.Invertd, INVERT, *INVERTS, *REFUSED_INVERTS)
    for settings in REFUSED_INVERTS:
        with pytest.raises(corelane.InvalidError, match="transform 1, Invertd: "):
            Pipeline.from_monai(mt.Invertd(**INVERT | settings), strict=True)


@pytest.mark.parametrize("is_nearest", [True, False])
def test_the_array_form_takes_an_image_back(pool, scans, is_nearest):
    forward = mt.Compose([mt.LoadImage(ensure_channel_first=True), mt.Spacing([1.371] * 3)])
    back = mt.Invert(forward, nearest_interp=is_nearest)
    image = pool.submit(Pipeline.from_monai(forward, strict=True), scans["image"]).result()
    ours = pool.submit(Pipeline.from_monai(back, strict=True), image).result()
    assert_close(ours, back(forward(scans["image"])))


# ---- SaveImage ----

SAVES = [
    {},
    {"keys": BOTH, "output_postfix": "seg", "output_ext": ".nii", "output_dtype": np.uint8},
    {"output_postfix": "", "separate_folder": False, "output_dtype": None, "print_log": True},
    {"data_root_dir": "study/../study/", "output_ext": "nii.gz", "output_format": "nii"},
    {"data_root_dir": "study/site.1", "writer": "NibabelWriter", "scale": 255},
    {"resample": True},
    {"resample": True, "mode": "bilinear", "padding_mode": "zeros", "dtype": np.float32},
    {"keys": ["label", "absent"], "allow_missing_keys": True, "meta_key_postfix": "m"},
    {"folder_layout": FolderLayout("out", "x", ".nii", parent=True, makedirs=True)},
    {"meta_keys": "image_meta_dict"},
]
REFUSED_SAVES = [
    {"squeeze_end_dims": False},
    {"output_name_formatter": lambda meta, saver: {"subject": "s"}},
    {"savepath_in_metadict": True},
    {"output_ext": ".jpg"},
    {"output_ext": ".png", "resample": True},
    {"resample": True, "mode": 3},
]
SAVE = {"keys": "image", "output_dir": "out", "print_log": False}


def files_of_both(pool, compose, sample, tmp_path):
    """For each name: the file that we wrote, and MONAI's."""
    compose(sample)
    theirs = (tmp_path / "out").rename(tmp_path / "theirs")
    pool.submit(Pipeline.from_monai(compose, strict=True), sample).result()
    ours, theirs = (
        {p.relative_to(f): p for p in f.rglob("*") if p.is_file()}
        for f in (tmp_path / "out", theirs)
    )
    assert ours and ours.keys() == theirs.keys()
    return [(ours[name], theirs[name]) for name in ours]


@pytest.mark.parametrize("settings", SAVES, ids=lambda settings: ",".join(settings))
def test_saveimaged_writes_monais_files(pool, scans, tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    compose = mt.Compose([FORWARD, mt.SaveImaged(**SAVE | settings), mt.Flipd(BOTH, 1)])
    for pair in files_of_both(pool, compose, scans, tmp_path):
        ours, theirs = map(nibabel.load, pair)
        assert ours.get_data_dtype() == theirs.get_data_dtype()
        tolerance = 1 / 8 if ours.get_data_dtype() == np.uint8 else 1e-4  # a cast cuts 3.9999 to 3
        assert_close(ours.get_fdata(), theirs.get_fdata(), tolerance)
        assert_same_affine(ours, theirs)


def test_the_other_settings_of_saveimaged_are_refused():
    assert_every_parameter_is_tried(mt.SaveImaged, SAVE, *SAVES, *REFUSED_SAVES)
    transforms = [mt.SaveImaged(**SAVE | settings) for settings in REFUSED_SAVES]
    for transform in *transforms, mt.SaveImage(channel_dim=-1):
        with pytest.raises(corelane.InvalidError, match=r"transform 1, SaveImaged?: "):
            Pipeline.from_monai(transform, strict=True)


@pytest.mark.parametrize("shape", [(9, 12), (9, 12, 3)])
@pytest.mark.parametrize("scale", [None, 255])
def test_a_picture_is_saved_as_monai_saves_it(pool, rng, tmp_path, shape, scale):
    Image.fromarray(rng.integers(0, 256, shape, np.uint8)).save(tmp_path / "cell.png")
    steps = [mt.LoadImage(ensure_channel_first=True), mt.Flip(0)]
    steps += [mt.ScaleIntensityRange(0, 128, 0, 1)] if scale else []
    steps += [mt.SaveImage(tmp_path / "out", output_ext=".png", scale=scale, print_log=False)]
    for ours, theirs in files_of_both(pool, mt.Compose(steps), tmp_path / "cell.png", tmp_path):
        assert_same(np.array(Image.open(ours)), np.array(Image.open(theirs)))


def test_patches_have_monais_names(pool, scans, tmp_path):
    whole = mt.SaveImaged("image", output_dir=tmp_path / "out", output_postfix="whole")
    cut = mt.RandCropByPosNegLabeld(BOTH, "label", 4, num_samples=3)
    compose = mt.Compose([FORWARD, whole, cut, mt.SaveImaged(BOTH, output_dir=tmp_path / "out")])
    assert len(files_of_both(pool, compose, scans, tmp_path)) == 7


def test_the_tutorials_post_processing_writes_monais_label(pool, rng, scans, tmp_path):
    def post(folder):
        return mt.Compose(
            [
                mt.Activationsd("pred", softmax=True),
                mt.Invertd("pred", FORWARD, "image", nearest_interp=False),
                mt.AsDiscreted("pred", argmax=True),
                mt.FillHolesd("pred"),
                mt.SaveImaged(
                    "pred", output_dir=folder, output_postfix="seg", output_dtype="uint8"
                ),
            ]
        )

    ours, theirs = (
        pool.submit(Pipeline.from_monai(FORWARD, strict=True), scans).result(),
        FORWARD(scans),
    )
    ours["pred"] = rng.normal(0, 3, (3, *ours["image"].shape[1:])).astype(np.float32)
    theirs = post(tmp_path / "theirs")(theirs | {"pred": meta(ours["pred"])})
    ours = pool.submit(Pipeline.from_monai(post(tmp_path / "ours"), strict=True), ours).result()
    assert np.mean(ours["pred"] == to_numpy(theirs["pred"])) >= 0.998
    saved = nibabel.load(tmp_path / "ours/a.ct/a.ct_seg.nii.gz")
    assert (tmp_path / "theirs/a.ct/a.ct_seg.nii.gz").exists()
    assert_same(np.asarray(saved.dataobj), ours["pred"][0].astype(np.uint8))
    assert_same_affine(saved, nibabel.load(scans["image"]), 0)


# ---- Through corelane.monai.Compose ----


def post_processed(kind, scan, folder, between):
    """A whole inference, in which `kind` is the Compose."""
    forward = kind([mt.LoadImaged("image", ensure_channel_first=True), *between()])
    post = [
        mt.Activationsd(["a", "b"], softmax=True),
        mt.MeanEnsembled(["a", "b"], "pred", weights=[2, 1]),
        mt.Invertd("pred", forward, "image", nearest_interp=False),
        mt.AsDiscreted("pred", argmax=True),
        mt.SaveImaged("pred", output_dir=folder, output_dtype="uint8", print_log=False),
    ]
    batch = list_data_collate([forward({"image": scan})])
    for key, level in ("a", 3.1), ("b", 4.3):
        batch[key] = torch.cat([batch["image"] - level, level - batch["image"]], 1)
    return kind(post)(decollate_batch(batch)[0])


def spacing():
    return [mt.Flipd("image", 0), mt.Spacingd("image", (0.371, 0.419, 0.337))]


@pytest.mark.filterwarnings("error::corelane.PoolWarning")
@pytest.mark.parametrize("is_one_job", [True, False])
def test_a_compose_of_ours_takes_metatensors_back(scans, tmp_path, monkeypatch, is_one_job):
    def between():
        return spacing() + ([] if is_one_job else [mt.Lambdad("image", torch.abs)])

    theirs = post_processed(mt.Compose, scans["image"], tmp_path / "theirs", between)
    for name in ("Activationsd", "MeanEnsembled") + ("Invertd", "SaveImaged") * is_one_job:
        monkeypatch.setattr(getattr(mt, name), "__call__", None)
    ours = post_processed(corelane.monai.Compose, scans["image"], tmp_path / "ours", between)
    assert ours.keys() == theirs.keys()
    ours, theirs = ours["pred"], theirs["pred"]
    assert (ours.dtype, ours.applied_operations) == (theirs.dtype, theirs.applied_operations)
    assert ours.meta["filename_or_obj"] == theirs.meta["filename_or_obj"]
    assert_same_affine(ours, theirs)
    assert theirs.any() and np.mean(to_numpy(ours) == to_numpy(theirs)) >= 0.998
    saved = nibabel.load(tmp_path / "ours/a.ct/a.ct_trans.nii.gz")
    assert_same(np.asarray(saved.dataobj), to_numpy(ours)[0].astype(np.uint8))
    assert_same_affine(saved, nibabel.load(scans["image"]))
