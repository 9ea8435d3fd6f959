#include "kernels/spatial/sink.h"

#include <string.h>

#include "kernels/pointwise/stage.h"
#include "kernels/threads.h"

/* An output this large has left the caches before it is read, so it may as well bypass them and
 * save the reads that ordinary stores make. */
#define STREAM_MIN_BYTES ((int64_t)16 << 20)
#define PIECES_PER_THREAD 4

corelane_status spatial_check_input(const corelane_view *in, corelane_error *err) {
    if (in->ndim < 2 || in->ndim > SPATIAL_MAX_AXES + 1)
        return fail(err, CORELANE_INVALID,
                    "the input has shape %s, but needs channels and then 1 to 3 spatial axes",
                    shape_text(in->ndim, in->shape).text);
    for (int axis = 1; axis < in->ndim; axis++)
        if (in->shape[axis] < 1 || in->shape[axis] > AXIS_MAX_LENGTH)
            return fail(err, CORELANE_INVALID,
                        "the input has shape %s, but spatial lengths must be from 1 to %" PRId64,
                        shape_text(in->ndim, in->shape).text, AXIS_MAX_LENGTH);
    return CORELANE_OK;
}

static void order_axes(struct sink_plan *plan, const corelane_view *in, const int64_t *shape,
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
                plan->axes[place--] = order[i];
    for (; place >= Z; place--)
        plan->axes[place] = -1;
    for (place = Z; place <= X; place++)
        plan->shape[place] = plan->axes[place] < 0 ? 1 : shape[plan->axes[place]];
}

/* A unit of work is a plane, or a row if a channel has only one plane. */
static int64_t channel_units(const struct sink_plan *plan) {
    return plan->shape[plan->shape[Z] > 1 ? Z : Y];
}

corelane_status sink_make(corelane_call *call, struct sink_plan *plan, const int64_t *shape,
                          const int *sources, corelane_dtype dtype, bool blends,
                          corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    int64_t full[SPATIAL_MAX_AXES + 1] = {in->shape[0]};
    memcpy(full + 1, shape, (size_t)(in->ndim - 1) * sizeof *shape);
    TRY(corelane_call_output(call, 0, dtype, in->ndim, full, err));
    *plan = (struct sink_plan){
        .row_dtype = blends ? CORELANE_FLOAT32 : in->dtype, .dtype = dtype, .is_exact = !blends};
    order_axes(plan, in, shape, sources);
    corelane_view *out = call->outputs[0];
    int64_t stride = (int64_t)corelane_dtype_size(dtype);
    for (int place = X; place >= Z && plan->axes[place] >= 0; place--) {
        out->strides[plan->axes[place] + 1] = stride;
        stride *= plan->shape[place];
    }
    call->extent = max_i64(in->shape[0] * channel_units(plan), 1);
    call_take_epilogue(call);
    return CORELANE_OK;
}

static size_t buffer_bytes(const struct sink_plan *plan) {
    return round_up((size_t)plan->shape[X] * sizeof(double), LINE_BYTES);
}

size_t sink_bytes(const struct sink_plan *plan) {
    return 3 * buffer_bytes(plan);
}

static void flush_waiting(struct sink *sink) {
    if (sink->waiting_bytes)
        memcpy(sink->waiting_at, sink->ends + LINE_BYTES - sink->waiting_bytes,
               (size_t)sink->waiting_bytes);
}

/* Completes a row whose whole lines have been streamed. */
static void join_ends(struct sink *sink) {
    int64_t head = bytes_to_line(sink->row);
    if (sink->waiting_bytes && sink->waiting_at + sink->waiting_bytes == sink->row) {
        sink->kernels->stream(sink->waiting_at, sink->ends + head, 1);
    } else {
        flush_waiting(sink);
        if (head)
            memcpy(sink->row, sink->ends + LINE_BYTES, (size_t)head);
    }
    sink->waiting_bytes = (sink->row_bytes - head) % LINE_BYTES;
    sink->waiting_at = sink->row + sink->row_bytes - sink->waiting_bytes;
    memcpy(sink->ends, sink->ends + 2 * LINE_BYTES, LINE_BYTES);
}

static void stream_row(struct sink *sink, const char *from) {
    int64_t head = bytes_to_line(sink->row);
    memcpy(sink->ends + LINE_BYTES, from, LINE_BYTES);
    memcpy(sink->ends + 2 * LINE_BYTES, from + sink->row_bytes - LINE_BYTES, LINE_BYTES);
    sink->kernels->stream(sink->row + head, from + head, (sink->row_bytes - head) / LINE_BYTES);
    join_ends(sink);
}

void sink_put(struct sink *sink, const void *values) {
    const struct sink_plan *plan = sink->plan;
    bool has_epilogue = sink->epilogue->count > 0;
    if (plan->row_dtype != plan->dtype) {
        void *to = has_epilogue || sink->is_streamed ? sink->buffers[1] : sink->row;
        if (plan->is_exact)
            cast_row(plan->row_dtype, values, plan->dtype, to, plan->shape[X]);
        else
            sink->kernels->store(plan->dtype, values, to, plan->shape[X]);
        values = to;
    }
    if (has_epilogue) {
        void *to = sink->is_streamed ? sink->buffers[2] : sink->row;
        pass_run_row(sink->epilogue, plan->dtype, values, to, plan->shape[X]);
        values = to;
    }
    if (sink->is_streamed)
        stream_row(sink, values);
    else if (values != sink->row)
        memcpy(sink->row, values, (size_t)sink->row_bytes);
}

void sink_put_sum(struct sink *sink, const struct row_sum *sum) {
    int64_t count = sink->plan->shape[X];
    if (sink->is_final && sink->is_streamed) {
        sink->kernels->stream_blend(sum, (float *)sink->row, count,
                                    (float *)(sink->ends + LINE_BYTES));
        join_ends(sink);
    } else {
        float *to = sink_place(sink);
        sink->kernels->blend(CORELANE_FLOAT32, sum, to, count);
        sink_put(sink, to);
    }
}

struct division {
    corelane_call *call;
    slab_fn *function;
    const void *context;
    char *scratch;
    size_t thread_bytes;
    int64_t pieces;
};

static void sink_init(struct sink *sink, corelane_call *call, char *scratch) {
    const struct sink_plan *plan = call->state;
    const corelane_view *out = call->outputs[0];
    *sink = (struct sink){
        .kernels = row_kernels_for(isa_current()),
        .plan = plan,
        .epilogue = call_epilogue(call),
        .z_stride = out->strides[plan->axes[Z] + 1],
        .y_stride = out->strides[plan->axes[Y] + 1],
        .row_bytes = plan->shape[X] * (int64_t)corelane_dtype_size(out->dtype),
    };
    sink->is_streamed = view_bytes(out) >= STREAM_MIN_BYTES && sink->row_bytes >= 2 * LINE_BYTES;
    sink->is_final = !sink->epilogue->count && plan->row_dtype == plan->dtype;
    for (size_t i = 0; i < COUNT_OF(sink->buffers); i++)
        sink->buffers[i] = scratch + i * buffer_bytes(plan);
}

static void run_piece(void *context, int64_t piece, int thread) {
    const struct division *division = context;
    corelane_call *call = division->call;
    const struct sink_plan *plan = call->state;
    char *scratch = division->scratch + (size_t)thread * division->thread_bytes;
    struct sink sink;
    sink_init(&sink, call, scratch);
    int64_t total = call->end - call->begin, units = channel_units(plan);
    int64_t end = call->begin + piece_start(total, division->pieces, piece + 1);
    for (int64_t at = call->begin + piece_start(total, division->pieces, piece); at < end;) {
        int64_t first = at % units, last = min_i64(first + end - at, units);
        struct slab slab = plan->shape[Z] > 1
                               ? (struct slab){at / units, first, last, 0, plan->shape[Y]}
                               : (struct slab){at / units, 0, 1, first, last};
        sink.channel = (char *)call->outputs[0]->data + slab.channel * call->outputs[0]->strides[0];
        division->function(division->context, &slab, &sink, scratch + sink_bytes(plan));
        at += last - first;
    }
    flush_waiting(&sink);
    if (sink.is_streamed)
        sink.kernels->fence();
}

void sink_run(corelane_call *call, slab_fn *function, const void *context, char *scratch,
              size_t thread_bytes) {
    int64_t total = call->end - call->begin;
    if (call->outputs[0]->shape[0] == 0)
        return;
    corelane_threads *threads =
        threads_for_cost(call->threads, call->cost_ns * (double)total / (double)call->extent);
    int count = corelane_threads_count(threads);
    int64_t pieces = min_i64(total, count > 1 ? count * PIECES_PER_THREAD : 1);
    struct division division = {call, function, context, scratch, thread_bytes, pieces};
    corelane_parallel(threads, pieces, run_piece, &division);
}
