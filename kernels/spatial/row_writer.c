#include "kernels/spatial/row_writer.h"

#include <string.h>

#include "kernels/pointwise/stage.h"
#include "kernels/spatial/reversal.h"
#include "kernels/threads.h"

/* A smaller output is reversed faster by a pass of its own. */
#define REVERSAL_MIN_BYTES ((int64_t)4 << 20)
#define PIECES_PER_THREAD 4

/* Rows are made a few at a time: enough to share each step's set-up, but so few that they stay in
 * the first cache, and that arithmetic goes on while the last ones drain to memory. */
#define CHUNK_ELEMENTS 2304

static void order_axes(int axes[SPATIAL_MAX_AXES], const corelane_view *in, const int64_t *shape,
                       const int *sources) {
    corelane_view model = {.ndim = in->ndim - 1};
    for (int i = 0; i < model.ndim; i++) {
        model.shape[i] = in->shape[sources[i] + 1];
        model.strides[i] = in->strides[sources[i] + 1];
    }
    int order[CORELANE_MAX_DIMS], place = X;
    view_axis_order(&model, order);
    /* Axes of one element go outermost, which changes no address and makes the rows long. */
    for (int pass = 0; pass < 2; pass++)
        for (int i = model.ndim - 1; i >= 0; i--)
            if ((model.shape[order[i]] == 1 && shape[order[i]] == 1) == pass)
                axes[place--] = order[i];
    for (; place >= Z; place--)
        axes[place] = -1;
}

corelane_status row_order_plan(struct row_order *order, const corelane_view *in,
                               const int64_t *shape, const int *sources, corelane_dtype dtype,
                               bool blends, corelane_view *out, corelane_error *err) {
    int64_t full[SPATIAL_MAX_AXES + 1] = {in->shape[0]};
    memcpy(full + 1, shape, (size_t)(in->ndim - 1) * sizeof *shape);
    TRY(corelane_view_init(out, NULL, dtype, in->ndim, full, err));
    *order = (struct row_order){
        .row_dtype = blends ? CORELANE_FLOAT32 : in->dtype, .dtype = dtype, .is_exact = !blends};
    order_axes(order->axes, in, shape, sources);
    int64_t stride = (int64_t)corelane_dtype_size(dtype);
    for (int place = X; place >= Z && order->axes[place] >= 0; place--) {
        out->strides[order->axes[place] + 1] = stride;
        stride *= shape[order->axes[place]];
    }
    return CORELANE_OK;
}

/* Whether the output's elements are adjacent along `fast`, and those runs along Y. */
static bool has_gapless_planes(const struct row_plan *plan, const corelane_view *out, int fast) {
    int64_t size = (int64_t)corelane_dtype_size(out->dtype);
    const int *axes = plan->order.axes;
    return (plan->shape[fast] == 1 || out->strides[axes[fast] + 1] == size) &&
           (plan->shape[Y] == 1 || out->strides[axes[Y] + 1] == plan->shape[fast] * size);
}

bool row_plan_init(struct row_plan *plan, const struct row_order *order,
                   const struct spatial_task *task, int64_t least_rows) {
    *plan = (struct row_plan){*order};
    for (int place = Z; place <= X; place++) {
        struct interval indices = box_interval(task->box, order->axes[place]);
        plan->first[place] = indices.begin;
        plan->shape[place] = indices.end - indices.begin;
    }
    plan->chunk_rows = max_i64(min_i64(CHUNK_ELEMENTS / plan->shape[X], plan->shape[Y]), 1);
    if (has_gapless_planes(plan, task->out, X))
        return true;
    if (least_rows > 0 && task->epilogue->bypasses_cache &&
        view_bytes(task->out) >= REVERSAL_MIN_BYTES && has_gapless_planes(plan, task->out, Z))
        plan->tile_rows = reversal_tile_rows(plan->shape[Z], plan->shape[X],
                                             (int)corelane_dtype_size(order->dtype), least_rows);
    return plan->tile_rows > 0;
}

static size_t lay_out_reversal(const struct row_plan *plan, corelane_dtype dtype,
                               struct reversal *reversal, char *scratch) {
    return reversal_init(reversal, plan->shape, plan->tile_rows,
                         (int)corelane_dtype_size(plan->order.dtype),
                         (int)corelane_dtype_size(dtype), scratch);
}

static size_t buffer_bytes(const struct row_plan *plan) {
    return round_up((size_t)(plan->chunk_rows * plan->shape[X]) * sizeof(double), LINE_BYTES);
}

size_t row_writer_bytes(const struct row_plan *plan) {
    return 3 * buffer_bytes(plan) +
           (plan->tile_rows ? lay_out_reversal(plan, plan->order.dtype, NULL, NULL) : 0);
}

static void finish_streams(const struct row_writer *writer) {
    for (int i = 0; writer->is_streamed && i < writer->copies; i++)
        stream_finish(&writer->streams[i]);
}

void row_writer_open(struct row_writer *writer, int64_t z, int copies, int64_t y) {
    char *row = writer->origin + z * writer->z_stride + (y - writer->first_row) * writer->row_bytes;
    if (copies == 1 && writer->copies == 1 && writer->streams[0].at == row)
        return;
    finish_streams(writer);
    writer->copies = copies;
    for (int i = 0; i < copies; i++)
        writer->streams[i].start = writer->streams[i].at = row + i * writer->z_stride;
}

void row_writer_put(struct row_writer *writer, int64_t rows) {
    const struct row_plan *plan = writer->plan;
    int64_t count = rows * plan->shape[X], bytes = rows * writer->row_bytes;
    char *values = row_writer_place(writer);
    char *last = writer->is_streamed ? writer->buffers[2] : writer->streams[0].at;
    if (plan->order.row_dtype != plan->order.dtype) {
        char *to = writer->epilogue->count ? writer->buffers[1] : last;
        if (plan->order.is_exact)
            cast_row(plan->order.row_dtype, values, plan->order.dtype, to, count);
        else
            writer->kernels->store(plan->order.dtype, (const float *)values, to, count);
        values = to;
    }
    if (writer->epilogue->count) {
        pass_run_row(writer->epilogue, plan->order.dtype, values, last, count);
        values = last;
    }
    for (struct stream *copy = writer->streams; copy < writer->streams + writer->copies; copy++) {
        if (writer->is_streamed) {
            stream_append(writer->kernels, copy, values, bytes);
            continue;
        }
        if (copy->at != values)
            memcpy(copy->at, values, (size_t)bytes);
        copy->at += bytes;
    }
}

void row_writer_put_mix(struct row_writer *writer, const struct mix *mix, struct fetch fetch) {
    if (writer->is_final && writer->is_streamed && mix->length >= LINE_FLOATS) {
        for (int i = 0; i < writer->copies; i++) {
            writer->kernels->stream_mix(mix, &writer->streams[i], fetch);
            fetch.at += (mix->end - mix->begin) * fetch.lines * LINE_BYTES;
        }
    } else {
        writer->kernels->mix(mix, row_writer_place(writer), mix->length * (int64_t)sizeof(float));
        row_writer_put(writer, mix->end - mix->begin);
    }
}

/* A unit of work is one plane of a channel, or else one row of all its planes. */
struct division {
    const struct row_plan *plan;
    const struct spatial_task *task;
    const struct slab_work *work;
    bool is_by_rows;
    int64_t channel_units, units, pieces;
};

static int64_t stride_along(const struct division *division, int place) {
    return division->task->out->strides[division->plan->order.axes[place] + 1];
}

static void row_writer_init(struct row_writer *writer, const struct division *division,
                            char *scratch) {
    const struct row_plan *plan = division->plan;
    const struct pass *epilogue = division->task->epilogue;
    *writer = (struct row_writer){
        .kernels = mix_kernels_for(isa_for_rows(plan->shape[X])),
        .plan = plan,
        .epilogue = epilogue,
        .z_stride = stride_along(division, Z),
        .row_bytes = plan->shape[X] * (int64_t)corelane_dtype_size(division->task->out->dtype),
        .is_streamed = epilogue->bypasses_cache && !plan->tile_rows,
        .is_final = !epilogue->count && plan->order.row_dtype == plan->order.dtype,
    };
    for (size_t i = 0; i < COUNT_OF(writer->buffers); i++)
        writer->buffers[i] = scratch + i * buffer_bytes(plan);
}

static void run_slab(const struct division *division, const struct slab *slab,
                     struct row_writer *writer, char *scratch) {
    const corelane_view *out = division->task->out;
    writer->origin = (char *)out->data + slab->channel * out->strides[0];
    division->work->function(division->work->context, slab, writer,
                             scratch + row_writer_bytes(writer->plan));
}

/* Does the slab's rows in tiles of every plane. */
static void run_reversed(const struct division *division, const struct slab *slab,
                         struct row_writer *writer, char *scratch) {
    const struct row_plan *plan = writer->plan;
    const corelane_view *out = division->task->out;
    struct reversal reversal;
    lay_out_reversal(plan, out->dtype, &reversal, scratch + 3 * buffer_bytes(plan));
    reversal_open(&reversal,
                  (char *)out->data + slab->channel * out->strides[0] +
                      slab->y_begin * stride_along(division, Y),
                  stride_along(division, X));
    writer->origin = reversal.tile;
    writer->z_stride = reversal.plane_stride;
    for (int64_t y = slab->y_begin; y < slab->y_end; y += reversal.tile_rows) {
        struct slab tile = {slab->channel, 0, plan->shape[Z], y,
                            min_i64(y + reversal.tile_rows, slab->y_end)};
        writer->first_row = y;
        division->work->function(division->work->context, &tile, writer,
                                 scratch + row_writer_bytes(plan));
        reversal_put(&reversal, tile.y_end - y);
    }
    reversal_close(&reversal);
}

static void run_piece(void *context, int64_t piece, int thread) {
    const struct division *division = context;
    const struct row_plan *plan = division->plan;
    char *scratch = division->work->scratch + (size_t)thread * division->work->thread_bytes;
    struct row_writer writer;
    row_writer_init(&writer, division, scratch);
    int64_t units = division->channel_units;
    int64_t end = piece_start(division->units, division->pieces, piece + 1);
    for (int64_t at = piece_start(division->units, division->pieces, piece); at < end;) {
        int64_t first = at % units, last = min_i64(first + end - at, units);
        struct slab slab = division->is_by_rows
                               ? (struct slab){at / units, 0, plan->shape[Z], first, last}
                               : (struct slab){at / units, first, last, 0, plan->shape[Y]};
        (plan->tile_rows ? run_reversed : run_slab)(division, &slab, &writer, scratch);
        at += last - first;
    }
    finish_streams(&writer);
    writer.kernels->fence();
}

void row_writers_run(const struct row_plan *plan, const struct spatial_task *task,
                     const struct slab_work *work) {
    corelane_threads *threads = threads_for_cost(task->threads, work->cost_ns);
    int64_t count = corelane_threads_count(threads), channels = task->out->shape[0];
    int64_t pieces = count > 1 ? count * PIECES_PER_THREAD : 1;
    struct division division = {plan, task, work};
    division.is_by_rows =
        plan->tile_rows || (channels * plan->shape[Z] < pieces && plan->shape[Y] > plan->shape[Z]);
    division.channel_units = plan->shape[division.is_by_rows ? Y : Z];
    division.units = channels * division.channel_units;
    division.pieces = min_i64(division.units, pieces);
    corelane_parallel(threads, division.pieces, run_piece, &division);
}
