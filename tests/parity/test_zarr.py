"""Zarr beside zarr-python, in both directions."""

import json

import numcodecs
import numpy as np
import pytest
import zarr
from compare import ALL_TYPES, assert_same, pick
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, TransposeCodec, ZstdCodec

import corelane

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

COMPRESSORS_2 = [
    None,
    numcodecs.Blosc("lz4", shuffle=1),
    numcodecs.Blosc("zstd", shuffle=2, blocksize=256),
    numcodecs.GZip(),
    numcodecs.LZ4(),
    numcodecs.Zlib(),
    numcodecs.Zstd(),
]
COMPRESSORS_3 = [
    [],
    [BloscCodec(cname="zlib", blocksize=128)],
    [GzipCodec(), Crc32cCodec()],
    [Crc32cCodec(), ZstdCodec(checksum=True)],
]
TURNED = np.array([[0, -0.7, 0.1, 5], [0.8, 0, 0, -6], [0, 0.2, 2.5, 7], [0, 0, 0, 1]])


def random_store(rng, path):
    """Part of it is never written."""
    ndim, dtype = rng.integers(2, 5), np.dtype(pick(rng, *ALL_TYPES))
    shape, chunks = rng.integers(1, 15, ndim).tolist(), rng.integers(3, 10, ndim).tolist()
    if rng.random() < 0.4:
        dtype = dtype.newbyteorder(pick(rng, "<", ">"))
        options = {
            "compressors": pick(rng, *COMPRESSORS_2),
            "order": pick(rng, "C", "F"),
            "zarr_format": 2,
        }
    else:
        options = {
            "compressors": pick(rng, *COMPRESSORS_3),
            "serializer": BytesCodec(endian=pick(rng, "little", "big")),
            "filters": [TransposeCodec(order=rng.permutation(ndim).tolist())][: rng.integers(2)],
            "shards": pick(rng, None, tuple((rng.integers(1, 4, ndim) * chunks).tolist())),
        }
    array = zarr.create_array(
        path, shape=shape, chunks=chunks, dtype=dtype, fill_value=1, **options
    )
    written = tuple(slice(rng.integers(length // 2 + 1), None) for length in shape)
    array[written] = rng.integers(0, 7, shape)[written].astype(dtype)
    return array[...].astype(dtype.newbyteorder("="))


def test_random_stores_and_their_crops_read_as_in_zarr_python(wide_pool, rng, tmp_path):
    for number in range(60):
        expected = random_store(rng, path := tmp_path / f"{number}.zarr")
        assert_same(wide_pool.load(path), expected)
        start = rng.integers(0, expected.shape[1:])
        end = rng.integers(start, expected.shape[1:]) + 1
        crop = wide_pool.submit(
            "spatial_crop", path, roi_start=start.tolist(), roi_end=end.tolist()
        )
        assert_same(crop.result(), expected[:, *map(slice, start, end)])


@pytest.mark.parametrize("codec", [ZstdCodec(), BloscCodec(cname="zstd", blocksize=4096)])
def test_a_crop_from_the_start_of_a_large_chunk_still_notices_that_it_is_cut_short(
    pool, rng, tmp_path, codec
):
    expected = rng.integers(0, 9, (1, 64, 64, 64)).astype(np.float32)
    zarr.create_array(tmp_path, data=expected, chunks=expected.shape, compressors=codec)
    box = {"roi_start": [3, 5, 0], "roi_end": [20, 60, 63]}
    assert_same(pool.submit("spatial_crop", tmp_path, **box).result(), expected[:, 3:20, 5:60, :63])
    chunk = tmp_path / "c/0/0/0/0"
    chunk.write_bytes(chunk.read_bytes()[:-9])
    with pytest.raises(corelane.FormatError, match="cut short"):
        pool.submit("spatial_crop", tmp_path, **box).result()


def test_a_transpose_before_the_shard_turns_its_index_too(pool, tmp_path):
    expected = np.arange(8 * 12, dtype=np.int16).reshape(8, 12)
    sharding = zarr.codecs.ShardingCodec(chunk_shape=(4, 2), index_location="start")
    options = {
        "filters": [TransposeCodec(order=(1, 0))],
        "serializer": sharding,
        "compressors": None,
    }
    zarr.create_array(tmp_path, data=expected, chunks=(8, 12), **options)
    assert_same(pool.load(tmp_path), expected)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((), "f8"),
        ((3, 0, 2), "i2"),
        ((70001,), "u8"),
        ((3, 300, 401), "u1"),
        ((5000, 5, 3), "f2"),
        ((2, 70, 45, 33), "f4"),
        ((3, 2, 5, 40, 41), "?"),
        ((2100, 1, 64, 64), "u1"),  # several shards
        ((1, 2050, 2050), "f8"),  # a slice is more than a band
    ],
)
def test_what_we_write_opens_in_zarr_python(pool, wide_pool, rng, tmp_path, shape, dtype):
    expected = np.zeros(shape, dtype)
    places = rng.integers(0, max(expected.size, 1), min(expected.size, 300))
    expected.flat[places] = rng.integers(1, 200, len(places))
    contents = []
    for writer, path in (pool, tmp_path / "a.zarr"), (wide_pool, tmp_path / "b.zarr"):
        writer.save(expected, path)
        contents.append(
            {p.relative_to(path): p.read_bytes() for p in path.rglob("*") if p.is_file()}
        )
    assert contents[0] == contents[1]
    assert np.array_equal(theirs := zarr.open_array(path)[...], expected) and theirs.dtype == dtype
    assert np.array_equal(pool.load(path), expected)


def test_a_store_keeps_the_affine_and_its_crops_are_right(pool, rng, tmp_path):
    expected = rng.integers(0, 50, (2, 70, 45, 33)).astype(np.float32)
    pool.save(pool.array(expected, affine=TURNED), path := tmp_path / "a.zarr")
    theirs = zarr.open_array(path)
    assert theirs.attrs["corelane"]["affine"] == TURNED.tolist()
    assert theirs.chunks == (1, 32, 32, 32)
    assert theirs.nbytes_stored() < expected.nbytes / 2
    assert pool.load(path, channel_dim=-1).affine.tolist() == TURNED.tolist()
    for x in range(0, 64, 5):
        crop = pool.submit("spatial_crop", path, roi_start=[x, 3, 4], roi_end=[x + 6, 40, 33])
        assert_same(crop.result(), expected[:, x : x + 6, 3:40, 4:])


@pytest.mark.parametrize("affine", [TURNED, np.diag([0.5, 0.7, 2, 1]) + np.eye(4, k=3) * 9])
def test_an_ome_store_has_the_specifications_axes_and_scale(pool, rng, tmp_path, affine):
    expected = rng.integers(0, 50, (2, 7, 5, 3)).astype(np.uint16)
    pool.save(pool.array(expected, affine=affine), path := tmp_path / "a.ome.zarr")
    group = zarr.open_group(path)
    (image,) = group.attrs["ome"]["multiscales"]
    assert [axis["name"] for axis in image["axes"]] == list(group["0"].metadata.dimension_names)
    assert_same(group["0"][...], expected.transpose(0, 3, 2, 1))
    scale, *rest = image["datasets"][0]["coordinateTransformations"]
    np.testing.assert_allclose(scale["scale"], [1, *np.linalg.norm(affine[:3, 2::-1], axis=0)])
    assert [step["translation"] for step in rest] == ([] if affine is TURNED else [[0, 0, 0, 9]])
    assert_same(loaded := pool.load(path), expected)
    assert loaded.affine.tolist() == affine.tolist()

    scale["scale"][3] *= 2  # as if another tool had corrected the pixel size
    metadata = json.loads((path / "zarr.json").read_text())
    metadata["attributes"]["ome"]["multiscales"] = [image]
    (path / "zarr.json").write_text(json.dumps(metadata))
    np.testing.assert_allclose(pool.load(path).affine, affine * [2, 1, 1, 1])
    with pytest.raises(corelane.InvalidError, match=r"save it as \.zarr"):
        pool.save(np.zeros(3), path)


def test_real_arrays_read_as_in_zarr_python(pool, data):
    photos = [path.parent for path in data.glob("zarr/v2_photo_blosc.zarr/*/.zarray")]
    paths = [path for path in data.glob("zarr/v[23]_*") if "photo" not in path.name or not photos]
    assert len(paths + photos) >= 12
    for path in paths + photos:
        assert_same(pool.load(path), zarr.open_array(path, mode="r")[...])


@pytest.mark.parametrize(
    ("name", "array", "axes", "spacing"),
    [
        ("blobs_v04.ome.zarr", "0", "cyx", [1, 1, 1]),
        ("blobs_v05.ome.zarr", "0", "cyx", [1, 1, 1]),
        ("bioformats_v01.zarr", "0/0", "tczyx", None),
        ("mni_slice_xyz.ome.zarr", "scale0/nibabel_converted_image", "xyz", [0.7374631] * 3),
        (
            "mni_slice_xyz.ome.zarr/scale1/nibabel_converted_image",
            "",
            "xyz",
            [1.4749262] * 2 + [0.7374631],
        ),
        ("synthetic_v04.ome.zarr", "0", "zyx", [1, 1, 1]),
    ],
)
def test_real_images_have_their_axes_in_our_order_and_their_spacing(
    pool, data, name, array, axes, spacing
):
    path = data / "zarr" / name
    stored = zarr.open_array(path / array, mode="r")[...]
    stored = np.einsum(f"{axes}->{''.join(a for a in 'tcxyz' if a in axes)}", stored)
    loaded = pool.load(path)
    assert_same(loaded, stored.reshape(-1, *stored.shape[len(axes.strip("xyz")) :]))
    if spacing:
        np.testing.assert_allclose(loaded.affine.diagonal()[:3], spacing, rtol=1e-6)
