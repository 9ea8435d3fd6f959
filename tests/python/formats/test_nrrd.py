"""NRRD files made byte by byte, with results from the format's definition."""

import gzip
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import corelane

VALUES = np.arange(24, dtype="u1").reshape(4, 3, 2)  # as a file has them, slowest axis first
DIRECTIONS = "space directions: (0,2,0) (3,0,0) (0,0,4)\nspace origin: (1,2,3)"


def header(*lines, sizes="2 3 4", kind="uchar", encoding="raw"):
    start = f"type: {kind}\ndimension: {len(sizes.split())}\nsizes: {sizes}\nencoding: {encoding}"
    return "\n".join(["NRRD0005", start, *lines, "", ""])


@pytest.mark.parametrize(
    ("space", "signs"),
    [
        ("space: left-posterior-superior", (-1, -1)),
        ("space: RAS", (1, 1)),
        ("space: left-anterior-superior", (-1, 1)),
        ("space dimension: 3", (-1, -1)),
    ],
)
def test_each_direction_is_a_column_of_the_affine(pool, write, space, signs):
    volume = pool.load(write("a.nrrd", header(space, DIRECTIONS), VALUES))
    assert_array_equal(volume, VALUES.T[None], strict=True)
    rows = np.array([[0, 3, 0, 1], [2, 0, 0, 2], [0, 0, 4, 3], [0, 0, 0, 1]])
    assert_array_equal(volume.affine, np.diag([*signs, 1, 1]) @ rows)


def test_bare_spacings_count_as_lps_and_no_geometry_gives_no_affine(pool, write):
    def affine(*lines):
        return pool.load(write("a.nrrd", header(*lines), VALUES)).affine

    assert_array_equal(affine("spacings: 2 3 4"), np.diag([-2, -3, 4, 1]))
    extent = "axis mins: 10 0 0", "axis maxs: 20 6 3", "centers: cell node node"
    assert_array_equal(affine(*extent)[:3], [[-5, 0, 0, -12.5], [0, -3, 0, 0], [0, 0, 1, 0]])
    assert affine() is None


def test_microns_are_never_called_millimetres(pool, write, tmp_path):
    units = 'space units: "microns" "um" "mm"'
    source = write("a.nrrd", header("space: LPS", DIRECTIONS, units), VALUES)
    in_microns = pool.load(source)
    assert_allclose(in_microns.affine[:3], [[0, -3, 0, -1], [-2, 0, 0, -2], [0, 0, 4000, 3000]])
    for name in "b.nrrd", "b.nii", "b.mha":
        pool.submit(corelane.Pipeline([]), source, out=tmp_path / name).result()
    assert b'space units: "um" "um" "um"' in (tmp_path / "b.nrrd").read_bytes()
    assert (tmp_path / "b.nii").read_bytes()[123] == 3  # NIFTI_UNITS_MICRON
    assert_allclose(pool.load(tmp_path / "b.mha").affine[:3], in_microns.affine[:3] / 1000)


@pytest.mark.parametrize("place", range(4))
def test_the_axis_with_no_direction_holds_the_channels(write, crops_match, rng, place):
    expected = rng.integers(0, 999, (3, 4, 5, 6)).astype("i2")
    stored = np.moveaxis(expected, 0, place)
    directions = ["(1,0,0)", "(0,1,0)", "(0,0,1)"]
    directions.insert(place, "none")
    kinds = ["list" if each == "none" else "domain" for each in directions]
    for line in "space directions: " + " ".join(directions), "kinds: " + " ".join(kinds):
        text = header(line, "endian: little", sizes=" ".join(map(str, stored.shape)), kind="short")
        crops_match(write("a.nrrd", text, stored.T), expected)


def test_channels_at_both_ends_are_joined_with_the_first_varying_fastest(write, crops_match, rng):
    expected = rng.integers(0, 999, (2, 3, 4, 5)).astype("i4")  # time, part, X, Y
    stored = expected.transpose(0, 3, 2, 1).astype(">i4").tobytes()
    for encoding, data in ("raw", stored), ("gzip", gzip.compress(stored)):
        kinds = "kinds: vector space space time"
        text = header(kinds, "endian: big", sizes="3 4 5 2", kind="int", encoding=encoding)
        crops_match(write("a.nrrd", text, data), expected.reshape(6, 4, 5))


def test_a_slice_in_space_gets_its_normal_as_a_third_axis(pool, write):
    lines = "space: RAS", "space directions: (0,2,0) (0,0,3)", "space origin: (5,6,7)"
    image = pool.load(write("a.nrrd", header(*lines, sizes="2 3"), VALUES[0]))
    assert_array_equal(image.affine[:3], [[0, 0, 1, 5], [2, 0, 0, 6], [0, 3, 0, 7]])


def test_lines_are_skipped_before_unpacking_and_bytes_after(write, crops_match):
    expected, plain = VALUES.T[None], VALUES.tobytes()
    write("sub/a.raw", b"one\ntwo\n", gzip.compress(b"xyz" + plain))
    lines = "data file: a.raw", "line skip: 2", "byte skip: 3"
    crops_match(write("sub/a.nhdr", header(*lines, encoding="gzip").strip()), expected)
    write("b c.raw", b"any header", plain)
    crops_match(write("sub/b.nhdr", header("datafile: ../b c.raw", "byte skip: -1")), expected)
    crops_match(write("c.nrrd", header("byte skip: -1"), b"more", plain), expected)


def test_the_data_file_counts_as_an_input(pool, write):
    paths = [write("a.nhdr", header("data file: a.raw")), write("a.raw", VALUES)]
    listed = pool.submit("list_files", paths=[str(paths[0])]).result().tobytes()
    assert listed.split(b"\0")[:-2] == [bytes(path) for path in paths]


def test_every_spelling_and_encoding_loads(write, crops_match):
    values = (VALUES.astype("u2") * 1000).astype(">u2")
    encodings = {
        "gz": gzip.compress(values.tobytes()),
        "HEX": values.tobytes().hex("\n", 3),
        "txt": " ".join(map(str, values.ravel())),
    }
    for encoding, data in encodings.items():
        lines = ["# a: comment", "a key:=a: value", "content: a:=b"]
        lines += ["endian: big"] * (encoding != "txt")
        text = header(*lines, kind="unsigned short", encoding=encoding).replace("\n", "\r\n")
        crops_match(write("a.nrrd", text, data), values.T[None].astype("u2"))


def test_text_holds_the_extremes_of_each_type(pool, write):
    for kind, values in {
        "int64": [-(2**63), 2**63 - 1],
        "uint64": [0, 2**64 - 1],
        "int8": [-128, 127],
        "double": [np.nan, -np.inf],
    }.items():
        text = header(sizes="2", kind=kind, encoding="ascii") + ",".join(map(str, values))
        assert_array_equal(pool.load(write("a.nrrd", text)), np.array([values], kind), strict=True)


BAD = {
    "no 'endian'": header(kind="short", sizes="2 3"),
    "bzip2": header(encoding="bzip2"),
    "LIST": header("data file: LIST", "a.raw"),
    "numbered pattern": header("data file: a%03d.raw 1 4 1"),
    "no such field as 'space direction": header("space direction: (1,0,0)"),
    "'spacings' twice": header("spacings: 1 1 1", "spacings: 2 2 2"),
    "no such space as 'RSA'": header("space: RSA", DIRECTIONS),
    "singular": header("space directions: (1,0,0) (2,0,0) (0,0,1)"),
    "for each of its 3 axes": header("space: RAS", "space directions: (1,0,0) (0,1,0)"),
    "space origin": header("space: RAS", "space origin: (1,2)"),
    "a spacing of 5": header(DIRECTIONS, "spacings: 5 3 4"),
    "mix space": header("space directions: (1,0,0,1) (0,1,0,0) (0,0,1,0)"),
    "claims 1000000": header(sizes="1000 1000 1000"),
    "more than .* of gzip can hold": header(sizes="1000 1000 1000", encoding="gz") + "x^",
    "the limit": header(sizes="9999999999 9999999999 9999999999"),
    "too short for 1000 values": header(sizes="1000", encoding="ascii"),
    "value 2 is no uint8": header(sizes="2", encoding="ascii") + "1 256 ",
    "no gzip or zlib": header(encoding="gzip"),
    "skip of -1": header("byte skip: -1", encoding="gzip"),
    "lines that are skipped": header("line skip: 9"),
    "sizes must be 3 whole numbers": header(sizes="2 0 4"),
    "'block'": header(kind="block"),
}


def test_what_is_unsound_or_unsupported_is_refused_by_name(write, refused):
    for cause, text in BAD.items():
        refused(write("a.nrrd", text, VALUES), cause)
    refused(write("a.nhdr", header("data file: gone.raw")), "gone.raw", corelane.FileError)
    packed = bytearray(gzip.compress(VALUES.tobytes()))
    packed[-6] ^= 1
    refused(write("a.nrrd", header(encoding="gzip"), bytes(packed)), "checksum")


@pytest.mark.filterwarnings("error::corelane.PoolWarning")
def test_more_data_than_the_header_describes_gets_a_warning_but_a_line_end_does_not(pool, write):
    for encoding, encode in {
        "raw": np.ndarray.tobytes,
        "gzip": lambda data: gzip.compress(data.tobytes()),
        "ascii": lambda data: " ".join(map(str, data.ravel())),
        "hex": lambda data: data.tobytes().hex(),
    }.items():
        short = header(sizes="2 3 3", encoding=encoding)
        pool.load(write("a.nrrd", short, encode(VALUES[:3]), "\r\n"))
        path = write("a.nrrd", short, encode(VALUES))
        for source in path, [path, path]:
            with pytest.warns(corelane.PoolWarning, match="a.nrrd: the file has more data than"):
                assert_array_equal(pool.load(source)[0], VALUES[:3].T)
        with pytest.warns(corelane.PoolWarning, match="more data than"):
            pool.submit("spatial_crop", path, roi_start=[0, 0, 0], roi_end=[1, 1, 1]).result()


@pytest.mark.parametrize("name", ["a.nii", "a.npy", "a.mha", "a.nii.gz"])
def test_the_other_formats_warn_of_surplus_data_too(pool, write, tmp_path, name):
    pool.save(VALUES, plain := tmp_path / name.removesuffix(".gz"), compress=False)
    longer = plain.read_bytes() + bytes(3)
    with pytest.warns(corelane.PoolWarning, match="more data than its header describes"):
        loaded = pool.load(write(name, gzip.compress(longer) if name.endswith(".gz") else longer))
    assert_array_equal(np.squeeze(loaded), VALUES)


# ---- Writing, which MetaImage shares ----

SUFFIXES = ".nrrd", ".nhdr", ".mha", ".mhd"


def placed(pool, write, values, affine):
    """A file with this (4, 4) affine."""
    vectors = [f"({','.join(map(repr, column))})" for column in affine[:3].T.tolist()]
    directions = " ".join(vectors[: values.ndim - 1])
    lines = "space: RAS", f"space directions: none {directions}", f"space origin: {vectors[3]}"
    kind = {"float32": "float", "float64": "double"}.get(values.dtype.name, values.dtype.name)
    text = header(*lines, "endian: little", sizes=" ".join(map(str, values.shape)), kind=kind)
    return pool.load(write("source.nrrd", text, values.T))


def test_what_is_written_reads_back_with_a_sheared_affine(pool, write, crops_match, rng, tmp_path):
    types = itertools.cycle("bBhHiIqQfd")
    for number, (suffix, compress, channels) in enumerate(
        itertools.product(SUFFIXES, (True, False), (1, 3))
    ):
        values = rng.integers(0, 99, (channels, 50, 40, 30)).astype(next(types))
        affine = np.vstack([rng.normal(size=(3, 4)), [0, 0, 0, 1]])
        path = tmp_path / f"{number}{suffix}"
        pool.save(placed(pool, write, values, affine), path, compress=compress)
        crops_match(path, values)
        assert_allclose(pool.load(path).affine, affine, rtol=1e-14)


def test_a_slice_that_is_not_axial_is_written_as_a_volume(pool, write, tmp_path):
    affine = np.array([[0, 0, 1, 5], [2, 0, 0, 6], [0, 3, 0, 7], [0, 0, 0, 1.0]])
    for suffix in SUFFIXES:
        pool.save(placed(pool, write, VALUES, affine), path := tmp_path / f"a{suffix}")
        assert_array_equal(volume := pool.load(path), VALUES[..., None])
        assert_array_equal(volume.affine, affine)


def test_a_pair_that_cannot_be_published_leaves_no_header(pool, tmp_path):
    (tmp_path / "a.zraw").mkdir()
    (tmp_path / "a.mhd").write_text("an earlier header")
    with pytest.raises(corelane.FileError, match=r"a\.zraw"):
        pool.save(VALUES, tmp_path / "a.mhd")
    (tmp_path / "b.nhdr").mkdir()
    with pytest.raises(corelane.FileError, match=r"b\.nhdr"):
        pool.save(VALUES, tmp_path / "b.nhdr")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.zraw", "b.nhdr"]


def test_a_pair_never_takes_the_data_file_of_the_other_format(pool, tmp_path):
    pool.save(VALUES, tmp_path / "a.nhdr", compress=False)
    with pytest.raises(corelane.FileError, match=r"a\.mhd.*\.nhdr header"):
        pool.save(VALUES + 1, tmp_path / "a.mhd", compress=False)
    assert_array_equal(pool.load(tmp_path / "a.nhdr"), VALUES)


def test_an_outputs_data_never_replaces_an_inputs(pool, write, tmp_path):
    data, source = write("b.raw", VALUES), write("a.nhdr", header("data file: b.raw"))
    with pytest.raises(corelane.InvalidError, match=r"overwrite the input .*b\.raw"):
        pool.submit("flip", source, out=corelane.File(tmp_path / "b.mhd", compress=False)).result()
    assert data.read_bytes() == VALUES.tobytes()


def test_channels_at_both_ends_are_not_rounded_for_monai_which_cannot_read_them(write, refused):
    lines = "endian: little", "space directions: none (1,0) (0,1) none"
    path = write("a.nrrd", header(*lines, sizes="2 3 2 2", kind="double"), VALUES.astype("<f8"))
    refused(path, "channels in several places", monai_readers="nrrd:float32")
