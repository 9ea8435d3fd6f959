/* An output row is made in up to four steps, each of which is left out when it would change
 * nothing:
 *
 *   1. Input rows are staged in a cache: converted, and filtered along X if the output has more
 * rows.
 *   2. Rows of neighbouring planes are blended along Z, into a ring.
 *   3. Rows of the ring are blended along Y.
 *   4. The result is filtered along X, unless step 1 did that.
 *
 * Filtering along X costs the most, so it happens on the side that has fewer rows. When output
 * planes share input planes, a slab is swept in bands of rows so that the shared rows stay in
 * cache.
 */
#include "kernels/spatial/resample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ROWS_AHEAD 2
#define BAND_BYTES ((int64_t)192 << 10) /* within the smallest common L2 cache */
#define CACHE_MAX_BYTES ((int64_t)16 << 20)
#define FUSED_MAX_TERMS 16

struct resample_state {
    struct outlet_plan outlet;
    struct axis_map maps[SPATIAL_MAX_AXES]; /* along Z, Y and X */
    int64_t strides[SPATIAL_MAX_AXES], offset_bytes;
    int32_t widths[SPATIAL_MAX_AXES];

    bool picks;         /* moves elements of the input's type instead of floats */
    bool filters_first; /* along X in step 1 */
    bool is_staged;     /* has step 1 */
    bool is_fused;      /* steps 2 and 3 are one sum, since output rows share no input row */
    int64_t row_bytes;  /* of a row in the cache or the ring */
    int64_t cache_planes, cache_rows, ring_rows; /* powers of two */
    int64_t band_rows;
    int64_t planes_ahead; /* output planes until the next input plane */
    size_t thread_bytes;
};
_Static_assert(sizeof(struct resample_state) <= CORELANE_STATE_BYTES, "the state must fit");

/* What the threads of one run share. */
struct resample_job {
    const struct resample_state *state;
    const struct row_kernels *kernels;
    const corelane_view *in;
    struct taps taps[SPATIAL_MAX_AXES];
    struct row_table table;
    const char *origin; /* element 0 of the rebased X table, in channel 0 */
    int64_t x_stride;
    bool filters;
};

/* One thread's rows. A tag says which row a slot holds. */
struct sweep {
    const struct resample_job *job;
    const char *channel;
    char *cache, *ring;
    float *spare;
    int64_t *cache_tags, *ring_tags;
    const void **z_rows, **y_rows;
    int64_t z_first;
    int z_count;
    const float *z_weights;
    int64_t ahead_bytes; /* from an input row to one that will be needed soon */
};

/* Hands out aligned parts of `memory`, or only adds up their sizes if that is NULL. */
static void *carve(char *memory, size_t *used, size_t bytes) {
    size_t start = *used;
    *used += round_up(bytes, LINE_BYTES);
    return memory ? memory + start : NULL;
}

static size_t carve_sweep(const struct resample_state *state, char *memory, struct sweep *sweep) {
    size_t used = 0, slots = state->is_staged ? state->cache_planes * state->cache_rows : 0;
    size_t ring_rows = (size_t)state->ring_rows;
    sweep->cache = carve(memory, &used, slots * (size_t)state->row_bytes);
    sweep->ring = carve(memory, &used, ring_rows * (size_t)state->row_bytes);
    sweep->spare = carve(memory, &used, (size_t)state->maps[X].in_length * sizeof(float));
    sweep->cache_tags = carve(memory, &used, slots * sizeof(int64_t));
    sweep->ring_tags = carve(memory, &used, ring_rows * sizeof(int64_t));
    sweep->z_rows = carve(memory, &used, (size_t)state->widths[Z] * sizeof(void *));
    sweep->y_rows =
        carve(memory, &used, (size_t)(state->widths[Y] + FUSED_MAX_TERMS) * sizeof(void *));
    return used;
}

/* ---- Planning ---- */

void resampling_init(struct resampling *resampling, const corelane_view *in, corelane_dtype dtype) {
    resampling->dtype = dtype;
    for (int i = 0; i < SPATIAL_MAX_AXES; i++) {
        resampling->maps[i] = axis_map_identity(i + 1 < in->ndim ? in->shape[i + 1] : 1);
        resampling->sources[i] = i;
    }
}

static int64_t power_of_two(int64_t at_least) {
    int64_t power = 1;
    while (power < at_least)
        power *= 2;
    return power;
}

static void plan_cache(struct resample_state *state) {
    int64_t z_width = state->widths[Z], y_width = state->widths[Y];
    double z_step = axis_map_step(&state->maps[Z]), y_step = axis_map_step(&state->maps[Y]);
    bool shares_planes = state->outlet.shape[Z] > 1 && (double)z_width > z_step;
    state->cache_planes = power_of_two(z_width);
    int64_t rows = power_of_two(y_width * (shares_planes ? 4 : 1));
    int64_t column_bytes = state->cache_planes * state->row_bytes;
    while (shares_planes && 2 * rows * column_bytes <= BAND_BYTES)
        rows *= 2;
    rows = min_i64(rows, power_of_two(state->maps[Y].in_length));
    while (z_width > 1 && rows > 1 && rows > CACHE_MAX_BYTES / column_bytes)
        rows /= 2;
    state->cache_rows = rows;
    state->planes_ahead = (int64_t)fmin(ceil(1 / z_step), AXIS_MAX_LENGTH);
    state->band_rows = state->outlet.shape[Y];
    if (shares_planes && rows > y_width && rows < state->maps[Y].in_length)
        state->band_rows = (int64_t)fmin((double)(rows - y_width) / y_step + 1, AXIS_MAX_LENGTH);
    state->is_fused = !state->is_staged && z_width > 1 && z_width * y_width <= FUSED_MAX_TERMS &&
                      (double)y_width <= y_step + 1;
    state->ring_rows = state->is_fused ? 0 : power_of_two(y_width);
}

static void plan_steps(struct resample_state *state, const corelane_view *in) {
    int64_t size = (int64_t)corelane_dtype_size(in->dtype);
    double row_step = axis_map_step(&state->maps[Z]) * axis_map_step(&state->maps[Y]);
    state->filters_first = state->picks || row_step < 1;
    state->is_staged =
        state->filters_first || !rows_can_blend(in->dtype) || llabs(state->strides[X]) != size;
    int64_t length = state->filters_first ? state->maps[X].out_length : state->maps[X].in_length;
    state->row_bytes = (int64_t)round_up((uint64_t)length * (state->picks ? size : 4), LINE_BYTES);
    plan_cache(state);
}

static size_t table_bytes(const struct resample_state *state, int place) {
    return round_up(taps_bytes(&state->maps[place]), LINE_BYTES);
}

corelane_status resample_plan(corelane_call *call, const struct resampling *resampling,
                              const struct box *window, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    struct resample_state *state = memset(call->state, 0, sizeof *state);
    int64_t shape[SPATIAL_MAX_AXES];
    bool blends = false;
    for (int i = 0; i < in->ndim - 1; i++) {
        shape[i] = resampling->maps[i].out_length;
        blends |= filter_blends(resampling->maps[i].filter) || resampling->maps[i].sigma > 0;
        state->offset_bytes += window ? window->begin[i + 1] * in->strides[i + 1] : 0;
    }
    /* A single weight of 1 is exact, and converting before enlarging is less work. */
    state->picks = !blends && resampling->dtype != CORELANE_FLOAT32;
    TRY(outlet_plan(call, &state->outlet, shape, resampling->sources, resampling->dtype,
                    !state->picks, err));
    double terms = 0, inputs = (double)in->shape[0];
    for (int place = Z; place <= X; place++) {
        int axis = state->outlet.axes[place];
        state->maps[place] = axis < 0 ? axis_map_identity(1) : resampling->maps[axis];
        state->strides[place] = axis < 0 ? 0 : in->strides[resampling->sources[axis] + 1];
        state->widths[place] = axis_map_width(&state->maps[place]);
        if (state->maps[place].out_length > VIEW_MAX_BYTES / 8 / state->widths[place])
            return fail(err, CORELANE_INVALID, "the filter is too wide for an axis of this length");
        call->scratch_bytes += table_bytes(state, place);
        terms += state->widths[place];
        inputs *= (double)state->maps[place].in_length;
    }
    plan_steps(state, in);
    state->thread_bytes =
        outlet_bytes(&state->outlet) + carve_sweep(state, NULL, &(struct sweep){0});
    call->scratch_bytes += round_up(row_table_bytes(state->outlet.shape[X], state->widths[X]), 64) +
                           state->thread_bytes * (size_t)corelane_threads_count(call->threads);
    call->cost_ns =
        (0.15 + 0.03 * terms) * (double)corelane_view_count(call->outputs[0]) + 0.1 * inputs;
    if (window)
        call_set_window(call, window);
    return CORELANE_OK;
}

/* ---- Running ---- */

static void stage_row(const struct sweep *sweep, const char *from, void *to) {
    const struct resample_job *job = sweep->job;
    corelane_dtype dtype = job->in->dtype;
    int64_t bytes = job->x_stride <= LINE_BYTES ? job->taps[X].high * job->x_stride : 0;
    for (int64_t byte = 0; sweep->ahead_bytes && byte < bytes; byte += LINE_BYTES)
        __builtin_prefetch(from + sweep->ahead_bytes + byte, 0, 2);
    if (job->state->picks) {
        job->kernels->pick(&job->table, (int)corelane_dtype_size(dtype), from, job->x_stride, to);
    } else if (!job->state->filters_first || !job->filters) {
        job->kernels->load(dtype, from, job->x_stride, to, job->taps[X].high);
    } else if (dtype == CORELANE_FLOAT32 && job->x_stride == sizeof(float)) {
        job->kernels->filter(&job->table, (const float *)from, to);
    } else {
        job->kernels->load(dtype, from, job->x_stride, sweep->spare, job->taps[X].high);
        job->kernels->filter(&job->table, sweep->spare, to);
    }
}

/* Step 1. */
static inline const void *source_row(const struct sweep *sweep, int64_t z, int64_t y) {
    const struct resample_state *state = sweep->job->state;
    const char *from = sweep->channel + z * state->strides[Z] + y * state->strides[Y];
    if (!state->is_staged)
        return from;
    int64_t slot =
        (z & (state->cache_planes - 1)) * state->cache_rows + (y & (state->cache_rows - 1));
    char *row = sweep->cache + slot * state->row_bytes;
    if (sweep->cache_tags[slot] != (z << 32 | y)) {
        sweep->cache_tags[slot] = z << 32 | y;
        stage_row(sweep, from, row);
    }
    return row;
}

static int64_t blended_length(const struct resample_job *job) {
    return job->state->filters_first ? job->taps[X].length : job->taps[X].high;
}

static inline corelane_dtype source_dtype(const struct resample_job *job) {
    return job->state->is_staged ? CORELANE_FLOAT32 : job->in->dtype;
}

static inline int64_t source_ahead_bytes(const struct sweep *sweep) {
    return sweep->job->state->is_staged ? 0 : sweep->ahead_bytes;
}

/* Step 2. */
static inline const void *ring_row(const struct sweep *sweep, int64_t y) {
    const struct resample_state *state = sweep->job->state;
    int64_t slot = y & (state->ring_rows - 1);
    float *row = (float *)(sweep->ring + slot * state->row_bytes);
    if (sweep->ring_tags[slot] != y) {
        sweep->ring_tags[slot] = y;
        for (int t = 0; t < sweep->z_count; t++)
            sweep->z_rows[t] = source_row(sweep, sweep->z_first + t, y);
        struct row_sum sum = {sweep->z_rows, sweep->z_weights, sweep->z_count,
                              source_ahead_bytes(sweep)};
        sweep->job->kernels->blend(source_dtype(sweep->job), &sum, row, blended_length(sweep->job));
    }
    return row;
}

/* Gathers the terms of step 3, and returns the type of their rows. `weights` has room for
 * FUSED_MAX_TERMS. */
static inline corelane_dtype gather_terms(const struct sweep *sweep, int64_t y, struct row_sum *sum,
                                          float *weights) {
    const struct resample_state *state = sweep->job->state;
    const struct taps *taps = &sweep->job->taps[Y];
    int64_t first = taps->first[y];
    int count = taps->count[y];
    *sum = (struct row_sum){sweep->y_rows, taps->weights + y * taps->stride, count};
    if (sweep->z_count == 1 && sweep->z_weights[0] == 1 && count <= state->cache_rows) {
        for (int t = 0; t < count; t++)
            sweep->y_rows[t] = source_row(sweep, sweep->z_first, first + t);
    } else if (state->is_fused) {
        for (int z = 0; z < sweep->z_count; z++) {
            for (int t = 0; t < count; t++) {
                sweep->y_rows[z * count + t] = source_row(sweep, sweep->z_first + z, first + t);
                weights[z * count + t] = sweep->z_weights[z] * sum->weights[t];
            }
        }
        *sum = (struct row_sum){sweep->y_rows, weights, sweep->z_count * count};
    } else {
        for (int t = 0; t < count; t++)
            sweep->y_rows[t] = ring_row(sweep, first + t);
        return CORELANE_FLOAT32;
    }
    sum->ahead_bytes = source_ahead_bytes(sweep);
    return source_dtype(sweep->job);
}

/* Steps 3 and 4. */
static inline void put_row(const struct sweep *sweep, int64_t y, struct outlet *outlet) {
    const struct resample_job *job = sweep->job;
    const struct outlet_plan *plan = &job->state->outlet;
    void *out = outlet_place(outlet);
    if (sweep->z_count == 0 || job->taps[Y].count[y] == 0) {
        outlet_put(outlet,
                   memset(out, 0, (size_t)plan->shape[X] * corelane_dtype_size(plan->row_dtype)));
        return;
    }
    struct row_sum sum;
    float weights[FUSED_MAX_TERMS];
    bool is_float = gather_terms(sweep, y, &sum, weights) == CORELANE_FLOAT32;
    bool is_ready = is_float && sum.count == 1 && sum.weights[0] == 1 && !sum.ahead_bytes;
    bool filters = job->filters && !job->state->filters_first;
    if (!is_ready && is_float && !filters) {
        outlet_put_sum(outlet, &sum);
        return;
    }
    const void *row = sum.rows[0];
    if (!is_ready) {
        float *to = filters ? sweep->spare : out;
        job->kernels->blend(is_float ? CORELANE_FLOAT32 : job->in->dtype, &sum, to,
                            blended_length(job));
        row = to;
    }
    if (filters)
        job->kernels->filter(&job->table, row, out);
    outlet_put(outlet, filters ? out : row);
}

/* The processor's own prefetcher loses track of short runs. A band is too short to look ahead in,
 * so it looks into the next plane. */
static inline int64_t look_ahead(const struct resample_job *job, int64_t z, int64_t y) {
    const struct resample_state *state = job->state;
    int place = state->band_rows < state->outlet.shape[Y] ? Z : Y;
    const struct taps *taps = &job->taps[place];
    int64_t at = place == Z ? z : y;
    int64_t later = min_i64(at + (place == Z ? state->planes_ahead : ROWS_AHEAD), taps->length - 1);
    return (taps->first[later] - taps->first[at]) * state->strides[place];
}

static void resample_slab(const void *context, const struct slab *slab, struct outlet *outlet,
                          char *scratch) {
    const struct resample_job *job = context;
    const struct resample_state *state = job->state;
    const struct taps *planes = &job->taps[Z];
    struct sweep sweep = {job, job->origin + slab->channel * job->in->strides[0]};
    carve_sweep(state, scratch, &sweep);
    for (int64_t i = 0; state->is_staged && i < state->cache_planes * state->cache_rows; i++)
        sweep.cache_tags[i] = -1;
    for (int64_t band = slab->y_begin; band < slab->y_end; band += state->band_rows) {
        for (int64_t z = slab->z_begin; z < slab->z_end; z++) {
            sweep.z_first = planes->first[z];
            sweep.z_count = planes->count[z];
            sweep.z_weights = planes->weights + z * planes->stride;
            for (int64_t i = 0; i < state->ring_rows; i++)
                sweep.ring_tags[i] = -1;
            for (int64_t y = band; y < min_i64(band + state->band_rows, slab->y_end); y++) {
                sweep.ahead_bytes = look_ahead(job, z, y);
                outlet_open(outlet, z, y);
                put_row(&sweep, y, outlet);
            }
        }
    }
}

/* Points the X table at the part of each row that it uses, lowest address first. */
static void prepare_rows(struct resample_job *job) {
    struct taps *taps = &job->taps[X];
    int64_t stride = job->state->strides[X];
    job->origin = (const char *)job->in->data + job->state->offset_bytes +
                  (stride < 0 ? taps->high - 1 : taps->low) * stride;
    job->x_stride = llabs(stride);
    taps_rebase(taps, stride < 0);
    job->filters = !taps_are_identity(taps);
    job->table.taps = taps;
    if (job->state->picks)
        job->kernels->prepare_pick(&job->table, (int)corelane_dtype_size(job->in->dtype),
                                   job->x_stride);
    else if (job->filters)
        job->kernels->prepare_filter(&job->table);
}

corelane_status resample_run(corelane_call *call, corelane_error *err) {
    (void)err;
    const struct resample_state *state = call->state;
    struct resample_job job = {state, row_kernels_for(isa_current()), call->inputs[0]};
    size_t used = 0;
    for (int place = Z; place <= X; place++)
        taps_build(&job.taps[place], &state->maps[place],
                   carve(call->scratch, &used, table_bytes(state, place)));
    job.table.blocks =
        carve(call->scratch, &used, row_table_bytes(state->outlet.shape[X], state->widths[X]));
    prepare_rows(&job);
    outlet_run(call, resample_slab, &job, (char *)call->scratch + used, state->thread_bytes);
    return CORELANE_OK;
}
