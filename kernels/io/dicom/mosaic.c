#include "kernels/io/dicom/mosaic.h"

#include <stdlib.h>
#include <string.h>

#include "proto/view.h"

#define MAX_TILES 4096

/* The private header is a list of these, after 16 bytes. Each is followed by its items. */
struct siemens_entry {
    char name[64];
    uint32_t multiplicity, vr, type, item_count, mark;
};

/* Its text follows, padded to four bytes. */
struct siemens_item {
    uint32_t unused, bytes, marks[2];
};

/* Reads the first items of the entry with that name, and gives how many there were. */
static int read_entry(const struct tags *tags, const char *name, double *numbers, int count) {
    const uint8_t *data = tags->siemens_header;
    size_t end = tags->siemens_header_bytes, at = 16;
    if (end < at || memcmp(data, "SV10", 4) != 0)
        return 0;
    for (struct siemens_entry entry; at + sizeof entry <= end;) {
        memcpy(&entry, data + at, sizeof entry);
        at += sizeof entry;
        bool is_wanted = strncmp(entry.name, name, sizeof entry.name) == 0;
        int found = 0;
        for (uint32_t i = 0; i < entry.item_count; i++) {
            struct siemens_item item;
            if (at + sizeof item > end)
                return 0;
            memcpy(&item, data + at, sizeof item);
            at += sizeof item;
            if (item.bytes > end - at)
                return 0;
            char text[32] = "", *after;
            memcpy(text, data + at, min_u64(item.bytes, sizeof text - 1));
            at += round_up(item.bytes, 4);
            if (is_wanted && found < count) {
                numbers[found] = strtod(text, &after);
                found += after != text;
            }
        }
        if (is_wanted)
            return found;
    }
    return 0;
}

corelane_status mosaic_split(struct dicom_file *file, const struct tags *tags,
                             corelane_error *err) {
    double tiles, normal[3];
    const struct dicom_frame whole = file->frames[0];
    double step = fabs(whole.info.between);
    if (read_entry(tags, "NumberOfImagesInMosaic", &tiles, 1) != 1 ||
        read_entry(tags, "SliceNormalVector", normal, 3) != 3 || !(step > 0) ||
        !frame_is_placed(&whole))
        return fail(err, CORELANE_FORMAT,
                    "this is a Siemens mosaic that lacks the count, direction or spacing of its "
                    "slices; an anonymiser may have removed its private header");
    int side = tiles >= 1 && tiles <= MAX_TILES ? (int)ceil(sqrt(tiles)) : 0;
    if (!side || file->frame_count != 1 || file->rows % side || file->columns % side ||
        !(fabs(hypot(hypot(normal[0], normal[1]), normal[2]) - 1) < 1e-3))
        return fail(err, CORELANE_FORMAT,
                    "this Siemens mosaic's private header does not fit its %d x %d pixels",
                    file->columns, file->rows);
    struct dicom_frame *frames = realloc(file->frames, (size_t)tiles * sizeof *frames);
    if (!frames)
        return fail_memory(err);
    file->frames = frames;
    file->frame_count = (int32_t)tiles;
    file->height = file->rows / side;
    file->width = file->columns / side;
    /* The stored position is that of the whole mosaic, centred on the first slice. */
    double across = (file->columns - file->width) / 2.0 * whole.info.spacing[1];
    double down = (file->rows - file->height) / 2.0 * whole.info.spacing[0];
    for (int tile = 0; tile < file->frame_count; tile++) {
        frames[tile] = whole;
        frames[tile].top = tile / side * file->height;
        frames[tile].left = tile % side * file->width;
        for (int i = 0; i < 3; i++)
            frames[tile].info.position[i] += across * whole.info.orientation[i] +
                                             down * whole.info.orientation[3 + i] +
                                             tile * step * normal[i];
    }
    return CORELANE_OK;
}
