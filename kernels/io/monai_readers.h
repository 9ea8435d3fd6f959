/* Which of MONAI's readers would have read a file. A format then gives what that reader gives, or
 * refuses the file: it never gives something else. */
#pragma once

#include "proto/error.h"

/* In the order in which MONAI tries them. */
enum monai_reader {
    MONAI_NONE = 0,
    MONAI_NIBABEL = 1 << 0,
    MONAI_PIL = 1 << 1,
    MONAI_NUMPY = 1 << 2,
    MONAI_NRRD = 1 << 3,
    MONAI_ITK = 1 << 4,
    MONAI_PYDICOM = 1 << 5,
};

#define MONAI_READER_COUNT 6

/* op_load's `monai_readers`. All zeros says that MONAI has no say. */
struct monai_readers {
    enum monai_reader order[MONAI_READER_COUNT];
    int count;
    bool is_by_name;    /* each is asked only about the suffixes that it claims */
    unsigned unmatched; /* those with settings that we do not follow */
    unsigned as_float32;
};

corelane_status monai_readers_parse(const char *text, struct monai_readers *readers,
                                    corelane_error *err);

/* The first that takes the file, of those that are `able` to read its format. If none does, it is
 * the first that is able. */
corelane_status monai_readers_choose(const struct monai_readers *readers, unsigned able,
                                     const char *path, enum monai_reader *chosen,
                                     corelane_error *err);

/* Refuses a file that the reader takes otherwise than we can. `what` is such as "a tiled TIFF". */
corelane_status monai_refuse(enum monai_reader reader, const char *what, corelane_error *err);
