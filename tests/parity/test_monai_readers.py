"""LoadImage gives the values, axes and affine of the reader that MONAI would have used."""

import sys

import dicom_files as dicom
import itk_over_sitk
import monai.data.image_reader
import monai.transforms as mt
import nibabel
import numpy as np
import pytest
import SimpleITK
from PIL import Image

import corelane
import corelane.monai
from corelane.monai import DataLoader

pytestmark = pytest.mark.filterwarnings("error::corelane.PoolWarning")


@pytest.fixture(autouse=True)
def with_itk(monkeypatch):
    """MONAI's own ITKReader then runs."""
    if not monai.data.image_reader.has_itk:
        monkeypatch.setitem(sys.modules, "itk", itk_over_sitk)
        monkeypatch.setattr(monai.data.image_reader, "itk", itk_over_sitk)
        monkeypatch.setattr(monai.data.image_reader, "has_itk", True)


def placed(rng, shape, dtype="int16", is_vector=False):
    """`shape` has the slowest axis first."""
    image = SimpleITK.GetImageFromArray((rng.random(shape) * 100).astype(dtype), is_vector)
    rank, turn = image.GetDimension(), np.eye(image.GetDimension())
    turn[:3, :3] = np.linalg.qr(rng.normal(size=(min(rank, 3),) * 2))[0]
    image.SetDirection(turn.ravel())
    image.SetSpacing(rng.uniform(0.5, 3, rank))
    image.SetOrigin(rng.uniform(-50, 50, rank))
    return image


def written(image, path, **options):
    SimpleITK.WriteImage(image, path, **options)
    return str(path)


def assert_as_in_monai(pool, path, **settings):
    compose = mt.Compose([mt.LoadImaged("image", **settings), mt.EnsureChannelFirstd("image")])
    theirs = compose({"image": path})["image"]
    pipeline = corelane.Pipeline.from_monai(compose, strict=True)
    ours = pool.submit(pipeline, {"image": path}).result()["image"]
    np.testing.assert_array_equal(np.asarray(ours, theirs.numpy().dtype), theirs.numpy())
    axes = [*range(len(theirs.affine) - 1), 3]
    affine = np.eye(4) if ours.affine is None else ours.affine
    np.testing.assert_allclose(affine[np.ix_(axes, axes)], theirs.affine, atol=1e-5)


def assert_delivered_as_in_monai(paths, *transforms):
    """The drop-in loader's batches have MONAI's metadata too."""
    items, compose = [{"image": path} for path in paths], mt.Compose(transforms)
    loader = DataLoader(monai.data.Dataset(items, compose))
    for item, batch in zip(items, loader, strict=True):
        ours, theirs = batch["image"][0], compose(item)["image"]
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)
        assert ours.meta.keys() == theirs.meta.keys()
        for name in "affine", "original_affine", "spatial_shape", "original_channel_dim":
            np.testing.assert_allclose(ours.meta.get(name, 0), theirs.meta.get(name, 0), atol=1e-5)
        assert ours.meta.get("space") == theirs.meta.get("space")
    assert not loader.python_steps


def test_itk_reads_nifti_and_makes_zeros_of_nan(pool, rng, tmp_path):
    for shape in (3, 4, 5), (2, 3, 4, 5), (1, 3, 4, 5):
        image = placed(rng, shape, "float32")
        image[(0,) * len(shape)] = np.nan
        assert_as_in_monai(pool, written(image, tmp_path / "x.nii.gz"), reader="ITKReader")


def test_what_itk_reads_its_own_way_is_refused(pool, tmp_path):
    sheared = np.eye(4) + np.eye(4, k=1) / 2
    nibabel.save(nibabel.Nifti1Image(np.ones((2, 3, 4), "f4"), sheared), tmp_path / "x.nii")
    Image.new("L", (3, 2)).save(tmp_path / "x.png")
    pipeline = corelane.Pipeline.from_monai(mt.LoadImage(reader="ITKReader"), strict=True)
    for name, cause in ("x.nii", "sheared"), ("x.png", "a picture"):
        with pytest.raises(corelane.FormatError, match=f"{name}.*ITKReader.*{cause}"):
            pool.submit(pipeline, tmp_path / name).result()


def test_a_reader_with_other_settings_stays_in_python():
    for settings in {"reverse_indexing": True}, {"affine_lps_to_ras": False}, {"series_meta": True}:
        pipeline = corelane.Pipeline.from_monai(mt.LoadImage(reader="ITKReader", **settings))
        assert next(iter(settings)) in pipeline.python_steps[0].reason


def test_webp_loads_as_pillows_reader_gives_it(pool, rng, tmp_path):
    for channels in 3, 4:
        path = str(tmp_path / f"{channels}.webp")
        Image.fromarray(rng.integers(0, 256, (5, 7, channels), "uint8")).save(path)
        assert_as_in_monai(pool, path, reader="PILReader")
        assert_as_in_monai(pool, path, reader="PILReader", reverse_indexing=False)
    load = mt.LoadImaged("image", reader="PILReader", ensure_channel_first=True)
    assert_delivered_as_in_monai([path], load, mt.Flipd("image", 0))


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_itk_reads_nrrd_and_metaimage(pool, rng, tmp_path, suffix):
    for shape, is_vector in ((4, 5), 0), ((3, 4, 5), 0), ((3, 4, 5, 2), 1), ((2, 3, 4, 5), 0):
        path = written(placed(rng, shape, is_vector=bool(is_vector)), tmp_path / f"x{suffix}")
        assert_as_in_monai(pool, path, reader="ITKReader")
        if suffix != ".nrrd":
            assert_as_in_monai(pool, path)
    assert_as_in_monai(pool, path, reader="ITKReader", channel_dim=0)


def test_the_loader_gives_itks_metadata(rng, tmp_path):
    paths = [
        written(placed(rng, shape), tmp_path / name)
        for name, shape in {"a.mha": (3, 4, 5), "b.nhdr": (4, 5), "c.mhd": (2, 3, 4, 5)}.items()
    ]
    load, flip = mt.LoadImaged("image"), mt.Flipd("image", 0)
    assert_delivered_as_in_monai(paths, load, mt.EnsureChannelFirstd("image"), flip)


def test_pynrrd_reads_nrrd_if_it_is_installed(pool, rng, tmp_path):
    nrrd = pytest.importorskip("nrrd")
    values, paths = rng.integers(2**24, 2**30, (3, 4, 5), "int32"), []
    header = {"space directions": rng.normal(size=(3, 3)), "space origin": rng.normal(size=3)}
    for space in "left-posterior-superior", "right-anterior-superior":
        paths.append(path := str(tmp_path / f"{space}.nrrd"))
        nrrd.write(path, values, header | {"space": space})
        assert_as_in_monai(pool, path)
        assert_as_in_monai(pool, path, reader="NrrdReader", dtype=np.int32)  # rounded to float32
    load = mt.LoadImaged("image", ensure_channel_first=True)
    assert_delivered_as_in_monai(paths, load, mt.Flipd("image", 0))
    # It leaves this space as it is, so only MONAI itself gives MONAI's affine.
    nrrd.write(path, values, header | {"space": "left-anterior-superior"})
    with pytest.warns(corelane.PoolWarning, match="NrrdReader"):
        assert_delivered_as_in_monai([path], load, mt.Flipd("image", 0))


def test_tiff_loads_as_itk_or_pillow_gives_it(pool, rng, tmp_path):
    tifffile, paths = pytest.importorskip("tifffile"), []
    for number, (shape, dtype, options) in enumerate(
        [
            ((4, 5), "uint16", {}),
            ((4, 5), "float32", {"resolution": (4, 8), "resolutionunit": "centimeter"}),
            ((4, 5, 3), "uint8", {"resolution": (72, 72), "resolutionunit": "inch"}),
            ((2, 4, 5, 3), "uint8", {}),
            ((3, 2, 4, 5), "uint16", {"imagej": True, "resolution": (4, 4)}),
        ]
    ):
        paths.append(path := str(tmp_path / f"{number}.tif"))
        tifffile.imwrite(path, (rng.random(shape) * 99).astype(dtype), **options)
        assert_as_in_monai(pool, path)
        if len(shape) < 4:
            assert_as_in_monai(pool, path, reader="PILReader")
    load, flip = mt.LoadImaged("image", ensure_channel_first=True), mt.Flipd("image", 0)
    assert_delivered_as_in_monai(paths, load, flip)
    with pytest.raises(corelane.FormatError, match=r"PILReader.*several pages"):
        assert_as_in_monai(pool, path, reader="PILReader")
    Image.fromarray(rng.integers(0, 256, (4, 5, 3), "uint8")).quantize(7).save(path)
    assert_as_in_monai(pool, path, reader="PILReader")
    tifffile.imwrite(path, np.ones((20, 20), "uint8"), tile=(16, 16))
    with pytest.warns(corelane.PoolWarning, match=r"ITKReader.*tiles"):
        assert_delivered_as_in_monai([path], load, flip)


def dicom_series(rng, folder, numbers=(3, 2, 1), shear=0, **tags):
    across, down, normal = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    step = 2.5 * np.cross(across, down) + shear * down
    for i, number in enumerate(numbers):
        tags |= {"InstanceNumber": number, "ImagePositionPatient": (normal + i * step).tolist()}
        tags |= {"ImageOrientationPatient": [*across.tolist(), *down.tolist()]}
        pixels = rng.integers(0, 4096, (4, 5), "uint16")
        dicom.write(
            folder / f"I{i}", dicom.image(pixels, RescaleIntercept=-1024, RescaleSlope=1, **tags)
        )
    return str(folder)


@pytest.mark.parametrize("reader", ["ITKReader", "PydicomReader"])
def test_dicom_has_the_order_and_affine_of_either_reader(pool, rng, tmp_path, reader):
    for numbers in (1, 2, 3), (3, 2, 1):
        assert_as_in_monai(pool, dicom_series(rng, tmp_path, numbers), reader=reader)
    assert_as_in_monai(pool, str(tmp_path / "I0"), reader=reader)
    mr = {"Modality": "MR", "SOPClassUID": dicom.STORAGE + ".4", "SpacingBetweenSlices": 3}
    assert_as_in_monai(pool, dicom_series(rng, tmp_path / "mr", [1], **mr), reader=reader)
    radiograph = {"Modality": "DX", "SOPClassUID": dicom.STORAGE + ".1.1", "BitsStored": 10}
    radiograph |= {"PhotometricInterpretation": "MONOCHROME1", "ImagerPixelSpacing": (0.1, 0.2)}
    photo = {"Modality": "OT", "SOPClassUID": dicom.CAPTURE, "PlanarConfiguration": 0}
    for pixels, tags in ((4, 5), radiograph), ((4, 5, 3), photo):
        pixels = rng.integers(0, 256, pixels, "uint8" if tags is photo else "uint16")
        path = dicom.write(tmp_path / "lone" / "x.dcm", dicom.image(pixels, None, **tags))
        assert_as_in_monai(pool, str(path), reader=reader)


def test_a_tilt_that_itk_drops_gets_a_warning_and_unsound_dicom_is_refused(pool, rng, tmp_path):
    tilted = dicom_series(rng, tmp_path, shear=1)
    assert_as_in_monai(pool, tilted, reader="PydicomReader")
    with pytest.warns(corelane.PoolWarning, match=r"tilted.*mm off"):
        assert_as_in_monai(pool, tilted, reader="ITKReader")
    pipeline = corelane.Pipeline.from_monai(mt.LoadImage(reader="PydicomReader"), strict=True)
    with pytest.raises(corelane.FormatError, match=r"PydicomReader.*not numbered in order"):
        pool.submit(pipeline, dicom_series(rng, tmp_path, (1, 3, 2))).result()


@pytest.mark.parametrize("reader", ["ITKReader", "PydicomReader"])
def test_the_drop_ins_give_dicoms_geometry_and_none_of_its_tags(rng, tmp_path, reader):
    item = {"image": dicom_series(rng, tmp_path)}
    steps = [mt.LoadImaged("image", reader, ensure_channel_first=True), mt.Flipd("image", 0)]
    theirs = mt.Compose(steps)(item)["image"]
    loader = DataLoader(monai.data.Dataset([item], mt.Compose(steps)))
    for ours in next(iter(loader))["image"][0], corelane.monai.Compose(steps)(item)["image"]:
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)
        for name in "affine", "original_affine", "spatial_shape", "original_channel_dim", "spacing":
            np.testing.assert_allclose(ours.meta[name], theirs.meta[name], atol=1e-5)
        assert not [name for name in ours.meta if name[0].isdigit()]
    assert not loader.python_steps


@pytest.mark.parametrize("reader", ["ITKReader", "PydicomReader"])
def test_the_drop_ins_hand_refused_dicom_to_monai(rng, tmp_path, reader):
    items = [{"image": dicom_series(rng, tmp_path / name, range(5))} for name in ("gap", "sound")]
    (tmp_path / "gap" / "I2").unlink()
    steps = [mt.LoadImaged("image", reader, ensure_channel_first=True), mt.Flipd("image", 0)]
    with pytest.warns(corelane.PoolWarning, match="not evenly spaced"):
        loaded = [b["image"][0] for b in DataLoader(monai.data.Dataset(items, mt.Compose(steps)))]
    with pytest.warns(corelane.PoolWarning, match="not evenly spaced"):
        called = [corelane.monai.Compose(steps)(item)["image"] for item in items]
    for item, ours in zip(items * 2, loaded + called, strict=True):
        theirs = mt.Compose(steps)(item)["image"]
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)
        np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-5)


def test_a_space_with_time_that_itk_takes_for_lps_is_refused(pool, rng, tmp_path):
    path = tmp_path / "x.nrrd"
    written(placed(rng, (2, 3, 4, 5)), path)
    path.write_bytes(path.read_bytes().replace(b"space dimension: 4", b"space: RAST"))
    itks = SimpleITK.ReadImage(path).GetOrigin()[:3]
    np.testing.assert_allclose(pool.load(path).affine[:3, 3], itks)  # the same numbers, in RAS
    with pytest.raises(corelane.FormatError, match=r"ITKReader.*a space with time"):
        assert_as_in_monai(pool, str(path), reader="ITKReader")
