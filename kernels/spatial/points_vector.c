#include "kernels/simd/quads.h"
#include "kernels/spatial/points.h"
#include "kernels/spatial/rows.h"

enum { L = F32_LANES };

SIMD_INLINE void bend_points(const struct bends *restrict bends, int axes,
                             const struct line_steps *restrict straight,
                             struct line_steps *restrict bent, int count) {
    for (int i = 0; i < count; i += L) {
        vf32 moves[3];
#pragma GCC unroll 3
        for (int axis = 0; axis < axes; axis++) {
            vf32 limit = vf32_splat(bends->limits[axis]);
            moves[axis] =
                vf32_min(vf32_max(vf32_load(bends->displacements[axis] + i), -limit), limit);
        }
#pragma GCC unroll 3
        for (int place = 0; place < 3; place++) {
            vf32 shift = {0};
#pragma GCC unroll 3
            for (int axis = 0; axis < axes; axis++)
                shift = vf32_fma(moves[axis], vf32_splat(bends->factors[place][axis]), shift);
            /* The rest has the shift's sign, so a negative one borrows from the whole part. */
            vi32 whole = __builtin_convertvector(shift, vi32);
            vf32 share = shift - __builtin_convertvector(whole, vf32);
            vi32 rest = __builtin_convertvector(share * 0x1p31F, vi32);
            vu32 before = (vu32)vi32_load(straight[place].fractions + i);
            vu32 fraction = before + ((vu32)rest << 1);
            vi32_store(bent[place].fractions + i, (vi32)fraction);
            vi32_store(bent[place].wholes + i,
                       (vi32)((vu32)vi32_load(straight[place].wholes + i) +
                              (vu32)(whole + (rest >> 31) - (fraction < before))));
        }
    }
}

static void bend(const struct bends *bends, const struct line_steps straight[3],
                 struct line_steps bent[3], int count) {
    if (bends->axes == 3)
        bend_points(bends, 3, straight, bent, count);
    else if (bends->axes == 2)
        bend_points(bends, 2, straight, bent, count);
    else
        bend_points(bends, 1, straight, bent, count);
}

/* Where a vector of points falls along one axis: `low` weighs the element at `index`, and `high`
 * the next. */
struct neighbours {
    vi32 index;
    vf32 low, high;
};

SIMD_INLINE struct neighbours neighbours_at(const struct line *line, int i, bool is_linear) {
    vu32 start = (vu32)vi32_splat((int32_t)line->start);
    vu32 fraction = start + (vu32)vi32_load(line->steps->fractions + i);
    vu32 whole = (vu32)vi32_load(line->steps->wholes + i) + (uint32_t)(line->start >> 32);
    vi32 index = (vi32)(whole - (vu32)(fraction < start));
    if (!is_linear)
        return (struct neighbours){index, vf32_splat(1)};
    vf32 high = __builtin_convertvector((vi32)(fraction >> (32 - WEIGHT_BITS)), vf32) *
                (1.0F / (1 << WEIGHT_BITS));
    return (struct neighbours){index, 1 - high, high};
}

/* Where `mask` is set, takes the mirror image about half of `sum`. */
SIMD_INLINE struct neighbours mirror(struct neighbours at, vi32 mask, uint32_t sum,
                                     bool is_linear) {
    vi32 index = (vi32)(sum - is_linear - (vu32)at.index);
    if (!is_linear)
        return (struct neighbours){vi32_select(mask, index, at.index), at.low};
    return (struct neighbours){vi32_select(mask, index, at.index),
                               vf32_select(mask, at.high, at.low),
                               vf32_select(mask, at.low, at.high)};
}

/* The mirrors stand half an element beyond the end elements if `doubles_ends`, or else on them. */
SIMD_INLINE struct neighbours fold(struct neighbours at, int32_t length, bool doubles_ends,
                                   bool is_linear) {
    /* A linear point between elements -1 and 0 may be its own image, so it counts from there. */
    uint32_t before = doubles_ends && is_linear, copy_length = (uint32_t)length - !doubles_ends;
    at = mirror(at, at.index < -(int32_t)before, -(uint32_t)doubles_ends, is_linear);
    vu32 period = (vu32){0} + 2 * copy_length, counted = (vu32)at.index + before;
    if (vec_any(counted >= period))
        at.index = (vi32)(counted % period - before);
    return mirror(at, at.index >= (int32_t)copy_length, 2 * copy_length - doubles_ends, is_linear);
}

SIMD_INLINE vf32 where(vi32 mask, vf32 value) {
    return (vf32)((vi32)value & mask);
}

/* For points of which some reach beyond the ends. */
SIMD_INLINE struct neighbours apply_edge(struct neighbours at, int32_t length, corelane_edge edge,
                                         bool is_linear) {
    vi32 zero = {0}, last = vi32_splat((int32_t)max_i64(length - 1 - is_linear, 0));
    if (edge >= CORELANE_EDGE_SYMMETRIC && length > 1)
        at = fold(at, length, edge == CORELANE_EDGE_SYMMETRIC, is_linear);
    if (edge != CORELANE_EDGE_CONSTANT) {
        vi32 is_before = at.index < 0, is_beyond = at.index >= length - 1;
        at.index = vi32_select(is_beyond, vi32_splat(length - 1), at.index) & ~is_before;
        at.low = vf32_select(is_before | is_beyond, vf32_splat(1), at.low);
        at.high = where(~(is_before | is_beyond), at.high);
    }
    vi32 index = vi32_select(at.index < last, at.index, last) & (at.index >= zero);
    vi32 moved = at.index - index;
    vf32 high = where(moved == 0, at.high) + where(moved == 1, at.low);
    return (struct neighbours){index, where(moved == 0, at.low) + where(moved == -1, at.high),
                               length > 1 ? high : (vf32){0}};
}

/* Whether point i needs no edge rule. Then neither do those between it and another such point. */
SIMD_INLINE bool is_inside(const struct line *line, int i, bool is_linear) {
    int64_t position = line->start + line_steps_get(line->steps, i);
    return position == 0 || (uint64_t)(position >> 32) < (uint64_t)(line->length - is_linear);
}

SIMD_INLINE void locate_points(const struct run *restrict run, bool is_linear, bool may_leave,
                               struct points *restrict points) {
    uint32_t base = 0;
    points->are_inside = true;
    for (int i = 0; i < run->count; i += L) {
        vu32 offsets = {0};
        vf32 presence = vf32_splat(1);
#pragma GCC unroll 3
        for (int axis = 0; axis < 3; axis++) {
            const struct line *line = &run->lines[axis];
            struct neighbours place = neighbours_at(line, i, is_linear);
            if (may_leave && vec_any((vu32)place.index >= (uint32_t)(line->length - is_linear))) {
                place = apply_edge(place, line->length, run->edge, is_linear);
                points->are_inside = false;
            }
            offsets += (vu32)place.index * line->stride;
            presence *= place.low;
            if (i == 0)
                points->first[axis] = place.index[0];
            if (is_linear) {
                vf32_store(points->low[axis] + i, place.low);
                vf32_store(points->high[axis] + i, place.high);
            }
        }
        base = i == 0 ? offsets[0] : base;
        vi32_store(points->offsets + i,
                   (vi32)(offsets - base) & (vi32_lane_numbers() < run->count - i));
        if (!is_linear)
            vf32_store(points->low[0] + i, presence);
    }
}

static void locate(const struct run *run, struct points *points) {
    bool may_leave = run->is_bent;
    for (int axis = 0; axis < 3; axis++)
        may_leave |= !is_inside(&run->lines[axis], 0, run->is_linear) ||
                     !is_inside(&run->lines[axis], run->count - 1, run->is_linear);
    if (run->is_linear && may_leave)
        locate_points(run, true, true, points);
    else if (run->is_linear)
        locate_points(run, true, false, points);
    else if (may_leave)
        locate_points(run, false, true, points);
    else
        locate_points(run, false, false, points);
}

SIMD_INLINE vf32 weigh(const struct points *points, int axis, int64_t i, vf32 low, vf32 high) {
    vf32 low_weight = vf32_load(points->low[axis] + i);
    vf32 high_weight = vf32_load(points->high[axis] + i);
    return vf32_fma((vf32)((vi32)high & (high_weight != 0)), high_weight,
                    (vf32)((vi32)low & (low_weight != 0)) * low_weight);
}

SIMD_INLINE vf32 weigh_plane(const struct points *points, const struct corners *corners, int plane,
                             int64_t i) {
    vf32 rows[2];
    for (int row = 0; row < 2; row++) {
        const float *pairs = corners->pairs[2 * plane + row] + 2 * i;
        vf32 a = vf32_load(pairs), b = vf32_load(pairs + L);
        rows[row] = weigh(points, 2, i, vf32_evens(a, b), vf32_odds(a, b));
    }
    return weigh(points, 1, i, rows[0], rows[1]);
}

static void combine(const struct points *points, const struct corners *corners, int planes,
                    float *out, int count) {
    for (int64_t i = 0; i < count; i += L) {
        vf32 second = planes == 2 ? weigh_plane(points, corners, 1, i) : (vf32){0};
        vf32_store(out + i, weigh(points, 0, i, weigh_plane(points, corners, 0, i), second));
    }
}

SIMD_INLINE double pair_at(const char *from) {
    double pair;
    memcpy(&pair, from, sizeof pair);
    return pair;
}

/* Hides where a pointer came from. Else the compiler adds the strides to each point's address, and
 * runs out of registers. */
SIMD_INLINE const char *opaque(const char *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}

/* Each quad gets the four corners of one point in one plane. Loading two adjacent elements at once
 * beats a gather instruction. */
SIMD_INLINE vf32 load_corners(const char *row, const char *next_row, const int32_t *offsets) {
#define CORNERS(q) pair_at(row + offsets[q]), pair_at(next_row + offsets[q])
    return (vf32)(vf64){EACH_QUAD(CORNERS)};
}

SIMD_INLINE vf32 weigh_quads(const struct points *points, int64_t i, vf32 corners[4]) {
    vf32_transpose_quads(corners);
    return weigh(points, 1, i, weigh(points, 2, i, corners[0], corners[1]),
                 weigh(points, 2, i, corners[2], corners[3]));
}

SIMD_INLINE void sample_points(const struct points *points, struct input_rows in, int planes,
                               char *out, int count) {
    const char *ahead = opaque(in.first + in.ahead_bytes), *rows[4];
    for (int row = 0; row < 2 * planes; row++)
        rows[row] = opaque(in.first + row / 2 * in.plane_stride + row % 2 * in.row_stride);
    for (int64_t i = 0; i < count; i += L, out += VEC_BYTES) {
        vf32 near[4], far[4];
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++) {
            const int32_t *offsets =
                (const int32_t *)opaque((const char *)(points->offsets + i + k));
            for (int lane = 0; lane < L; lane += 4)
                __builtin_prefetch(ahead + offsets[lane]);
            near[k] = load_corners(rows[0], rows[1], offsets);
            if (planes == 2)
                far[k] = load_corners(rows[2], rows[3], offsets);
        }
        vf32 value = weigh(points, 0, i, weigh_quads(points, i, near),
                           planes == 2 ? weigh_quads(points, i, far) : (vf32){0});
        vf32_store_first(out, value, min_i64(count - i, L));
    }
}

static void sample(const struct points *points, const struct input_rows *in, int planes, void *out,
                   int count) {
    if (planes == 2)
        sample_points(points, *in, 2, out, count);
    else
        sample_points(points, *in, 1, out, count);
}

/* A lane for each of one point's coefficients along one axis. */
typedef float tap_floats __attribute__((vector_size(INTERPOLANT_LANES * sizeof(float))));
typedef int32_t tap_mask __attribute__((vector_size(sizeof(tap_floats))));

SIMD_INLINE tap_floats taps_at(const void *from) {
    tap_floats values;
    memcpy(&values, from, sizeof values);
    return values;
}

SIMD_INLINE tap_floats tap_weights(const struct interpolant *interpolant, int taps,
                                   float fraction) {
    tap_floats weights = taps_at(interpolant->terms[taps - 1]);
    for (int power = taps - 2; power >= 0; power--)
        weights = weights * fraction + taps_at(interpolant->terms[power]);
    return weights;
}

SIMD_INLINE void sample_taps(const struct points *points, struct input_rows in,
                             const struct interpolant *interpolant, int taps, int axes, char *out,
                             int count) {
    const tap_floats only_first = {1};
    int planes = axes > 2 ? taps : 1, rows = axes > 1 ? taps : 1;
    for (int i = 0; i < count; i++) {
        tap_floats along_z =
            axes > 2 ? tap_weights(interpolant, taps, points->high[0][i]) : only_first;
        tap_floats along_y =
            axes > 1 ? tap_weights(interpolant, taps, points->high[1][i]) : only_first;
        tap_floats sums = {0};
        for (int z = 0; z < planes; z++) {
            const char *first = in.first + points->offsets[i] + z * in.plane_stride;
            tap_floats plane = {0};
            for (int y = 0; y < rows; y++)
                plane += taps_at(first + y * in.row_stride) * along_y[y];
            sums += plane * along_z[z];
        }
        sums *= tap_weights(interpolant, taps, points->high[2][i]);
        sums = (tap_floats)((tap_mask)sums & ((tap_mask){0, 1, 2, 3, 4, 5, 6, 7} < taps));
        float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]) + (taps > 4 ? sums[4] + sums[5] : 0);
        memcpy(out + i * sizeof sum, &sum, sizeof sum);
    }
}

static void sample_interpolant(const struct points *points, const struct input_rows *in,
                               const struct interpolant *interpolant, int axes, void *out,
                               int count) {
    if (interpolant->taps == 4 && axes == 3)
        sample_taps(points, *in, interpolant, 4, 3, out, count);
    else if (interpolant->taps == 4 && axes == 2)
        sample_taps(points, *in, interpolant, 4, 2, out, count);
    else
        sample_taps(points, *in, interpolant, interpolant->taps, axes, out, count);
}

/* The bits of one element for each lane. `high` is 0 unless they have 8 bytes. */
struct element_bits {
    vu32 low, high;
};

/* A vector of `type` whose lane i comes from row + offsets[i]. */
#define GATHER(type, lanes, row, offsets)                                                          \
    ({                                                                                             \
        type gathered __attribute__((vector_size((lanes) * sizeof(type)))) = {0};                  \
        _Pragma("GCC unroll 16") for (int lane = 0; lane < (lanes); lane++) {                      \
            type element;                                                                          \
            memcpy(&element, (row) + (offsets)[lane], sizeof element);                             \
            gathered[lane] = element;                                                              \
        }                                                                                          \
        gathered;                                                                                  \
    })

/* The two neighbours along X of each point in one row. */
SIMD_INLINE void load_pairs(const char *row, const int32_t *offsets, int size,
                            struct element_bits pair[2]) {
    if (size <= 2) {
        vu32 both = size == 1 ? __builtin_convertvector(GATHER(uint16_t, L, row, offsets), vu32)
                              : GATHER(uint32_t, L, row, offsets);
        pair[0] = (struct element_bits){both & ((1U << 8 * size) - 1)};
        pair[1] = (struct element_bits){both >> 8 * size};
        return;
    }
    for (int side = 0; side < size / 4; side++, row += 8) {
        vf32 a = (vf32)GATHER(double, L / 2, row, offsets),
             b = (vf32)GATHER(double, L / 2, row, offsets + L / 2);
        pair[side] = (struct element_bits){(vu32)vf32_evens(a, b), (vu32)vf32_odds(a, b)};
    }
    if (size == 4) {
        pair[1] = (struct element_bits){pair[0].high};
        pair[0].high = (vu32){0};
    }
}

SIMD_INLINE void store_values(char *to, int size, struct element_bits values) {
    if (size == 1) {
        vi32_store_u8(to, (vi32)values.low);
    } else if (size == 2) {
        typedef uint16_t narrow __attribute__((vector_size(2 * L)));
        memcpy(to, (narrow[]){__builtin_convertvector(values.low, narrow)}, sizeof(narrow));
    } else if (size == 4) {
        vi32_store(to, (vi32)values.low);
    } else {
        for (int64_t lane = 0; lane < L; lane++)
            memcpy(to + 8 * lane, (uint32_t[]){values.low[lane], values.high[lane]}, 8);
    }
}

SIMD_INLINE vi32 are_equal(struct element_bits a, struct element_bits b) {
    return ((a.low ^ b.low) | (a.high ^ b.high)) == 0;
}

/* Adding 2^23 rounds to a whole number, which is then the low bits. */
SIMD_INLINE vi32 whole_weight(const float *weights) {
    return (vi32)(vf32_load(weights) * (1 << VOTE_BITS) + 0x1p23F) & 0xffff;
}

SIMD_INLINE struct element_bits count_votes(const struct points *points, int64_t i,
                                            const struct element_bits values[8]) {
    struct element_bits winner = {0};
    vi32 weights[8], most = vi32_splat(1 << 3 * VOTE_BITS);
#pragma GCC unroll 8
    for (int k = 0; k < 8; k++) {
        weights[k] = whole_weight((k & 4 ? points->high : points->low)[0] + i) *
                     whole_weight((k & 2 ? points->high : points->low)[1] + i) *
                     whole_weight((k & 1 ? points->high : points->low)[2] + i);
        most -= weights[k] & ~are_equal(values[k], winner);
    }
    /* The first corner that has a value gets all its weight, and the later ones only less. */
#pragma GCC unroll 8
    for (int k = 0; k < 8; k++) {
        vi32 sum = weights[k];
#pragma GCC unroll 8
        for (int later = k + 1; later < 8; later++)
            sum += weights[later] & are_equal(values[later], values[k]);
        vi32 is_lower = (values[k].high < winner.high) |
                        ((values[k].high == winner.high) & (values[k].low < winner.low));
        vi32 wins = sum - is_lower > most;
        most = vi32_select(wins, sum, most);
        winner.low = (vu32)vi32_select(wins, (vi32)values[k].low, (vi32)winner.low);
        winner.high = (vu32)vi32_select(wins, (vi32)values[k].high, (vi32)winner.high);
    }
    return winner;
}

/* Most points of a label have one value all around them. */
SIMD_INLINE void vote_points(int size, const struct points *points, struct input_rows in, char *out,
                             int count) {
    const char *ahead = opaque(in.first + in.ahead_bytes);
    for (int64_t i = 0; i < count; i += L) {
        struct element_bits values[8];
        vi32 is_clear = vi32_splat(-1);
        for (int lane = 0; lane < L; lane += 2)
            __builtin_prefetch(ahead + points->offsets[i + lane]);
#pragma GCC unroll 4
        for (int64_t row = 0; row < 4; row++) {
            struct element_bits *pair = values + 2 * row;
            load_pairs(opaque(in.first + row / 2 * in.plane_stride + row % 2 * in.row_stride),
                       (const int32_t *)opaque((const char *)(points->offsets + i)), size, pair);
            is_clear &= are_equal(pair[0], values[0]) & are_equal(pair[1], values[0]);
        }
        vf32 inside = vf32_splat(1);
        for (int axis = 0; axis < 3; axis++)
            inside *= vf32_load(points->low[axis] + i) + vf32_load(points->high[axis] + i);
        is_clear &= (inside > 0.75F) | are_equal(values[0], (struct element_bits){0});
        store_values(out + i * size, size,
                     vec_any(~is_clear) ? count_votes(points, i, values) : values[0]);
    }
}

static void vote(const struct points *points, const struct input_rows *in, int size, void *out,
                 int count) {
    FOR_SIZE(size, vote_points, points, *in, out, count);
}

const struct point_kernels SIMD_NAME(point_kernels) = {
    bend, locate, combine, sample, sample_interpolant, vote};
