"""Writes the fuzzers' first inputs: `seeds.py FOLDER` makes FOLDER/TARGET[-FORMAT]/seed-N."""

import gzip
import json
import pathlib
import struct
import sys
import zlib
from collections.abc import Iterator

import dicom_files as dicom
from tiff_bytes import ome_xml, tiff_bytes

EXIF = [
    b"II*\0" + struct.pack("<IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0),
    b"MM\0*" + struct.pack(">IHHHIIHHIII", 8, 2, 0x100, 4, 1, 9, 0x112, 4, 1, 3, 0),
    b"II*\0" + struct.pack("<IHHHIIHHIIIII", 8, 2, 0x11A, 5, 1, 38, 0x11B, 5, 1, 38, 0, 72, 1),
]
PROFILE = struct.pack(">I8x4s4s4s12x4s92x", 132, b"mntr", b"RGB ", b"XYZ ", b"acsp")


def nifti() -> Iterator[bytes]:
    shape, sizes, turn = (4, 3, 2, 2, 2, 1, 1, 1), [1.5] * 8, [0.5] * 18
    for order, datatype, codes in [("<", 4, (1, 0)), (">", 16, (0, 2)), ("<", 128, (0, 0))]:
        one, two = bytearray(352 + 96), bytearray(544 + 96)
        struct.pack_into(
            order + "i36x8h14xh4x11f", one, 0, 348, *shape, datatype, *sizes, 352, 2, 1
        )
        struct.pack_into(order + "2h18f16x4s", one, 252, *codes, *turn, b"n+1")
        struct.pack_into(
            order + "i8sh2x8q24x8dq", two, 0, 540, b"n+2", datatype, *shape, *sizes, 544
        )
        struct.pack_into(order + "2i18d", two, 344, *codes, *turn)
        yield from (bytes(one), bytes(two), gzip.compress(one, 0, mtime=0))
        yield gzip.compress(two[:99], mtime=0) + gzip.compress(two[99:], mtime=0)
        struct.pack_into(order + "f", one, 108, 384)
        extensions = struct.pack(order + "4s2i8s2i8s", b"\1", 16, 6, b"note", 16, 4, b"other")
        yield bytes(one[:348] + extensions + one[352:])


def npy() -> Iterator[bytes]:
    for version, descr, shape in [(1, "<f4", "(2, 3)"), (2, ">i2", "(1L,)"), (3, "|b1", "()")]:
        text = f"{{'descr': '{descr}', 'fortran_order': {version == 1}, 'shape': {shape}, }}\n"
        length = struct.pack("<H" if version == 1 else "<I", len(text))
        yield b"\x93NUMPY" + bytes([version, 0]) + length + text.encode() + bytes(24)


def nrrd() -> Iterator[bytes]:
    start = b"NRRD0005\n# a\nb:=c\ntype: short\nendian: big\ndimension: 4\nsizes: 2 3 1 2\n"
    directions = b"space directions: none (1,0,0) (0,1,2) (0,0,1)\nspace origin: (1,2,3)\n"
    placed = start + b"space: RAS\n" + directions + b'space units: "mm" "um" "m"\n'
    spaced = start + b"kinds: list space domain time\nspacings: nan 1 2 3\naxis mins: 0 1 2 3\n"
    yield placed + b"encoding: raw\nbyte skip: -1\n\n" + bytes(30)
    yield spaced + b"encoding: gz\nline skip: 1\n\n\n" + gzip.compress(bytes(24), 0, mtime=0)
    yield spaced + b"centers: ??? node cell cell\nencoding: text\n\n" + b"-1 " * 12
    yield start + b"axis maxs: 1 1 1 1\nencoding: hex\n\n" + b"aB" * 24
    yield placed + b"encoding: raw\ndata file: a%d.raw"


def metaimage() -> Iterator[bytes]:
    start = b"ObjectType = Image\nNDims = 2\nDimSize = 2 3\nElementType = MET_FLOAT\n"
    placed = start + b"TransformMatrix = 0 1 1 0\nOffset = 1 2\nElementSpacing = 1 2\n"
    last = b"ElementDataFile = LOCAL\n"
    yield placed + b"HeaderSize = -1\nElementByteOrderMSB = True\n" + last + bytes(30)
    yield start + b"CompressedData = True\n" + last + zlib.compress(bytes(24), 0)
    yield start + b"BinaryData = False\nElementNumberOfChannels = 2\n" + last + b"1.5 " * 12


def tiff() -> Iterator[bytes]:
    page = {"width": 3, "height": 2, "blocks": [bytes(6)]}
    sizes = 'DimensionOrder="XYCZT" SizeX="3" SizeY="2" SizeZ="2" SizeC="1" PhysicalSizeX="2"'
    own = "corelane_axes=3\ncorelane_affine=1 0 0 0 0 1 0 0 0 0 2 0"
    for text in [
        ome_xml(sizes, '<TiffData IFD="0" FirstZ="0" PlaneCount="2"><UUID>a</UUID></TiffData>'),
        "ImageJ=1\nimages=2\nchannels=1\nslices=2\nframes=1\nspacing=2\nunit=um\nzunit=m\n" + own,
        '{"shape": [1, 2, 2, 3], "axes": "TCYX", "truncated": true}',
    ]:
        yield tiff_bytes(page | {"description": text, "x_resolution": 1}, page)
        yield tiff_bytes(page | {"description": text, "orientation": 6})
    yield tiff_bytes(page | {"bits": 2, "photometric": 3, "palette": [257] * 12}, order=">")
    yield tiff_bytes(page | {"samples": 4, "photometric": 5, "blocks": [bytes(24)]}, is_big=True)
    tiled = {"tile_width": 16, "tile_height": 16, "samples": 2, "planar": 2, "compression": 8}
    yield tiff_bytes(page | tiled | {"blocks": [zlib.compress(bytes(256)), b""]})


def png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def jpeg_segment(marker: int, data: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def pictures() -> Iterator[bytes]:
    chunks = b"VP8X\n\0\0\0\x28\0\0\0\2\0\0\1\0\0ICCP\x84\0\0\0" + PROFILE
    chunks += b"VP8L\x0f\0\0\0" + bytes.fromhex("2f024000000710fd8ffe0722a2ff0100")
    chunks += b"EXIF\x1a\0\0\0" + EXIF[0]
    yield b"RIFF" + struct.pack("<I", len(chunks) + 4) + b"WEBP" + chunks
    for depth, colour, interlace in [(1, 0, 0), (4, 3, 1), (16, 6, 0)]:
        header = png_chunk(b"IHDR", struct.pack(">II5B", 3, 2, depth, colour, 0, 0, interlace))
        extras = png_chunk(b"PLTE", bytes(6)) + png_chunk(b"eXIf", EXIF[0])
        colours = png_chunk(b"iCCP", b"a\0\0" + zlib.compress(PROFILE, 0))
        extras = colours + png_chunk(b"gAMA", b"\0\0\1\0") + png_chunk(b"pHYs", b"\1" * 9) + extras
        pixels = png_chunk(b"IDAT", zlib.compress(bytes(50)))
        yield b"\x89PNG\r\n\x1a\n" + header + extras + pixels + png_chunk(b"IEND", b"")
    # Each Huffman table has the one code 0, so a run of zero bits is a flat grey picture.
    tables = jpeg_segment(0xC4, b"\0\1" + bytes(16) + b"\x10\1" + bytes(16))
    tables += jpeg_segment(0xDB, b"\0" + b"\1" * 64) + jpeg_segment(0xE1, b"Exif\0\0" + EXIF[1])
    tables += jpeg_segment(0xE2, b"ICC_PROFILE\0\1\1" + PROFILE)
    for count, kind, last in [(1, 0xC0, 63), (3, 0xC0, 63), (4, 0xC0, 63), (3, 0xC2, 0)]:
        parts = b"".join(bytes([i, 0x11 if i else 0x22, 0]) for i in range(count))
        frame = jpeg_segment(kind, struct.pack(">BHHB", 8, 40, 70, count) + parts)
        chosen = b"".join(bytes([i, 0]) for i in range(count))
        scan = jpeg_segment(0xDA, bytes([count]) + chosen + bytes([0, last, 0]))
        yield b"\xff\xd8" + tables + frame + scan + bytes(40) + b"\xff\xd9"


def stores() -> Iterator[bytes]:
    """See zarr.c for the parts."""

    def parts(version: int, group: object, array: object, chunk: bytes) -> bytes:
        texts = (json.dumps(part, separators=(",", ":")).encode() for part in (group, array))
        return bytes([version]) + b"\0".join([*texts, chunk])

    def named(name: str, **configuration: object) -> object:
        return {"name": name, "configuration": configuration}

    steps = [{"type": "scale", "scale": [1, 2, 3]}, {"type": "translation", "translation": [0] * 3}]
    axes = [{"name": "c"}, {"name": "y", "unit": "um"}, {"name": "x", "type": "space"}]
    image = [{"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}]
    own = {"corelane": {"affine": [[1, 0, 2, 0]] * 4, "space": 1, "millimetres": 1}}
    data = bytes(range(8))
    for name, chunk in {
        "zlib": zlib.compress(data),
        "gzip": gzip.compress(data, mtime=0),
        "lz4": struct.pack("<IB", 8, 0x80) + data,
        "zstd": bytes.fromhex("28b52ffd 2008 410000") + data,
        "blosc": struct.pack("<4B3I", 2, 1, 0x02, 2, 8, 8, 24) + data,
    }.items():
        array = {"zarr_format": 2, "shape": [2, 3, 3], "chunks": [1, 2, 2], "dtype": ">u2"}
        array |= {"order": "F", "fill_value": 7, "compressor": {"id": name}}
        yield parts(0, {"multiscales": image} | own, array, chunk)
    old = [{"datasets": [{"path": "0"}]}]
    array |= {"shape": [2, 2, 1, 2, 2], "chunks": [2, 1, 1, 1, 2], "compressor": None}
    yield parts(2, {"multiscales": old}, array, data)
    little, turn = named("bytes", endian="little"), named("transpose", order=[2, 0, 1])
    index = struct.pack("<4Q", 32, 8, 2**64 - 1, 2**64 - 1)
    for checks in [], ["crc32c"]:
        settings = {"codecs": [turn, little], "index_codecs": [little, *checks]}
        shards = named(
            "sharding_indexed", chunk_shape=[1, 2, 1], index_location="start", **settings
        )
        array = {"zarr_format": 3, "node_type": "array", "shape": [2, 3, 3], "data_type": "float32"}
        array |= {"chunk_grid": named("regular", chunk_shape=[1, 2, 2]), "codecs": [shards]}
        array |= {"chunk_key_encoding": named("v2"), "fill_value": float("nan"), "attributes": own}
        group = {"zarr_format": 3, "node_type": "group"}
        yield parts(1, group | {"attributes": {"ome": {"multiscales": image}}}, array, index + data)
        yield parts(3, group, array, index + data)


def manifests() -> Iterator[bytes]:
    yield b'image.0,image.1,label\na.nii,"b ""2"".nii",/c.nii.gz\n'
    yield b"\xef\xbb\xbfTitle;;\r\nImage;Label;Age\r\n\r\n../a.png;b.png;3\r\n"
    yield "image\tlabel\na.npy\tb.npy\n".encode("utf-16")
    yield json.dumps(["a.nii", {"image": ["b.nii", "c.nii"], "label": "d.nii"}]).encode()
    yield json.dumps({"training": [{"image": "./a.nii.gz"}], "test": ["b.nii.gz"]}).encode()
    yield b'{"image": "a.nii", "label": NaN}\n{"image": "\\"b.nii", "dose": [-Infinity]}\n'


def pipelines() -> Iterator[bytes]:
    examples = pathlib.Path(__file__).parents[2] / "examples" / "pipelines"
    yield from (path.read_bytes() for path in sorted(examples.glob("*.yaml")))
    yield b'{"steps":["rgb", {"normalize": {"mean": [0.5,-1e3], "std": 2}}], "labels": ["\\u00e9"]}'
    yield b"\xef\xbb\xbfsteps:\r\n- zoom: &z {zoom: 1.5, keys: [a, b], mode: [area, nearest]}\r\n"
    yield b"steps:\n- clamp: &c {min: -.inf, max: 0x10}\n- clamp: *c\n- cast: 'uint8'\n"
    yield b"steps:\n- solve: {inputs: [a, b], output: x, lu: f, vector: true}\n"
    yield b"load: {channel_dim: -1}\nsave: {quality: 80}\nsteps: [label_regions: [[1, 4], 2]]\n"
    yield b"steps:\n- rand_affine: {prob: 1, rotate_range: [[0, 1], 2], spatial_size: ~}\n"
    yield b"x: &a {mode: area}\nsteps:\n- zoom: &b {<<: *a, zoom: 2}\n- zoom: {<<: [*b, *a]}\n"


def pack(value: object) -> bytes:
    """As much of msgpack as these seeds need."""
    if value is None or isinstance(value, bool):
        return {None: b"\xc0", False: b"\xc2", True: b"\xc3"}[value]
    if isinstance(value, int):
        return struct.pack("b", value)
    if isinstance(value, float):
        return struct.pack(">Bd", 0xCB, value)
    if isinstance(value, str):
        return bytes([0xD9, len(value)]) + value.encode()
    if isinstance(value, bytes):
        return bytes([0xC4, len(value)]) + value
    assert isinstance(value, list)
    return struct.pack(">BH", 0xDC, len(value)) + b"".join(map(pack, value))


def messages() -> Iterator[bytes]:
    for kind in range(1, 19):
        for body in (pack([kind]), pack([kind, 1, 0, "text"]), pack([kind, 1, 0, 0, 0, 0, 0, [1]])):
            yield (struct.pack("<I", len(body)) + body) * 2
    view = [3, 2, 1, 2, 2, 1, False, 0, bytes(128)]
    step = ["zoom", 1, 1, [["zoom", 1, 2, [5, [[3, 1.5], [2, 1], [4, "a"]]]]]]
    refs = [["a", 0, 0, False, True, view, view, b"ab"], [None, 3, 1, False, False, ["a.nii"], b""]]
    yield pack(["name", False, ["label"], step, step, [step]])
    yield pack([0, False, True, False, 1, 2, 3, 0, 1, b"", refs, refs])
    yield pack([[["a", -1, view, False, 1, b"ab"]], [["zoom", 1, 2]], 3, 4])


def dicoms() -> Iterator[bytes]:
    grey = memoryview(bytes(range(32))).cast("h", (4, 4))
    small = memoryview(bytes(range(12))).cast("B", (4, 3))
    colour = memoryview(bytes(range(12))).cast("B", (2, 2, 3))
    places = [dicom.groups(z, time, 0.5, time) for z in (0, 4) for time in (1, 2)]
    table = {"LUTDescriptor": (2, 0, 16), "LUTData": bytes(4)}
    palette = {(0x00281101 + i, "US"): (2, 0, 8) for i in range(3)}
    palette |= {(0x00281201 + i, "OW"): b"ab" for i in range(3)}
    mosaic = {"ImageType": "MOSAIC", "SpacingBetweenSlices": 1, **dicom.mosaic_tags(3, [0, 0, 1])}
    dose = {"Rows": 2, "NumberOfFrames": 2, "GridFrameOffsetVector": (0, 2), "DoseGridScaling": 2}
    for data_set in (
        dicom.image(grey, BitsStored=12, RescaleIntercept=-9, ModalityLUTSequence=[table]),
        dicom.image(grey) | mosaic,
        dicom.image(grey, **dose) | {(0x00091001, "UN"): [{"Rows": 1}]},
        dicom.image(small, None, PhotometricInterpretation="PALETTE COLOR") | palette,
        dicom.image(colour, None, PhotometricInterpretation="YBR_FULL", PlanarConfiguration=1),
        dicom.image(colour, None, PhotometricInterpretation="YBR_FULL_422", PixelData=bytes(8)),
        dicom.enhanced([grey] * 4, places),
        dicom.segmentation([small] * 4, places),
    ):
        yield dicom.file_bytes(data_set)
    for syntax in dicom.IMPLICIT, dicom.BIG_ENDIAN, dicom.DEFLATED:
        yield dicom.file_bytes(dicom.enhanced([grey] * 4, places), syntax)
    size = struct.pack(">H8IH3B", 0, 4, 4, 0, 0, 4, 4, 0, 0, 1, 7, 1, 1)
    markers = dicom.jpeg_segment(0x51, size) + dicom.jpeg_segment(0x90, bytes(8))
    for syntax, stream in (
        (dicom.RLE, dicom.rle(grey.tobytes(), 2)),
        (dicom.JPEG_LOSSLESS, dicom.lossless_jpeg(grey.tolist(), 16)),
        (dicom.JPEG_2000, b"\xff\x4f" + markers + b"\xff\xd9"),
    ):
        data = [struct.pack("<2I", 0, 8 + len(stream)), stream, stream[:8], stream[8:]]
        yield dicom.file_bytes(dicom.image(grey, NumberOfFrames=2, PixelData=data), syntax)


def with_options(files: Iterator[bytes]) -> list[bytes]:
    return [bytes([options]) + file for file in files for options in (0, 0x17, 0x2A)]


def main() -> None:
    corpora = {
        "deflate": [bytes(range(256)), b"abcd" * 99 + b"efghabcd" * 9],
        "dicom": [bytes([options]) + file for file in dicoms() for options in (0, 0x0F)],
        "exif": EXIF,
        "file-metaimage": with_options(metaimage()),
        "file-nifti": with_options(nifti()),
        "file-npy": with_options(npy()),
        "file-nrrd": with_options(nrrd()),
        "file-picture": with_options(pictures()),
        "file-tiff": with_options(tiff()),
        "manifest": list(manifests()),
        "message": list(messages()),
        "pipeline": list(pipelines()),
        "zarr": list(stores()),
    }
    for name, seeds in corpora.items():
        folder = pathlib.Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
