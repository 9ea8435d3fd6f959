/* A pipeline whose names have been looked up and whose values have been checked. */
#pragma once

#include "proto/task.h"
#include "worker/settings.h"

#define PROGRAM_CACHE_SIZE 16

struct program {
    struct program_text text;
    struct step load, save;
    struct step default_load; /* for the keys that load's `keys` leaves out */
    struct step *steps;
    size_t cacheable_steps; /* the first ones, which give the same result whenever they run */
    bool keeps_one_grid;    /* no step can move an image without its label */
};

static inline bool program_lists_label(const struct program_text *program, const char *key) {
    return names_find(program->labels, program->label_count, key) >= 0;
}

/* Python's objects are plain in every pipeline. */
static inline bool program_lists_plain(const struct program_text *program, const char *key) {
    return strcmp(key, OBJECTS_KEY) == 0 ||
           names_find(program->plain, program->plain_count, key) >= 0;
}

/* Jobs mostly repeat a few programs. Starts as zero. */
struct programs {
    struct cached_program {
        msgpack_zone *zone;
        struct span bytes; /* empty if the entry is free */
        struct program program;
    } entries[PROGRAM_CACHE_SIZE];
    size_t next;
};

/* `bytes` are a program_text. The program lives until the next call. A message gives the file,
 * line and column where there are any. */
corelane_status programs_get(struct programs *programs, const struct catalogue *catalogue,
                             struct span bytes, const struct program **program,
                             corelane_error *err);

/* The parameters of `load` for the input under `key`. */
corelane_status program_load_args(const struct program *program, const char *key,
                                  msgpack_zone *zone, const corelane_arg *const **args,
                                  corelane_error *err);
