/* A run of output points is located along each axis, its neighbours are fetched in the input's own
 * type, and they are then converted and weighed. Only the fetch is not vector code, since loading
 * two adjacent elements at once beats a gather instruction. */
#include "kernels/spatial/warp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/spatial/points.h"

/* Output rows that are swept through all planes together, so that slanted reads share lines. */
#define BAND_ROWS 32
#define ROWS_AHEAD 3

struct warp_state {
    struct outlet_plan outlet;
    /* By the input's own Z, Y and X: position = map * (z, y, x, 1) of the output. */
    struct matrix map;
    struct run run; /* the longest, without its starts */
    int64_t strides[SPATIAL_MAX_AXES], offset_bytes;
    int64_t ahead_bytes; /* from a point's first corner to what a later row will read afresh */
};
_Static_assert(sizeof(struct warp_state) <= CORELANE_STATE_BYTES, "the state must fit");

struct workspace {
    struct corners corners;
    uint64_t fetched[4][2 * POINTS_MAX];
    float values[POINTS_MAX];
    struct points points;
};

static size_t thread_bytes(const struct warp_state *state) {
    return outlet_bytes(&state->outlet) + round_up(sizeof(struct workspace), LINE_BYTES);
}

/* Makes input axis `axis` the one at `place`, running towards higher addresses. */
static void place_input_axis(struct warp_state *state, const corelane_view *in,
                             const struct warp *warp, int axis, int place) {
    int64_t n = in->shape[axis + 1], stride = n > 1 ? in->strides[axis + 1] : 0;
    /* Nearest settles a tie upwards, so turning its axis round would change the result. */
    bool is_turned = stride < 0 && filter_blends(warp->filter);
    double sign = is_turned ? -1 : 1, *row = state->map.at[place];
    for (int column = Z; column <= X; column++)
        if (state->outlet.axes[column] >= 0)
            row[column] = sign * warp->map.at[axis][state->outlet.axes[column]];
    row[3] = sign * warp->map.at[axis][3] + (is_turned ? (double)(n - 1) : 0);
    state->strides[place] = is_turned ? -stride : stride;
    state->offset_bytes += is_turned ? (n - 1) * stride : 0;
    state->ahead_bytes +=
        (int64_t)fmin(fmax(rint(ROWS_AHEAD * row[Y] + row[Z] / 2 + 0.5), -(double)n), (double)n) *
        state->strides[place];
    state->run.lines[place] =
        (struct line){0, (float)row[X], (int32_t)n, (uint32_t)state->strides[place]};
}

/* A run's points must lie within 2 GiB of its first, since offsets have 32 bits. */
static int longest_run(const struct warp_state *state) {
    for (int count = POINTS_MAX; count > 1; count /= 2) {
        double reach_bytes = 0;
        for (int place = Z; place <= X; place++) {
            const struct line *line = &state->run.lines[place];
            /* The margin covers positions that float32 rounds coarsely. */
            double elements = fmin(2.0 * count * (fabsf(line->step) + 1), line->length);
            reach_bytes += elements * (double)llabs(state->strides[place]);
        }
        if (reach_bytes < INT32_MAX)
            return count;
    }
    return 1;
}

corelane_status warp_plan(corelane_call *call, const struct warp *warp, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    struct warp_state *state = memset(call->state, 0, sizeof *state);
    bool is_linear = filter_blends(warp->filter);
    TRY(outlet_plan(call, &state->outlet, warp->shape, (const int[]){0, 1, 2}, warp->dtype,
                    is_linear, err));
    state->outlet.is_warp = true;
    state->run = (struct run){.edge = warp->edge, .is_linear = is_linear};
    for (int place = Z; place <= X; place++) {
        state->run.lines[place].length = 1;
        if (state->outlet.axes[place] >= 0)
            place_input_axis(state, in, warp, state->outlet.axes[place], place);
    }
    state->run.count = longest_run(state);
    call->scratch_bytes = thread_bytes(state) * (size_t)corelane_threads_count(call->threads);
    call->cost_ns = (is_linear ? 3 : 1.5) * (double)corelane_view_count(call->outputs[0]);
    return CORELANE_OK;
}

/* The element at which a run's first point lies, and how to get from there to the others. */
struct source {
    const char *first;
    const uint32_t *offsets;
    int64_t strides[SPATIAL_MAX_AXES], ahead_bytes;
    int count;
};

static inline __attribute__((always_inline)) void fetch_nearest(size_t size, struct source source,
                                                                char *restrict out) {
    uint32_t base = source.offsets[0];
#pragma GCC unroll 4
    for (int i = 0; i < source.count; i++)
        memcpy(out + i * size, source.first + (int32_t)(source.offsets[i] - base), size);
}

static inline __attribute__((always_inline)) void
fetch_rows(size_t size, int rows, bool is_adjacent, struct source source, char *restrict out) {
    uint32_t base = source.offsets[0];
    size_t row_bytes = 2 * size * POINTS_MAX;
    for (int i = 0; i < source.count; i++) {
        const char *corner = source.first + (int32_t)(source.offsets[i] - base);
        __builtin_prefetch(corner + source.ahead_bytes);
        for (int row = 0; row < rows; row++) {
            const char *from = corner + row / 2 * source.strides[Z] + row % 2 * source.strides[Y];
            char *to = out + row * row_bytes + 2 * size * i;
            memcpy(to, from, is_adjacent ? 2 * size : size);
            if (!is_adjacent)
                memcpy(to + size, from + source.strides[X], size);
        }
    }
}

/* Lays out the corners as `struct corners` does, in the input's type. */
static inline __attribute__((always_inline)) void fetch_pairs(size_t size, int planes,
                                                              struct source source, char *out) {
    if (source.strides[X] != (int64_t)size)
        fetch_rows(size, 2 * planes, false, source, out);
    else if (planes == 2)
        fetch_rows(size, 4, true, source, out);
    else
        fetch_rows(size, 2, true, source, out);
}

/* What the threads of one run share. */
struct warp_job {
    const struct warp_state *state;
    const struct point_kernels *points;
    const struct mix_kernels *mix;
    const corelane_view *in;
    int64_t size; /* of an input element */
};

static void sample_nearest(const struct warp_job *job, const struct source *source,
                           const struct points *points, char *out) {
    FOR_SIZE(job->size, fetch_nearest, *source, out);
    for (int i = 0; job->state->run.edge == EDGE_ZEROS && i < source->count; i++)
        if (points->low[0][i] == 0)
            memset(out + i * job->size, 0, (size_t)job->size);
}

static void sample_linear(const struct warp_job *job, const struct source *source,
                          struct workspace *space, char *out) {
    int planes = job->state->run.lines[Z].length > 1 ? 2 : 1;
    bool is_float = job->in->dtype == CORELANE_FLOAT32;
    char *fetched = (char *)space->fetched, *pairs = (char *)space->corners.pairs;
    FOR_SIZE(job->size, fetch_pairs, planes, *source, is_float ? pairs : fetched);
    struct rows rows = {fetched, pairs, 2 * job->size * POINTS_MAX, sizeof space->corners.pairs[0],
                        (int64_t)2 * planes};
    if (!is_float)
        job->mix->load(job->in->dtype, &rows, job->size, (int64_t)2 * source->count);
    job->points->combine(&space->points, &space->corners, planes, space->values, source->count);
    memcpy(out, space->values, (size_t)source->count * sizeof(float));
}

static void warp_row(const struct warp_job *job, const char *in, int64_t z, int64_t y,
                     struct workspace *space, char *out) {
    const struct warp_state *state = job->state;
    struct run run = state->run;
    for (int64_t x = 0; x < state->outlet.shape[X]; x += run.count) {
        run.count = (int)min_i64(run.count, state->outlet.shape[X] - x);
        for (int place = Z; place <= X; place++) {
            const double *row = state->map.at[place];
            run.lines[place].start =
                (float)(row[Z] * (double)z + row[Y] * (double)y + row[X] * (double)x + row[3]);
        }
        job->points->locate(&run, &space->points);
        struct source source = {in, space->points.offsets, .ahead_bytes = state->ahead_bytes,
                                .count = run.count};
        for (int place = Z; place <= X; place++) {
            source.strides[place] = state->strides[place];
            source.first += space->points.first[place] * state->strides[place];
        }
        if (run.is_linear)
            sample_linear(job, &source, space, out + x * (int64_t)sizeof(float));
        else
            sample_nearest(job, &source, &space->points, out + x * job->size);
    }
}

static void warp_slab(const void *context, const struct slab *slab, struct outlet *outlet,
                      char *scratch) {
    const struct warp_job *job = context;
    const struct outlet_plan *plan = &job->state->outlet;
    const char *in = (const char *)job->in->data + job->state->offset_bytes +
                     slab->channel * job->in->strides[0];
    int64_t row_bytes = plan->shape[X] * (int64_t)corelane_dtype_size(plan->row_dtype);
    struct workspace *space = (struct workspace *)scratch;
    /* Lanes past a run's end are computed too, and leftover subnormals would slow them. */
    memset(&space->corners, 0, sizeof space->corners);
    for (int64_t band = slab->y_begin; band < slab->y_end; band += BAND_ROWS) {
        int64_t end = min_i64(band + BAND_ROWS, slab->y_end);
        for (int64_t z = slab->z_begin; z < slab->z_end; z++) {
            outlet_open(outlet, z, 1, band);
            for (int64_t y = band; y < end; y += plan->chunk_rows) {
                int64_t rows = min_i64(plan->chunk_rows, end - y);
                for (int64_t row = 0; row < rows; row++)
                    warp_row(job, in, z, y + row, space, outlet_place(outlet) + row * row_bytes);
                outlet_put(outlet, rows);
            }
        }
    }
}

corelane_status warp_run(corelane_call *call, corelane_error *err) {
    (void)err;
    const corelane_view *in = call->inputs[0];
    struct warp_job job = {call->state, point_kernels_for(isa_current()),
                           mix_kernels_for(isa_current()), in,
                           (int64_t)corelane_dtype_size(in->dtype)};
    outlet_run(call, warp_slab, &job, call->scratch, thread_bytes(call->state));
    return CORELANE_OK;
}
