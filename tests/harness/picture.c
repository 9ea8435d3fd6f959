#include <math.h>
#include <string.h>

#include "kernels/picture/rows.h"
#include "tests/harness/harness.h"

/* Whole numbers up to 255, many of them alike, or else shares of 1. */
static float *random_levels(int64_t count, float white) {
    float *values = harness_random_array(CORELANE_FLOAT32, count, 0, 1);
    for (int64_t i = 0; white > 1 && i < count; i++)
        values[i] = i % 5 ? floorf(values[i] * 256) : floorf(values[i] * 3) * 127;
    return values;
}

/* Goes through each backend with bytes, and the first two with floats. */
static struct tone tone_for(int64_t number, double low, double high) {
    double factor = *(double *)harness_random_array(CORELANE_FLOAT64, 1, low, high);
    return (struct tone){(enum backend)(number % 5 % 3), number % 5 < 3 ? 255 : 1, factor};
}

static void check_row(corelane_row_fn *plain, corelane_row_fn *vector, const double *constants,
                      const void *in, corelane_dtype dtype, int64_t count) {
    void *expected = harness_array(dtype, count), *actual = harness_array(dtype, count);
    plain(constants, in, in, expected, count);
    vector(constants, in, in, actual, count);
    harness_expect_near(actual, expected, dtype, count, 0, 0);
}

HARNESS_CHECK(picture_stages_match_their_twins) {
    const struct picture_kernels *plain = &picture_kernels_plain, *ours = picture_kernels_for(isa);
    for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
        harness_case("%" PRId64 " elements", count);
        struct tone tone = tone_for(count, 0, 2);
        float *in = random_levels(count, tone.white);
        check_row(plain->blend, ours->blend,
                  (double[]){tone.backend, tone.white, tone.factor, tone.white / 2}, in,
                  CORELANE_FLOAT32, count);
        harness_add_specials(in, CORELANE_FLOAT32, count);
        check_row(plain->solarize, ours->solarize, (double[]){tone.white / 2, tone.white}, in,
                  CORELANE_FLOAT32, count);
        check_row(plain->posterize, ours->posterize, (double[]){8 / tone.white, 7, 0.125}, in,
                  CORELANE_FLOAT32, count);
        double table[TABLE_CONSTANTS];
        memcpy(table, harness_random_array(CORELANE_UINT8, LEVELS, 0, LEVELS), sizeof table);
        check_row(plain->look_up, ours->look_up, table,
                  harness_random_array(CORELANE_UINT8, count, 0, LEVELS), CORELANE_UINT8, count);
    }
}

static void check_pixels(pixels_fn *plain, pixels_fn *vector, struct tone tone, int64_t count) {
    const float *in = random_levels(3 * count, tone.white),
                *rows[] = {in, in + count, in + 2 * count};
    float *expected = harness_array(CORELANE_FLOAT32, 3 * count),
          *actual = harness_array(CORELANE_FLOAT32, 3 * count);
    plain(&tone, rows, (float *[]){expected, expected + count, expected + 2 * count}, count);
    vector(&tone, rows, (float *[]){actual, actual + count, actual + 2 * count}, count);
    harness_expect_near(actual, expected, CORELANE_FLOAT32, 3 * count, 0, 0);
}

HARNESS_CHECK(picture_colours_match_their_twins) {
    const struct picture_kernels *plain = &picture_kernels_plain, *ours = picture_kernels_for(isa);
    for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
        harness_case("%" PRId64 " pixels", count);
        check_pixels(plain->gray, ours->gray, tone_for(count, 0, 1), count);
        check_pixels(plain->saturate, ours->saturate, tone_for(count, 0, 2), count);
        check_pixels(plain->turn_hue, ours->turn_hue, tone_for(count, -0.5, 0.5), count);
    }
}

HARNESS_CHECK(picture_rows_match_their_twins) {
    for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
        harness_case("%" PRId64 " pixels", count);
        struct tone tone = tone_for(count, 0, 2);
        const float *rows[3];
        for (int i = 0; i < 3; i++)
            rows[i] = random_levels(count + 2, tone.white) + 1;
        float *expected = harness_array(CORELANE_FLOAT32, count),
              *actual = harness_array(CORELANE_FLOAT32, count);
        picture_kernels_plain.sharpen(&tone, rows, expected, count);
        picture_kernels_for(isa)->sharpen(&tone, rows, actual, count);
        harness_expect_near(actual, expected, CORELANE_FLOAT32, count, 0, 0);
        int bits = 14 + (int)(count % 9);
        double top = ldexp(300, bits - LOW_PART_BITS);
        float *high = harness_random_array(CORELANE_FLOAT32, count, -top / 8, top);
        float *low = harness_random_array(CORELANE_FLOAT32, count, -5e5, 5e5);
        for (int64_t i = 0; i < count; i++) {
            high[i] = floorf(high[i]);
            low[i] = floorf(low[i]);
        }
        picture_kernels_plain.join_parts(high, low, bits, expected, count);
        picture_kernels_for(isa)->join_parts(high, low, bits, actual, count);
        harness_expect_near(actual, expected, CORELANE_FLOAT32, count, 0, 0);
    }
}

HARNESS_BENCH(picture) {
    enum { COUNT = 1024 };
    static float out[3][COUNT];
    static const double constants[TABLE_CONSTANTS] = {BACKEND_PILLOW, 255, 1.2, 99};
    const struct picture_kernels *kernels = picture_kernels_for(isa);
    const char *const stage_names[] = {"blend", "solarize", "posterize", "look up"};
    corelane_row_fn *const stages[] = {kernels->blend, kernels->solarize, kernels->posterize,
                                       kernels->look_up};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        harness_case("%s", stage_names[i]);
        const float *in = random_levels(COUNT, 255);
        HARNESS_TIME(COUNT, "elements", stages[i](constants, in, in, out, COUNT));
    }
    const char *const names[] = {"gray",         "saturate", "hue",
                                 "Pillow's hue", "sharpen",  "join parts"};
    pixels_fn *const changes[] = {kernels->gray, kernels->saturate, kernels->turn_hue,
                                  kernels->turn_hue};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        harness_case("%s", names[i]);
        struct tone tone = {i == 3 ? BACKEND_PILLOW : BACKEND_V2, 255, 0.3};
        const float *rows[3];
        for (int c = 0; c < 3; c++)
            rows[c] = random_levels(COUNT + 2, 255) + 1;
        HARNESS_TIME(COUNT, "pixels",
                     i < COUNT_OF(changes)
                         ? changes[i](&tone, rows, (float *[]){out[0], out[1], out[2]}, COUNT)
                     : i == COUNT_OF(changes)
                         ? kernels->sharpen(&tone, rows, out[0], COUNT)
                         : kernels->join_parts(rows[0], rows[1], 22, out[0], COUNT));
    }
}
