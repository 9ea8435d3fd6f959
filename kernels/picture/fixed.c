/* Each sum is made twice in floats, from the high and the low parts of the weights. Both are exact,
 * so the resampler's own inner loops serve, and joining the two gives the reference's very bytes.
 */
#include "kernels/picture/fixed.h"

#include "kernels/picture/fixed_taps.h"
#include "kernels/picture/rows.h"

/* Rows that go through a pass together. */
#define GROUP_ROWS 8

enum { HEIGHT = 1, WIDTH = 2 };

struct fixed_job {
    const struct resampler *resampler;
    const struct spatial_task *task;
    struct row_plan rows;
    int64_t in_stride, out_stride; /* of rows of floats */
    int64_t ring_rows;             /* a power of two */
    struct taps down[2], across[2];
    struct row_table tables[2];
    const struct mix_kernels *mix;
    const struct filter_kernels *filter;
};

/* One thread's rows. */
struct fixed_sweep {
    char *loaded, *parts[2], *ring;
    int64_t ring_end; /* the input rows before this have been through the first pass */
};

corelane_status fixed_plan(struct resampler *resampler, const struct resampling *resampling,
                           const corelane_view *in, corelane_view *out, corelane_error *err) {
    if (in->ndim != 3 || in->dtype != CORELANE_UINT8 || resampling->dtype != CORELANE_UINT8)
        return fail(err, CORELANE_INVALID, "a stretch in fixed point needs a picture of uint8");
    *resampler = (struct resampler){.rounding = resampling->rounding, .blends = true};
    const int64_t shape[] = {in->shape[0], resampling->maps[0].out_length,
                             resampling->maps[1].out_length};
    TRY(corelane_view_init(out, NULL, CORELANE_UINT8, 3, shape, err));
    resampler->order = (struct row_order){{-1, 0, 1}, CORELANE_FLOAT32, CORELANE_UINT8};
    resampler->maps[Z] = axis_map_identity(1);
    resampler->widths[Z] = 1;
    for (int place = Y; place <= X; place++) {
        const struct axis_map *map = &resampling->maps[place - Y];
        if (map->shift != 0 || map->out_length != map->scaled_length || map->align_corners ||
            map->sigma > 0 || map->filter == CORELANE_FILTER_AREA)
            return fail(
                err, CORELANE_INVALID,
                "a stretch in fixed point cannot crop, pad, blur, align corners or take areas");
        resampler->maps[place] = *map;
        resampler->widths[place] = fixed_width(map);
        resampler->bits[place] = fixed_bits(map, resampling->rounding);
    }
    return CORELANE_OK;
}

void fixed_reach(const struct resampler *resampler, const corelane_box *box, corelane_box *in_box) {
    struct interval rows = fixed_inputs(&resampler->maps[Y], box_interval(box, 0));
    struct interval columns = fixed_inputs(&resampler->maps[X], box_interval(box, 1));
    *in_box = (corelane_box){{box->begin[0], rows.begin, columns.begin},
                             {box->end[0], rows.end, columns.end}};
}

static void size_job(const struct resampler *resampler, const struct spatial_task *task,
                     struct fixed_job *job) {
    *job = (struct fixed_job){resampler, task};
    CHECK(row_plan_init(&job->rows, &resampler->order, task, 0));
    job->rows.chunk_rows = min_i64(job->rows.chunk_rows, GROUP_ROWS);
    job->in_stride = (int64_t)round_up((uint64_t)box_length(task->in_box, WIDTH) * 4, LINE_BYTES);
    job->out_stride = (int64_t)round_up((uint64_t)job->rows.shape[X] * 4, LINE_BYTES);
    for (job->ring_rows = GROUP_ROWS; job->ring_rows < resampler->widths[Y] + 2 * GROUP_ROWS;)
        job->ring_rows *= 2;
}

static size_t carve_tables(const struct fixed_job *job, char *memory, void *pieces[4]) {
    const struct resampler *resampler = job->resampler;
    size_t used = 0;
    for (int place = Y; place <= X; place++) {
        size_t bytes = fixed_taps_bytes(&resampler->maps[place], job->rows.shape[place]);
        pieces[place - Y] = carve(memory, &used, (int64_t)bytes);
    }
    for (int part = 0; part < 2; part++)
        pieces[2 + part] = carve(
            memory, &used, (int64_t)row_table_bytes(job->rows.shape[X], resampler->widths[X]));
    return used;
}

static size_t carve_sweep(const struct fixed_job *job, char *memory, struct fixed_sweep *sweep) {
    size_t used = 0;
    sweep->loaded = carve(memory, &used, GROUP_ROWS * job->in_stride);
    for (int part = 0; part < 2; part++)
        sweep->parts[part] = carve(memory, &used, GROUP_ROWS * job->out_stride);
    sweep->ring = carve(memory, &used, job->ring_rows * job->out_stride);
    return used;
}

static size_t thread_bytes(const struct fixed_job *job) {
    return row_writer_bytes(&job->rows) + carve_sweep(job, NULL, &(struct fixed_sweep){0});
}

size_t fixed_scratch_bytes(const struct resampler *resampler, const struct spatial_task *task) {
    struct fixed_job job;
    size_job(resampler, task, &job);
    return carve_tables(&job, NULL, (void *[4]){0}) +
           thread_bytes(&job) * (size_t)corelane_threads_count(task->threads);
}

static void join_rows(const struct fixed_job *job, const struct fixed_sweep *sweep, int place,
                      int64_t count, char *out, int64_t out_stride) {
    const struct picture_kernels *kernels = picture_kernels_for(isa_current());
    for (int64_t row = 0; row < count; row++)
        kernels->join_parts((float *)(sweep->parts[0] + row * job->out_stride),
                            (float *)(sweep->parts[1] + row * job->out_stride),
                            job->resampler->bits[place], (float *)(out + row * out_stride),
                            job->rows.shape[X]);
}

/* The first pass, for the next input rows up to a multiple of GROUP_ROWS. */
static void fill_ring(const struct fixed_job *job, struct fixed_sweep *sweep, int64_t channel) {
    const corelane_view *in = job->task->in;
    int64_t y = sweep->ring_end;
    sweep->ring_end = min_i64((y / GROUP_ROWS + 1) * GROUP_ROWS, in->shape[HEIGHT]);
    struct rows rows = {(const char *)in->data + channel * in->strides[0] + y * in->strides[HEIGHT],
                        sweep->loaded, in->strides[HEIGHT], job->in_stride, sweep->ring_end - y};
    (in->strides[WIDTH] > 0 ? job->mix : &mix_kernels_plain)
        ->load(CORELANE_UINT8, &rows, in->strides[WIDTH], in->shape[WIDTH]);
    for (int part = 0; part < 2; part++)
        job->filter->filter(&job->tables[part],
                            &(struct rows){sweep->loaded, sweep->parts[part], job->in_stride,
                                           job->out_stride, rows.count});
    join_rows(job, sweep, X, rows.count, sweep->ring + (y & (job->ring_rows - 1)) * job->out_stride,
              job->out_stride);
}

static void resize_slab(const void *context, const struct slab *slab, struct row_writer *writer,
                        char *scratch) {
    const struct fixed_job *job = context;
    const struct taps *down = job->down;
    struct fixed_sweep sweep = {.ring_end = down->first[slab->y_begin]};
    carve_sweep(job, scratch, &sweep);
    struct mix mix =
        mix_of_rows(CORELANE_FLOAT32, &(struct rows){sweep.ring, .in_stride = job->out_stride},
                    job->rows.shape[X]);
    mix.row_mask = job->ring_rows - 1;
    row_writer_open(writer, 0, 1, slab->y_begin);
    for (mix.end = slab->y_begin; (mix.begin = mix.end) < slab->y_end;) {
        /* Filling may go a group too far, and must spare the first row's inputs. */
        int64_t last = min_i64(mix.begin + job->rows.chunk_rows, slab->y_end);
        int64_t limit = down->first[mix.begin] + job->ring_rows - GROUP_ROWS;
        for (; mix.end < last && down->first[mix.end] + down->count[mix.end] <= limit; mix.end++)
            while (sweep.ring_end < down->first[mix.end] + down->count[mix.end])
                fill_ring(job, &sweep, slab->channel);
        for (int part = 0; part < 2; part++) {
            mix.taps = &down[part];
            job->mix->mix(&mix, sweep.parts[part], job->out_stride);
        }
        join_rows(job, &sweep, Y, mix.end - mix.begin, row_writer_place(writer), mix.length * 4);
        row_writer_put(writer, mix.end - mix.begin);
    }
}

void fixed_run(const struct resampler *resampler, const struct spatial_task *task, double cost_ns) {
    struct fixed_job job;
    void *pieces[4];
    size_job(resampler, task, &job);
    enum isa isa = isa_for_rows(min_i64(task->in->shape[WIDTH], job.rows.shape[X]));
    job.mix = mix_kernels_for(isa);
    job.filter = filter_kernels_for(isa);
    size_t table_bytes = carve_tables(&job, task->scratch, pieces);
    for (int place = Y; place <= X; place++)
        fixed_taps_build(place == Y ? job.down : job.across, &resampler->maps[place],
                         resampler->bits[place], box_interval(task->box, place - Y),
                         pieces[place - Y]);
    for (int part = 0; part < 2; part++) {
        job.tables[part] = (struct row_table){&job.across[part], .blocks = pieces[2 + part]};
        job.filter->prepare_filter(&job.tables[part]);
    }
    struct slab_work work = {resize_slab, &job, cost_ns, (char *)task->scratch + table_bytes,
                             thread_bytes(&job)};
    row_writers_run(&job.rows, task, &work);
}
