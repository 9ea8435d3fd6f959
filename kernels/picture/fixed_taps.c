#include "kernels/picture/fixed_taps.h"

#include <math.h>

#include "kernels/picture/rows.h"

#define PILLOW_BITS 22

static double radius_of(const struct axis_map *map) {
    double step = axis_map_step(map);
    double support = map->filter == CORELANE_FILTER_LANCZOS ? 3
                     : map->filter == CORELANE_FILTER_CUBIC ? 2
                     : map->filter == CORELANE_FILTER_BOX   ? 0.5
                                                            : 1;
    return support * (map->antialias && step > 1 ? step : 1);
}

int32_t fixed_width(const struct axis_map *map) {
    int64_t width = filter_blends(map->filter) ? (int64_t)(2 * radius_of(map)) + 2 : 1;
    return (int32_t)min_i64(width, map->in_length);
}

static struct interval inputs_of(const struct axis_map *map, int64_t j) {
    double centre = axis_map_step(map) * ((double)j + 0.5), radius = radius_of(map);
    return (struct interval){max_i64((int64_t)(centre - radius + 0.5), 0),
                             min_i64((int64_t)(centre + radius + 0.5), map->in_length)};
}

struct interval fixed_inputs(const struct axis_map *map, struct interval outputs) {
    return (struct interval){inputs_of(map, outputs.begin).begin,
                             inputs_of(map, outputs.end - 1).end};
}

static double sinc(double x) {
    return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI);
}

static double pillows_filter_at(corelane_filter filter, double x) {
    if (filter == CORELANE_FILTER_BOX)
        return x > -0.5 && x <= 0.5;
    if (filter == CORELANE_FILTER_LANCZOS)
        return fabs(x) < 3 ? sinc(x) * sinc(x / 3) : 0;
    return x == 0 ? 1 : fabs(x) < 1 ? sinc(x) * (0.54F + 0.46F * cos(x * M_PI)) : 0;
}

static inline double filter_at(const struct axis_map *map, double x) {
    if (filter_is_pillows(map->filter))
        return pillows_filter_at(map->filter, x);
    x = fabs(x);
    if (map->filter != CORELANE_FILTER_CUBIC)
        return x < 1 ? 1 - x : 0;
    double a = map->antialias ? -0.5 : -0.75;
    if (x < 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/* The filter of one output. A widened one is cut at the ends, and any other repeats them. */
struct span_weights {
    const struct axis_map *map;
    struct interval inputs;
    double centre, shrink, sum;
};

static inline double raw_weight(const struct span_weights *span, int64_t i) {
    const struct axis_map *map = span->map;
    double x = (double)i - span->centre + 0.5, weight = filter_at(map, x * span->shrink);
    if (!map->antialias && i == 0)
        weight += filter_at(map, x - 1) + filter_at(map, x - 2);
    if (!map->antialias && i == map->in_length - 1)
        weight += filter_at(map, x + 1) + filter_at(map, x + 2);
    return weight;
}

static struct span_weights weigh(const struct axis_map *map, int64_t j) {
    double step = axis_map_step(map);
    struct span_weights span = {map, inputs_of(map, j), step * ((double)j + 0.5),
                                map->antialias && step > 1 ? 1 / step : 1, !map->antialias};
    for (int64_t i = span.inputs.begin; map->antialias && i < span.inputs.end; i++)
        span.sum += raw_weight(&span, i);
    return span;
}

/* PyTorch takes as many as leave its greatest weight within 16 bits. */
int fixed_bits(const struct axis_map *map, corelane_rounding rounding) {
    double greatest = 0;
    for (int64_t j = 0; rounding == CORELANE_ROUNDING_TORCH && j < map->out_length; j++) {
        struct span_weights span = weigh(map, j);
        for (int64_t i = span.inputs.begin; i < span.inputs.end; i++)
            greatest = fmax(greatest, raw_weight(&span, i) / span.sum);
    }
    int bits = 0;
    while (bits < PILLOW_BITS && 0.5 + ldexp(greatest, bits + 1) < 0x1p15)
        bits++;
    return bits;
}

size_t fixed_taps_bytes(const struct axis_map *map, int64_t output_count) {
    return 2 * (size_t)output_count * (sizeof(int32_t) + (size_t)fixed_width(map) * sizeof(float));
}

static void set_weight(const struct taps parts[2], int64_t place, double weight) {
    int32_t whole = (int32_t)(weight < 0 ? weight - 0.5 : weight + 0.5);
    int32_t high = (whole + (1 << (LOW_PART_BITS - 1))) >> LOW_PART_BITS;
    parts[0].weights[place] = (float)high;
    parts[1].weights[place] = (float)(whole - high * (1 << LOW_PART_BITS));
}

void fixed_taps_build(struct taps parts[2], const struct axis_map *map, int bits,
                      struct interval outputs, void *memory) {
    struct interval all = fixed_inputs(map, outputs);
    struct taps *taps = parts;
    *taps = (struct taps){outputs.end - outputs.begin, fixed_width(map), .fewest = INT32_MAX,
                          .high = (int32_t)(all.end - all.begin), .first = memory};
    taps->count = taps->first + taps->length;
    taps->weights = (float *)(taps->count + taps->length);
    float *low_weights = parts[1].weights = taps->weights + taps->length * taps->stride;
    /* Pillow adds up its way to the nearest pixel, and the sum's rounding settles the ties. */
    double step = axis_map_step(map), nearest = step / 2, one = ldexp(1, bits);
    for (int64_t j = 0; !filter_blends(map->filter) && j < outputs.begin; j++)
        nearest += step;
    for (int64_t j = 0; j < taps->length; j++) {
        struct interval inputs;
        if (filter_blends(map->filter)) {
            struct span_weights span = weigh(map, outputs.begin + j);
            inputs = span.inputs;
            for (int64_t i = inputs.begin; i < inputs.end; i++)
                set_weight(parts, j * taps->stride + i - inputs.begin,
                           raw_weight(&span, i) / span.sum * one);
        } else {
            inputs.begin = max_i64(min_i64((int64_t)nearest, all.end - 1), all.begin);
            inputs.end = inputs.begin + 1;
            set_weight(parts, j, one);
            nearest += step;
        }
        taps->first[j] = (int32_t)(inputs.begin - all.begin);
        taps->count[j] = (int32_t)(inputs.end - inputs.begin);
        taps->fewest = (int32_t)min_i64(taps->fewest, taps->count[j]);
        taps->most = (int32_t)max_i64(taps->most, taps->count[j]);
    }
    parts[1] = *taps;
    parts[1].weights = low_weights;
}
