"""Makes a TIFF byte by byte, for the fuzzer's seeds and for tests that have no tifffile."""

import struct

TAGS = {
    "subfile": 254,
    "width": 256,
    "height": 257,
    "bits": 258,
    "compression": 259,
    "photometric": 262,
    "description": 270,
    "strip_offsets": 273,
    "orientation": 274,
    "samples": 277,
    "strip_rows": 278,
    "strip_bytes": 279,
    "x_resolution": 282,
    "y_resolution": 283,
    "planar": 284,
    "unit": 296,
    "predictor": 317,
    "palette": 320,
    "tile_width": 322,
    "tile_height": 323,
    "tile_offsets": 324,
    "tile_bytes": 325,
    "format": 339,
    "metamorph_planes": 33629,
}


def _value(name: str, value: object, order: str) -> tuple[int, int, bytes]:
    """Its type, count and bytes."""
    if isinstance(value, str):
        return 2, len(value.encode()) + 1, value.encode() + b"\0"
    if name.endswith("resolution"):
        return 5, 1, struct.pack(order + "2I", value, 1)
    numbers = value if isinstance(value, list) else [value]
    kind, letter = (3, "H") if max(numbers) < 65536 else (4, "I")
    return kind, len(numbers), struct.pack(f"{order}{len(numbers)}{letter}", *numbers)


def tiff_bytes(*pages: dict, order: str = "<", is_big: bool = False) -> bytes:
    """Each page has tags by the names above, and `blocks`: the bytes of its strips or tiles."""
    word = order + ("Q" if is_big else "I")
    size = struct.calcsize(word)
    data = bytearray(b"II" if order == "<" else b"MM")
    data += struct.pack(order + "3H", 43, 8, 0) if is_big else struct.pack(order + "H", 42)
    link = len(data)
    data += bytes(size)
    for page in pages:
        tags, offsets = {"bits": 8, "photometric": 1} | page, []
        for block in (blocks := tags.pop("blocks")):
            offsets.append(len(data) if block else 0)
            data += block
        kind = "tile" if "tile_width" in tags else "strip"
        tags = {f"{kind}_offsets": offsets, f"{kind}_bytes": list(map(len, blocks))} | tags
        entries = b""
        for name in sorted(tags, key=TAGS.__getitem__):
            code, count, value = _value(name, tags[name], order)
            if len(value) > size:
                value, data = struct.pack(word, len(data)), data + value
            entries += struct.pack(order + "2H", TAGS[name], code) + struct.pack(word, count)
            entries += value.ljust(size, b"\0")
        struct.pack_into(word, data, link, len(data))
        data += struct.pack(order + ("Q" if is_big else "H"), len(tags)) + entries
        link = len(data)
        data += bytes(size)
    return bytes(data)


def ome_xml(attributes: str, inside: str = "") -> str:
    return f'<?xml version="1.0"?><OME><Image><Pixels {attributes}>{inside}</Pixels></Image></OME>'
