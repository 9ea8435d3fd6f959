/* The inner loops of the steps on pictures. They work on floats, which for a picture of bytes are
 * whole numbers from 0 to 255 that a cast then cuts off. Each does its arithmetic in the order of
 * its backend, since the last bit decides on which side of a whole number a result falls. */
#pragma once

#include "corelane_plugin.h"
#include "kernels/picture/backend.h"
#include "kernels/simd/isa.h"

struct tone {
    enum backend backend;
    float white; /* 255, or 1 for a picture of floats */
    double factor;
};

/* The constants of the stages. */
enum { BLEND_BACKEND, BLEND_WHITE, BLEND_FACTOR, BLEND_OTHER, BLEND_COUNT };
enum { SOLARIZE_THRESHOLD, SOLARIZE_WHITE, SOLARIZE_COUNT };
enum { POSTERIZE_SCALE, POSTERIZE_TOP, POSTERIZE_STEP, POSTERIZE_COUNT };
enum { LEVELS = 256, TABLE_CONSTANTS = LEVELS / sizeof(double) }; /* which hold its bytes */

/* A sum in fixed point is too long for a float, so it is made in two parts. */
#define LOW_PART_BITS 11

/* `out` may be `in`. */
typedef void pixels_fn(const struct tone *tone, const float *const in[3], float *const out[3],
                       int64_t count);

struct picture_kernels {
    corelane_row_fn *blend;     /* factor * x + (1 - factor) * other, held to [0, white] */
    corelane_row_fn *solarize;  /* white - x, from the threshold on */
    corelane_row_fn *posterize; /* floor(x * scale) held to [0, top], times the step */
    corelane_row_fn *look_up;   /* on uint8 */

    pixels_fn *gray;     /* writes only out[0] */
    pixels_fn *saturate; /* blends with the pixel's grey */
    pixels_fn *turn_hue; /* by `factor` of the circle */

    /* Blends the middle row with its 3×3 blur. It reads one element before and after each row. */
    void (*sharpen)(const struct tone *tone, const float *const rows[3], float *out, int64_t count);

    /* Rounds (high * 2^LOW_PART_BITS + low) / 2^bits, a half upwards, and holds it to [0, 255].
     * `out` may be either. */
    void (*join_parts)(const float *high, const float *low, int bits, float *out, int64_t count);
};
ISA_DECLARE(picture_kernels)

static inline struct tone tone_of_blend(const double *constants) {
    return (struct tone){(enum backend)constants[BLEND_BACKEND], (float)constants[BLEND_WHITE],
                         constants[BLEND_FACTOR]};
}

/* Pillow's hue is a byte, to which torchvision adds this. */
static inline int32_t hue_steps(const struct tone *tone) {
    return (int32_t)(tone->factor * 255);
}
