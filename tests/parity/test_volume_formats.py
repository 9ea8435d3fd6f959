"""NRRD and MetaImage load as SimpleITK and pynrrd read them, and what we write opens there."""

import itertools

import numpy as np
import pytest
import SimpleITK
from compare import assert_same

import corelane

# ITK takes another type of tensor apart, and needs kinds to go with the directions.
ONLY_PYNRRD = {"helix_tensor_ras.nrrd": 0, "simple_4d.nrrd": -1, "custom_fields.nrrd": None}


def assert_as_in_itk(ours, path):
    image = SimpleITK.ReadImage(path)
    values, rank = SimpleITK.GetArrayFromImage(image).T, image.GetDimension()
    assert_same(ours, values if values.ndim > rank else values[None])
    affine = np.eye(4)
    affine[:rank, :rank] = np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing()
    affine[:rank, 3] = image.GetOrigin()
    if ours.affine is not None:
        np.testing.assert_allclose(ours.affine, np.diag([-1, -1, 1, 1]) @ affine, atol=1e-12)
    else:
        np.testing.assert_array_equal(affine, np.eye(4))


def test_every_sample_loads_as_in_simpleitk(pool, data):
    paths = [*data.glob("nrrd/**/*.n[rh]*"), *data.glob("metaimage/**/*.mh[ad]")]
    assert len(paths) >= 20
    for path in paths:
        if "bzip2" in path.name:
            with pytest.raises(corelane.FormatError, match="'bzip2' is not supported"):
                pool.load(path)
        elif path.name not in ONLY_PYNRRD:
            assert_as_in_itk(pool.load(path), path)


def test_the_other_samples_load_as_in_pynrrd(pool, data):
    nrrd = pytest.importorskip("nrrd")
    for name, axis in ONLY_PYNRRD.items():
        ours, (values, header) = pool.load(data / "nrrd" / name), nrrd.read(data / "nrrd" / name)
        assert_same(ours, values[None] if axis is None else np.moveaxis(values, axis, 0))
        if axis is not None:
            columns = np.delete(header["space directions"], axis, 0)
            origin = header.get("space origin", [0, 0, 0])
            np.testing.assert_array_equal(ours.affine[:3], np.column_stack([*columns, origin]))


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_what_we_write_opens_in_simpleitk(pool, wide_pool, rng, tmp_path, suffix):
    types = itertools.cycle(["int16", "float32", "uint8", "int64", "float64"])
    for rank, channels, compress in itertools.product((2, 3), (1, 3), (True, False)):
        values = rng.integers(0, 99, (*(70, 60, 50)[:rank], channels)).astype(next(types))
        image = SimpleITK.GetImageFromArray(
            values if channels > 1 else values[..., 0], channels > 1
        )
        image.SetDirection(np.linalg.qr(rng.normal(size=(rank, rank)))[0].ravel())
        image.SetSpacing(rng.uniform(0.5, 3, rank))
        image.SetOrigin(rng.uniform(-50, 50, rank))
        SimpleITK.WriteImage(image, theirs := tmp_path / f"theirs{suffix}", compress)
        assert_as_in_itk(loaded := pool.load(theirs), theirs)
        wide_pool.save(loaded, ours := tmp_path / f"ours{suffix}", compress=compress)
        assert_as_in_itk(loaded, ours)
