/* Which of a NRRD's axes are spatial, and where they lie. A header gives either a direction in a
 * space for each such axis, or only spacings along the world's axes, or neither. */
#pragma once

#include "kernels/io/volume_read.h"

enum nrrd_field {
    NRRD_TYPE,
    NRRD_DIMENSION,
    NRRD_SIZES,
    NRRD_ENCODING,
    NRRD_ENDIAN,
    NRRD_DATA_FILE,
    NRRD_LINE_SKIP,
    NRRD_BYTE_SKIP,
    NRRD_KINDS,
    NRRD_SPACE,
    NRRD_SPACE_DIMENSION,
    NRRD_SPACE_DIRECTIONS,
    NRRD_SPACE_ORIGIN,
    NRRD_SPACE_UNITS,
    NRRD_SPACINGS,
    NRRD_AXIS_MINS,
    NRRD_AXIS_MAXS,
    NRRD_CENTERS,
    NRRD_UNITS,
    NRRD_FIELD_COUNT
};

/* `fields` has each one's text, or NULL. It is cut into words in place. Says which of the axes are
 * spatial, and then sets the reader's `stored`, with its affine, and its unit. */
corelane_status nrrd_read_geometry(struct reader *reader, char *fields[NRRD_FIELD_COUNT],
                                   struct volume_axes *axes, corelane_error *err);
