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

#include "kernels/picture/fixed.h"

/* When output planes share input planes, a slab is swept in bands of rows whose input is about this
 * large, so that it stays in the second cache. */
#define BAND_BYTES (384 << 10)

/* The next chunk's input is fetched to the first cache, beside this one's. */
#define CHUNK_INPUT_BYTES (10 << 10)
#define CHUNK_MIN_ROWS 2

/* The sizes and strides of one task. */
struct resample_state {
    struct resampler whole;
    struct row_plan rows;
    struct interval inputs[SPATIAL_MAX_AXES]; /* that the task's input holds, along Z, Y and X */
    int64_t strides[SPATIAL_MAX_AXES];
    int64_t ring_rows; /* a power of two, or 0 for no ring */
    int64_t ring_stride, spare_stride, spare_rows;
    int64_t chunk_rows, chunk_inputs; /* rows of output, and about how many new ones they read */
    int64_t band_rows;
    int64_t fetch_bytes; /* of input, for each row of a plane; 0 if there are gaps */
    size_t table_bytes, thread_bytes;
};

/* The tables of a run, which its threads share, or of one plane under a shear. */
struct resample_job {
    const struct resample_state *state;
    const struct mix_kernels *across;
    const struct filter_kernels *along;
    const corelane_view *in;
    struct taps taps[SPATIAL_MAX_AXES];
    struct row_table table;
    void *memory[SPATIAL_MAX_AXES]; /* of each table */
    const char *origin; /* where element 0 of the rebased X table lies in row 0 of plane 0 */
    int64_t x_step;
};

/* One thread's way through a slab. */
struct sweep {
    const struct resample_job *job;
    struct row_writer *writer;
    struct mix input; /* the rows of the current plane's inputs */
    char *spare;      /* rows on their way to the X filter */
    char *converted;  /* a row of each plane, if the input is not mixable */
    char *ring;       /* holds the input rows [ring_low, ring_high) */
    int64_t ring_low, ring_high;
    int64_t fetch_lines; /* of input, for each row of output */
};

static size_t carve_tables(const struct resample_state *state, char *memory,
                           struct resample_job *job) {
    size_t used = 0;
    for (int place = Z; place <= X; place++)
        job->memory[place] =
            carve(memory, &used,
                  (int64_t)taps_bytes(&state->whole.maps[place], state->rows.shape[place]));
    job->table.blocks = carve(
        memory, &used, (int64_t)row_table_bytes(state->rows.shape[X], state->whole.widths[X]));
    return used;
}

static size_t carve_sweep(const struct resample_state *state, char *memory, struct sweep *sweep) {
    size_t used = 0;
    sweep->converted = carve(
        memory, &used, state->whole.is_mixable ? 0 : state->whole.widths[Z] * state->spare_stride);
    sweep->spare = carve(memory, &used, state->spare_rows * state->spare_stride);
    carve(memory, &used, STREAM_MARGIN_BYTES);
    sweep->ring = carve(memory, &used, state->ring_rows * state->ring_stride + STREAM_MARGIN_BYTES);
    return used;
}

/* ---- Sizing one task ---- */

static int64_t power_of_two(int64_t at_least) {
    int64_t power = 1;
    while (power < at_least)
        power *= 2;
    return power;
}

static int64_t input_length(const struct resample_state *state, int place) {
    return state->inputs[place].end - state->inputs[place].begin;
}

static int64_t float_row_bytes(int64_t length) {
    return (int64_t)round_up((uint64_t)length * sizeof(float), LINE_BYTES);
}

/* What reading one row brings to the cache. */
static double input_row_bytes(const struct resample_state *state) {
    return fmax(
        (double)(input_length(state, X) * min_i64(llabs(state->whole.x_stride), LINE_BYTES)), 1);
}

static void plan_chunks(struct resample_state *state) {
    double y_step = axis_map_step(&state->whole.maps[Y]),
           fresh_rows = fmin(y_step, state->whole.widths[Y]);
    double bytes = input_row_bytes(state);
    double rows =
        fmax(CHUNK_INPUT_BYTES / (bytes * fresh_rows * state->whole.widths[Z]), CHUNK_MIN_ROWS);
    state->chunk_rows = (int64_t)fmin(rows, (double)state->rows.chunk_rows);
    state->chunk_inputs = (int64_t)ceil((double)state->chunk_rows * fresh_rows);
    if (y_step < 1 && (double)llabs(state->strides[Y]) < 1.5 * bytes)
        state->fetch_bytes = (int64_t)(y_step * (double)llabs(state->strides[Y]));
}

static void plan_buffers(struct resample_state *state) {
    if (state->rows.order.is_exact)
        return;
    bool filters_first = state->whole.filters_first;
    int64_t needed = state->chunk_inputs + state->whole.widths[Y];
    if (state->whole.has_ring)
        state->ring_rows = power_of_two(min_i64(needed, input_length(state, Y)));
    state->spare_stride = float_row_bytes(input_length(state, X));
    state->ring_stride =
        filters_first ? float_row_bytes(state->rows.shape[X]) : state->spare_stride;
    state->spare_rows = filters_first ? state->ring_rows : state->chunk_rows;
}

static void plan_bands(struct resample_state *state) {
    int64_t rows = state->rows.shape[Y];
    state->band_rows = rows;
    if (state->rows.shape[Z] == 1 || state->whole.has_shear ||
        state->whole.widths[Z] <= axis_map_step(&state->whole.maps[Z]))
        return;
    double inputs = fmax(BAND_BYTES / (input_row_bytes(state) * state->whole.widths[Z]),
                         8.0 * state->whole.widths[Y]);
    double bands = ceil((double)rows * axis_map_step(&state->whole.maps[Y]) / inputs);
    state->band_rows = (int64_t)ceil((double)rows / fmax(bands, 1));
}

static bool plan_rows(const struct resampler *whole, const struct spatial_task *task,
                      struct row_plan *rows) {
    /* A reversal's tile starts afresh in each plane, which must not mean more than twice the work.
     */
    double least_rows = rint(whole->widths[Y] / axis_map_step(&whole->maps[Y])) - 1;
    return row_plan_init(rows, &whole->order, task,
                         whole->has_shear || whole->rounding
                             ? 0
                             : (int64_t)fmin(fmax(least_rows, 1), AXIS_MAX_LENGTH));
}

bool resampler_takes(const struct resampler *resampler, const struct spatial_task *task) {
    return plan_rows(resampler, task, &(struct row_plan){0});
}

static void plan_task(const struct resampler *whole, const struct spatial_task *task,
                      struct resample_state *state) {
    *state = (struct resample_state){*whole};
    CHECK(plan_rows(whole, task, &state->rows));
    for (int place = Z; place <= X; place++) {
        int source = whole->sources[place];
        state->inputs[place] = box_interval(task->in_box, source);
        state->strides[place] = source < 0 ? 0 : task->in->strides[source + 1];
    }
    /* The stride of an axis of one element says nothing. */
    if (input_length(state, X) == 1)
        state->strides[X] = whole->x_stride;
    plan_chunks(state);
    plan_buffers(state);
    plan_bands(state);
    state->table_bytes = carve_tables(state, NULL, &(struct resample_job){0});
    state->thread_bytes = row_writer_bytes(&state->rows) +
                          (whole->has_shear ? state->table_bytes : 0) +
                          carve_sweep(state, NULL, &(struct sweep){0});
}

size_t resampler_scratch_bytes(const struct resampler *resampler, const struct spatial_task *task) {
    if (resampler->rounding)
        return fixed_scratch_bytes(resampler, task);
    struct resample_state state;
    plan_task(resampler, task, &state);
    return state.table_bytes + state.thread_bytes * (size_t)corelane_threads_count(task->threads);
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
    if (job->state->whole.is_mixable) {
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
    if (!state->whole.filters_first) {
        mix_planes(sweep, begin, end, out, state->ring_stride);
        return;
    }
    if (state->whole.is_mixable && input->dtype == CORELANE_FLOAT32 && input->planes == 1 &&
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
                    state->whole.filters_first ? state->rows.shape[X] : sweep->input.length);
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
    if (state->whole.filters_first) {
        while (begin < end) {
            struct mix mix = mix_from_ring(sweep, begin, end);
            row_writer_put_mix(sweep->writer, &mix, fetch_ahead(sweep));
            begin = mix.end;
        }
        return;
    }
    struct rows rows = {sweep->spare, row_writer_place(sweep->writer), state->spare_stride,
                        state->rows.shape[X] * (int64_t)sizeof(float), end - begin};
    char *to = state->whole.filters ? sweep->spare : rows.out;
    int64_t stride = state->whole.filters ? rows.in_stride : rows.out_stride;
    for (int64_t y = begin; y < end;) {
        struct mix mix = state->ring_rows ? mix_from_ring(sweep, y, end) : sweep->input;
        mix.taps = &job->taps[Y];
        mix.begin = y;
        mix.end = state->ring_rows ? mix.end : end;
        job->across->mix(&mix, to + (y - begin) * stride, stride);
        y = mix.end;
    }
    if (state->whole.filters)
        job->along->filter(&job->table, &rows);
    row_writer_put(sweep->writer, rows.count);
}

static void put_picked(const struct sweep *sweep, int64_t begin, int64_t end) {
    const struct resample_job *job = sweep->job;
    const struct taps *taps = &job->taps[Y];
    int size = (int)corelane_dtype_size(sweep->input.dtype);
    size_t row_bytes = (size_t)(job->taps[X].length * size);
    int64_t read_bytes = job->x_step <= LINE_BYTES ? sweep->input.length * job->x_step : 0;
    char *out = row_writer_place(sweep->writer);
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
    row_writer_put(sweep->writer, end - begin);
}

/* How many planes from z on are the same, as under a nearest mode. */
static int count_copies(const struct taps *planes, int64_t z, int64_t end) {
    int copies = 1;
    for (int64_t next = z + 1; next < end && copies < ROW_WRITER_MAX_COPIES; next++, copies++)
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
    struct row_writer *writer = sweep->writer;
    struct mix mix = sweep->input;
    mix.taps = &job->taps[Y];
    mix.begin = y_begin;
    mix.end = y_end;
    return !job->state->whole.blends && job->state->whole.is_mixable && dtype_is_float(mix.dtype) &&
           writer->is_final && writer->is_streamed && mix.planes && mix.taps->fewest &&
           signbit(job->table.zero) &&
           job->along->stream_nearest(&job->table, &mix, writer->streams, writer->copies);
}

/* Makes the rows [y_begin, y_end) of plane z, while fetching the input of each next chunk. */
static void sweep_plane(struct sweep *sweep, int64_t z, int64_t y_begin, int64_t y_end) {
    const struct resample_state *state = sweep->job->state;
    const int32_t *planes = sweep->job->taps[Z].first, *rows = sweep->job->taps[Y].first;
    int64_t chunk = state->chunk_rows, copies = sweep->writer->copies;
    int64_t next_z = min_i64(z + copies, state->rows.shape[Z] - 1);
    sweep->fetch_lines = state->fetch_bytes ? state->fetch_bytes / copies / LINE_BYTES + 1 : 0;
    sweep->ring_low = sweep->ring_high = 0;
    for (int64_t y = y_begin; y < y_end; y += chunk) {
        sweep->input.ahead_bytes = y + chunk < y_end
                                       ? (rows[y + chunk] - rows[y]) * state->strides[Y]
                                       : (rows[y_begin] - rows[y]) * state->strides[Y] +
                                             (planes[next_z] - planes[z]) * state->strides[Z];
        if (state->rows.order.is_exact)
            put_picked(sweep, y, min_i64(y + chunk, y_end));
        else
            put_blended(sweep, y, min_i64(y + chunk, y_end));
    }
}

/* Points the X table at the part of each row that it uses, lowest address first. */
static void prepare_rows(struct resample_job *job) {
    const struct resample_state *state = job->state;
    struct taps *taps = &job->taps[X];
    int64_t stride = state->strides[X], offset = (stride < 0 ? taps->high - 1 : taps->low) * stride;
    for (int place = Z; place <= X; place++)
        offset -= state->inputs[place].begin * state->strides[place];
    job->origin = (const char *)job->in->data + offset;
    job->x_step = llabs(stride);
    taps_rebase(taps, stride < 0);
    job->table.taps = taps;
    job->table.zero = axis_map_only_picks(&state->whole.maps[X]) ? -0.0F : 0;
    if (state->rows.order.is_exact)
        job->along->prepare_pick(&job->table, (int)corelane_dtype_size(job->in->dtype),
                                 job->x_step);
    else
        job->along->prepare_filter(&job->table);
}

static void build_table(struct resample_job *job, int place, int64_t z) {
    const struct resample_state *state = job->state;
    const struct row_plan *rows = &state->rows;
    struct axis_map map = state->whole.maps[place];
    map.offset += (double)(rows->first[Z] + z) * state->whole.shears[place];
    struct interval outputs = {rows->first[place], rows->first[place] + rows->shape[place]};
    struct taps *taps = &job->taps[place];
    taps_build(taps, &map, outputs, state->inputs[place].begin, job->memory[place]);
    CHECK(taps->low >= state->inputs[place].begin && taps->high <= state->inputs[place].end);
    if (place == X)
        prepare_rows(job);
}

static void resample_slab(const void *context, const struct slab *slab, struct row_writer *writer,
                          char *scratch) {
    struct resample_job job = *(const struct resample_job *)context;
    const struct resample_state *state = job.state;
    const struct taps *planes = &job.taps[Z];
    struct sweep sweep = {&job, writer};
    size_t bytes = carve_sweep(state, scratch, &sweep);
    /* A streamed mix computes lanes beside the ring's rows, and subnormals there would slow it. */
    if (state->whole.filters_first && writer->is_streamed)
        memset(scratch, 0, bytes);
    void *shared_blocks = job.table.blocks;
    if (state->whole.has_shear)
        carve_tables(state, scratch + bytes, &job);
    if (state->whole.shears[X] == 0)
        job.table.blocks = shared_blocks;
    for (int64_t band = slab->y_begin; band < slab->y_end; band += state->band_rows) {
        for (int64_t z = slab->z_begin; z < slab->z_end; z += writer->copies) {
            for (int place = Y; place <= X; place++)
                if (state->whole.shears[place] != 0)
                    build_table(&job, place, z);
            row_writer_open(
                writer, z, state->whole.has_shear ? 1 : count_copies(planes, z, slab->z_end), band);
            sweep.input = plane_inputs(&job, slab->channel, z);
            int64_t end = min_i64(band + state->band_rows, slab->y_end);
            if (!stream_plane(&sweep, band, end))
                sweep_plane(&sweep, z, band, end);
        }
    }
}

void resampler_run(const struct resampler *resampler, const struct spatial_task *task) {
    double cost_ns = resampler_cost_ns(resampler, task->box, task->out->ndim);
    if (resampler->rounding) {
        fixed_run(resampler, task, cost_ns);
        return;
    }
    struct resample_state state;
    plan_task(resampler, task, &state);
    enum isa isa = isa_for_rows(min_i64(input_length(&state, X), state.rows.shape[X]));
    struct resample_job job = {&state, mix_kernels_for(isa), filter_kernels_for(isa), task->in};
    carve_tables(&state, task->scratch, &job);
    for (int place = Z; place <= X; place++)
        build_table(&job, place, 0);
    struct slab_work work = {resample_slab, &job, cost_ns,
                             (char *)task->scratch + state.table_bytes, state.thread_bytes};
    row_writers_run(&state.rows, task, &work);
}
