#include <string.h>

#include "kernels/io/reader.h"

enum { TAG_ORIENTATION = 0x112, TYPE_SHORT = 3, TYPE_LONG = 4, ENTRY_BYTES = 12 };

static uint32_t read_number(const uint8_t *at, int bytes, bool is_big_endian) {
    uint32_t value = 0;
    for (int i = 0; i < bytes; i++)
        value = value << 8 | at[is_big_endian ? i : bytes - 1 - i];
    return value;
}

int exif_orientation(const uint8_t *tiff, size_t bytes) {
    if (bytes < 8 || (memcmp(tiff, "II*\0", 4) != 0 && memcmp(tiff, "MM\0*", 4) != 0))
        return 1;
    bool is_big_endian = tiff[0] == 'M';
    size_t at = read_number(tiff + 4, 4, is_big_endian);
    if (at > bytes - 2)
        return 1;
    uint32_t entries = read_number(tiff + at, 2, is_big_endian);
    for (at += 2; entries > 0 && bytes - at >= ENTRY_BYTES; entries--, at += ENTRY_BYTES) {
        uint32_t type = read_number(tiff + at + 2, 2, is_big_endian);
        if (read_number(tiff + at, 2, is_big_endian) != TAG_ORIENTATION ||
            (type != TYPE_SHORT && type != TYPE_LONG))
            continue;
        uint32_t value = read_number(tiff + at + 8, type == TYPE_SHORT ? 2 : 4, is_big_endian);
        return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 1;
}
