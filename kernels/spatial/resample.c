/* An output plane is made a chunk of rows at a time, in up to four steps:
 *
 *   1. Input rows are converted to floats and mixed along Z.
 *   2. They are filtered along X, if the output has more rows than the input. They wait in a ring.
 *   3. Rows of the ring are mixed along Y.
 *   4. The result is filtered along X, unless step 2 did that.
 *
 * Filtering along X costs the most, so it happens on the side that has fewer rows. Where output
 * rows share few input rows, steps 1 and 3 are one sum and there is no ring. Everything between the
 * input and the output stays in the first cache: traffic with the second one competes with the
 * output's for the same few buffers, and costs more than the arithmetic that it would save.
 */
#include "kernels/spatial/resample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* When output planes share input planes, a slab is swept in bands of rows whose input is about this
 * large, so that it stays in the second cache. */
#define BAND_BYTES (384 << 10)

/* The next chunk's input is fetched to the first cache, beside this one's. */
#define CHUNK_INPUT_BYTES (10 << 10)
#define CHUNK_MIN_ROWS 2

struct resample_state {
    struct outlet_plan outlet;
    struct axis_map maps[SPATIAL_MAX_AXES]; /* along Z, Y and X */
    int64_t strides[SPATIAL_MAX_AXES], offset_bytes;
    int32_t widths[SPATIAL_MAX_AXES];
    double leans[SPATIAL_MAX_AXES];
    bool is_leaning; /* so each plane has its own tables */

    bool blends;
    bool is_mixable;    /* the input's rows need no conversion before they are mixed */
    bool filters_first; /* in step 2 */
    int64_t ring_rows;  /* a power of two, or 0 for no ring */
    int64_t ring_stride, spare_stride, spare_rows;
    int64_t chunk_rows, chunk_inputs; /* rows of output, and about how many new ones they read */
    int64_t band_rows;
    int64_t fetch_bytes; /* of input, for each row of a plane; 0 if there are gaps */
    size_t thread_bytes;
};
_Static_assert(sizeof(struct resample_state) <= CORELANE_STATE_BYTES, "the state must fit");

/* The tables of a run, which its threads share, or of one leaning plane. */
struct resample_job {
    const struct resample_state *state;
    const struct mix_kernels *across;
    const struct filter_kernels *along;
    const corelane_view *in;
    struct taps taps[SPATIAL_MAX_AXES];
    struct row_table table;
    void *memory[SPATIAL_MAX_AXES]; /* of each table */
    const char *origin;             /* element 0 of the rebased X table, in channel 0 */
    int64_t x_step;
    bool filters;
};

/* One thread's way through a slab. */
struct sweep {
    const struct resample_job *job;
    struct outlet *outlet;
    struct mix input; /* the rows of the current plane's inputs */
    char *spare;      /* rows on their way to the X filter */
    char *converted;  /* a row of each plane, if the input is not mixable */
    char *ring;       /* holds the input rows [ring_low, ring_high) */
    int64_t ring_low, ring_high;
    int64_t fetch_lines; /* of input, for each row of output */
};

/* Hands out aligned parts of `memory`, or only adds up their sizes if that is NULL. */
static void *carve(char *memory, size_t *used, int64_t bytes) {
    size_t start = *used;
    *used += round_up((uint64_t)bytes, LINE_BYTES);
    return memory ? memory + start : NULL;
}

static size_t carve_tables(const struct resample_state *state, char *memory,
                           struct resample_job *job) {
    size_t used = 0;
    for (int place = Z; place <= X; place++)
        job->memory[place] = carve(memory, &used, (int64_t)taps_bytes(&state->maps[place]));
    job->table.blocks =
        carve(memory, &used, (int64_t)row_table_bytes(state->outlet.shape[X], state->widths[X]));
    return used;
}

static size_t carve_sweep(const struct resample_state *state, char *memory, struct sweep *sweep) {
    size_t used = 0;
    sweep->converted =
        carve(memory, &used, state->is_mixable ? 0 : state->widths[Z] * state->spare_stride);
    sweep->spare = carve(memory, &used, state->spare_rows * state->spare_stride);
    carve(memory, &used, STREAM_MARGIN_BYTES);
    sweep->ring = carve(memory, &used, state->ring_rows * state->ring_stride + STREAM_MARGIN_BYTES);
    return used;
}

/* ---- Planning ---- */

void resampling_init(struct resampling *resampling, const corelane_view *in, corelane_dtype dtype) {
    resampling->dtype = dtype;
    for (int i = 0; i < SPATIAL_MAX_AXES; i++) {
        resampling->maps[i] = axis_map_identity(i + 1 < in->ndim ? in->shape[i + 1] : 1);
        resampling->sources[i] = i;
        resampling->leans[i] = 0;
    }
}

static int64_t power_of_two(int64_t at_least) {
    int64_t power = 1;
    while (power < at_least)
        power *= 2;
    return power;
}

static int64_t float_row_bytes(int64_t length) {
    return (int64_t)round_up((uint64_t)length * sizeof(float), LINE_BYTES);
}

/* What reading one row brings to the cache. */
static double input_row_bytes(const struct resample_state *state) {
    return fmax((double)(state->maps[X].in_length * min_i64(llabs(state->strides[X]), LINE_BYTES)),
                1);
}

static void plan_chunks(struct resample_state *state) {
    double y_step = axis_map_step(&state->maps[Y]), fresh_rows = fmin(y_step, state->widths[Y]);
    double bytes = input_row_bytes(state);
    double rows = fmax(CHUNK_INPUT_BYTES / (bytes * fresh_rows * state->widths[Z]), CHUNK_MIN_ROWS);
    state->chunk_rows = (int64_t)fmin(rows, (double)state->outlet.chunk_rows);
    state->chunk_inputs = (int64_t)ceil((double)state->chunk_rows * fresh_rows);
    if (y_step < 1 && (double)llabs(state->strides[Y]) < 1.5 * bytes)
        state->fetch_bytes = (int64_t)(y_step * (double)llabs(state->strides[Y]));
}

static void plan_steps(struct resample_state *state, const corelane_view *in) {
    if (state->outlet.is_exact)
        return;
    const struct axis_map *x_map = &state->maps[X];
    double planes = state->widths[Z], rows = state->widths[Y];
    double y_step = axis_map_step(&state->maps[Y]), fresh_rows = fmin(y_step, rows);
    state->is_mixable = rows_can_mix(in->dtype) &&
                        llabs(state->strides[X]) == (int64_t)corelane_dtype_size(in->dtype);
    state->filters_first = y_step < 1;
    /* Accesses to cache lines for a vector of output. One from the input is seldom aligned. */
    double one_sum = 2 * planes * rows, two_sums = fresh_rows * (2 * planes + 1) + rows + 1;
    int64_t needed = state->chunk_inputs + state->widths[Y];
    if (state->filters_first || !state->is_mixable || two_sums < one_sum)
        state->ring_rows = power_of_two(min_i64(needed, state->maps[Y].in_length));
    state->ring_stride =
        float_row_bytes(state->filters_first ? x_map->out_length : x_map->in_length);
    state->spare_stride = float_row_bytes(x_map->in_length);
    state->spare_rows = state->filters_first ? state->ring_rows : state->chunk_rows;
}

static void plan_bands(struct resample_state *state) {
    int64_t rows = state->outlet.shape[Y];
    state->band_rows = rows;
    if (state->outlet.shape[Z] == 1 || state->is_leaning ||
        state->widths[Z] <= axis_map_step(&state->maps[Z]))
        return;
    double inputs =
        fmax(BAND_BYTES / (input_row_bytes(state) * state->widths[Z]), 8.0 * state->widths[Y]);
    double bands = ceil((double)rows * axis_map_step(&state->maps[Y]) / inputs);
    state->band_rows = (int64_t)ceil((double)rows / fmax(bands, 1));
}

corelane_status resample_plan(corelane_call *call, const struct resampling *resampling,
                              const struct box *window, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    struct resample_state *state = memset(call->state, 0, sizeof *state);
    int64_t shape[SPATIAL_MAX_AXES];
    for (int i = 0; i < in->ndim - 1; i++) {
        shape[i] = resampling->maps[i].out_length;
        state->blends |= filter_blends(resampling->maps[i].filter) || resampling->maps[i].sigma > 0;
        state->offset_bytes += window ? window->begin[i + 1] * in->strides[i + 1] : 0;
    }
    /* A single weight of 1 is exact, and converting before enlarging is less work. */
    bool picks = !state->blends && resampling->dtype != CORELANE_FLOAT32;
    TRY(outlet_plan(call, &state->outlet, shape, resampling->sources, resampling->dtype, !picks,
                    err));
    double terms = 0, inputs = (double)in->shape[0];
    for (int place = Z; place <= X; place++) {
        int axis = state->outlet.axes[place];
        state->maps[place] = axis < 0 ? axis_map_identity(1) : resampling->maps[axis];
        state->strides[place] = axis < 0 ? 0 : in->strides[resampling->sources[axis] + 1];
        state->widths[place] = axis_map_width(&state->maps[place]);
        state->leans[place] = axis < 0 ? 0 : resampling->leans[axis];
        state->is_leaning |= state->leans[place] != 0;
        if (state->maps[place].out_length > VIEW_MAX_BYTES / 8 / state->widths[place])
            return fail(err, CORELANE_INVALID, "the filter is too wide for an axis of this length");
        terms += state->widths[place];
        inputs *= (double)state->maps[place].in_length;
    }
    plan_chunks(state);
    plan_steps(state, in);
    plan_bands(state);
    /* A tile starts afresh in each plane, which must not mean more than twice the work. */
    double y_step = axis_map_step(&state->maps[Y]);
    if (!state->is_leaning)
        outlet_offer_c_order(
            call, &state->outlet,
            (int64_t)fmin(fmax(rint(state->widths[Y] / y_step) - 1, 1), AXIS_MAX_LENGTH));
    size_t table_bytes = carve_tables(state, NULL, &(struct resample_job){0});
    state->thread_bytes = outlet_bytes(&state->outlet) + (state->is_leaning ? table_bytes : 0) +
                          carve_sweep(state, NULL, &(struct sweep){0});
    call->scratch_bytes =
        table_bytes + state->thread_bytes * (size_t)corelane_threads_count(call->threads);
    call->cost_ns =
        (0.15 + 0.03 * terms) * (double)corelane_view_count(call->outputs[0]) + 0.1 * inputs;
    if (window)
        call_set_window(call, window);
    return CORELANE_OK;
}

/* ---- Running ---- */

static const char *input_row(const struct sweep *sweep, int plane, int64_t y) {
    return mix_row(&sweep->input, plane, y);
}

/* Step 1 for the input rows [begin, end). */
static void mix_planes(struct sweep *sweep, int64_t begin, int64_t end, char *out, int64_t stride) {
    const struct resample_job *job = sweep->job;
    struct mix mix = sweep->input;
    mix.begin = begin;
    mix.end = end;
    if (job->state->is_mixable) {
        job->across->mix(&mix, out, stride);
    } else if (mix.planes == 1 && mix.plane_weights[0] == 1) {
        struct rows rows = {input_row(sweep, 0, begin), out, mix.row_stride, stride, end - begin};
        job->across->load(mix.dtype, &rows, job->x_step, mix.length);
    } else {
        struct rows planes = {NULL, sweep->converted, mix.plane_stride, job->state->spare_stride,
                              mix.planes};
        struct mix floats = {CORELANE_FLOAT32,
                             mix.length,
                             sweep->converted,
                             planes.out_stride,
                             .plane_weights = mix.plane_weights,
                             .planes = mix.planes,
                             .end = 1};
        for (int64_t y = begin; y < end; y++, out += stride) {
            planes.in = input_row(sweep, 0, y);
            job->across->load(mix.dtype, &planes, job->x_step, mix.length);
            job->across->mix(&floats, out, 0);
        }
    }
}

/* Steps 1 and 2 for the input rows [begin, end), which lie one after another in the ring. */
static void fill_ring(struct sweep *sweep, int64_t begin, int64_t end) {
    const struct resample_job *job = sweep->job;
    const struct resample_state *state = job->state;
    const struct mix *input = &sweep->input;
    char *out = sweep->ring + (begin & (state->ring_rows - 1)) * state->ring_stride;
    struct rows rows = {sweep->spare, out, state->spare_stride, state->ring_stride, end - begin};
    if (!state->filters_first) {
        mix_planes(sweep, begin, end, out, state->ring_stride);
        return;
    }
    if (state->is_mixable && input->dtype == CORELANE_FLOAT32 && input->planes == 1 &&
        input->plane_weights[0] == 1) {
        rows.in = input_row(sweep, 0, begin);
        rows.in_stride = input->row_stride;
        rows.ahead_bytes = input->ahead_bytes;
    } else {
        mix_planes(sweep, begin, end, sweep->spare, state->spare_stride);
    }
    job->along->filter(&job->table, &rows);
}

/* Brings to the ring the inputs of as many output rows from `begin` on as it has room for, and
 * returns their mix. */
static struct mix mix_from_ring(struct sweep *sweep, int64_t begin, int64_t end) {
    const struct resample_state *state = sweep->job->state;
    const struct taps *taps = &sweep->job->taps[Y];
    int64_t low = taps->first[begin], high = low + taps->count[begin], y = begin + 1;
    for (; y < end && taps->first[y] <= high; y++) {
        int64_t lower = min_i64(low, taps->first[y]);
        int64_t higher = max_i64(high, taps->first[y] + taps->count[y]);
        if (higher - lower > state->ring_rows)
            break;
        low = lower;
        high = higher;
    }
    if (low < sweep->ring_low || low > sweep->ring_high)
        sweep->ring_high = low;
    sweep->ring_low = low;
    while (sweep->ring_high < high) {
        int64_t stop = min_i64(high, (sweep->ring_high | (state->ring_rows - 1)) + 1);
        fill_ring(sweep, sweep->ring_high, stop);
        sweep->ring_high = stop;
    }
    struct rows ring = {sweep->ring, .in_stride = state->ring_stride, .count = y};
    struct mix mix =
        mix_of_rows(CORELANE_FLOAT32, &ring,
                    state->filters_first ? state->outlet.shape[X] : sweep->input.length);
    mix.row_mask = state->ring_rows - 1;
    mix.taps = taps;
    mix.begin = begin;
    return mix;
}

/* The input of the chunk after the next, in the plane that is new. */
static struct fetch fetch_ahead(const struct sweep *sweep) {
    const struct mix *input = &sweep->input;
    int64_t rows =
        sweep->ring_high + (input->row_stride < 0 ? 2 : 1) * sweep->job->state->chunk_inputs;
    return (struct fetch){input_row(sweep, input->planes - 1, rows), sweep->fetch_lines};
}

static void put_blended(struct sweep *sweep, int64_t begin, int64_t end) {
    const struct resample_job *job = sweep->job;
    const struct resample_state *state = job->state;
    if (state->filters_first) {
        while (begin < end) {
            struct mix mix = mix_from_ring(sweep, begin, end);
            outlet_put_mix(sweep->outlet, &mix, fetch_ahead(sweep));
            begin = mix.end;
        }
        return;
    }
    struct rows rows = {sweep->spare, outlet_place(sweep->outlet), state->spare_stride,
                        state->outlet.shape[X] * (int64_t)sizeof(float), end - begin};
    char *to = job->filters ? sweep->spare : rows.out;
    int64_t stride = job->filters ? rows.in_stride : rows.out_stride;
    for (int64_t y = begin; y < end;) {
        struct mix mix = state->ring_rows ? mix_from_ring(sweep, y, end) : sweep->input;
        mix.taps = &job->taps[Y];
        mix.begin = y;
        mix.end = state->ring_rows ? mix.end : end;
        job->across->mix(&mix, to + (y - begin) * stride, stride);
        y = mix.end;
    }
    if (job->filters)
        job->along->filter(&job->table, &rows);
    outlet_put(sweep->outlet, rows.count);
}

static void put_picked(const struct sweep *sweep, int64_t begin, int64_t end) {
    const struct resample_job *job = sweep->job;
    const struct taps *taps = &job->taps[Y];
    int size = (int)corelane_dtype_size(sweep->input.dtype);
    size_t row_bytes = (size_t)(job->taps[X].length * size);
    int64_t read_bytes = job->x_step <= LINE_BYTES ? sweep->input.length * job->x_step : 0;
    char *out = outlet_place(sweep->outlet);
    for (int64_t y = begin; y < end; y++, out += row_bytes) {
        if (!sweep->input.planes || !taps->count[y]) {
            memset(out, 0, row_bytes);
        } else if (y > begin && taps->count[y - 1] && taps->first[y] == taps->first[y - 1]) {
            memcpy(out, out - row_bytes, row_bytes);
        } else {
            const char *in = input_row(sweep, 0, taps->first[y]);
            for (int64_t byte = 0; byte < read_bytes; byte += LINE_BYTES)
                __builtin_prefetch(in + sweep->input.ahead_bytes + byte);
            job->along->pick(&job->table, size, in, job->x_step, out);
        }
    }
    outlet_put(sweep->outlet, end - begin);
}

/* How many planes from z on are the same, as under a nearest mode. */
static int count_copies(const struct taps *planes, int64_t z, int64_t end) {
    int copies = 1;
    for (int64_t next = z + 1; next < end && copies < OUTLET_MAX_COPIES; next++, copies++)
        if (planes->count[z] != 1 || planes->count[next] != 1 ||
            planes->first[next] != planes->first[z] ||
            planes->weights[next * planes->stride] != planes->weights[z * planes->stride])
            break;
    return copies;
}

static struct mix plane_inputs(const struct resample_job *job, int64_t channel, int64_t z) {
    const struct taps *planes = &job->taps[Z];
    const int64_t *strides = job->state->strides;
    return (struct mix){
        .dtype = job->in->dtype,
        .length = job->taps[X].high,
        .origin = job->origin + channel * job->in->strides[0] + planes->first[z] * strides[Z],
        .plane_stride = strides[Z],
        .row_stride = strides[Y],
        .row_mask = -1,
        .plane_weights = planes->weights + z * planes->stride,
        .planes = planes->count[z],
    };
}

/* Tries the loop that needs no step between a float input and the output. */
static bool stream_plane(const struct sweep *sweep, int64_t y_begin, int64_t y_end) {
    const struct resample_job *job = sweep->job;
    struct outlet *outlet = sweep->outlet;
    struct mix mix = sweep->input;
    mix.taps = &job->taps[Y];
    mix.begin = y_begin;
    mix.end = y_end;
    return !job->state->blends && job->state->is_mixable && dtype_is_float(mix.dtype) &&
           outlet->is_final && outlet->is_streamed && mix.planes && mix.taps->fewest &&
           job->taps[X].fewest &&
           job->along->stream_nearest(&job->table, &mix, outlet->streams, outlet->copies);
}

/* Makes the rows [y_begin, y_end) of plane z, while fetching the input of each next chunk. */
static void sweep_plane(struct sweep *sweep, int64_t z, int64_t y_begin, int64_t y_end) {
    const struct resample_state *state = sweep->job->state;
    const int32_t *planes = sweep->job->taps[Z].first, *rows = sweep->job->taps[Y].first;
    int64_t chunk = state->chunk_rows, copies = sweep->outlet->copies;
    int64_t next_z = min_i64(z + copies, state->outlet.shape[Z] - 1);
    sweep->fetch_lines = state->fetch_bytes ? state->fetch_bytes / copies / LINE_BYTES + 1 : 0;
    sweep->ring_low = sweep->ring_high = 0;
    for (int64_t y = y_begin; y < y_end; y += chunk) {
        sweep->input.ahead_bytes = y + chunk < y_end
                                       ? (rows[y + chunk] - rows[y]) * state->strides[Y]
                                       : (rows[y_begin] - rows[y]) * state->strides[Y] +
                                             (planes[next_z] - planes[z]) * state->strides[Z];
        if (state->outlet.is_exact)
            put_picked(sweep, y, min_i64(y + chunk, y_end));
        else
            put_blended(sweep, y, min_i64(y + chunk, y_end));
    }
}

/* Points the X table at the part of each row that it uses, lowest address first. */
static void prepare_rows(struct resample_job *job) {
    struct taps *taps = &job->taps[X];
    int64_t stride = job->state->strides[X];
    job->origin = (const char *)job->in->data + job->state->offset_bytes +
                  (stride < 0 ? taps->high - 1 : taps->low) * stride;
    job->x_step = llabs(stride);
    taps_rebase(taps, stride < 0);
    job->filters = !taps_are_identity(taps);
    job->table.taps = taps;
    if (job->state->outlet.is_exact)
        job->along->prepare_pick(&job->table, (int)corelane_dtype_size(job->in->dtype),
                                 job->x_step);
    else
        job->along->prepare_filter(&job->table);
}

static void build_table(struct resample_job *job, int place, int64_t z) {
    struct axis_map map = job->state->maps[place];
    map.offset += (double)z * job->state->leans[place];
    taps_build(&job->taps[place], &map, job->memory[place]);
    if (place == X)
        prepare_rows(job);
}

static void resample_slab(const void *context, const struct slab *slab, struct outlet *outlet,
                          char *scratch) {
    struct resample_job job = *(const struct resample_job *)context;
    const struct resample_state *state = job.state;
    const struct taps *planes = &job.taps[Z];
    struct sweep sweep = {&job, outlet};
    size_t bytes = carve_sweep(state, scratch, &sweep);
    /* A streamed mix computes lanes beside the ring's rows, and subnormals there would slow it. */
    if (state->filters_first && outlet->is_streamed)
        memset(scratch, 0, bytes);
    void *shared_blocks = job.table.blocks;
    if (state->is_leaning)
        carve_tables(state, scratch + bytes, &job);
    if (state->leans[X] == 0)
        job.table.blocks = shared_blocks;
    for (int64_t band = slab->y_begin; band < slab->y_end; band += state->band_rows) {
        for (int64_t z = slab->z_begin; z < slab->z_end; z += outlet->copies) {
            for (int place = Y; place <= X; place++)
                if (state->leans[place] != 0)
                    build_table(&job, place, z);
            outlet_open(outlet, z, state->is_leaning ? 1 : count_copies(planes, z, slab->z_end),
                        band);
            sweep.input = plane_inputs(&job, slab->channel, z);
            int64_t end = min_i64(band + state->band_rows, slab->y_end);
            if (!stream_plane(&sweep, band, end))
                sweep_plane(&sweep, z, band, end);
        }
    }
}

corelane_status resample_run(corelane_call *call, corelane_error *err) {
    (void)err;
    const struct resample_state *state = call->state;
    const struct axis_map *x_map = &state->maps[X];
    enum isa isa = isa_for_rows(min_i64(x_map->in_length, x_map->out_length));
    struct resample_job job = {state, mix_kernels_for(isa), filter_kernels_for(isa),
                               call->inputs[0]};
    size_t used = carve_tables(state, call->scratch, &job);
    for (int place = Z; place <= X; place++)
        build_table(&job, place, 0);
    outlet_run(call, resample_slab, &job, (char *)call->scratch + used, state->thread_bytes);
    return CORELANE_OK;
}
