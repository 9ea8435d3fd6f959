/* What a file's header says beyond the affine, as facts that travel with a value to its writer.
 *
 * The executor carries facts without understanding them. When a step makes one of the changes in a
 * fact's `ends_with`, the executor drops that fact. It hands those that are left to the sink. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A source gives no more facts than this. FACT_MAX_BYTES in facts.h limits the size of each. */
#define HEADER_MAX_FACTS 16

enum header_change {
    CHANGE_VALUES = 1,   /* any step that changes values, but not a cast or resampling */
    CHANGE_GRID = 2,     /* any crop, pad, flip, turn or resampling */
    CHANGE_AXES = 4,     /* spatial axes are permuted or rotated */
    CHANGE_CHANNELS = 8, /* their number or order */
    /* It becomes another quantity: a label from scores, a product of matrices. */
    CHANGE_CONTENT = 16,
};

/* A fact may be sent to another worker or stored. So its data holds no pointers and has no
 * particular alignment, and a writer checks it before using it. */
struct header_fact {
    const char *name;
    const void *data;
    size_t bytes;
    uint32_t ends_with; /* the changes after which it is no longer true */
};

struct header {
    const struct header_fact *facts;
    size_t count;
    double millimetres; /* in one unit of the affine; 0 if not stated */
};
