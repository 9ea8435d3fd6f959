"""Files load as nibabel, NumPy and Pillow read them, and what we write opens in them."""

import nibabel
import numpy as np
import pytest
import SimpleITK
from compare import (
    ALL_TYPES,
    assert_same,
    assert_same_affine,
    random_affine,
    random_array,
    random_shape,
    strided,
)
from PIL import Image, ImageOps

import corelane

REFUSED = {"niftirs_complex64.nii": "complex64", "numpy_py3_objarr.npy": "object"}


def samples(data, pattern):
    paths = [path for path in sorted(data.glob(pattern)) if path.name not in REFUSED]
    assert paths
    return paths


def nibabel_voxels(image):
    """As (C, X, Y, Z), with colour samples fastest among the channels."""
    values = np.asarray(image.dataobj)
    if values.dtype.names:
        values = np.stack([values[name] for name in values.dtype.names], 3)
    values = np.moveaxis(values.reshape(*values.shape[:3], -1, order="F"), -1, 0)
    is_scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    return values.astype("float32" if is_scaled else values.dtype.newbyteorder("="))


def pillow_pixels(image):
    modes = {"1": "L", "P": "RGB", "CMYK": "RGB"}
    image.info.pop("transparency", None)
    return np.moveaxis(np.atleast_3d(image.convert(modes.get(image.mode, image.mode))), -1, 0)


def test_every_scan_loads_as_in_nibabel(pool, data):
    for path in samples(data, "nifti/*"):
        ours, theirs = pool.load(path), nibabel.load(path)
        assert_same(ours, nibabel_voxels(theirs))
        assert_same_affine(ours, theirs, 1e-9)


def test_every_array_loads_as_in_numpy(pool, data):
    for path in samples(data, "npy/*"):
        assert_same(pool.load(path), np.load(path))


def test_the_complex_volume_and_the_object_array_are_refused_by_name(pool, data):
    for name, kind in REFUSED.items():
        with pytest.raises(corelane.FormatError, match=f"{name}.*{kind}"):
            pool.load(next(data.glob(f"*/{name}")))


def test_every_jpeg_loads_as_in_pillow(pool, data):
    for path in samples(data, "jpeg/*"):
        with Image.open(path) as image:
            assert_same(pool.load(path), pillow_pixels(image))
            if image.getexif().get(0x112, 1) != 1:
                upright = pool.load(path, apply_exif_orientation=True)
                assert_same(upright, pillow_pixels(ImageOps.exif_transpose(image)))


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_any_crop_of_a_baseline_jpeg_is_pillows(pool, rng, tmp_path, mode):
    """At a high quality noise has long codes and full blocks, and at a low one runs of zeros."""
    for _ in range(40):
        height, width = rng.integers(1, 300, 2).tolist()
        picture = Image.frombytes(mode, (width, height), rng.bytes(height * width * len(mode)))
        options = {
            "quality": int(rng.choice([5, 30, 90, 100])),
            "subsampling": int(rng.integers(3)),
        }
        options |= {"restart_marker_blocks": int(rng.choice([0, 0, 1, 7]))}
        options |= {"optimize": options["quality"] < 90 and bool(rng.integers(2))}
        picture.save(path := tmp_path / "noise.jpg", **options)
        start = rng.integers(0, [height, width])
        end = rng.integers(start, [height, width]) + 1
        ours = pool.submit("spatial_crop", path, roi_start=start, roi_end=end).result()
        with Image.open(path) as image:
            assert_same(ours, pillow_pixels(image)[:, start[0] : end[0], start[1] : end[1]])


def test_every_png_loads_as_in_pillow(pool, data):
    for path in samples(data, "png/**/*.png"):
        ours = pool.load(path)
        with Image.open(path) as image:
            if image.mode == "P":
                assert_same(pool.load(path, label=True), np.asarray(image)[None])
            theirs = pillow_pixels(image)
        if ours.dtype == np.uint16 and len(ours) > 1:
            # Pillow keeps the high bytes of such pictures, and repeats grey as RGB.
            ours = (ours[[0, 0, 0, 1]] if len(ours) == 2 else ours) >> 8
            ours = ours.astype(np.uint8)
        assert_same(ours, theirs)


def test_sixteen_bit_colour_keeps_the_bits_that_pillow_drops(pool, data):
    path = data / "png/ljt_monkey16.png"
    assert_same(pool.load(path), np.moveaxis(SimpleITK.GetArrayFromImage(itk_read(path)), -1, 0))


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_turns_as_in_pillow(pool, rng, tmp_path, suffix, orientation):
    path, exif = tmp_path / f"turned.{suffix}", Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(random_array(rng, (20, 33, 3), "uint8")).save(path, exif=exif)
    with Image.open(path) as image:
        upright = pillow_pixels(ImageOps.exif_transpose(image))
    assert_same(pool.load(path, apply_exif_orientation=True), upright)


def test_cmyk_jpeg_loads_as_pillow_converts_it(pool, rng, tmp_path):
    path = tmp_path / "inks.jpg"
    Image.frombytes("CMYK", (33, 20), rng.bytes(33 * 20 * 4)).save(path)
    with Image.open(path) as image:
        assert_same(pool.load(path), pillow_pixels(image))


@pytest.mark.parametrize("kind", ["Nifti1Image", "Nifti2Image", "Nifti1Pair", "Nifti2Pair"])
@pytest.mark.parametrize("packing", ["", ".gz"])
def test_qform_only_files_from_nibabel_load(pool, rng, tmp_path, kind, packing):
    path = tmp_path / (("scan.img" if "Pair" in kind else "scan.nii") + packing)
    for order in "<>":
        image_class = getattr(nibabel, kind)
        values = random_array(rng, random_shape(rng, 4))
        image = image_class(values, None, image_class.header_class(endianness=order), dtype="int16")
        image.set_qform(random_affine(rng), code=1)
        image.to_filename(path)
        ours, theirs = pool.load(path), nibabel.load(path)
        assert_same(ours, nibabel_voxels(theirs))
        assert_same_affine(ours, theirs, 1e-9)


def itk_read(path):
    return SimpleITK.ReadImage(str(path))


def assert_itk_geometry(image, affine):
    n = image.GetDimension()
    axes = np.reshape(image.GetDirection(), (n, n)) * image.GetSpacing()
    left_posterior = np.column_stack([axes[:3, :3], image.GetOrigin()[:3]])
    np.testing.assert_allclose(np.diag([-1, -1, 1]) @ left_posterior, affine[:3], atol=1e-4)


def test_saved_scans_open_in_nibabel_and_simpleitk(pool, data, tmp_path):
    for source in samples(data, "nifti/*"):
        if source.stat().st_size > 1 << 20:
            continue
        ours, path = pool.load(source), tmp_path / "copy.nii.gz"
        pool.save(ours, path)
        image = nibabel.load(path)
        assert_same(ours, nibabel_voxels(image))
        assert_same_affine(image, nibabel.load(source))
        if "sheared" in source.name:
            assert image.header["qform_code"] == 0
        else:
            assert_same_affine(image.get_qform(coded=True)[0], ours, 1e-3)
            assert_itk_geometry(itk_read(path), ours.affine)


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_every_type_and_layout_opens_after_saving(pool, rng, tmp_path, dtype):
    values, affine = random_array(rng, (1, *random_shape(rng, 3, low=2)), dtype), random_affine(rng)
    ours = strided(pool, rng, values, affine)
    pool.save(ours, tmp_path / "x.npy")
    assert_same(np.load(tmp_path / "x.npy"), values)

    pool.save(ours, tmp_path / "x.nii")
    stored = values.astype({"bool": "uint8", "float16": "float32"}.get(dtype, dtype))
    image = nibabel.load(tmp_path / "x.nii")
    assert_same(np.asarray(image.dataobj), stored[0])
    assert_same_affine(image.get_qform(coded=True)[0], affine, 1e-3)
    image = itk_read(tmp_path / "x.nii")
    assert_same(SimpleITK.GetArrayFromImage(image).T, stored[0])
    assert_itk_geometry(image, affine)


def test_a_long_axis_opens_in_nibabel_as_nifti2(pool, rng, tmp_path):
    values, affine = random_array(rng, (1, 40000, 1, 1)), random_affine(rng)
    pool.save(values, tmp_path / "long.nii.gz", affine=affine)
    image = nibabel.load(tmp_path / "long.nii.gz")
    assert isinstance(image, nibabel.Nifti2Image)
    assert_same(np.asarray(image.dataobj), values[0])
    assert_same_affine(image, affine, 0)


@pytest.mark.parametrize("name", ["ts_ct_sm", "ts_aorta_ct", "ibsi_sts001_ct"])
def test_gzip_is_within_a_fifth_of_nibabels_size(pool, wide_pool, data, tmp_path, name):
    window = {"a_min": -175, "a_max": 250, "b_min": 0, "b_max": 1, "clip": True}
    steps = [
        {"spacing": {"pixdim": [1.5, 1.5, 2.0]}},
        {"scale_intensity_range": window},
    ]
    files = {"image": data / f"nifti/{name}.nii.gz", "label": data / f"nifti/{name}_label.nii.gz"}
    ours, wide, theirs = (tmp_path / f"{who}.nii.gz" for who in ("ours", "wide", "theirs"))
    results = [each.submit(corelane.Pipeline(steps), files).result() for each in (pool, wide_pool)]
    for key, values in results[0].items():
        pool.save(values, ours)
        wide_pool.save(results[1][key], wide)
        nibabel.Nifti1Image(np.asarray(values[0]), values.affine).to_filename(theirs)
        assert ours.stat().st_size <= 1.2 * theirs.stat().st_size
        assert ours.read_bytes() == wide.read_bytes()


@pytest.mark.parametrize(
    ("channels", "dtype"), [(1, "bool"), (1, "uint16"), *((n, "uint8") for n in (1, 2, 3, 4))]
)
def test_saved_png_opens_in_pillow(pool, rng, tmp_path, channels, dtype):
    values = random_array(rng, (channels, 37, 21), dtype)
    pool.save(strided(pool, rng, values), tmp_path / "x.png")
    with Image.open(tmp_path / "x.png") as image:
        assert_same(np.moveaxis(np.atleast_3d(image), -1, 0), values)


@pytest.mark.parametrize(("quality", "subsampling"), [(60, "4:2:0"), (95, "4:4:4")])
def test_saved_jpeg_has_the_pixels_of_pillows(pool, rng, tmp_path, quality, subsampling):
    pixels = random_array(rng, (37, 21, 3), "uint8")
    pool.save(np.moveaxis(pixels, -1, 0), tmp_path / "ours.jpg", quality=quality)
    Image.fromarray(pixels).save(tmp_path / "theirs.jpg", quality=quality, subsampling=subsampling)
    with Image.open(tmp_path / "ours.jpg") as ours, Image.open(tmp_path / "theirs.jpg") as theirs:
        assert_same(np.asarray(ours), np.asarray(theirs))
