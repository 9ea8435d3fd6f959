/* The worker's side of a step that is being planned: what the functions of corelane_plugin.h
 * record. Operations do not include this. */
#pragma once

#include "corelane_plugin.h"
#include "proto/error.h"

#define STEP_MAX_ADDED_KEYS 8

/* Names one stream of draws. */
struct draw_source {
    uint64_t seed, epoch, sample;
    uint32_t step, patch;
    uint64_t branch; /* 0 unless another step chose this one */
};

/* The draw with this number, from 0, and as a number in [0, 1). */
uint64_t draw_bits(const struct draw_source *source, uint64_t number);

static inline double draw_to_uniform(uint64_t bits) {
    return (double)(bits >> 11) * 0x1p-53;
}

/* An input of a step. Every view that a plan is shown is the first member of one. */
struct step_input {
    corelane_view view;
    corelane_value facts;
};

enum result_kind {
    RESULT_NONE,
    RESULT_MAP,
    RESULT_STAGE,
    RESULT_STENCIL,
    RESULT_WHERE,
    RESULT_JOIN,
    RESULT_KEEP,
    RESULT_RUN,
    RESULT_WHOLE,
    RESULT_SURVEY,
    RESULT_PATCHES,
    RESULT_SAVE
};

struct added_key {
    const char *key;
    int64_t *numbers, count;
};

struct step_call {
    corelane_step base;
    const corelane_operation *operation;
    struct msgpack_zone *zone;
    corelane_threads *threads; /* only to be counted */
    struct draw_source source;
    uint64_t draws;
    bool is_wanted[CORELANE_MAX_PORTS];

    /* What plan said. All that it points to lives in the zone. */
    enum result_kind kind;
    union {
        corelane_map map;
        corelane_stage stage;
        corelane_stencil stencil;
        struct {
            int axis;
            corelane_dtype dtype;
            bool is_new_axis;
        } join;
        corelane_dtype where_dtype;
        struct {
            const int32_t *places;
            int32_t count;
        } chosen; /* keys, or steps */
        corelane_whole whole;
        corelane_survey survey;
        int32_t patch_count;
        const char *save_path;
    };
    corelane_view outputs[CORELANE_MAX_PORTS]; /* of a whole step; `dtype` is 0 until declared */
    const char *new_key;                       /* that the result goes under, or NULL */
    const char *warning;
    int added_count;
    struct added_key added[STEP_MAX_ADDED_KEYS];
};

/* `end` is the last name of the flags' enum, and so is one more than the highest of them. */
static inline bool flags_are_known(uint32_t flags, uint32_t end) {
    return flags < 2 * (end - 1);
}

/* For a struct that starts with its size: whether all of it beyond `known_bytes` is zero. */
static inline bool members_are_known(const void *sized, size_t known_bytes) {
    for (size_t at = known_bytes; at < *(const size_t *)sized; at++)
        if (((const char *)sized)[at] != 0)
            return false;
    return true;
}

/* Forgets what was said before, and restarts the draws. */
void step_call_reset(struct step_call *call);

/* Takes what an operation's function returned. A failure with no message gets one, and a status
 * that has a private meaning for the worker becomes CORELANE_SYSTEM. Clear the message first. */
corelane_status operation_outcome(corelane_status status, corelane_error *err);
