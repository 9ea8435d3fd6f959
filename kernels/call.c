#include "kernels/call.h"

#include <Random123/philox.h>
#include <stdarg.h>
#include <stdio.h>

void call_reset(struct call *call) {
    call->base.scratch_bytes = 0;
    call->base.extent = 1;
    call->base.cost_ns = 0;
    call->base.patch_count = 0;
    call->draws = 0;
    call->result = CALL_RUNS;
    call->has_window = false;
    call->takes_epilogue = false;
    call->takes_c_order = false;
    call->note_count = 0;
    call->epilogue.count = 0;
}

corelane_status corelane_fail(corelane_error *err, corelane_status status, const char *message) {
    return fail(err, status, "%s", message);
}

corelane_status corelane_call_output(corelane_call *call, int index, corelane_dtype dtype, int ndim,
                                     const int64_t *shape, corelane_error *err) {
    CHECK(index >= 0 && index < CORELANE_MAX_PORTS);
    corelane_view *out = call->outputs[index];
    if (!out)
        return CORELANE_OK;
    TRY(corelane_view_init(out, NULL, dtype, ndim, shape, err));
    if (call->inputs[0])
        view_copy_marks(out, call->inputs[0]);
    return CORELANE_OK;
}

corelane_view *corelane_call_alias(corelane_call *call, int64_t offset_bytes) {
    call_from(call)->result = CALL_ALIASES;
    call_from(call)->alias_offset_bytes = offset_bytes;
    *call->outputs[0] = *call->inputs[0];
    return call->outputs[0];
}

static corelane_status broadcast_shapes(const corelane_view *a, const corelane_view *b, int *ndim,
                                        int64_t *shape, corelane_error *err) {
    *ndim = a->ndim > b->ndim ? a->ndim : b->ndim;
    for (int back = 1; back <= *ndim; back++) {
        int64_t from_a = back <= a->ndim ? a->shape[a->ndim - back] : 1;
        int64_t from_b = back <= b->ndim ? b->shape[b->ndim - back] : 1;
        if (from_a != from_b && from_a != 1 && from_b != 1)
            return fail(err, CORELANE_INVALID, "shapes %s and %s do not broadcast",
                        shape_text(a->ndim, a->shape).text, shape_text(b->ndim, b->shape).text);
        shape[*ndim - back] = from_a == 1 ? from_b : from_a;
    }
    return CORELANE_OK;
}

corelane_status call_add_stage(corelane_call *call, int code, corelane_dtype dtype,
                               bool has_operand, struct stage **stage, corelane_error *err) {
    int ndim;
    int64_t shape[CORELANE_MAX_DIMS];
    TRY(broadcast_shapes(call->inputs[0], call->inputs[has_operand ? 1 : 0], &ndim, shape, err));
    TRY(corelane_call_output(call, 0, dtype, ndim, shape, err));
    call_from(call)->result = CALL_ADDS_STAGE;
    *stage = &call_from(call)->stage;
    **stage = (struct stage){.code = code, .dtype = dtype, .has_operand = has_operand};
    return CORELANE_OK;
}

void call_set_window(corelane_call *call, const struct box *window) {
    call_from(call)->has_window = true;
    call_from(call)->window = *window;
}

void call_take_epilogue(corelane_call *call) {
    call_from(call)->takes_epilogue = true;
}

void call_take_c_order(corelane_call *call) {
    call_from(call)->takes_c_order = true;
}

const struct pass *call_epilogue(corelane_call *call) {
    return &call_from(call)->epilogue;
}

void call_warn(corelane_call *call, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(call_from(call)->warning, sizeof call_from(call)->warning, format, values);
    va_end(values);
}

void call_add_note(corelane_call *base, const corelane_arg *key, const int64_t *numbers,
                   int count) {
    struct call *call = call_from(base);
    if (!key->is_set)
        return;
    CHECK(call->note_count < CALL_MAX_NOTES && count <= CORELANE_MAX_DIMS);
    struct note *note = &call->notes[call->note_count++];
    *note = (struct note){key->text, count};
    for (int i = 0; i < count; i++)
        note->numbers[i] = numbers[i];
}

corelane_status call_with_input(corelane_call *call, corelane_view view, corelane_op_fn *function,
                                corelane_error *err) {
    const corelane_view *const *inputs = call->inputs;
    call->inputs = (const corelane_view *const[]){&view, NULL};
    corelane_status status = function(call, err);
    call->inputs = inputs;
    return status;
}

void call_draw_key(corelane_call *base, uint64_t key[2]) {
    struct call *call = call_from(base);
    const struct draw_source *source = &call->source;
    uint64_t place = (uint64_t)source->step << 32 | source->patch;
    philox4x64_ctr_t counter = {{call->draws++, place, source->sample, source->epoch}};
    philox4x64_key_t seed = {{source->seed, 0}};
    philox4x64_ctr_t bits = philox4x64(counter, seed);
    key[0] = bits.v[0];
    key[1] = bits.v[1];
}

double corelane_call_uniform(corelane_call *call) {
    uint64_t bits[2];
    call_draw_key(call, bits);
    return (double)(bits[0] >> 11) * 0x1p-53;
}

double call_draw_between(corelane_call *call, double low, double high) {
    return low + (high - low) * corelane_call_uniform(call);
}

int64_t call_draw_below(corelane_call *call, int64_t count) {
    CHECK(count > 0);
    uint64_t bits[2];
    call_draw_key(call, bits);
    return (int64_t)((unsigned __int128)bits[0] * (uint64_t)count >> 64);
}

corelane_status arg_per_axis(const corelane_arg *arg, const char *name, int count, double *out,
                             corelane_error *err) {
    if (arg->count != 1 && arg->count != (size_t)count)
        return fail(err, CORELANE_INVALID, "%s has %zu values but the input has %d spatial %s",
                    name, arg->count, count, count == 1 ? "axis" : "axes");
    for (int i = 0; i < count; i++)
        out[i] = arg->numbers[arg->count == 1 ? 0 : i];
    return CORELANE_OK;
}
