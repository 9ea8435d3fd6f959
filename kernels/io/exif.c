#include "kernels/io/exif.h"

#include <string.h>

enum { TAG_ORIENTATION = 0x112, TAG_X_RESOLUTION = 0x11a, TAG_Y_RESOLUTION, TAG_UNIT = 0x128 };
enum { TYPE_SHORT = 3, TYPE_LONG, TYPE_RATIONAL };
enum { UNIT_NONE = 1, UNIT_INCH, UNIT_CENTIMETRE };
enum { ENTRY_BYTES = 12 };

struct tiff_data {
    const uint8_t *data;
    size_t bytes;
};

static uint32_t read_number(struct tiff_data tiff, size_t at, int bytes) {
    bool is_big_endian = tiff.data[0] == 'M';
    uint32_t value = 0;
    for (int i = 0; i < bytes; i++)
        value = value << 8 | tiff.data[at + (size_t)(is_big_endian ? i : bytes - 1 - i)];
    return value;
}

/* The first number of a tag in the first directory; 0 if it has none. */
static double find_tag(struct tiff_data tiff, uint32_t tag) {
    size_t at = read_number(tiff, 4, 4);
    if (at > tiff.bytes - 2)
        return 0;
    uint32_t entries = read_number(tiff, at, 2);
    for (at += 2; entries > 0 && tiff.bytes - at >= ENTRY_BYTES; entries--, at += ENTRY_BYTES) {
        if (read_number(tiff, at, 2) != tag)
            continue;
        uint32_t type = read_number(tiff, at + 2, 2);
        uint32_t value = read_number(tiff, at + 8, type == TYPE_SHORT ? 2 : 4);
        if (type == TYPE_SHORT || type == TYPE_LONG)
            return value;
        if (type == TYPE_RATIONAL && value <= tiff.bytes - 8 && read_number(tiff, value + 4, 4) > 0)
            return (double)read_number(tiff, value, 4) / read_number(tiff, value + 4, 4);
    }
    return 0;
}

void exif_read(const uint8_t *data, size_t bytes, struct picture_facts *facts) {
    if (bytes < 8 || (memcmp(data, "II*\0", 4) != 0 && memcmp(data, "MM\0*", 4) != 0))
        return;
    struct tiff_data tiff = {data, bytes};
    double orientation = find_tag(tiff, TAG_ORIENTATION), unit = find_tag(tiff, TAG_UNIT);
    if (orientation >= 1 && orientation <= 8)
        facts->orientation = (int)orientation;
    double metres = unit == UNIT_NONE ? 1 : unit == UNIT_CENTIMETRE ? 0.01 : METRES_PER_INCH;
    facts->resolution =
        (struct resolution){find_tag(tiff, TAG_X_RESOLUTION) / metres,
                            find_tag(tiff, TAG_Y_RESOLUTION) / metres, unit == UNIT_NONE};
}

void exif_make(int orientation, uint8_t tiff[EXIF_MADE_BYTES]) {
    /* A header, a directory of one entry, and no further directory. */
    const uint16_t words[EXIF_MADE_BYTES / 2] = {
        'I' << 8 | 'I', 42, 8, 0, 1, TAG_ORIENTATION, TYPE_SHORT, 1, 0, (uint16_t)orientation};
    memcpy(tiff, words, sizeof words);
}
