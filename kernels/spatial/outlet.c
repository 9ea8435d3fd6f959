#include "kernels/spatial/outlet.h"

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

static void order_axes(struct outlet_plan *plan, const corelane_view *in, const int64_t *shape,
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
static int64_t channel_units(const struct outlet_plan *plan) {
    return plan->shape[plan->shape[Z] > 1 ? Z : Y];
}

corelane_status outlet_plan(corelane_call *call, struct outlet_plan *plan, const int64_t *shape,
                            const int *sources, corelane_dtype dtype, bool blends,
                            corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    int64_t full[SPATIAL_MAX_AXES + 1] = {in->shape[0]};
    memcpy(full + 1, shape, (size_t)(in->ndim - 1) * sizeof *shape);
    TRY(corelane_call_output(call, 0, dtype, in->ndim, full, err));
    *plan = (struct outlet_plan){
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

static size_t buffer_bytes(const struct outlet_plan *plan) {
    return round_up((size_t)plan->shape[X] * sizeof(double), LINE_BYTES);
}

size_t outlet_bytes(const struct outlet_plan *plan) {
    return 3 * buffer_bytes(plan);
}

static void flush_waiting(struct outlet *outlet) {
    if (outlet->waiting_bytes)
        memcpy(outlet->waiting_at, outlet->ends + LINE_BYTES - outlet->waiting_bytes,
               (size_t)outlet->waiting_bytes);
}

/* Completes a row whose whole lines have been streamed. */
static void join_ends(struct outlet *outlet) {
    int64_t head = bytes_to_line(outlet->row);
    if (outlet->waiting_bytes && outlet->waiting_at + outlet->waiting_bytes == outlet->row) {
        outlet->kernels->stream(outlet->waiting_at, outlet->ends + head, 1);
    } else {
        flush_waiting(outlet);
        if (head)
            memcpy(outlet->row, outlet->ends + LINE_BYTES, (size_t)head);
    }
    outlet->waiting_bytes = (outlet->row_bytes - head) % LINE_BYTES;
    outlet->waiting_at = outlet->row + outlet->row_bytes - outlet->waiting_bytes;
    memcpy(outlet->ends, outlet->ends + 2 * LINE_BYTES, LINE_BYTES);
}

static void stream_row(struct outlet *outlet, const char *from) {
    int64_t head = bytes_to_line(outlet->row);
    memcpy(outlet->ends + LINE_BYTES, from, LINE_BYTES);
    memcpy(outlet->ends + 2 * LINE_BYTES, from + outlet->row_bytes - LINE_BYTES, LINE_BYTES);
    outlet->kernels->stream(outlet->row + head, from + head,
                            (outlet->row_bytes - head) / LINE_BYTES);
    join_ends(outlet);
}

void outlet_put(struct outlet *outlet, const void *values) {
    const struct outlet_plan *plan = outlet->plan;
    bool has_epilogue = outlet->epilogue->count > 0;
    if (plan->row_dtype != plan->dtype) {
        void *to = has_epilogue || outlet->is_streamed ? outlet->buffers[1] : outlet->row;
        if (plan->is_exact)
            cast_row(plan->row_dtype, values, plan->dtype, to, plan->shape[X]);
        else
            outlet->kernels->store(plan->dtype, values, to, plan->shape[X]);
        values = to;
    }
    if (has_epilogue) {
        void *to = outlet->is_streamed ? outlet->buffers[2] : outlet->row;
        pass_run_row(outlet->epilogue, plan->dtype, values, to, plan->shape[X]);
        values = to;
    }
    if (outlet->is_streamed)
        stream_row(outlet, values);
    else if (values != outlet->row)
        memcpy(outlet->row, values, (size_t)outlet->row_bytes);
}

void outlet_put_sum(struct outlet *outlet, const struct row_sum *sum) {
    int64_t count = outlet->plan->shape[X];
    if (outlet->is_final && outlet->is_streamed) {
        outlet->kernels->stream_blend(sum, (float *)outlet->row, count,
                                      (float *)(outlet->ends + LINE_BYTES));
        join_ends(outlet);
    } else {
        float *to = outlet_place(outlet);
        outlet->kernels->blend(CORELANE_FLOAT32, sum, to, count);
        outlet_put(outlet, to);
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

static void outlet_init(struct outlet *outlet, corelane_call *call, char *scratch) {
    const struct outlet_plan *plan = call->state;
    const corelane_view *out = call->outputs[0];
    *outlet = (struct outlet){
        .kernels = row_kernels_for(isa_current()),
        .plan = plan,
        .epilogue = call_epilogue(call),
        .z_stride = out->strides[plan->axes[Z] + 1],
        .y_stride = out->strides[plan->axes[Y] + 1],
        .row_bytes = plan->shape[X] * (int64_t)corelane_dtype_size(out->dtype),
    };
    outlet->is_streamed =
        view_bytes(out) >= STREAM_MIN_BYTES && outlet->row_bytes >= 2 * LINE_BYTES;
    outlet->is_final = !outlet->epilogue->count && plan->row_dtype == plan->dtype;
    for (size_t i = 0; i < COUNT_OF(outlet->buffers); i++)
        outlet->buffers[i] = scratch + i * buffer_bytes(plan);
}

static void run_piece(void *context, int64_t piece, int thread) {
    const struct division *division = context;
    corelane_call *call = division->call;
    const struct outlet_plan *plan = call->state;
    char *scratch = division->scratch + (size_t)thread * division->thread_bytes;
    struct outlet outlet;
    outlet_init(&outlet, call, scratch);
    int64_t total = call->end - call->begin, units = channel_units(plan);
    int64_t end = call->begin + piece_start(total, division->pieces, piece + 1);
    for (int64_t at = call->begin + piece_start(total, division->pieces, piece); at < end;) {
        int64_t first = at % units, last = min_i64(first + end - at, units);
        struct slab slab = plan->shape[Z] > 1
                               ? (struct slab){at / units, first, last, 0, plan->shape[Y]}
                               : (struct slab){at / units, 0, 1, first, last};
        outlet.channel =
            (char *)call->outputs[0]->data + slab.channel * call->outputs[0]->strides[0];
        division->function(division->context, &slab, &outlet, scratch + outlet_bytes(plan));
        at += last - first;
    }
    flush_waiting(&outlet);
    if (outlet.is_streamed)
        outlet.kernels->fence();
}

void outlet_run(corelane_call *call, slab_fn *function, const void *context, char *scratch,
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
