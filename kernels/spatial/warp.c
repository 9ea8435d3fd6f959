/* A run of output points is located along each axis, and its neighbours are then weighed. Adjacent
 * floats are read where they lie. Other inputs are first fetched in their own type, and converted.
 * A bent warp asks for the displacements of a block of rows at a time, while those stay in cache.
 */
#include "kernels/spatial/warp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/spatial/points.h"

/* Output rows that are swept through all planes together, so that slanted reads share lines. */
#define BAND_ROWS 8
/* A field shares more work among the rows of a wider band. */
#define BENT_BAND_ROWS 32
#define BLOCK_POINTS 32768
/* How far ahead the input is fetched: in rows for a picture, and in planes for a volume. */
#define ROWS_AHEAD 3
#define PLANES_AHEAD 2.5

struct workspace {
    struct corners corners;
    uint64_t fetched[4][2 * POINTS_MAX];
    float values[2 * POINTS_MAX]; /* or the winners of votes, in the input's type */
    struct points points;
    struct line_steps bent[SPATIAL_MAX_AXES];
};

/* ---- Sizing one task ---- */

bool warper_takes(const struct warper *warper, const struct spatial_task *task) {
    return row_plan_init(&(struct row_plan){0}, &warper->order, task, 0);
}

/* The rows that are displaced at once. A straight warp has a band of rows in all planes. */
struct row_block {
    int64_t planes, rows;
    int64_t row_floats, plane_floats; /* with room for a run's last vector */
    size_t bytes;
};

static struct row_block block_of(const struct warper *warper, const struct row_plan *plan) {
    if (!warper->bend.displace)
        return (struct row_block){plan->shape[Z], BAND_ROWS};
    struct row_block block = {.row_floats =
                                  (int64_t)round_up((uint64_t)plan->shape[X], POINTS_STEP)};
    int64_t rows = max_i64(BLOCK_POINTS / block.row_floats, 1);
    block.rows = min_i64(min_i64(rows, BENT_BAND_ROWS), plan->shape[Y]);
    block.planes = min_i64(rows / block.rows, plan->shape[Z]);
    block.plane_floats = block.rows * block.row_floats + POINTS_STEP;
    block.bytes = (size_t)(SPATIAL_MAX_AXES * block.planes * block.plane_floats) * sizeof(float);
    return block;
}

#define WORKSPACE_BYTES round_up(sizeof(struct workspace), LINE_BYTES)

static size_t thread_bytes(const struct warper *warper, const struct row_plan *rows) {
    return row_writer_bytes(rows) + WORKSPACE_BYTES + block_of(warper, rows).bytes +
           round_up(warper->bend.scratch_bytes, LINE_BYTES);
}

size_t warper_scratch_bytes(const struct warper *warper, const struct spatial_task *task) {
    struct row_plan rows;
    CHECK(row_plan_init(&rows, &warper->order, task, 0));
    return thread_bytes(warper, &rows) * (size_t)corelane_threads_count(task->threads);
}

double warper_cost_ns(const struct warper *warper, const corelane_box *box, int ndim) {
    double sampling_ns = warper->interpolant.taps ? 3 * warper->interpolant.taps
                         : warper->is_linear      ? 3
                                                  : 1.5;
    return (sampling_ns + warper->bend.cost_ns) * (double)box_count(box, ndim);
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
    /* Loads that do not wait behind stores overlap their misses. */
    enum { GROUP = 8 };
    int i = 0;
    for (; i + GROUP <= gathering.count; i += GROUP) {
        uint64_t words[GROUP] = {0};
#pragma GCC unroll 8
        for (size_t k = 0; k < GROUP; k++) {
            uint64_t element = 0;
            memcpy(&element, gathering.first + gathering.offsets[i + k], size);
            words[k * size / 8] |= element << k * size % 8 * 8;
        }
        __builtin_prefetch(gathering.first + gathering.offsets[i] + gathering.ahead_bytes);
        memcpy(out + i * size, words, GROUP * size);
    }
    for (; i < gathering.count; i++)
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
    struct row_block block;
    struct run run;     /* the longest, without its starts */
    struct bends bends; /* without its displacements */
    struct line_steps steps[SPATIAL_MAX_AXES];
    int64_t strides[SPATIAL_MAX_AXES], offset_bytes;
    int64_t ahead_bytes; /* from a point's first corner to what a later row will read afresh */
    const struct point_kernels *points;
    const struct mix_kernels *mix;
    const corelane_view *in;
    int64_t size; /* of an input element */
};

static inline __attribute__((always_inline)) void clear_outside(size_t size, const float *presence,
                                                                int count, char *restrict out) {
    for (int i = 0; i < count; i++)
        if (presence[i] == 0)
            memset(out + i * size, 0, size);
}

static void sample_nearest(const struct warp_job *job, const struct gathering *gathering,
                           const struct points *points, char *out) {
    FOR_SIZE(job->size, fetch_nearest, *gathering, out);
    if (job->run.edge == CORELANE_EDGE_CONSTANT && !points->are_inside)
        FOR_SIZE(job->size, clear_outside, points->low[0], gathering->count, out);
}

static void sample_linear(const struct warp_job *job, const struct gathering *gathering,
                          struct workspace *space, char *out) {
    int planes = job->run.lines[Z].length > 1 ? 2 : 1;
    bool is_float = job->in->dtype == CORELANE_FLOAT32;
    struct input_rows in = {gathering->first, job->strides[Z], job->strides[Y], job->ahead_bytes};
    if (job->warper->interpolant.taps) {
        job->points->sample_interpolant(&space->points, &in, &job->warper->interpolant,
                                        job->in->ndim - 1, out, gathering->count);
        return;
    }
    if (is_float && job->strides[X] == sizeof(float)) {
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

static void sample_votes(const struct warp_job *job, const struct gathering *gathering,
                         struct workspace *space, char *out) {
    struct input_rows in = {gathering->first, job->strides[Z], job->strides[Y], job->ahead_bytes};
    if (job->strides[X] != job->size) {
        int64_t row_bytes = 2 * job->size * POINTS_MAX;
        FOR_SIZE(job->size, fetch_pairs, 2, *gathering, (char *)space->fetched);
        in = (struct input_rows){(const char *)space->fetched, 2 * row_bytes, row_bytes};
        for (int i = 0; i < gathering->count; i++)
            space->points.offsets[i] = 2 * i * (int32_t)job->size;
    }
    job->points->vote(&space->points, &in, (int)job->size, space->values, gathering->count);
    memcpy(out, space->values, (size_t)(gathering->count * job->size));
}

static bool is_kept(const struct warper *warper, const struct run *run, int place, int i) {
    int64_t position = run->lines[place].start + line_steps_get(run->lines[place].steps, i);
    return position >= warper->lowest[place] && position <= warper->highest[place];
}

static void cut_off(const struct warper *warper, const struct run *run, size_t size, char *out) {
    for (int place = Z; place <= X; place++) {
        if (!run->is_bent && is_kept(warper, run, place, 0) &&
            is_kept(warper, run, place, run->count - 1))
            continue;
        for (int i = 0; i < run->count; i++)
            if (!is_kept(warper, run, place, i))
                memset(out + (size_t)i * size, 0, size);
    }
}

/* `displacements` are the row's along the first axis, if the warp is bent. */
static void warp_row(const struct warp_job *job, const char *in, int64_t z, int64_t y,
                     const float *displacements, struct workspace *space, char *out) {
    const int64_t *first = job->rows.first;
    const struct row_block *block = &job->block;
    int64_t size = job->rows.order.is_exact ? job->size : (int64_t)sizeof(float);
    struct run run = job->run;
    for (int64_t x = 0; x < job->rows.shape[X]; x += run.count) {
        run.count = (int)min_i64(run.count, job->rows.shape[X] - x);
        for (int place = Z; place <= X; place++)
            run.lines[place].start =
                warper_position(job->warper, place, first[Z] + z, first[Y] + y, first[X] + x);
        if (run.is_bent) {
            struct bends bends = job->bends;
            for (int axis = 0; axis < SPATIAL_MAX_AXES; axis++) {
                bends.displacements[axis] =
                    displacements + axis * block->planes * block->plane_floats + x;
                run.lines[axis].steps = &space->bent[axis];
            }
            job->points->bend(&bends, job->steps, space->bent, run.count);
        }
        job->points->locate(&run, &space->points);
        struct gathering gathering = {in, space->points.offsets, .ahead_bytes = job->ahead_bytes,
                                      .count = run.count};
        for (int place = Z; place <= X; place++) {
            gathering.strides[place] = job->strides[place];
            gathering.first += space->points.first[place] * job->strides[place];
        }
        if (!job->rows.order.is_exact)
            sample_linear(job, &gathering, space, out + x * size);
        else if (run.is_linear)
            sample_votes(job, &gathering, space, out + x * size);
        else
            sample_nearest(job, &gathering, &space->points, out + x * size);
        if (job->warper->is_cut)
            cut_off(job->warper, &run, (size_t)size, out + x * size);
    }
}

static void displace_block(const struct warp_job *job, const struct slab *part, char *memory) {
    const struct row_block *block = &job->block;
    const int64_t begins[] = {part->z_begin, part->y_begin, 0};
    const int64_t ends[] = {part->z_end, part->y_end, job->rows.shape[X]};
    const int64_t steps[] = {block->plane_floats, block->row_floats, 1};
    corelane_box box = {.end = {job->bends.axes}};
    corelane_view out = {.data = memory,
                         .dtype = CORELANE_FLOAT32,
                         .ndim = job->in->ndim,
                         .shape = {job->bends.axes},
                         .strides = {block->planes * steps[Z] * (int64_t)sizeof(float)}};
    for (int place = Z; place <= X; place++) {
        int axis = job->rows.order.axes[place] + 1;
        if (axis == 0)
            continue;
        box.begin[axis] = job->rows.first[place] + begins[place];
        box.end[axis] = job->rows.first[place] + ends[place];
        out.shape[axis] = box_length(&box, axis);
        out.strides[axis] = steps[place] * (int64_t)sizeof(float);
    }
    job->warper->bend.displace(job->warper->bend.context, &box, &out, memory + block->bytes);
}

static void warp_block(const struct warp_job *job, const struct slab *part,
                       struct row_writer *writer, char *scratch) {
    const struct row_plan *plan = &job->rows;
    const char *in =
        (const char *)job->in->data + job->offset_bytes + part->channel * job->in->strides[0];
    int64_t row_bytes = plan->shape[X] * (int64_t)corelane_dtype_size(plan->order.row_dtype);
    if (job->run.is_bent)
        displace_block(job, part, scratch + WORKSPACE_BYTES);
    for (int64_t z = part->z_begin; z < part->z_end; z++) {
        const float *displacements = (const float *)(scratch + WORKSPACE_BYTES) +
                                     (z - part->z_begin) * job->block.plane_floats;
        row_writer_open(writer, z, 1, part->y_begin);
        for (int64_t y = part->y_begin; y < part->y_end; y += plan->chunk_rows) {
            int64_t rows = min_i64(plan->chunk_rows, part->y_end - y);
            for (int64_t row = 0; row < rows; row++, displacements += job->block.row_floats)
                warp_row(job, in, z, y + row, displacements, (struct workspace *)scratch,
                         row_writer_place(writer) + row * row_bytes);
            row_writer_put(writer, rows);
        }
    }
}

static void warp_slab(const void *context, const struct slab *slab, struct row_writer *writer,
                      char *scratch) {
    const struct warp_job *job = context;
    struct workspace *space = (struct workspace *)scratch;
    /* Lanes past a run's end are computed too, and leftover subnormals would slow them. */
    memset(&space->corners, 0, sizeof space->corners);
    for (int64_t y = slab->y_begin; y < slab->y_end; y += job->block.rows) {
        for (int64_t z = slab->z_begin; z < slab->z_end; z += job->block.planes) {
            struct slab part = {slab->channel, z, min_i64(z + job->block.planes, slab->z_end), y,
                                min_i64(y + job->block.rows, slab->y_end)};
            warp_block(job, &part, writer, scratch);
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
    double ahead = job->rows.shape[Z] > PLANES_AHEAD ? row[Y] + PLANES_AHEAD * row[Z]
                                                     : ROWS_AHEAD * row[Y] + row[Z] / 2;
    job->ahead_bytes +=
        (int64_t)fmin(fmax(rint(ahead + 0.5), -(double)n), (double)n) * job->strides[place];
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
            reach_bytes += fmin(count * fabs(warper->map.at[place][X]) + 2 +
                                    2 * (double)warper->margins[place] / FIXED_ONE,
                                (double)warper->lengths[place]) *
                           (double)llabs(job->strides[place]);
        if (reach_bytes < INT32_MAX)
            return count;
    }
    return 1;
}

void warper_run(const struct warper *warper, const struct spatial_task *task) {
    struct warp_job job = {.warper = warper,
                           .run = {.edge = warper->edge,
                                   .is_linear = warper->is_linear,
                                   .is_bent = warper->bend.displace != NULL},
                           .bends = {task->in->ndim - 1},
                           .points = point_kernels_for(isa_current()),
                           .mix = mix_kernels_for(isa_current()),
                           .in = task->in,
                           .size = (int64_t)corelane_dtype_size(task->in->dtype)};
    CHECK(row_plan_init(&job.rows, &warper->order, task, 0));
    job.block = block_of(warper, &job.rows);
    for (int place = Z; place <= X; place++)
        describe_input_axis(&job, task, place);
    memcpy(job.bends.factors, warper->factors, sizeof warper->factors);
    for (int axis = 0; axis < SPATIAL_MAX_AXES; axis++)
        job.bends.limits[axis] = (float)warper->bend.limits[axis];
    job.run.count = longest_run(&job);
    struct slab_work work = {warp_slab, &job, warper_cost_ns(warper, task->box, task->out->ndim),
                             task->scratch, thread_bytes(warper, &job.rows)};
    row_writers_run(&job.rows, task, &work);
}
