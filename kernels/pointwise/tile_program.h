/* A pass's stages, resolved to kernels and applied to one tile, which stays in the first cache. */
#pragma once

#include "kernels/pointwise/rows.h"

/* A tile holds at most this many bytes of the program's widest type. */
#define TILE_MAX_BYTES 16384

/* Converts to `dtype` if `stage` is NULL, and else computes in that type. */
struct instruction {
    const corelane_stage *stage;
    corelane_dtype dtype;
    int operand; /* the place of its stage in the pass */
    corelane_dtype operand_dtype;
};

struct tile_program {
    const struct copy_kernels *copy;
    const struct cast_kernels *cast;
    corelane_dtype in_dtype;
    int in_size, out_size, widest_size;
    int count;
    struct instruction instructions[3 * PASS_MAX_STAGES];
};

/* A number that grows evenly across a tile. */
struct ramp {
    int64_t first, row_step, column_step;
};

struct tile_job {
    struct tile tile;
    struct plane in, out;
    struct plane operands[PASS_MAX_STAGES];
    struct ramp channel; /* the index on axis 0; the same along a row */
    struct ramp element; /* the index in C order */
    bool streams;        /* write past the caches; the caller ends with the fence */
};

void tile_program_init(struct tile_program *program, const struct pass *pass,
                       corelane_dtype in_dtype);
void tile_program_run(const struct tile_program *program, const struct tile_job *job);
