/* A run of output points is located along each axis, its neighbours are fetched in the input's own
 * type, and they are then converted and weighed. Only the fetch is not vector code, since loading
 * two adjacent elements at once beats a gather instruction. */
#include "kernels/spatial/warp.h"

#include <math.h>
#include <string.h>

#include "kernels/spatial/points.h"

/* Output rows that are swept through all planes together, so that slanted reads share lines. */
#define BAND_ROWS 32
#define ROWS_AHEAD 3

struct warp_state {
    struct outlet_plan outlet;
    /* By the input's own Z, Y and X: position = map * (z, y, x, 1) of the output. */
    struct matrix map;
    struct line lines[SPATIAL_MAX_AXES];
    int64_t strides[SPATIAL_MAX_AXES], offset_bytes;
    int64_t ahead_bytes; /* from a point's first corner to what a later row will read afresh */
};
_Static_assert(sizeof(struct warp_state) <= CORELANE_STATE_BYTES, "the state must fit");

struct workspace {
    struct points axes[SPATIAL_MAX_AXES];
    struct corners corners;
    uint64_t fetched[4][2 * POINTS_MAX];
    float values[POINTS_MAX];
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
    state->lines[place].length = (int32_t)n;
    state->lines[place].step = (float)row[X];
}

corelane_status warp_plan(corelane_call *call, const struct warp *warp, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    struct warp_state *state = memset(call->state, 0, sizeof *state);
    bool is_linear = filter_blends(warp->filter);
    TRY(outlet_plan(call, &state->outlet, warp->shape, (const int[]){0, 1, 2}, warp->dtype,
                    is_linear, err));
    state->outlet.is_warp = true;
    for (int place = Z; place <= X; place++) {
        state->lines[place] = (struct line){0, 0, 1, warp->edge, is_linear};
        if (state->outlet.axes[place] >= 0)
            place_input_axis(state, in, warp, state->outlet.axes[place], place);
    }
    call->scratch_bytes = thread_bytes(state) * (size_t)corelane_threads_count(call->threads);
    call->cost_ns = (is_linear ? 3 : 1.5) * (double)corelane_view_count(call->outputs[0]);
    return CORELANE_OK;
}

static inline const char *address(const char *in, const int64_t *strides, const struct points *axes,
                                  int i) {
    return in + axes[Z].index[i] * strides[Z] + axes[Y].index[i] * strides[Y] +
           axes[X].index[i] * strides[X];
}

static inline void fetch_nearest(size_t size, const char *in, const struct warp_state *state,
                                 const struct points *axes, char *out, int count) {
    const int64_t strides[] = {state->strides[Z], state->strides[Y], state->strides[X]};
    for (int i = 0; i < count; i++)
        memcpy(out + i * size, address(in, strides, axes, i), size);
}

static inline void fetch_rows(size_t size, int rows, bool is_adjacent, const char *in,
                              const struct warp_state *state, const struct points *axes, char *out,
                              size_t row_bytes, int count) {
    const int64_t strides[] = {state->strides[Z], state->strides[Y],
                               is_adjacent ? (int64_t)size : state->strides[X]};
    int64_t ahead_bytes = state->ahead_bytes;
    for (int i = 0; i < count; i++) {
        const char *corner = address(in, strides, axes, i);
        __builtin_prefetch(corner + ahead_bytes);
        for (int row = 0; row < rows; row++) {
            const char *from = corner + row / 2 * strides[Z] + row % 2 * strides[Y];
            char *to = out + row * row_bytes + 2 * size * i;
            memcpy(to, from, is_adjacent ? 2 * size : size);
            if (!is_adjacent)
                memcpy(to + size, from + strides[X], size);
        }
    }
}

static inline __attribute__((always_inline)) void
fetch_pairs(size_t size, int planes, const char *in, const struct warp_state *state,
            const struct points *axes, char *out, size_t row_bytes, int count) {
    if (state->strides[X] != (int64_t)size)
        fetch_rows(size, 2 * planes, false, in, state, axes, out, row_bytes, count);
    else if (planes == 2)
        fetch_rows(size, 4, true, in, state, axes, out, row_bytes, count);
    else
        fetch_rows(size, 2, true, in, state, axes, out, row_bytes, count);
}

static void sample_nearest(const struct warp_state *state, const char *in, corelane_dtype dtype,
                           const struct points *axes, char *out, int count) {
    size_t size = corelane_dtype_size(dtype);
    FOR_SIZE(size, fetch_nearest, in, state, axes, out, count);
    for (int i = 0; state->lines[X].edge == EDGE_ZEROS && i < count; i++)
        if (axes[Z].low[i] * axes[Y].low[i] * axes[X].low[i] == 0)
            memset(out + i * size, 0, size);
}

static void sample_linear(const struct warp_state *state, const char *in, corelane_dtype dtype,
                          struct workspace *space, char *out, int count) {
    size_t size = corelane_dtype_size(dtype);
    int planes = state->lines[Z].length > 1 ? 2 : 1;
    bool is_float = dtype == CORELANE_FLOAT32;
    FOR_SIZE(size, fetch_pairs, planes, in, state, space->axes,
             is_float ? (char *)space->corners.pairs : (char *)space->fetched,
             is_float ? sizeof space->corners.pairs[0] : sizeof space->fetched[0], count);
    for (int row = 0; !is_float && row < 2 * planes; row++)
        mix_kernels_for(isa_current())
            ->load(dtype,
                   &(struct rows){(char *)space->fetched[row], (char *)space->corners.pairs[row], 0,
                                  0, 1},
                   (int64_t)size, 2 * count);
    point_kernels_for(isa_current())
        ->combine(space->axes, &space->corners, planes, space->values, count);
    memcpy(out, space->values, (size_t)count * sizeof(float));
}

static void warp_row(const corelane_call *call, const char *in, int64_t z, int64_t y,
                     struct workspace *space, char *out) {
    const struct warp_state *state = call->state;
    const struct point_kernels *kernels = point_kernels_for(isa_current());
    int64_t size = (int64_t)corelane_dtype_size(state->outlet.row_dtype);
    for (int64_t x = 0; x < state->outlet.shape[X]; x += POINTS_MAX) {
        int count = (int)min_i64(POINTS_MAX, state->outlet.shape[X] - x);
        for (int place = Z; place <= X; place++) {
            const double *row = state->map.at[place];
            struct line line = state->lines[place];
            line.start =
                (float)(row[Z] * (double)z + row[Y] * (double)y + row[X] * (double)x + row[3]);
            kernels->locate(&line, &space->axes[place], count);
        }
        if (state->lines[X].is_linear)
            sample_linear(state, in, call->inputs[0]->dtype, space, out + x * size, count);
        else
            sample_nearest(state, in, call->inputs[0]->dtype, space->axes, out + x * size, count);
    }
}

static void warp_slab(const void *context, const struct slab *slab, struct outlet *outlet,
                      char *scratch) {
    const corelane_call *call = context;
    const struct warp_state *state = call->state;
    const char *in = (const char *)call->inputs[0]->data + state->offset_bytes +
                     slab->channel * call->inputs[0]->strides[0];
    struct workspace *space = (struct workspace *)scratch;
    /* Lanes past a run's end are computed too, and leftover subnormals would slow them. */
    memset(&space->corners, 0, sizeof space->corners);
    for (int64_t band = slab->y_begin; band < slab->y_end; band += BAND_ROWS) {
        for (int64_t z = slab->z_begin; z < slab->z_end; z++) {
            for (int64_t y = band; y < min_i64(band + BAND_ROWS, slab->y_end); y++) {
                outlet_open(outlet, z, 1, y);
                warp_row(call, in, z, y, space, outlet_place(outlet));
                outlet_put(outlet, 1);
            }
        }
    }
}

corelane_status warp_run(corelane_call *call, corelane_error *err) {
    (void)err;
    outlet_run(call, warp_slab, call, call->scratch, thread_bytes(call->state));
    return CORELANE_OK;
}
