"""Writes small DICOM files for the tests and the fuzzer, with the standard library alone.

A data set is a dict from the keywords below, or from (tag, VR), to values. A sequence is a list of
data sets, and compressed pixels are a list of fragments that starts with the offset table.
"""

import itertools
import pathlib
import struct
import zlib

IMPLICIT = "1.2.840.10008.1.2"
EXPLICIT, DEFLATED, BIG_ENDIAN, RLE = (IMPLICIT + end for end in (".1", ".1.99", ".2", ".5"))
JPEG, JPEG_LOSSLESS, JPEG_LS, JPEG_2000 = (f"{IMPLICIT}.4.{end}" for end in (50, 70, 80, 90))
STORAGE = "1.2.840.10008.5.1.4.1.1"
CT, CAPTURE, SEG, RTSTRUCT, REPORT = (f"{STORAGE}.{end}" for end in (2, 7, 66.4, 481.3, 88.11))
DICOMDIR = "1.2.840.10008.1.3.10"

_DICTIONARY = """
MediaStorageSOPClassUID 00020002 UI  TransferSyntaxUID 00020010 UI  ImageType 00080008 CS
SOPClassUID 00080016 UI  SOPInstanceUID 00080018 UI  AcquisitionDate 00080022 DA
AcquisitionTime 00080032 TM  Modality 00080060 CS  SeriesDescription 0008103E LO
ReferencedSeriesSequence 00081115 SQ  PatientName 00100010 PN  PatientID 00100020 LO
SliceThickness 00180050 DS  EchoNumbers 00180086 IS  SpacingBetweenSlices 00180088 DS
TriggerTime 00181060 DS  GantryDetectorTilt 00181120 DS  ImagerPixelSpacing 00181164 DS
RepetitionTime 00180080 DS  EchoTime 00180081 DS
DiffusionBValue 00189087 FD  StudyInstanceUID 0020000D UI  SeriesInstanceUID 0020000E UI
SeriesNumber 00200011 IS  InstanceNumber 00200013 IS  ImagePositionPatient 00200032 DS
ImageOrientationPatient 00200037 DS  FrameOfReferenceUID 00200052 UI
TemporalPositionIdentifier 00200100 IS  SliceLocation 00201041 DS
FrameContentSequence 00209111 SQ  PlanePositionSequence 00209113 SQ
PlaneOrientationSequence 00209116 SQ  TemporalPositionIndex 00209128 UL
SamplesPerPixel 00280002 US  PhotometricInterpretation 00280004 CS
PlanarConfiguration 00280006 US  NumberOfFrames 00280008 IS  Rows 00280010 US  Columns 00280011 US
PixelSpacing 00280030 DS  BitsAllocated 00280100 US  BitsStored 00280101 US  HighBit 00280102 US
PixelRepresentation 00280103 US  PixelPaddingValue 00280120 SS  WindowCenter 00281050 DS
WindowWidth 00281051 DS  RescaleIntercept 00281052 DS  RescaleSlope 00281053 DS
ModalityLUTSequence 00283000 SQ  LUTDescriptor 00283002 US  LUTData 00283006 OW
PixelMeasuresSequence 00289110 SQ  PixelValueTransformationSequence 00289145 SQ
SegmentationType 00620001 CS  SegmentSequence 00620002 SQ  SegmentNumber 00620004 US
SegmentIdentificationSequence 0062000A SQ  ReferencedSegmentNumber 0062000B US
MaximumFractionalValue 0062000E US  IconImageSequence 00880200 SQ
GridFrameOffsetVector 3004000C DS  DoseGridScaling 3004000E DS
SharedFunctionalGroupsSequence 52009229 SQ  PerFrameFunctionalGroupsSequence 52009230 SQ
FloatPixelData 7FE00008 OF  PixelData 7FE00010 OB
""".split()  # noqa: SIM905
TAGS = {name: (int(tag, 16), vr) for name, tag, vr in zip(*[iter(_DICTIONARY)] * 3, strict=True)}
_NUMBER_CODES = {"US": "H", "SS": "h", "UL": "I", "FD": "d"}
_UNDEFINED = 0xFFFFFFFF
_instances = itertools.count(1)


def _header(tag, vr, length, syntax):
    order = ">" if syntax == BIG_ENDIAN else "<"
    start = struct.pack(order + "HH", tag >> 16, tag & 0xFFFF)
    if syntax == IMPLICIT or not vr:
        return start + struct.pack(order + "I", length)
    is_long = vr in ("OB", "OF", "OW", "SQ", "UN")
    return start + vr.encode() + struct.pack(order + ("xxI" if is_long else "H"), length)


def _sequence(tag, vr, items, syntax):
    """Those of an odd group, and compressed pixels, have no stated lengths."""
    inner = IMPLICIT if vr == "UN" else syntax
    is_open = tag >> 16 & 1 or vr == "OB"
    body = b""
    for item in items:
        data = encode(item, inner) if isinstance(item, dict) else item + bytes(len(item) % 2)
        if is_open and isinstance(item, dict):
            body += _header(0xFFFEE000, "", _UNDEFINED, inner) + data
            body += _header(0xFFFEE00D, "", 0, inner)
        else:
            body += _header(0xFFFEE000, "", len(data), inner) + data
    if is_open:
        return _header(tag, vr, _UNDEFINED, syntax) + body + _header(0xFFFEE0DD, "", 0, inner)
    return _header(tag, vr, len(body), syntax) + body


def encode(data_set, syntax=EXPLICIT):
    data = b""
    for (tag, vr), value in sorted((TAGS.get(key, key), v) for key, v in data_set.items()):
        if value is None:
            continue
        if isinstance(value, list) and vr in ("SQ", "UN", "OB"):
            data += _sequence(tag, vr, value, syntax)
            continue
        values = value if isinstance(value, list | tuple) else [value]
        if vr in _NUMBER_CODES and not isinstance(value, bytes):
            order = ">" if syntax == BIG_ENDIAN else "<"
            value = struct.pack(f"{order}{len(values)}{_NUMBER_CODES[vr]}", *values)
        elif not isinstance(value, bytes):
            value = "\\".join(f"{v:.10g}" if isinstance(v, float) else str(v) for v in values)
            value = value.encode("latin-1") + (b"" if vr == "UI" else b" " * (len(value) % 2))
        value += bytes(len(value) % 2)
        is_words = tag == 0x7FE00010 and data_set.get("BitsAllocated", 0) > 8
        data += _header(tag, "OW" if is_words else vr, len(value), syntax) + value
    return data


def file_bytes(data_set, syntax=EXPLICIT):
    meta = {"MediaStorageSOPClassUID": data_set.get("SOPClassUID"), "TransferSyntaxUID": syntax}
    meta = encode(meta)
    body = encode(data_set, syntax)
    body = zlib.compress(body, wbits=-15) if syntax == DEFLATED else body
    return bytes(128) + b"DICM" + encode({(0x00020000, "UL"): len(meta)}) + meta + body


def write(path, data_set, syntax=EXPLICIT):
    path = pathlib.Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(file_bytes(data_set, syntax))
    return path


def image(pixels, z=0.0, **changes):
    """An axial CT slice. `pixels` is an array of (rows, columns) or (rows, columns, 3), or a
    memoryview of that shape. A change of None removes a tag, and a `z` of None the whole place."""
    is_colour, bits = len(pixels.shape) == 3, 8 * pixels.itemsize
    place = {
        "ImagePositionPatient": (10, 20, z),
        "ImageOrientationPatient": (1, 0, 0, 0, 1, 0),
        "PixelSpacing": (0.5, 0.8),
    }
    return {
        "ImageType": "ORIGINAL\\PRIMARY\\AXIAL",
        "SOPClassUID": CT,
        "SOPInstanceUID": f"1.2.3.9.{next(_instances)}",
        "Modality": "CT",
        "PatientName": "Quixote^Alonso",
        "PatientID": "MRN-4417",
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.1",
        "SeriesNumber": 1,
        **({} if z is None else place),
        "SamplesPerPixel": 3 if is_colour else 1,
        "PhotometricInterpretation": "RGB" if is_colour else "MONOCHROME2",
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": changes.get("BitsStored", bits) - 1,
        "PixelRepresentation": int(memoryview(pixels).format[-1] in "bhi"),
        "PixelData": pixels.tobytes(),
        **changes,
    }


def groups(z=None, time=None, slope=None, segment=None, xy=(10, 20)):
    """One frame's functional groups."""
    given = {
        "PlanePositionSequence": (z, {"ImagePositionPatient": (*xy, z)}),
        "FrameContentSequence": (time, {"TemporalPositionIndex": time}),
        "PixelValueTransformationSequence": (slope, {"RescaleSlope": slope, "RescaleIntercept": 0}),
        "SegmentIdentificationSequence": (segment, {"ReferencedSegmentNumber": segment}),
    }
    return {name: [item] for name, (value, item) in given.items() if value is not None}


def enhanced(frames, frame_groups, **changes):
    """`frames` is a list of what `image` takes."""
    shared = {
        "PlaneOrientationSequence": [{"ImageOrientationPatient": (1, 0, 0, 0, 1, 0)}],
        "PixelMeasuresSequence": [{"PixelSpacing": (0.5, 0.8)}],
    }
    tags = {
        "NumberOfFrames": len(frames),
        "SharedFunctionalGroupsSequence": [shared | changes.pop("shared", {})],
        "PerFrameFunctionalGroupsSequence": frame_groups,
        "PixelData": b"".join(frame.tobytes() for frame in frames),
    }
    return image(frames[0], None, **tags | changes)


def segmentation(masks, frame_groups, **changes):
    bits = b"".join(mask.tobytes() for mask in masks)
    packed = sum(bool(bit) << i for i, bit in enumerate(bits)).to_bytes(
        -(-len(bits) // 8), "little"
    )
    tags = {
        "SOPClassUID": SEG,
        "Modality": "SEG",
        "SeriesInstanceUID": "1.2.3.300",
        "SeriesNumber": 300,
        "ReferencedSeriesSequence": [{"SeriesInstanceUID": "1.2.3.1"}],
        "SegmentationType": "BINARY",
        "SegmentSequence": [{"SegmentNumber": 1}, {"SegmentNumber": 2}],
        "BitsAllocated": 1,
        "BitsStored": 1,
        "PixelData": packed,
    }
    return enhanced(masks, frame_groups, **tags | changes)


def mosaic_tags(count, normal):
    entries = {"EchoLinePosition": [32], "NumberOfImagesInMosaic": [count]}
    header = b"SV10\4\3\2\1" + struct.pack("<II", 3, 77)
    for name, values in (entries | {"SliceNormalVector": normal}).items():
        header += struct.pack("<64sI4sIII", name.encode(), len(values), b"FD", 4, len(values), 77)
        for text in (f"{value:<8}\0".encode() for value in values):
            header += struct.pack("<4I", len(text), len(text), 77, len(text))
            header += text + bytes(-len(text) % 4)
    return {(0x00290011, "LO"): "SIEMENS CSA HEADER", (0x00291110, "OB"): header}


def rle(data, word_bytes, samples=1):
    """One frame, from its little-endian interleaved bytes."""
    segments = []
    for sample, byte in itertools.product(range(samples), reversed(range(word_bytes))):
        plane = data[sample * word_bytes + byte :: samples * word_bytes]
        chunks = (plane[at : at + 4] for at in range(0, len(plane), 4))
        runs = b"".join(
            bytes([257 - len(run), run[0]])
            if len(run) > 1 and len(set(run)) == 1
            else bytes([len(run) - 1]) + run
            for run in chunks
        )
        segments.append(runs + bytes(len(runs) % 2))
    starts = list(itertools.accumulate(map(len, segments[:-1]), initial=64))
    return struct.pack(f"<{len(starts) + 1}I", len(starts), *starts).ljust(64, b"\0") + b"".join(
        segments
    )


def jpeg_segment(marker, data):
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def lossless_jpeg(rows, precision):
    """Grey values that are not negative. Each is predicted from the left, and the size of each
    difference has a code of five bits."""
    bits = ""
    for y, row in enumerate(rows):
        for x, value in enumerate(row):
            guess = row[x - 1] if x else rows[y - 1][0] if y else 1 << precision - 1
            difference = (value - guess + 32767) % 65536 - 32767
            size = abs(difference).bit_length()
            low = (difference - (difference < 0)) % (1 << size)
            bits += f"{size:05b}" + (f"{low:0{size}b}" if 0 < size < 16 else "")
    bits += "1" * (-len(bits) % 8)
    frame = struct.pack(">BHH4B", precision, len(rows), len(rows[0]), 1, 1, 0x11, 0)
    return (
        b"\xff\xd8"
        + jpeg_segment(0xC3, frame)
        + jpeg_segment(0xC4, bytes([0, 0, 0, 0, 0, 17, *[0] * 11, *range(17)]))
        + jpeg_segment(0xDA, bytes([1, 1, 0, 1, 0, 0]))
        + int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\0")
        + b"\xff\xd9"
    )
