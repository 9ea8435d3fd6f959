#include "kernels/layout/region.h"

#include <math.h>
#include <string.h>

#include "kernels/pointwise/stage.h"
#include "kernels/threads.h"

enum padding { PADDING_CONSTANT, PADDING_EDGE, PADDING_REFLECT, PADDING_SYMMETRIC, PADDING_WRAP };

/* In the order of the choices of `mode`. */
static const enum padding PADDINGS[] = {PADDING_CONSTANT, PADDING_EDGE,      PADDING_EDGE,
                                        PADDING_REFLECT,  PADDING_SYMMETRIC, PADDING_WRAP,
                                        PADDING_WRAP};

struct region {
    struct box kept; /* of the input; padding repeats or mirrors only this part */
    int64_t front[CORELANE_MAX_DIMS];
    enum padding padding;
    int split_axis;
    uint64_t constant; /* one element of the output's type */
};
_Static_assert(sizeof(struct region) <= CORELANE_STATE_BYTES - REGION_STATE_OFFSET, "state");

static struct region *region_of(corelane_call *call) {
    return (struct region *)((char *)call->state + REGION_STATE_OFFSET);
}

struct box region_whole(const corelane_view *view) {
    struct box box = {0};
    memcpy(box.end, view->shape, (size_t)view->ndim * sizeof *box.end);
    return box;
}

void region_centre(struct box *box, int axis, int64_t available, int64_t length, int64_t method) {
    if (length <= available)
        box->begin[axis] = available / 2 - length / 2;
    else
        box->begin[axis] = method == METHOD_END ? 0 : -((length - available) / 2);
    box->end[axis] = box->begin[axis] + length;
}

/* `dtype` is the input's type, and becomes the output's. */
static corelane_status read_padding(struct region *region, corelane_dtype *dtype,
                                    const corelane_arg *const *args, corelane_error *err) {
    region->padding = PADDINGS[args[PAD_MODE]->integer];
    if (region->padding != PADDING_CONSTANT)
        return CORELANE_OK;
    bool has_other_name = args[PAD_CONSTANT_VALUES]->is_set;
    if (has_other_name && args[PAD_VALUE]->is_given)
        return fail(err, CORELANE_INVALID, "give value or constant_values, not both");
    double value = args[has_other_name ? PAD_CONSTANT_VALUES : PAD_VALUE]->number;
    corelane_dtype wide = dtype_widened(*dtype, value);
    if (wide != *dtype && !args[PAD_WIDEN]->flag)
        return fail(err, CORELANE_INVALID,
                    "%s cannot hold the padding value %g; cast it to a type that can, or "
                    "list the step's `keys` and give a value for each",
                    corelane_dtype_name(*dtype), value);
    *dtype = wide;
    cast_row(CORELANE_FLOAT64, &value, wide, &region->constant, 1);
    return CORELANE_OK;
}

corelane_status region_plan(corelane_call *call, const struct box *box,
                            const corelane_arg *const *pad_args, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    struct region *region = region_of(call);
    *region = (struct region){0};
    int64_t shape[CORELANE_MAX_DIMS] = {0};
    bool is_padded = false;
    for (int axis = 0; axis < in->ndim; axis++) {
        region->kept.begin[axis] = max_i64(box->begin[axis], 0);
        region->kept.end[axis] = min_i64(box->end[axis], in->shape[axis]);
        region->front[axis] = region->kept.begin[axis] - box->begin[axis];
        shape[axis] = box->end[axis] - box->begin[axis];
        is_padded |= box->begin[axis] < 0 || box->end[axis] > in->shape[axis];
    }
    corelane_dtype dtype = in->dtype;
    if (pad_args)
        TRY(read_padding(region, &dtype, pad_args, err));
    if (!is_padded && dtype == in->dtype) {
        corelane_call_alias(call, 0);
        for (int axis = 0; axis < in->ndim; axis++)
            alias_narrow(call, axis, box->begin[axis], shape[axis]);
        return CORELANE_OK;
    }
    if (corelane_view_count(in) == 0 && region->padding != PADDING_CONSTANT)
        return fail(err, CORELANE_INVALID, "an empty input of shape %s has no values to repeat",
                    shape_text(in->ndim, in->shape).text);

    TRY(corelane_call_output(call, 0, dtype, in->ndim, shape, err));
    corelane_view *out = call->outputs[0];
    view_set_strides_like(out, in);
    for (int axis = 1; axis < in->ndim; axis++) {
        axes_move_origin(out, axis, box->begin[axis]);
        if (axis == 1 || out->strides[axis] > out->strides[region->split_axis])
            region->split_axis = axis;
    }
    call_set_window(call, &region->kept);
    call->extent = shape[region->split_axis];
    call->cost_ns = pass_cost_ns(&(struct pass){0}, out);
    return CORELANE_OK;
}

/* A stretch of the output that is a plain, mirrored or repeated stretch of the input. */
struct stretch {
    int64_t source, step, length;
};

/* The stretch that starts at `position`, where 0 is the first of the `kept` elements. */
static struct stretch stretch_at(enum padding padding, int64_t position, int64_t kept) {
    if (position >= 0 && position < kept)
        return (struct stretch){position, 1, kept - position};
    if (padding == PADDING_CONSTANT || padding == PADDING_EDGE || kept == 1)
        return position < 0 ? (struct stretch){0, 0, -position}
                            : (struct stretch){kept - 1, 0, INT64_MAX};
    int64_t period = padding == PADDING_WRAP ? kept : 2 * (kept - (padding == PADDING_REFLECT));
    int64_t phase = (position % period + period) % period;
    if (phase < kept)
        return (struct stretch){phase, 1, kept - phase};
    return (struct stretch){period - phase - (padding == PADDING_SYMMETRIC), -1, period - phase};
}

static void copy_block(corelane_call *call, const corelane_view *from, const corelane_view *to) {
    const struct stage cast = {.code = STAGE_CAST, .dtype = to->dtype};
    const struct pass copy = {from->dtype != to->dtype, {&cast}};
    pass_run(&copy, from, to, 0, 1, threads_for_cost(call->threads, pass_cost_ns(&copy, to)));
}

static void fill_block(corelane_call *call, const corelane_view *to) {
    corelane_view from = *to;
    from.data = &region_of(call)->constant;
    memset(from.strides, 0, sizeof from.strides);
    copy_block(call, &from, to);
}

/* Cuts the output into stretches along each axis in turn, the slowest first. The axes before
 * `depth` are cut already, so `from` and `to` agree on them. */
static void write_blocks(corelane_call *call, const int *order, int depth, corelane_view from,
                         corelane_view to) {
    if (depth == to.ndim) {
        copy_block(call, &from, &to);
        return;
    }
    const struct region *region = region_of(call);
    int axis = order[depth];
    int64_t kept = region->kept.end[axis] - region->kept.begin[axis];
    int64_t at = axis == region->split_axis ? call->begin : 0;
    int64_t end = axis == region->split_axis ? call->end : to.shape[axis];
    int64_t stride = from.strides[axis];
    char *source = from.data, *target = to.data;
    for (; at < end; at += to.shape[axis]) {
        struct stretch stretch = stretch_at(region->padding, at - region->front[axis], kept);
        to.data = target + at * to.strides[axis];
        to.shape[axis] = from.shape[axis] = min_i64(stretch.length, end - at);
        if (stretch.step == 0 && region->padding == PADDING_CONSTANT) {
            fill_block(call, &to);
            continue;
        }
        from.data = source + (region->kept.begin[axis] + stretch.source) * stride;
        from.strides[axis] = stretch.step * stride;
        write_blocks(call, order, depth + 1, from, to);
    }
}

corelane_status region_run(corelane_call *call, corelane_error *err) {
    (void)err;
    int order[CORELANE_MAX_DIMS];
    view_axis_order(call->outputs[0], order);
    write_blocks(call, order, 0, *call->inputs[0], *call->outputs[0]);
    return CORELANE_OK;
}
