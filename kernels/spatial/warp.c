/* A run of output points is located along each axis, and its neighbours are then weighed. Adjacent
 * floats are read where they lie. Other inputs are first fetched in their own type, and converted.
 */
#include "kernels/spatial/warp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/spatial/points.h"

/* Output rows that are swept through all planes together, so that slanted reads share lines. */
#define BAND_ROWS 32
#define ROWS_AHEAD 3

#define FIXED_ONE 0x1p32
#define FAR_POSITION 0x1p30

struct workspace {
    struct corners corners;
    uint64_t fetched[4][2 * POINTS_MAX];
    float values[POINTS_MAX];
    struct points points;
};

/* ---- Planning ---- */

static void place_input_axis(struct warper *warper, const corelane_view *in,
                             const struct warp *warp, int place) {
    int axis = warper->order.axes[place];
    int64_t n = warper->lengths[place] = in->shape[axis + 1];
    double *row = warper->map.at[place];
    /* Nearest is the whole part of a position that is half an element further on. */
    row[3] = warp->map.at[axis][3] + (warper->is_linear ? 0 : 0.5);
    double furthest = fabs(row[3]);
    for (int column = Z; column <= X; column++) {
        int from = warper->order.axes[column];
        row[column] = from < 0 ? 0 : warp->map.at[axis][from];
        furthest += from < 0 ? 0 : fabs(row[column]) * (double)warp->shape[from];
    }
    warper->is_far |= !(furthest < FAR_POSITION);
    /* Nearest settles a tie upwards, so turning its axis round would change the result. */
    bool is_turned = warper->is_turned[place] =
        warper->is_linear && n > 1 && in->strides[axis + 1] < 0;
    for (int column = Z; column <= 3; column++) {
        int64_t entry = furthest < FAR_POSITION ? llrint(row[column] * FIXED_ONE) : 0;
        int64_t end = column == 3 ? n - 1 : 0;
        warper->fixed[place][column] = is_turned ? end * (int64_t)FIXED_ONE - entry : entry;
        row[column] = is_turned ? (double)end - row[column] : row[column];
    }
}

corelane_status warper_plan(struct warper *warper, const struct warp *warp, const corelane_view *in,
                            corelane_view *out, corelane_error *err) {
    *warper = (struct warper){
        .edge = warp->edge, .is_linear = filter_blends(warp->filter), .lengths = {1, 1, 1}};
    TRY(row_order_plan(&warper->order, in, warp->shape, (const int[]){0, 1, 2}, warp->dtype,
                       warper->is_linear, out, err));
    for (int place = Z; place <= X; place++)
        if (warper->order.axes[place] >= 0)
            place_input_axis(warper, in, warp, place);
    return CORELANE_OK;
}

/* Where the output's index (z, y, x) lies along one axis of the input. */
static inline int64_t position_of(const struct warper *warper, int place, int64_t z, int64_t y,
                                  int64_t x) {
    const int64_t *fixed = warper->fixed[place];
    if (!warper->is_far)
        return fixed[Z] * z + fixed[Y] * y + fixed[X] * x + fixed[3];
    const double *row = warper->map.at[place];
    double position = row[Z] * (double)z + row[Y] * (double)y + row[X] * (double)x + row[3];
    return llrint(fmin(fmax(position, -FAR_POSITION), FAR_POSITION) * FIXED_ONE);
}

static struct interval reach_along(const struct warper *warper, int place,
                                   const struct interval outputs[SPATIAL_MAX_AXES]) {
    int64_t lowest[SPATIAL_MAX_AXES], highest[SPATIAL_MAX_AXES], n = warper->lengths[place];
    for (int column = Z; column <= X; column++) {
        bool rises = warper->map.at[place][column] > 0;
        lowest[column] = rises ? outputs[column].begin : outputs[column].end - 1;
        highest[column] = rises ? outputs[column].end - 1 : outputs[column].begin;
    }
    int64_t low = position_of(warper, place, lowest[Z], lowest[Y], lowest[X]) >> 32;
    int64_t high = position_of(warper, place, highest[Z], highest[Y], highest[X]) >> 32;
    struct interval inputs =
        fold_interval((struct interval){low, high + 1 + warper->is_linear}, n, warper->edge);
    /* At either end, a linear point still fetches two elements. */
    if (warper->is_linear && n > 1)
        inputs = (struct interval){min_i64(inputs.begin, n - 2), max_i64(inputs.end, 2)};
    return warper->is_turned[place] ? (struct interval){n - inputs.end, n - inputs.begin} : inputs;
}

void warper_reach(const struct warper *warper, const corelane_box *box, corelane_box *in_box) {
    const int *axes = warper->order.axes;
    const struct interval outputs[] = {box_interval(box, axes[Z]), box_interval(box, axes[Y]),
                                       box_interval(box, axes[X])};
    *in_box = (corelane_box){{box->begin[0]}, {box->end[0]}};
    for (int place = Z; place <= X; place++) {
        if (axes[place] < 0)
            continue;
        struct interval inputs = reach_along(warper, place, outputs);
        in_box->begin[axes[place] + 1] = inputs.begin;
        in_box->end[axes[place] + 1] = inputs.end;
    }
}

bool warper_takes(const struct warper *warper, const struct spatial_task *task) {
    return row_plan_init(&(struct row_plan){0}, &warper->order, task, 0);
}

static size_t thread_bytes(const struct row_plan *rows) {
    return row_writer_bytes(rows) + round_up(sizeof(struct workspace), LINE_BYTES);
}

size_t warper_scratch_bytes(const struct warper *warper, const struct spatial_task *task) {
    struct row_plan rows;
    CHECK(row_plan_init(&rows, &warper->order, task, 0));
    return thread_bytes(&rows) * (size_t)corelane_threads_count(task->threads);
}

double warper_cost_ns(const struct warper *warper, const corelane_box *box, int ndim) {
    return (warper->is_linear ? 3 : 1.5) * (double)box_count(box, ndim);
}

/* ---- Running ---- */

/* The element at which a run's first point lies, and how to get from there to the others. */
struct gathering {
    const char *first;
    const int32_t *offsets;
    int64_t strides[SPATIAL_MAX_AXES], ahead_bytes;
    int count;
};

static inline __attribute__((always_inline)) void
fetch_nearest(size_t size, struct gathering gathering, char *restrict out) {
#pragma GCC unroll 4
    for (int i = 0; i < gathering.count; i++)
        memcpy(out + i * size, gathering.first + gathering.offsets[i], size);
}

static inline __attribute__((always_inline)) void fetch_rows(size_t size, int rows,
                                                             bool is_adjacent,
                                                             struct gathering gathering,
                                                             char *restrict out) {
    size_t row_bytes = 2 * size * POINTS_MAX;
    for (int i = 0; i < gathering.count; i++) {
        const char *corner = gathering.first + gathering.offsets[i];
        __builtin_prefetch(corner + gathering.ahead_bytes);
        for (int row = 0; row < rows; row++) {
            const char *from =
                corner + row / 2 * gathering.strides[Z] + row % 2 * gathering.strides[Y];
            char *to = out + row * row_bytes + 2 * size * i;
            memcpy(to, from, is_adjacent ? 2 * size : size);
            if (!is_adjacent)
                memcpy(to + size, from + gathering.strides[X], size);
        }
    }
}

/* Lays out the corners as `struct corners` does, in the input's type. */
static inline __attribute__((always_inline)) void
fetch_pairs(size_t size, int planes, struct gathering gathering, char *out) {
    if (gathering.strides[X] != (int64_t)size)
        fetch_rows(size, 2 * planes, false, gathering, out);
    else if (planes == 2)
        fetch_rows(size, 4, true, gathering, out);
    else
        fetch_rows(size, 2, true, gathering, out);
}

/* What the threads of one run share. */
struct warp_job {
    const struct warper *warper;
    struct row_plan rows;
    struct run run; /* the longest, without its starts */
    struct line_steps steps[SPATIAL_MAX_AXES];
    int64_t strides[SPATIAL_MAX_AXES], offset_bytes;
    int64_t ahead_bytes; /* from a point's first corner to what a later row will read afresh */
    const struct point_kernels *points;
    const struct mix_kernels *mix;
    const corelane_view *in;
    int64_t size; /* of an input element */
};

static void sample_nearest(const struct warp_job *job, const struct gathering *gathering,
                           const struct points *points, char *out) {
    FOR_SIZE(job->size, fetch_nearest, *gathering, out);
    for (int i = 0; job->run.edge == CORELANE_EDGE_CONSTANT && i < gathering->count; i++)
        if (points->low[0][i] == 0)
            memset(out + i * job->size, 0, (size_t)job->size);
}

static void sample_linear(const struct warp_job *job, const struct gathering *gathering,
                          struct workspace *space, char *out) {
    int planes = job->run.lines[Z].length > 1 ? 2 : 1;
    bool is_float = job->in->dtype == CORELANE_FLOAT32;
    if (is_float && job->strides[X] == sizeof(float)) {
        struct float_rows in = {gathering->first, job->strides[Z], job->strides[Y],
                                job->ahead_bytes};
        job->points->sample(&space->points, &in, planes, out, gathering->count);
        return;
    }
    char *fetched = (char *)space->fetched, *pairs = (char *)space->corners.pairs;
    FOR_SIZE(job->size, fetch_pairs, planes, *gathering, is_float ? pairs : fetched);
    struct rows rows = {fetched, pairs, 2 * job->size * POINTS_MAX, sizeof space->corners.pairs[0],
                        (int64_t)2 * planes};
    if (!is_float)
        job->mix->load(job->in->dtype, &rows, job->size, (int64_t)2 * gathering->count);
    job->points->combine(&space->points, &space->corners, planes, space->values, gathering->count);
    memcpy(out, space->values, (size_t)gathering->count * sizeof(float));
}

static void warp_row(const struct warp_job *job, const char *in, int64_t z, int64_t y,
                     struct workspace *space, char *out) {
    const int64_t *first = job->rows.first;
    struct run run = job->run;
    for (int64_t x = 0; x < job->rows.shape[X]; x += run.count) {
        run.count = (int)min_i64(run.count, job->rows.shape[X] - x);
        for (int place = Z; place <= X; place++)
            run.lines[place].start =
                position_of(job->warper, place, first[Z] + z, first[Y] + y, first[X] + x);
        job->points->locate(&run, &space->points);
        struct gathering gathering = {in, space->points.offsets, .ahead_bytes = job->ahead_bytes,
                                      .count = run.count};
        for (int place = Z; place <= X; place++) {
            gathering.strides[place] = job->strides[place];
            gathering.first += space->points.first[place] * job->strides[place];
        }
        if (run.is_linear)
            sample_linear(job, &gathering, space, out + x * (int64_t)sizeof(float));
        else
            sample_nearest(job, &gathering, &space->points, out + x * job->size);
    }
}

static void warp_slab(const void *context, const struct slab *slab, struct row_writer *writer,
                      char *scratch) {
    const struct warp_job *job = context;
    const struct row_plan *plan = &job->rows;
    const char *in =
        (const char *)job->in->data + job->offset_bytes + slab->channel * job->in->strides[0];
    int64_t row_bytes = plan->shape[X] * (int64_t)corelane_dtype_size(plan->order.row_dtype);
    struct workspace *space = (struct workspace *)scratch;
    /* Lanes past a run's end are computed too, and leftover subnormals would slow them. */
    memset(&space->corners, 0, sizeof space->corners);
    for (int64_t band = slab->y_begin; band < slab->y_end; band += BAND_ROWS) {
        int64_t end = min_i64(band + BAND_ROWS, slab->y_end);
        for (int64_t z = slab->z_begin; z < slab->z_end; z++) {
            row_writer_open(writer, z, 1, band);
            for (int64_t y = band; y < end; y += plan->chunk_rows) {
                int64_t rows = min_i64(plan->chunk_rows, end - y);
                for (int64_t row = 0; row < rows; row++)
                    warp_row(job, in, z, y + row, space,
                             row_writer_place(writer) + row * row_bytes);
                row_writer_put(writer, rows);
            }
        }
    }
}

static void describe_input_axis(struct warp_job *job, const struct spatial_task *task, int place) {
    const struct warper *warper = job->warper;
    int axis = warper->order.axes[place];
    int64_t n = warper->lengths[place], stride = n > 1 ? task->in->strides[axis + 1] : 0;
    const double *row = warper->map.at[place];
    int64_t origin = warper->is_turned[place] ? n - 1 : 0;
    job->offset_bytes += (origin - box_interval(task->in_box, axis).begin) * stride;
    job->strides[place] = warper->is_turned[place] ? -stride : stride;
    job->ahead_bytes +=
        (int64_t)fmin(fmax(rint(ROWS_AHEAD * row[Y] + row[Z] / 2 + 0.5), -(double)n), (double)n) *
        job->strides[place];
    line_steps_fill(&job->steps[place], warper->fixed[place][X]);
    job->run.lines[place] =
        (struct line){0, &job->steps[place], (int32_t)n, (uint32_t)job->strides[place]};
}

/* A run's points must lie within 2 GiB of its first, since offsets have 32 bits. */
static int longest_run(const struct warp_job *job) {
    const struct warper *warper = job->warper;
    for (int count = POINTS_MAX; count > 1 && !warper->is_far; count /= 2) {
        double reach_bytes = 0;
        for (int place = Z; place <= X; place++)
            reach_bytes +=
                fmin(count * fabs(warper->map.at[place][X]) + 2, (double)warper->lengths[place]) *
                (double)llabs(job->strides[place]);
        if (reach_bytes < INT32_MAX)
            return count;
    }
    return 1;
}

void warper_run(const struct warper *warper, const struct spatial_task *task) {
    struct warp_job job = {.warper = warper,
                           .run = {.edge = warper->edge, .is_linear = warper->is_linear},
                           .points = point_kernels_for(isa_current()),
                           .mix = mix_kernels_for(isa_current()),
                           .in = task->in,
                           .size = (int64_t)corelane_dtype_size(task->in->dtype)};
    CHECK(row_plan_init(&job.rows, &warper->order, task, 0));
    for (int place = Z; place <= X; place++)
        describe_input_axis(&job, task, place);
    job.run.count = longest_run(&job);
    struct slab_work work = {warp_slab, &job, warper_cost_ns(warper, task->box, task->out->ndim),
                             task->scratch, thread_bytes(&job.rows)};
    row_writers_run(&job.rows, task, &work);
}
