/* The inside of a pipeline. */
#pragma once

#include "corelane.h"
#include "proto/program.h"

struct corelane_pipeline {
    msgpack_zone zone; /* holds all that the program points to */
    struct program_text program;
    size_t step_capacity;
};

/* NULL has no steps. */
const struct program_text *pipeline_program(const corelane_pipeline *pipeline);

/* A copy in `zone`, which the caller may change. */
corelane_status pipeline_copy_program(const corelane_pipeline *pipeline, msgpack_zone *zone,
                                      struct program_text *program, corelane_error *err);
