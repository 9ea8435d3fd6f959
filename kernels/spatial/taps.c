#include "kernels/spatial/taps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A position this close to a whole or half index is taken to be on it, so that rounding noise does
 * not choose a neighbour. Halves round up. */
#define POSITION_NOISE 1e-9

/* The inputs of one output. The functions that find them also write their weights, unless the place
 * for those is NULL. */
struct tap_span {
    int64_t first, count;
};

/* One instruction each, where fmax and fmin are calls. */
static double at_least(double x, double low) {
    return x > low ? x : low;
}

static double clamp(double x, double low, double high) {
    return x < high ? at_least(x, low) : high;
}

struct axis_map axis_map_identity(int64_t length) {
    return (struct axis_map){.in_length = length, .out_length = length, .scaled_length = length};
}

double axis_map_step(const struct axis_map *map) {
    return map->scaled_length ? (double)map->in_length / map->scaled_length : fabs(map->step);
}

int64_t axis_map_blur_radius(const struct axis_map *map) {
    if (!(map->sigma > 0))
        return 0;
    return map->blur_radius ? map->blur_radius
                            : (int64_t)(fmax((float)map->sigma * 4.0, 0.5) + 0.5);
}

static double filter_radius(const struct axis_map *map) {
    return (map->filter == CORELANE_FILTER_CUBIC ? 2 : 1) * at_least(axis_map_step(map), 1);
}

static bool follows_interpolant(const struct axis_map *map) {
    return !map->scaled_length && filter_is_interpolant(map->filter);
}

static int64_t unblurred_width(const struct axis_map *map) {
    int64_t n = map->in_length, m = map->scaled_length;
    if (map->coarse_length) /* float32 positions may round apart by one more, and by a share of n */
        return n / map->coarse_length + 3 + (n >> 21);
    if (!filter_blends(map->filter) || n == m)
        return 1;
    if (follows_interpolant(map))
        return interpolant_taps(map->filter) + 2 * interpolant_radius(map->filter);
    if (map->filter == CORELANE_FILTER_AREA)
        return n % m == 0 ? n / m : n / m + 2;
    if (map->antialias)
        return (int64_t)(2 * filter_radius(map)) + 2;
    return map->filter == CORELANE_FILTER_CUBIC ? 4 : 2;
}

int32_t axis_map_width(const struct axis_map *map) {
    return (int32_t)min_i64(unblurred_width(map) + 2 * axis_map_blur_radius(map), map->in_length);
}

static int64_t clamp_index(int64_t index, int64_t length) {
    return max_i64(0, min_i64(index, length - 1));
}

/* The index in [0, length) that stands for `index`, or -1 for a zero. */
static int64_t fold_index(int64_t index, int64_t length, corelane_edge edge) {
    if (index >= 0 && index < length)
        return index;
    if (edge == CORELANE_EDGE_CONSTANT)
        return -1;
    if (edge == CORELANE_EDGE_REPLICATE || length == 1)
        return clamp_index(index, length);
    int64_t period =
        edge == CORELANE_EDGE_WRAP ? length : 2 * length - (edge == CORELANE_EDGE_REFLECT ? 2 : 0);
    index = (index % period + period) % period;
    return index < length ? index : period - index - (edge == CORELANE_EDGE_SYMMETRIC);
}

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

struct interval fold_interval(struct interval indices, int64_t length, corelane_edge edge) {
    int64_t low = indices.begin, high = indices.end - 1;
    if (edge <= CORELANE_EDGE_REPLICATE || length == 1 || (low >= 0 && high < length))
        return (struct interval){clamp_index(low, length), clamp_index(high, length) + 1};
    /* The indices are copies of the axis laid end to end, of which every second may be mirrored. */
    int64_t copy_length = length - (edge == CORELANE_EDGE_REFLECT);
    int64_t last_copy = floor_divide(high, copy_length);
    int64_t turns = last_copy - floor_divide(low, copy_length);
    if (turns > (edge != CORELANE_EDGE_WRAP))
        return (struct interval){0, length};
    int64_t a = fold_index(low, length, edge), b = fold_index(high, length, edge);
    return (struct interval){turns && last_copy % 2 == 0 ? 0 : min_i64(a, b),
                             turns && last_copy % 2 != 0 ? length : max_i64(a, b) + 1};
}

static struct tap_span single(int64_t index, float *weights) {
    if (weights)
        weights[0] = 1;
    return (struct tap_span){index, 1};
}

/* Keys' kernel, with slope `a` at 1. */
static double cubic(double x, double a) {
    x = fabs(x);
    if (x < 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/* PyTorch works out positions in float32, and its roundings decide which element is nearest. */
static float scaled_position(const struct axis_map *map, int64_t k) {
    int64_t n = map->in_length, m = map->scaled_length;
    if (map->align_corners)
        return m > 1 ? (float)(n - 1) / (float)(m - 1) * (float)k : 0;
    return fmaf((float)n / (float)m, (float)k + 0.5F, -0.5F);
}

static struct tap_span linear_span(float x, int64_t n, float *weights) {
    x = (float)at_least(x, 0);
    int64_t first = clamp_index((int64_t)x, n);
    if (first == n - 1)
        return single(first, weights);
    if (weights) {
        weights[1] = x - (float)first;
        weights[0] = 1 - weights[1];
    }
    return (struct tap_span){first, 2};
}

static struct tap_span cubic_span(float x, int64_t n, float *weights) {
    int64_t whole = (int64_t)floorf(x), first = clamp_index(whole - 1, n);
    struct tap_span span = {first, clamp_index(whole + 2, n) - first + 1};
    if (!weights)
        return span;
    memset(weights, 0, (size_t)span.count * sizeof *weights);
    for (int64_t i = whole - 1; i <= whole + 2; i++)
        weights[clamp_index(i, n) - first] += (float)cubic((double)i - x, -0.75);
    return span;
}

static struct tap_span area_span(int64_t k, int64_t n, int64_t m, float *weights) {
    int64_t first = k * n / m, count = ((k + 1) * n + m - 1) / m - first;
    for (int64_t t = 0; weights && t < count; t++)
        weights[t] = 1 / (float)count;
    return (struct tap_span){first, count};
}

/* As in Pillow and PyTorch, the filter is cut at the ends and its cubic has a gentler slope. */
static struct tap_span antialiased_span(const struct axis_map *map, int64_t k, float *weights) {
    double step = axis_map_step(map), centre = step * ((double)k + 0.5);
    double radius = filter_radius(map), shrink = 1 / at_least(step, 1), sum = 0;
    int64_t first = max_i64((int64_t)(centre - radius + 0.5), 0);
    int64_t count = min_i64((int64_t)(centre + radius + 0.5), map->in_length) - first;
    if (!weights)
        return (struct tap_span){first, count};
    for (int64_t t = 0; t < count; t++) {
        double x = ((double)(first + t) + 0.5 - centre) * shrink;
        weights[t] = (float)(map->filter == CORELANE_FILTER_CUBIC ? cubic(x, -0.5) : 1 - fabs(x));
        sum += weights[t];
    }
    double scale = 1 / sum;
    for (int64_t t = 0; t < count; t++)
        weights[t] = (float)(weights[t] * scale);
    return (struct tap_span){first, count};
}

static struct tap_span scaled_span(const struct axis_map *map, int64_t k, float *weights);

/* The two coarse elements are elements of the input, and those between them get no weight. */
static struct tap_span coarse_span(const struct axis_map *map, int64_t k, float *weights) {
    const struct axis_map shrink = {map->in_length, .filter = CORELANE_FILTER_NEAREST_EXACT,
                                    .scaled_length = map->coarse_length};
    const struct axis_map enlarge = {map->coarse_length, .filter = CORELANE_FILTER_LINEAR,
                                     .scaled_length = map->scaled_length};
    float pair[2] = {0};
    struct tap_span coarse = scaled_span(&enlarge, k, pair);
    int64_t first = scaled_span(&shrink, coarse.first, NULL).first;
    int64_t count = scaled_span(&shrink, coarse.first + coarse.count - 1, NULL).first - first + 1;
    if (weights) {
        memset(weights, 0, (size_t)count * sizeof *weights);
        weights[0] = pair[0];
        weights[count - 1] += pair[1];
    }
    return (struct tap_span){first, count};
}

/* For element k of the stretched input, or -1 for padding. */
static struct tap_span scaled_span(const struct axis_map *map, int64_t k, float *weights) {
    int64_t n = map->in_length, m = map->scaled_length;
    if (k < 0)
        return (struct tap_span){0, 0};
    if (map->coarse_length)
        return coarse_span(map, k, weights);
    if (n == m)
        return single(k, weights);
    if (map->filter == CORELANE_FILTER_NEAREST && !map->align_corners)
        return single(clamp_index((int64_t)((float)k * ((float)n / (float)m)), n), weights);
    if (map->filter == CORELANE_FILTER_AREA)
        return area_span(k, n, m, weights);
    float x = scaled_position(map, k);
    if (!filter_blends(map->filter))
        return single(clamp_index((int64_t)(x + 0.5F), n), weights);
    if (map->antialias)
        return antialiased_span(map, k, weights);
    return map->filter == CORELANE_FILTER_CUBIC ? cubic_span(x, n, weights)
                                                : linear_span(x, n, weights);
}

static double position_of(const struct axis_map *map, int64_t j) {
    return map->offset + (double)j * map->step + POSITION_NOISE;
}

static struct tap_span positioned_span(const struct axis_map *map, int64_t j, float *weights) {
    double x = position_of(map, j), n = (double)map->in_length;
    if (map->edge == CORELANE_EDGE_SYMMETRIC)
        x = fabs(remainder(x + 0.5, 2 * n)) - 0.5;
    if (map->edge == CORELANE_EDGE_REFLECT && n > 1)
        x = fabs(remainder(x, 2 * n - 2));
    x = map->edge == CORELANE_EDGE_CONSTANT ? clamp(x, -1, n) : clamp(x, 0, n - 1);
    if (!filter_blends(map->filter))
        x = floor(x + 0.5);
    int64_t first = (int64_t)floor(x);
    double fraction = x - (double)first;
    struct tap_span span = {max_i64(first, 0), 0};
    if (first >= 0 && first < map->in_length)
        weights[span.count++] = (float)(1 - fraction);
    if (first + 1 < map->in_length && fraction > 2 * POSITION_NOISE)
        weights[span.count++] = (float)fraction;
    return span;
}

/* What all the outputs of one table share. */
struct interpolant_table {
    struct interpolant interpolant;
    int radius;
    double half[INTERPOLANT_MAX_RADIUS + 1];
};

/* The indices that output j weighs, before the edge rule brings them inside. */
static struct interval interpolant_indices(const struct axis_map *map, int64_t j) {
    int64_t taps = map->gives_coefficients ? 1 : interpolant_taps(map->filter);
    double lead = map->gives_coefficients ? 0 : (double)(taps - 2) / 2;
    int64_t first = (int64_t)floor(clamp(position_of(map, j), -0x1p60, 0x1p60) - lead);
    int64_t radius = interpolant_radius(map->filter);
    return (struct interval){first - radius, first + taps + radius};
}

/* The interpolant's weights, spread over the elements that make each of its coefficients. */
static struct tap_span interpolant_span(const struct axis_map *map,
                                        const struct interpolant_table *table, int64_t j,
                                        float *weights) {
    double own[INTERPOLANT_MAX_TAPS] = {1};
    int taps = map->gives_coefficients ? 1 : table->interpolant.taps;
    if (!map->gives_coefficients)
        interpolant_weights(&table->interpolant, position_of(map, j), own);
    struct interval indices = interpolant_indices(map, j);
    struct interval inputs = fold_interval(indices, map->in_length, map->edge);
    if (map->edge == CORELANE_EDGE_CONSTANT && (indices.end <= 0 || indices.begin >= inputs.end))
        return (struct tap_span){0, 0};
    memset(weights, 0, (size_t)(inputs.end - inputs.begin) * sizeof *weights);
    for (int64_t i = indices.begin; i < indices.end; i++) {
        double sum = 0;
        for (int k = 0; k < taps; k++) {
            int64_t distance = llabs(indices.begin + table->radius + k - i);
            sum += distance <= table->radius ? own[k] * table->half[distance] : 0;
        }
        int64_t index = fold_index(i, map->in_length, map->edge);
        if (index >= 0)
            weights[index - inputs.begin] += (float)sum;
    }
    return (struct tap_span){inputs.begin, inputs.end - inputs.begin};
}

static struct tap_span span_of(const struct axis_map *map, const struct interpolant_table *table,
                               int64_t j, float *weights) {
    if (map->scaled_length)
        return scaled_span(map, fold_index(j + map->shift, map->scaled_length, map->edge), weights);
    double x = position_of(map, j);
    if (map->is_cut && (x < -CUT_TOLERANCE || x > (double)(map->in_length - 1) + CUT_TOLERANCE))
        return (struct tap_span){0, 0};
    return follows_interpolant(map) ? interpolant_span(map, table, j, weights)
                                    : positioned_span(map, j, weights);
}

/* exp(-t) times the modified Bessel function of t, for each order up to `radius`. The recurrence
 * is stable downwards, and the values over all orders sum to 1. */
static void fill_scalespace(double t, int64_t radius, double *half) {
    double ratio = 0, tail = 0;
    for (int64_t order = 3 * radius + 16; order > 0; order--) {
        ratio = t / (2 * (double)order + t * ratio);
        tail = ratio * (1 + tail);
        if (order <= radius)
            half[order] = ratio;
    }
    half[0] = 1 / (1 + 2 * tail);
    for (int64_t order = 1; order <= radius; order++)
        half[order] *= half[order - 1];
}

/* The weights at distances 0 to the radius. MONAI's are not scaled to sum to 1. */
static void fill_gaussian(const struct axis_map *map, double *half) {
    double sigma = map->sigma, scale = M_SQRT1_2 / sigma, sum = 0;
    int64_t radius = axis_map_blur_radius(map);
    if (map->approx == APPROX_SCALESPACE) {
        fill_scalespace(sigma * sigma, radius, half);
        return;
    }
    for (int64_t i = 0; i <= radius; i++) {
        double x = (double)i;
        half[i] = map->approx == APPROX_ERF
                      ? (erf(scale * (x + 0.5)) - erf(scale * (x - 0.5))) / 2
                      : exp(-x * x * scale * scale) / (sqrt(2 * M_PI) * sigma);
        sum += i ? 2 * half[i] : half[i];
    }
    for (int64_t i = 0; map->approx == APPROX_NORMALIZED && i <= radius; i++)
        half[i] /= sum;
}

static struct tap_span blur_span(const struct axis_map *map, struct tap_span sharp,
                                 const float *from, const double *half, float *weights) {
    int64_t radius = axis_map_blur_radius(map), end = sharp.first + sharp.count;
    int64_t first = max_i64(sharp.first - radius, 0), last = min_i64(end + radius, map->in_length);
    for (int64_t i = first; i < last; i++) {
        double sum = 0;
        for (int64_t k = max_i64(i - radius, sharp.first); k < min_i64(i + radius + 1, end); k++)
            sum += from[k - sharp.first] * half[k > i ? k - i : i - k];
        weights[i - first] = (float)sum;
    }
    for (int64_t k = sharp.first; map->blur_edge == CORELANE_EDGE_REFLECT && k < end; k++)
        for (int64_t i = k - radius; i <= k + radius; i++)
            if (i < 0 || i >= map->in_length)
                weights[fold_index(i, map->in_length, map->blur_edge) - first] +=
                    (float)(from[k - sharp.first] * half[llabs(i - k)]);
    return (struct tap_span){first, last - first};
}

static struct interval scaled_reach(const struct axis_map *map, struct interval outputs) {
    struct interval shifted = {outputs.begin + map->shift, outputs.end + map->shift};
    struct interval stretched = fold_interval(shifted, map->scaled_length, map->edge);
    struct tap_span last = scaled_span(map, stretched.end - 1, NULL);
    return (struct interval){scaled_span(map, stretched.begin, NULL).first,
                             last.first + last.count};
}

static struct interval positioned_reach(const struct axis_map *map, struct interval outputs,
                                        double drift) {
    double a = position_of(map, outputs.begin), b = position_of(map, outputs.end - 1);
    /* A position near a whole index, or near a half under nearest, may round to either side. */
    double doubt = drift != 0 ? 1e-6 : 0, half = filter_blends(map->filter) ? 0 : 0.5;
    double low = clamp(fmin(a, b) + fmin(drift, 0) - doubt + half, -0x1p60, 0x1p60);
    double high = clamp(fmax(a, b) + fmax(drift, 0) + doubt + half, -0x1p60, 0x1p60);
    bool is_inside = low >= half && high < (double)map->in_length;
    bool reads_next = !is_inside || (half == 0 && high - floor(high) > 2 * POSITION_NOISE);
    struct interval indices = {(int64_t)floor(low) - !is_inside,
                               (int64_t)floor(high) + 1 + reads_next};
    return fold_interval(indices, map->in_length, map->edge);
}

static struct interval interpolant_reach(const struct axis_map *map, struct interval outputs) {
    struct interval a = interpolant_indices(map, outputs.begin),
                    b = interpolant_indices(map, outputs.end - 1);
    struct interval indices = {min_i64(a.begin, b.begin), max_i64(a.end, b.end)};
    return fold_interval(indices, map->in_length, map->edge);
}

struct interval axis_map_reach(const struct axis_map *map, struct interval outputs, double drift) {
    struct interval sharp = map->scaled_length         ? scaled_reach(map, outputs)
                            : follows_interpolant(map) ? interpolant_reach(map, outputs)
                                                       : positioned_reach(map, outputs, drift);
    int64_t radius = axis_map_blur_radius(map);
    return (struct interval){max_i64(sharp.begin - radius, 0),
                             min_i64(sharp.end + radius, map->in_length)};
}

bool axis_map_is_identity(const struct axis_map *map) {
    if (map->sigma > 0 || map->gives_coefficients || map->coarse_length ||
        map->in_length != map->out_length)
        return false;
    return map->scaled_length ? map->scaled_length == map->in_length && map->shift == 0
                              : map->offset == 0 && map->step == 1;
}

bool axis_map_only_picks(const struct axis_map *map) {
    if (axis_map_is_identity(map))
        return true;
    bool has_padding =
        map->edge == CORELANE_EDGE_CONSTANT && (!map->scaled_length || map->shift < 0 ||
                                                map->shift + map->out_length > map->scaled_length);
    return !filter_blends(map->filter) && map->sigma == 0 && !has_padding && !map->is_cut;
}

size_t taps_bytes(const struct axis_map *map, int64_t output_count) {
    size_t length = (size_t)output_count, width = (size_t)axis_map_width(map);
    return (size_t)(axis_map_blur_radius(map) + 1) * sizeof(double) + 2 * length * sizeof(int32_t) +
           (length + 1) * width * sizeof(float);
}

/* Keeps the inputs of adjacent outputs together, and all of them inside those that are used. */
static void place_padding(struct taps *taps, int64_t nearest_input) {
    if (!taps->most) {
        taps->low = (int32_t)nearest_input;
        taps->high = taps->low + 1;
    }
    int32_t first = taps->low;
    for (int64_t j = taps->length - 1; j >= 0; j--)
        first = taps->count[j] ? taps->first[j] : first;
    for (int64_t j = 0; j < taps->length; j++)
        first = taps->first[j] = taps->count[j] ? taps->first[j] : first;
}

void taps_build(struct taps *taps, const struct axis_map *map, struct interval outputs,
                int64_t nearest_input, void *memory) {
    double *half = memory;
    *taps = (struct taps){.length = outputs.end - outputs.begin,
                          .stride = axis_map_width(map),
                          .fewest = INT32_MAX,
                          .low = INT32_MAX,
                          .first = (int32_t *)(half + axis_map_blur_radius(map) + 1)};
    taps->count = taps->first + taps->length;
    taps->weights = (float *)(taps->count + taps->length);
    float *spare = taps->weights + taps->length * taps->stride;
    bool is_blurred = map->sigma > 0;
    if (is_blurred)
        fill_gaussian(map, half);
    struct interpolant_table table;
    if (follows_interpolant(map)) {
        interpolant_init(&table.interpolant, map->filter);
        table.radius = interpolant_radius(map->filter);
        interpolant_sharpening(map->filter, table.half);
    }
    for (int64_t j = 0; j < taps->length; j++) {
        float *weights = taps->weights + j * taps->stride, *sharp = is_blurred ? spare : weights;
        struct tap_span span = span_of(map, &table, outputs.begin + j, sharp);
        if (is_blurred && span.count)
            span = blur_span(map, span, sharp, half, weights);
        CHECK(span.count <= taps->stride);
        taps->first[j] = (int32_t)span.first;
        taps->count[j] = (int32_t)span.count;
        taps->fewest = (int32_t)min_i64(taps->fewest, span.count);
        taps->most = (int32_t)max_i64(taps->most, span.count);
        if (span.count) {
            taps->low = (int32_t)min_i64(taps->low, span.first);
            taps->high = (int32_t)max_i64(taps->high, span.first + span.count);
        }
    }
    if (!taps->fewest)
        place_padding(taps, nearest_input);
}

void taps_rebase(struct taps *taps, bool is_reversed) {
    int32_t previous = 0;
    for (int64_t j = 0; j < taps->length; j++) {
        int32_t count = taps->count[j];
        /* An empty span stays beside its neighbour, which keeps a vector's inputs together. */
        if (count)
            previous =
                is_reversed ? taps->high - taps->first[j] - count : taps->first[j] - taps->low;
        taps->first[j] = previous;
        float *weights = taps->weights + j * taps->stride;
        for (int32_t t = 0; is_reversed && t < count / 2; t++) {
            float kept = weights[t];
            weights[t] = weights[count - 1 - t];
            weights[count - 1 - t] = kept;
        }
    }
    taps->high -= taps->low;
    taps->low = 0;
}
