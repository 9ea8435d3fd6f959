"""The step decode reads a file's bytes from memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tiff_bytes import ome_xml, tiff_bytes

import corelane


def bytes_of(path):
    return np.fromfile(path, "uint8")


def saved(pool, values, path):
    pool.save(values, path)
    return bytes_of(path)


def test_bytes_decode_as_their_file_loads_in_every_format(pool, rng, tmp_path):
    values = rng.integers(0, 256, (3, 90, 70), "uint8").view(corelane.Array)
    values.affine = np.diag([2, 3, 1, 1.0])
    for suffix in "nii", "nii.gz", "npy", "npy.gz", "png", "jpg", "nrrd", "mha", "tif", "ome.tif":
        decoded = pool.submit("decode", saved(pool, values, path := tmp_path / f"a.{suffix}"))
        assert_array_equal(decoded.result(), loaded := pool.load(path), strict=True)
        assert_array_equal(decoded.result().affine, loaded.affine)
    turned = pool.submit("decode", bytes_of(tmp_path / "a.png"), transpose_pictures=True)
    assert_array_equal(turned.result(), values.transpose(0, 2, 1))


def test_a_pipeline_gives_the_same_for_bytes_as_for_files(pool, rng, tmp_path):
    files = {"image": tmp_path / "a.nrrd", "label": tmp_path / "b.mha"}
    blobs = {key: saved(pool, rng.integers(0, 9, (1, 9, 8, 7), "u1"), files[key]) for key in files}
    others = {"tips": np.array([[1.0, 2, 3]]), "code": np.arange(4, dtype="u1")}
    settings = {"labels": ["label"], "points": {"tips": "image"}, "plain": ["code"]}
    steps = [{"flip": {"spatial_axis": 0}}, {"spacing": {"pixdim": [2, 2, 2]}}]
    expected = pool.submit(corelane.Pipeline(steps, **settings), files | others).result()
    pipeline = corelane.Pipeline(["decode", *steps], **settings)
    for inputs in blobs, files:
        result = pool.submit(pipeline, inputs | others).result()
        for key in expected:
            assert_array_equal(result[key], expected[key], strict=True)
        assert result["label"].label


def test_a_loader_decodes_what_a_python_step_fetched(pool, rng, tmp_path):
    pictures = rng.integers(0, 256, (4, 3, 6, 5), "uint8")
    archive = [saved(pool, picture, tmp_path / "a.png") for picture in pictures]
    pipeline = corelane.Pipeline([lambda sample: {"image": archive[sample["row"]]}, "decode"])
    items = [{"row": row} for row in range(4)]
    with corelane.DataLoader(items, pipeline, batch_size=4, pool=pool, output="numpy") as loader:
        assert_array_equal(np.asarray(next(iter(loader))["image"]), pictures)


def test_bytes_never_open_a_file_that_they_name(pool, write, tmp_path):
    """Each header loads from disk, so its data is there to be found, by an absolute path too."""
    data = write("a.img", bytes(range(6)))
    pool.save(np.zeros((1, 2, 3), "u1"), tmp_path / "a.nii")
    nifti = bytearray((tmp_path / "a.nii").read_bytes()[:348])
    nifti[108:112], nifti[344:] = bytes(4), b"ni1\0"
    for name, header in {
        "a.hdr": bytes(nifti),
        "a.nhdr": f"NRRD0004\ntype: int8\ndimension: 1\nsizes: 6\nencoding: raw\ndata file: {data}",
        "a.mhd": f"NDims = 1\nDimSize = 6\nElementType = MET_UCHAR\nElementDataFile = {data}",
    }.items():
        path = write(name, header)
        assert pool.load(path).sum() == 15
        with pytest.raises(corelane.FormatError, match=r"only the header|never open a file"):
            pool.submit("decode", bytes_of(path)).result()
    other = f'<TiffData><UUID FileName="{data}">b</UUID></TiffData>'
    xml = ome_xml('DimensionOrder="XYZCT" SizeX="2" SizeY="3"', other).replace(
        "<OME", '<OME UUID="a"'
    )
    file = tiff_bytes({"width": 2, "height": 3, "blocks": [bytes(6)], "description": xml})
    with pytest.raises(corelane.FormatError, match="in other files"):
        pool.submit("decode", np.frombuffer(file, "u1")).result()


def test_what_cannot_be_decoded_is_named(pool, tmp_path):
    blob = saved(pool, np.zeros((1, 50, 60), "u1"), tmp_path / "a.nii.gz")
    pipeline = corelane.Pipeline([{"decode": {"keys": ["image"]}}])
    np.save(tmp_path / "blob.npy", blob)
    for value, error, cause in [
        (blob[:-9], corelane.FormatError, "the bytes of 'image'.*truncated"),
        (blob[:0], corelane.FormatError, "empty"),
        (blob.astype("i2"), corelane.InvalidError, "uint8 vector.*int16"),
        (tmp_path / "blob.npy", corelane.InvalidError, "in an earlier job"),
    ]:
        with pytest.raises(error, match=cause):
            pool.submit(pipeline, {"image": value}).result()
    for steps in [{"flip": {}}, "decode"], [{"one_of": {"steps": ["decode"]}}]:
        with pytest.raises(corelane.InvalidError, match="decode must be the first step"):
            pool.submit(corelane.Pipeline(steps), blob).result()
