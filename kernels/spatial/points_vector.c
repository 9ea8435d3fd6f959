#include "kernels/simd/quads.h"
#include "kernels/spatial/points.h"

enum { L = F32_LANES };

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

/* Where `mask` is set, takes the mirror image about the point that lies half before `end`. */
SIMD_INLINE struct neighbours mirror(struct neighbours at, vi32 mask, uint32_t end,
                                     bool is_linear) {
    vi32 index = (vi32)(2 * end - 1 - is_linear - (vu32)at.index);
    if (!is_linear)
        return (struct neighbours){vi32_select(mask, index, at.index), at.low};
    return (struct neighbours){vi32_select(mask, index, at.index),
                               vf32_select(mask, at.high, at.low),
                               vf32_select(mask, at.low, at.high)};
}

SIMD_INLINE struct neighbours fold(struct neighbours at, int32_t length, bool is_linear) {
    at = mirror(at, at.index < -(int32_t)is_linear, 0, is_linear);
    /* A linear point between elements -1 and 0 is its own mirror image, so it counts from there. */
    vu32 period = (vu32){0} + 2 * (uint32_t)length, counted = (vu32)at.index + (uint32_t)is_linear;
    if (vec_any(counted >= period))
        at.index = (vi32)(counted % period - (uint32_t)is_linear);
    return mirror(at, at.index >= length, (uint32_t)length, is_linear);
}

SIMD_INLINE vf32 where(vi32 mask, vf32 value) {
    return (vf32)((vi32)value & mask);
}

/* For points of which some reach beyond the ends. */
SIMD_INLINE struct neighbours apply_edge(struct neighbours at, int32_t length, corelane_edge edge,
                                         bool is_linear) {
    vi32 zero = {0}, last = vi32_splat((int32_t)max_i64(length - 1 - is_linear, 0));
    if (edge == CORELANE_EDGE_SYMMETRIC)
        at = fold(at, length, is_linear);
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
    int64_t step = line->steps->wholes[i] * ((int64_t)1 << 32) + line->steps->fractions[i];
    int64_t position = line->start + step;
    return position == 0 || (uint64_t)(position >> 32) < (uint64_t)(line->length - is_linear);
}

SIMD_INLINE void locate_points(const struct run *restrict run, bool is_linear, bool may_leave,
                               struct points *restrict points) {
    uint32_t base = 0;
    for (int i = 0; i < run->count; i += L) {
        vu32 offsets = {0};
        vf32 presence = vf32_splat(1);
#pragma GCC unroll 3
        for (int axis = 0; axis < 3; axis++) {
            const struct line *line = &run->lines[axis];
            struct neighbours place = neighbours_at(line, i, is_linear);
            if (may_leave && vec_any((vu32)place.index >= (uint32_t)(line->length - is_linear)))
                place = apply_edge(place, line->length, run->edge, is_linear);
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
    bool may_leave = false;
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

SIMD_INLINE void sample_points(const struct points *points, struct float_rows in, int planes,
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

static void sample(const struct points *points, const struct float_rows *in, int planes, void *out,
                   int count) {
    if (planes == 2)
        sample_points(points, *in, 2, out, count);
    else
        sample_points(points, *in, 1, out, count);
}

const struct point_kernels SIMD_NAME(point_kernels) = {locate, combine, sample};
