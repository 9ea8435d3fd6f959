/* A pipeline as the user wrote it. Only a worker knows what its names mean. */
#pragma once

#include "proto/codec.h"

#define MAX_STEPS 1024  /* that a user writes; a loader adds one */
#define MAX_KEYS 256    /* tensors in one sample */
#define MAX_SETTINGS 64 /* of one step */
#define MAX_LITERAL_ITEMS 65536
#define MAX_LITERAL_DEPTH 4
#define MAX_STEP_DEPTH 8 /* of steps inside steps */

/* A step that only a Python worker can run. Its setting "cacheable" says that it draws nothing. */
#define PYTHON_STEP "python"
enum { PYTHON_NAME, PYTHON_CACHEABLE }; /* its parameters */

enum literal_kind {
    LITERAL_NULL,
    LITERAL_BOOL,
    LITERAL_INTEGER,
    LITERAL_NUMBER,
    LITERAL_TEXT,
    LITERAL_LIST,
    LITERAL_STEP /* a mapping in a list */
};

struct literal {
    enum literal_kind kind;
    int64_t integer; /* also a bool */
    double number;
    const char *text;
    union {
        struct literal *items;
        struct step_text *step; /* `count` is 1 */
    };
    size_t count;
};

/* From 1. Line 0 means that it came from no file. */
struct position {
    uint32_t line, column;
};

struct setting {
    const char *name; /* NULL for a step's bare value */
    struct position position;
    struct literal value;
};

struct step_text {
    const char *operation;
    struct position position;
    struct setting *settings;
    size_t setting_count;
};

/* A key of points or boxes, which lie in the index space of the key `image`. */
struct follower {
    const char *key, *image;
};

struct program_text {
    const char *name; /* of its file, or NULL */
    bool is_single;   /* one operation whose inputs come by position, not by key */
    const char **labels;
    size_t label_count;
    struct step_text load, save; /* for files that have no settings of their own */
    struct step_text *steps;
    size_t step_count;
    const char **plain;
    struct follower *points, *boxes;
    size_t plain_count, points_count, boxes_count;
    bool is_lazy; /* neighbouring resamplings merge */
};

static inline bool step_is_python(const struct step_text *step) {
    return strcmp(step->operation, PYTHON_STEP) == 0;
}

codec_fn step_text_fields, program_text_fields;
