"""Zarr stores that are made by hand, from the specifications."""

import gzip
import json
import os
import struct
import zlib

import numpy as np
import pytest

import corelane

BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
NOTHING = 2**64 - 1


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content).encode() if isinstance(content, dict) else bytes(content)
        (folder / name).write_bytes(content)
    return folder


def v2(shape, chunks, dtype="|u1", **members):
    usual = {"compressor": None, "filters": None, "fill_value": 0, "order": "C"}
    return {"zarr_format": 2, "shape": shape, "chunks": chunks, "dtype": dtype} | usual | members


def v3(shape, chunks, data_type="uint8", **members):
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
        "chunk_key_encoding": {"name": "default"},
        "fill_value": 0,
        "codecs": [BYTES],
    } | members


def codec(name, **configuration):
    return {"name": name, "configuration": configuration}


def with_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return data + struct.pack("<I", crc ^ 0xFFFFFFFF)


@pytest.fixture
def store(tmp_path):
    return lambda files: write(tmp_path / "a.zarr", files)


def crop(pool, path, start, end):
    return pool.submit("spatial_crop", path, roi_start=start, roi_end=end).result()


# ---- Fill values and missing chunks ----


def test_an_absent_chunk_is_the_fill_value_and_an_edge_chunk_has_its_full_length(pool, store):
    path = store({".zarray": v2([5], [4], fill_value=7), "1": [1, 2, 3, 4]})
    assert pool.load(path).tolist() == [7, 7, 7, 7, 1]
    store({"1": [1]})
    with pytest.raises(corelane.FormatError, match=r"a.zarr: the chunk 1: .*cut short"):
        pool.load(path)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkdir, "not a regular file"),
        (os.mkfifo, "not a regular file"),
        (lambda path: os.symlink("unfetched", path), "link to a file that is missing"),
        (lambda path: os.symlink(path, path), "cannot open"),
    ],
)
def test_an_unreadable_chunk_is_never_the_fill_value(pool, store, make, cause):
    path = store({".zarray": v2([4], [4])})
    make(path / "0")
    with pytest.raises(corelane.Error, match=f"the chunk 0: .*{cause}"):
        pool.load(path)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        (v2([1], [1], "<f4", fill_value="NaN"), np.float32("nan")),
        (v2([1], [1], ">f8", fill_value="-Infinity"), np.float64("-inf")),
        (v2([1], [1], ">i2", fill_value=None), np.int16(0)),
        (v2([1], [1], ">i2", fill_value=-2.0), np.int16(-2)),
        (v2([1], [1], "|i1", fill_value="0"), np.int8(0)),
        (v3([1], [1], "float32", fill_value="0x3fc00000"), np.float32(1.5)),
        (v3([1], [1], "float16", fill_value=0.1), np.float16(0.1)),
        (v3([1], [1], "uint64", fill_value=NOTHING), np.uint64(NOTHING)),
        (v3([1], [1], "int64", fill_value=-(2**63)), np.int64(-(2**63))),
        (v3([1], [1], "bool", fill_value=True, attributes={"mean": float("nan")}), np.True_),
    ],
)
def test_every_spelling_of_a_fill_value_is_read_exactly(pool, store, metadata, expected):
    loaded = pool.load(store({"zarr.json" if "codecs" in metadata else ".zarray": metadata}))
    np.testing.assert_array_equal(np.asarray(loaded), np.array([expected]), strict=True)


# ---- Keys, orders and codecs ----


@pytest.mark.parametrize(
    ("name", "metadata", "key"),
    [
        (".zarray", v2([2, 3], [1, 1]), "1.2"),
        (".zarray", v2([2, 3], [1, 1], dimension_separator="/"), "1/2"),
        ("zarr.json", v3([2, 3], [1, 1]), "c/1/2"),
        (
            "zarr.json",
            v3([2, 3], [1, 1], chunk_key_encoding=codec("default", separator=".")),
            "c.1.2",
        ),
        ("zarr.json", v3([2, 3], [1, 1], chunk_key_encoding="v2"), "1.2"),
    ],
)
def test_a_chunk_is_found_under_each_encoding_of_its_key(pool, store, name, metadata, key):
    assert pool.load(store({name: metadata, key: [9]})).tolist() == [[0, 0, 0], [0, 0, 9]]


def test_nested_chunks_are_found_where_zarr_2_does_not_state_them(pool, store):
    path = store({".zarray": v2([2, 2], [1, 1]), "1/0": [3], "1/1": [4]})
    assert pool.load(path).tolist() == [[0, 0], [3, 4]]


def test_chunks_behind_a_link_to_nothing_are_not_the_fill_value(pool, store):
    path = store({"zarr.json": v3([2, 2], [1, 1]), "kept/1/1": [4]})
    os.symlink("kept", path / "c")
    assert pool.load(path).tolist() == [[0, 0], [0, 4]]
    os.rename(path / "kept", path / "gone")
    with pytest.raises(corelane.Error, match="link to a file that is missing"):
        pool.load(path)


def test_order_f_and_transposes_change_the_layout_and_not_the_shape(pool, tmp_path):
    array = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    turns = [codec("transpose", order=[1, 2, 0]), codec("transpose", order=[0, 2, 1])]
    for files in (
        {".zarray": v2([2, 3, 4], [2, 3, 4], order="F"), "0.0.0": array.tobytes("F")},
        {
            "zarr.json": v3([2, 3, 4], [2, 3, 4], codecs=[*turns, BYTES]),
            "c/0/0/0": array.transpose(1, 2, 0).transpose(0, 2, 1).tobytes(),
        },
    ):
        assert pool.load(write(tmp_path / max(files)[0], files)).tolist() == array.tolist()


DATA = bytes([1, 0, 2, 0])
PACKED = {
    "zlib": zlib.compress(DATA),
    "gzip": gzip.compress(DATA[:1]) + gzip.compress(DATA[1:]),
    "lz4": struct.pack("<IB", 4, 0x40) + DATA,
    "zstd": bytes.fromhex("28b52ffd 2004 210000") + DATA,
    "blosc": struct.pack("<4B3I", 2, 1, 0x02, 2, 4, 4, 20) + DATA,
}


@pytest.mark.parametrize("name", PACKED)
def test_each_compressor_takes_only_its_own_whole_stream(pool, store, name):
    path = store({".zarray": v2([2], [2], "<u2", compressor={"id": name}), "0": PACKED[name]})
    assert pool.load(path).tolist() == [1, 2]
    for wrong in b"", PACKED[name][:-1], *(PACKED[other] for other in PACKED if other != name):
        with pytest.raises(corelane.FormatError, match="the chunk 0: is damaged"):
            pool.load(store({"0": wrong}))
    for length in 1, 3:
        metadata = v2([1], [length], "<u2", compressor={"id": name})
        with pytest.raises(corelane.FormatError, match="the chunk 0: is damaged"):
            pool.load(store({".zarray": metadata, "0": PACKED[name]}))


def test_codecs_are_undone_last_first(pool, store):
    codecs = [codec("bytes", endian="big"), "crc32c", codec("gzip", level=1), {"name": "crc32c"}]
    chunk = with_crc32c(gzip.compress(with_crc32c(DATA)))
    path = store({"zarr.json": v3([2], [2], "uint16", codecs=codecs), "c/0": chunk})
    assert pool.load(path).tolist() == [256, 512]
    with pytest.raises(corelane.FormatError, match="CRC32C"):
        pool.load(store({"c/0": with_crc32c(gzip.compress(DATA + bytes(4)))}))


def sharding(chunks, codecs=(BYTES,), **settings):
    settings = {"index_codecs": [BYTES, {"name": "crc32c"}]} | settings
    return codec("sharding_indexed", chunk_shape=chunks, codecs=codecs, **settings)


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        (v2([1], [1], compressor={"id": "bz2"}), "codec 'bz2'"),
        (v2([1], [1], filters=[{"id": "delta"}]), "filter 'delta'"),
        (v2([1], [1], "<c8"), "data type '<c8'"),
        (v2([1], [1], [["r", "|u1"]]), "data type 'structured'"),
        (v2([1], [1], fill_value=256), "fill value '256' is no uint8"),
        (v2([1], [1], "|i1", fill_value=1.5), "fill value '1.5' is no int8"),
        (v2([1], [0]), "chunks must be"),
        (v2([1] * 9, [1] * 9), "9 axes"),
        (v2([2**40] * 2, [1, 1]), "more than the limit"),
        (v2([1, 1], [2**40] * 2), "over the limit of 1"),
        (v3([1], [1], codecs=[BYTES, codec("blosc2")]), "codec 'blosc2'"),
        (v3([1], [1], codecs=[codec("numcodecs.delta"), BYTES]), "codec 'numcodecs.delta'"),
        (v3([1], [1], codecs=[BYTES, "gzip", "zstd"]), "two compressors"),
        (v3([1], [1], "int16", codecs=["bytes"]), "needs an endian"),
        (v3([1, 1], [1, 1], codecs=[codec("transpose", order=[1, 1]), BYTES]), "each axis once"),
        (v3([1], [1], "string"), "data type 'string'"),
        (v3([1], [1], chunk_grid=codec("rectilinear")), "chunk grid 'rectilinear'"),
        (v3([1], [1], storage_transformers=[codec("map")]), "storage transformer 'map'"),
        (v3([1], [1], scale={"name": "x"}), "extension 'scale'"),
        (v3([1], [3], codecs=[sharding([2])]), "do not fill a shard"),
        (v3([1], [2**40], codecs=[sharding([1])]), "more than the limit"),
        (v3([1], [1], codecs=[sharding([1], [sharding([1])])]), "shards inside shards"),
        (v3([1], [1], codecs=[sharding([1]), "gzip"]), "'gzip' over a whole shard"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(pool, store, metadata, cause):
    with pytest.raises(corelane.FormatError, match=f"a.zarr: .*{cause}"):
        pool.load(store({"zarr.json" if "codecs" in metadata else ".zarray": metadata}))


# ---- Shards ----


def shard(extents, data, location):
    start = 68 if location == "start" else 0
    numbers = [(start + at, count) if at != NOTHING else (at, count) for at, count in extents]
    index = with_crc32c(b"".join(struct.pack("<QQ", *pair) for pair in numbers))
    return index + data if start else data + index


@pytest.mark.parametrize("location", ["start", "end"])
def test_a_shard_has_its_chunks_in_any_order_and_a_crop_reads_only_its_own(pool, store, location):
    codecs = [sharding([1, 1, 2], index_location=location)]
    extents = [(4, 2), (NOTHING, NOTHING), (2, 2), (0, 2)]
    data = bytes([5, 6, 3, 4, 1, 2])
    metadata = v3([1, 2, 4], [1, 2, 4], codecs=codecs, fill_value=9)
    path = store({"zarr.json": metadata, "c/0/0/0": shard(extents, data, location)})
    assert pool.load(path).tolist() == [[[1, 2, 9, 9], [3, 4, 5, 6]]]
    for damaged in (2**63, 2), (0, 2**64 - 2), (0, 1):
        store({"c/0/0/0": shard([*extents[:3], damaged], data, location)})
        assert crop(pool, path, [0, 0], [2, 2]).tolist() == [[[1, 2], [3, 4]]]
        with pytest.raises(corelane.FormatError, match=r"the shard c/0/0/0: .*cut short"):
            pool.load(path)
    for damaged in b"", bytes(1) + shard(extents, data, location)[:-1]:
        with pytest.raises(corelane.FormatError, match="its index"):
            pool.load(store({"c/0/0/0": damaged}))


def test_a_crop_of_a_vast_array_reads_only_its_chunks(pool, store):
    files = {".zarray": v2([1, 2**22, 2**22], [1, 2, 2]), "0.1.1": [1, 2, 3, 4], "0.0.0": b"short"}
    assert crop(pool, store(files), [2, 3], [4, 5]).tolist() == [[[2, 0], [4, 0]]]


# ---- OME-Zarr ----


def image(names, *steps, path="s0", units=None, **members):
    axes = [
        {"name": name} | ({"unit": units[name]} if name in (units or {}) else {}) for name in names
    ]
    dataset = {"path": path, "coordinateTransformations": steps}
    return {"multiscales": [{"axes": axes, "datasets": [dataset]} | members]}


def scale(*numbers):
    return {"type": "scale", "scale": numbers}


def translation(*numbers):
    return {"type": "translation", "translation": numbers}


def level(array, path="s0", order="C"):
    metadata = v2(array.shape, array.shape, order=order)
    return {
        f"{path}/.zarray": metadata,
        f"{path}/{'.'.join('0' * array.ndim)}": array.tobytes(order),
    }


TCZYX = np.arange(2 * 3 * 2 * 4 * 5, dtype=np.uint8).reshape(2, 3, 2, 4, 5)
AS_TENSOR = TCZYX.reshape(6, 2, 4, 5).transpose(0, 3, 2, 1)


@pytest.mark.parametrize("order", "CF")
def test_an_ome_image_is_channels_x_y_z_with_its_spacing(pool, store, order):
    attributes = image("tczyx", scale(1, 1, 2, 0.5, 0.5))
    path = store({".zattrs": attributes} | level(TCZYX, order=order))
    for loaded in pool.load(path), pool.load(path / "s0"):
        assert loaded.tolist() == AS_TENSOR.tolist()
        assert loaded.affine.tolist() == np.diag([0.5, 0.5, 2, 1]).tolist()
    for start, end in (1, 2), (2, 4), (4, 6):
        box = {"roi_start": [start, 0, 0], "roi_end": [end, 4, 2]}
        steps = [{"transpose": {"indices": [1, 0, 2, 3]}}, {"spatial_crop": box}]
        chosen = pool.submit(corelane.Pipeline(steps), path).result()
        assert chosen.tolist() == AS_TENSOR[start:end].swapaxes(0, 1).tolist()


def test_axes_go_by_name_and_the_images_own_transformation_comes_last(pool, store):
    array, units = TCZYX[0, 0], {"x": "micrometer", "y": "micrometer", "z": "nanometer"}
    own = {"coordinateTransformations": [scale(10, 10, 10), translation(1, 0, 0)]}
    attributes = image("xyz", scale(1, 2, 300), translation(4, 5, 600), units=units, **own)
    group = {"zarr_format": 3, "node_type": "group", "attributes": {"ome": attributes}}
    loaded = pool.load(store({"zarr.json": group} | level(array)))
    assert loaded.tolist() == [array.tolist()]
    np.testing.assert_allclose(loaded.affine[:3], [[10, 0, 0, 41], [0, 20, 0, 50], [0, 0, 3, 6]])


def test_our_affine_follows_a_unit_that_another_tool_has_changed(pool, store):
    flipped = np.array([[-2.0, 0, 0, 7], [0, 3, 0, 8], [0, 0, 1, 9], [0, 0, 0, 1]])
    attributes = image("yx", scale(3000, 2000), units=dict.fromkeys("xy", "micrometer"))
    attributes["corelane"] = {"affine": flipped.tolist(), "millimetres": 1}
    loaded = pool.load(store({".zattrs": attributes} | level(TCZYX[0, 0, 0])))
    np.testing.assert_allclose(loaded.affine[:3], flipped[:3] * 1000)


def test_the_first_versions_imply_tczyx_and_state_no_place(pool, store):
    files = {"0/.zattrs": {"multiscales": [{"datasets": [{"path": "0"}]}]}} | level(TCZYX, "0/0")
    loaded = pool.load(store({".zattrs": {"bioformats2raw.layout": 3}} | files))
    assert loaded.tolist() == AS_TENSOR.tolist()
    assert loaded.affine is None
    with pytest.raises(corelane.FormatError, match="one of its members: 0, 1"):
        pool.load(store({"1/.zgroup": {"zarr_format": 2}}))


def test_a_label_lies_under_labels_on_its_images_grid(pool, store):
    files = {
        "labels/cells/.zattrs": image("yx", scale(2, 3)),
        "labels/.zattrs": {"labels": ["cells"]},
    }
    path = store(files | level(TCZYX[0, 0, 0], "labels/cells/s0") | {".zgroup": {"zarr_format": 2}})
    label = pool.load(path / "labels/cells")
    assert label.tolist() == [TCZYX[0, 0, 0].T.tolist()]
    assert label.affine.diagonal().tolist() == [3, 2, 1, 1]
    with pytest.raises(corelane.FormatError, match="one of its members: cells"):
        pool.load(path / "labels")


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"plate": {"wells": [{"path": "A/1"}, {"path": "B/1"}]}}, "plate of 2 wells.*A/1/0"),
        (image("yx", path="../b.zarr"), "not inside the store"),
        (image("yx", path="s1"), "s1: there is no such array"),
        (image("zyx"), "has 2 axes"),
        (image("xx"), "each named once"),
        (image("cx"), "needs the axes x and y"),
        (image("yx", scale(1, 0)), "x has a scale of 0"),
        (image("yx", {"type": "scale", "path": "s"}), "list of 2 numbers"),
        (image("yx", scale(1, 1), units={"x": "meter", "y": "parsec"}), "'meter' and in 'parsec'"),
        (image("yx", {"type": "affine"}), "transformation 'affine'"),
    ],
)
def test_doubtful_ome_metadata_is_refused(pool, store, attributes, cause):
    with pytest.raises(corelane.FormatError, match=cause):
        pool.load(store({".zattrs": attributes} | level(TCZYX[0, 0, 0])))


def test_a_bare_array_takes_channel_dim(pool, store):
    path = store(level(TCZYX[0, 0], "."))
    assert pool.load(path, channel_dim="none").tolist() == [TCZYX[0, 0].tolist()]
    assert (
        pool.load(f"{path}/", channel_dim=-1).tolist() == np.moveaxis(TCZYX[0, 0], -1, 0).tolist()
    )


def test_an_ome_image_whose_scale_could_not_be_read_back_is_not_written(pool, tmp_path):
    with pytest.raises(corelane.InvalidError, match="gives a voxel no size along Y"):
        pool.save(AS_TENSOR, tmp_path / "a.ome.zarr", affine=np.diag([1.0, 0, 1, 1]))
