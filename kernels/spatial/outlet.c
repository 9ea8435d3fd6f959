#include "kernels/spatial/outlet.h"

#include <string.h>

#include "kernels/pointwise/stage.h"
#include "kernels/spatial/reversal.h"
#include "kernels/threads.h"

/* An output this large has left the caches before it is read, so it may as well bypass them and
 * save the reads that ordinary stores make. */
#define STREAM_MIN_BYTES ((int64_t)4 << 20)
#define PIECES_PER_THREAD 4

/* Rows are made a few at a time: enough to share each step's set-up, but so few that they stay in
 * the first cache, and that arithmetic goes on while the last ones drain to memory. */
#define CHUNK_ELEMENTS 2304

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
    plan->chunk_rows = max_i64(min_i64(CHUNK_ELEMENTS / plan->shape[X], plan->shape[Y]), 1);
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

void outlet_offer_c_order(corelane_call *call, struct outlet_plan *plan, int64_t least_rows) {
    if (plan->axes[Z] != 2 || plan->axes[X] != 0 || view_bytes(call->outputs[0]) < STREAM_MIN_BYTES)
        return;
    plan->tile_rows = reversal_tile_rows(plan->shape[Z], plan->shape[X],
                                         (int)corelane_dtype_size(plan->dtype), least_rows);
    if (plan->tile_rows)
        call_take_c_order(call);
}

static size_t lay_out_reversal(const struct outlet_plan *plan, corelane_dtype dtype,
                               struct reversal *reversal, char *scratch) {
    return reversal_init(reversal, plan->shape, plan->tile_rows,
                         (int)corelane_dtype_size(plan->dtype), (int)corelane_dtype_size(dtype),
                         scratch);
}

static size_t buffer_bytes(const struct outlet_plan *plan) {
    return round_up((size_t)(plan->chunk_rows * plan->shape[X]) * sizeof(double), LINE_BYTES);
}

size_t outlet_bytes(const struct outlet_plan *plan) {
    return 3 * buffer_bytes(plan) +
           (plan->tile_rows ? lay_out_reversal(plan, plan->dtype, NULL, NULL) : 0);
}

static void finish_streams(const struct outlet *outlet) {
    for (int i = 0; outlet->is_streamed && i < outlet->copies; i++)
        stream_finish(&outlet->streams[i]);
}

void outlet_open(struct outlet *outlet, int64_t z, int copies, int64_t y) {
    char *row = outlet->origin + z * outlet->z_stride + (y - outlet->first_row) * outlet->row_bytes;
    if (copies == 1 && outlet->copies == 1 && outlet->streams[0].at == row)
        return;
    finish_streams(outlet);
    outlet->copies = copies;
    for (int i = 0; i < copies; i++)
        outlet->streams[i].start = outlet->streams[i].at = row + i * outlet->z_stride;
}

void outlet_put(struct outlet *outlet, int64_t rows) {
    const struct outlet_plan *plan = outlet->plan;
    int64_t count = rows * plan->shape[X], bytes = rows * outlet->row_bytes;
    char *values = outlet_place(outlet);
    char *last = outlet->is_streamed ? outlet->buffers[2] : outlet->streams[0].at;
    if (plan->row_dtype != plan->dtype) {
        char *to = outlet->epilogue->count ? outlet->buffers[1] : last;
        if (plan->is_exact)
            cast_row(plan->row_dtype, values, plan->dtype, to, count);
        else
            outlet->kernels->store(plan->dtype, (const float *)values, to, count);
        values = to;
    }
    if (outlet->epilogue->count) {
        pass_run_row(outlet->epilogue, plan->dtype, values, last, count);
        values = last;
    }
    for (struct stream *copy = outlet->streams; copy < outlet->streams + outlet->copies; copy++) {
        if (outlet->is_streamed) {
            stream_append(outlet->kernels, copy, values, bytes);
            continue;
        }
        if (copy->at != values)
            memcpy(copy->at, values, (size_t)bytes);
        copy->at += bytes;
    }
}

void outlet_put_mix(struct outlet *outlet, const struct mix *mix, struct fetch fetch) {
    if (outlet->is_final && outlet->is_streamed && mix->length >= LINE_FLOATS) {
        for (int i = 0; i < outlet->copies; i++) {
            outlet->kernels->stream_mix(mix, &outlet->streams[i], fetch);
            fetch.at += (mix->end - mix->begin) * fetch.lines * LINE_BYTES;
        }
    } else {
        outlet->kernels->mix(mix, outlet_place(outlet), mix->length * (int64_t)sizeof(float));
        outlet_put(outlet, mix->end - mix->begin);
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
        .kernels = mix_kernels_for(isa_for_rows(plan->shape[X])),
        .plan = plan,
        .epilogue = call_epilogue(call),
        .z_stride = out->strides[plan->axes[Z] + 1],
        .row_bytes = plan->shape[X] * (int64_t)corelane_dtype_size(out->dtype),
    };
    outlet->is_streamed = view_bytes(out) >= STREAM_MIN_BYTES;
    outlet->is_final = !outlet->epilogue->count && plan->row_dtype == plan->dtype;
    for (size_t i = 0; i < COUNT_OF(outlet->buffers); i++)
        outlet->buffers[i] = scratch + i * buffer_bytes(plan);
}

static void run_slab(const struct division *division, const struct slab *slab,
                     struct outlet *outlet, char *scratch) {
    const corelane_view *out = division->call->outputs[0];
    outlet->origin = (char *)out->data + slab->channel * out->strides[0];
    division->function(division->context, slab, outlet, scratch + outlet_bytes(outlet->plan));
}

/* Does the share of a channel's rows that `share` has of its planes, in tiles of every plane. */
static void run_reversed(const struct division *division, const struct slab *share,
                         struct outlet *outlet, char *scratch) {
    const struct outlet_plan *plan = outlet->plan;
    const corelane_view *out = division->call->outputs[0];
    int64_t y = piece_start(plan->shape[Y], plan->shape[Z], share->z_begin);
    int64_t end = piece_start(plan->shape[Y], plan->shape[Z], share->z_end);
    struct reversal reversal;
    lay_out_reversal(plan, out->dtype, &reversal, scratch + 3 * buffer_bytes(plan));
    reversal_open(&reversal,
                  (char *)out->data + share->channel * out->strides[0] + y * out->strides[2],
                  out->strides[1]);
    outlet->origin = reversal.tile;
    outlet->z_stride = reversal.plane_stride;
    outlet->is_streamed = false;
    for (; y < end; y += reversal.tile_rows) {
        struct slab tile = {share->channel, 0, plan->shape[Z], y,
                            min_i64(y + reversal.tile_rows, end)};
        outlet->first_row = y;
        division->function(division->context, &tile, outlet, scratch + outlet_bytes(plan));
        reversal_put(&reversal, tile.y_end - y);
    }
    reversal_close(&reversal);
}

static void run_piece(void *context, int64_t piece, int thread) {
    const struct division *division = context;
    corelane_call *call = division->call;
    const struct outlet_plan *plan = call->state;
    char *scratch = division->scratch + (size_t)thread * division->thread_bytes;
    bool is_reversed = plan->tile_rows && view_is_contiguous(call->outputs[0]);
    struct outlet outlet;
    outlet_init(&outlet, call, scratch);
    int64_t total = call->end - call->begin, units = channel_units(plan);
    int64_t end = call->begin + piece_start(total, division->pieces, piece + 1);
    for (int64_t at = call->begin + piece_start(total, division->pieces, piece); at < end;) {
        int64_t first = at % units, last = min_i64(first + end - at, units);
        struct slab slab = plan->shape[Z] > 1
                               ? (struct slab){at / units, first, last, 0, plan->shape[Y]}
                               : (struct slab){at / units, 0, 1, first, last};
        (is_reversed ? run_reversed : run_slab)(division, &slab, &outlet, scratch);
        at += last - first;
    }
    finish_streams(&outlet);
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
