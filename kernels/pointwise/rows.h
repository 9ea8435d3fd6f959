/* The inner loops of a pass, as tables for each instruction set. */
#pragma once

#include "kernels/pointwise/pass.h"
#include "kernels/pointwise/stage.h"
#include "kernels/simd/isa.h"

/* Where the elements of a two-axis tile are. Steps are in bytes. */
struct plane {
    char *data;
    int64_t row_step, column_step;
    int64_t ahead; /* from here to a tile that comes later and is worth prefetching, or 0 */
};

/* Asks for the lines that the plane's later tile has in place of [at, at + bytes). The hardware
 * cannot foresee short rows. That tile may be smaller, so the address need not be valid. */
static inline __attribute__((always_inline)) void fetch_ahead(struct plane plane, const char *at,
                                                              int64_t bytes) {
    if (plane.ahead == 0)
        return;
    const char *line = at + plane.ahead, *end = line + bytes;
    for (line -= (uintptr_t)line % LINE_BYTES; line < end; line += LINE_BYTES)
        __builtin_prefetch(line);
}

struct tile {
    int64_t rows, columns;
};

struct copy_kernels {
    /* Copies elements of `size` bytes between planes that do not overlap. */
    void (*copy)(struct plane from, struct plane to, struct tile tile, int size);
    /* The same for adjacent columns, with stores that bypass the caches. End with `fence`. */
    void (*stream)(struct plane from, struct plane to, struct tile tile, int size);
    void (*fence)(void);
};
ISA_DECLARE(copy_kernels)

struct cast_kernels {
    void (*cast)(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count);
};
ISA_DECLARE(cast_kernels)

/* Writes the draws numbered first, first + step, ... of the stream `key`. */
typedef void draws_fn(uint64_t key, int64_t first, int64_t step, float *out, int64_t count);

struct math_kernels {
    /* By code. Casts, noise and bit shifts have no entry, and gamma has none in f64. */
    corelane_row_fn *f32[STAGE_CODE_COUNT], *f64[STAGE_CODE_COUNT];
    /* The same as f32, with stores that bypass the caches. `out` is a run of whole lines. */
    corelane_row_fn *f32_streamed[STAGE_CODE_COUNT];
    draws_fn *normal, *uniform; /* standard normal, and even between -1 and 1 */
};
ISA_DECLARE(math_kernels)

#define NORMAL_ROUNDS 13 /* of Threefry-2x32: the fewest that pass BigCrush, by its authors */

/* The table of a source file that names its functions add_f32, add_f64 and so on. */
#define MATH_ENTRIES(type)                                                                         \
    [STAGE_ADD] = add_##type, [STAGE_SUBTRACT] = subtract_##type,                                  \
    [STAGE_MULTIPLY] = multiply_##type, [STAGE_DIVIDE] = divide_##type,                            \
    [STAGE_SIGMOID] = sigmoid_##type, [STAGE_SIGMOID_BACKWARD] = sigmoid_backward_##type,          \
    [STAGE_CLAMP] = clamp_##type, [STAGE_SCALE] = scale_##type, [STAGE_SHIFT] = shift_##type,      \
    [STAGE_NORMALIZE] = normalize_##type, [STAGE_NORMALIZE_NONZERO] = normalize_nonzero_##type,    \
    [STAGE_RANGE] = range_##type, [STAGE_THRESHOLD] = threshold_##type,                            \
    [STAGE_ROUND] = round_##type, [STAGE_KEEP_ABOVE] = keep_above_##type,                          \
    [STAGE_KEEP_BELOW] = keep_below_##type, [STAGE_MASK] = mask_##type,                            \
    [STAGE_SUBTRACT_NONZERO] = subtract_nonzero_##type,                                            \
    [STAGE_DIVIDE_UNLESS_ZERO] = divide_unless_zero_##type, [STAGE_SHARPEN] = sharpen_##type,      \
    [STAGE_EXP] = exp_##type, [STAGE_LOG] = log_##type, [STAGE_SQRT] = sqrt_##type,                \
    [STAGE_ABS] = abs_##type, [STAGE_POWER] = power_##type, [STAGE_MINIMUM] = minimum_##type,      \
    [STAGE_MAXIMUM] = maximum_##type, [STAGE_COMPARE] = compare_##type,                            \
    [STAGE_KEEP_IF] = keep_if_##type
#define MATH_KERNELS(streamed)                                                                     \
    {                                                                                              \
        {MATH_ENTRIES(f32), [STAGE_GAMMA] = gamma_f32}, {MATH_ENTRIES(f64)},                       \
            {MATH_ENTRIES(streamed), [STAGE_GAMMA] = gamma_##streamed}, normal, uniform            \
    }

/* The stage's function on 64-bit integers of this signedness. */
corelane_row_fn *integer_math(enum stage_code code, corelane_dtype dtype);
