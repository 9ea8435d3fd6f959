"""A result that is doubtful, though it is what the reference gives, comes with a warning."""

import nibabel as nib
import numpy as np
import pytest

import corelane

QFORM = np.array([[2.0, 0, 0, 5], [0, 2, 0, 6], [0, 0, 2, 7], [0, 0, 0, 1]])


@pytest.fixture
def pool():
    """One for each test, so that no other test's warnings arrive here."""
    with corelane.Pool(1) as pool:
        yield pool


def nifti(path, sform, qform_code=1):
    """Voxels of 2 mm by the qform and by pixdim, beside any sform."""
    image = nib.Nifti1Image(np.zeros((3, 4, 5), np.int16), None)
    image.header.set_qform(QFORM, qform_code)
    image.header["sform_code"] = 2
    for name, row in zip(("srow_x", "srow_y", "srow_z"), sform, strict=False):
        image.header[name] = row
    nib.save(image, path)
    return path


@pytest.mark.parametrize(
    ("sform", "fault"),
    [
        (np.zeros((4, 4)), "singular"),
        (np.array([[2.0, 2, 0, 0], [1, 1, 0, 0], [0, 0, 2, 0]]), "singular"),
        (np.full((4, 4), np.nan), "not finite"),
    ],
)
def test_an_unusable_sform_gives_way_to_the_qform(pool, tmp_path, sform, fault):
    with pytest.warns(
        corelane.PoolWarning, match=rf"scan\.nii: the sform is set but {fault}.*qform"
    ):
        scan = pool.load(nifti(tmp_path / "scan.nii", sform))
    np.testing.assert_array_equal(scan.affine, QFORM)


def test_with_no_qform_either_the_voxel_sizes_serve(pool, tmp_path):
    with pytest.warns(corelane.PoolWarning, match="voxel sizes"):
        scan = pool.load(nifti(tmp_path / "scan.nii", np.zeros((4, 4)), qform_code=0))
    np.testing.assert_array_equal(np.diag(scan.affine), [-2, 2, 2, 1])


@pytest.mark.parametrize(
    ("sform", "words"),
    [(np.eye(4), "1 x 1 x 1.*2 x 2 x 2"), (np.diag([-2.0, 2, 2, 1]), "mirror images")],
)
def test_an_sform_that_contradicts_the_header_is_used_and_reported(pool, tmp_path, sform, words):
    with pytest.warns(corelane.PoolWarning, match=rf"scan\.nii: .*{words}"):
        scan = pool.load(nifti(tmp_path / "scan.nii", sform))
    np.testing.assert_array_equal(scan.affine, sform)


@pytest.mark.filterwarnings("error")
def test_a_header_that_agrees_with_itself_gets_no_warning(pool, tmp_path):
    np.testing.assert_array_equal(pool.load(nifti(tmp_path / "scan.nii", QFORM)).affine, QFORM)


def test_cifti_is_refused_by_name(pool, tmp_path):
    models = nib.cifti2.BrainModelAxis.from_mask(np.ones((2, 2, 2)), affine=np.eye(4))
    axes = nib.cifti2.SeriesAxis(0, 1, 3), models
    nib.Cifti2Image(np.zeros((3, 8), np.float32), axes).to_filename(tmp_path / "a.dtseries.nii")
    with pytest.raises(corelane.FormatError, match=r"a\.dtseries\.nii: .*CIFTI-2"):
        pool.load(tmp_path / "a.dtseries.nii")


MEASURING_STEPS = [
    {"normalize_intensity": {}},
    {"normalize_intensity": {"channel_wise": True, "nonzero": True}},
    {"scale_intensity_range_percentiles": {"lower": 0, "upper": 100, "b_min": 0, "b_max": 1}},
    {"rand_adjust_contrast": {"prob": 1}},
]


@pytest.mark.parametrize("cache", [None, "memory"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("step", MEASURING_STEPS, ids=lambda step: next(iter(step)))
def test_the_loader_names_the_file_whose_nan_spoils_a_result(tmp_path, step, value, cache):
    volume = np.arange(1.0, 61, dtype=np.float32).reshape(1, 3, 4, 5)
    np.save(tmp_path / "sound.npy", volume)
    volume[0, 1, 2, 3] = value
    np.save(tmp_path / "spoilt.npy", volume)
    items = [tmp_path / "sound.npy", tmp_path / "spoilt.npy"]
    options = {"cache": cache, "output": "numpy"}
    with (
        pytest.warns(corelane.PoolWarning, match=r"spoilt\.npy: .* on image: .*NaN") as seen,
        corelane.DataLoader(items, corelane.Pipeline([step]), 2, **options) as loader,
    ):
        (batch,) = loader
    assert not any("sound" in str(warning.message) for warning in seen)
    assert np.isfinite(batch["image"][0]).all()
    assert np.isnan(batch["image"][1]).any()


@pytest.fixture
def cropped_label_and_scan(pool):
    shifted = np.eye(4)
    shifted[:3, 3] = 3
    label = pool.array(np.ones((1, 4, 4, 4), np.uint8), affine=shifted, label=True)
    return label, pool.array(np.zeros((1, 10, 10, 10), np.float32), affine=np.eye(4))


def test_matching_a_larger_grid_warns_that_the_edge_is_repeated(pool, cropped_label_and_scan):
    with pytest.warns(corelane.PoolWarning, match=r"2\.5 voxels outside.*padding_mode"):
        assert pool.submit("resample_to_match", *cropped_label_and_scan).result().sum() == 1000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("mode", "voxels"), [("zeros", 64), ("border", 1000)])
def test_naming_a_padding_mode_ends_that_warning(pool, cropped_label_and_scan, mode, voxels):
    job = pool.submit("resample_to_match", *cropped_label_and_scan, padding_mode=mode)
    assert job.result().sum() == voxels


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pixdim", [0.7, 1.5, 2, 3.3])
def test_the_way_back_from_spacing_gets_no_warning(pool, pixdim):
    scan = pool.array(np.ones((1, 10, 11, 12), np.float32), affine=np.eye(4))
    spaced = pool.submit("spacing", scan, pixdim=pixdim)
    assert pool.submit("resample_to_match", spaced, scan).result().shape == scan.shape
