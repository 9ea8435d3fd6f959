/* Every such operation is a whole step, and its survey has one block. An alias is a copy. */
#include "worker/plugin_v1.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/box.h"
#include "kernels/pointwise/pass.h"
#include "kernels/step.h"
#include "worker/scratch.h"

struct adapter {
    corelane_operation base;
    const corelane_op *op;
};

/* One plan, and what the survey or the run that follows it needs. */
struct old_call {
    corelane_call base;
    const corelane_op *op;
    struct draw_source source;
    uint64_t draws;
    corelane_view outputs[CORELANE_MAX_PORTS];
    corelane_view *output_list[CORELANE_MAX_PORTS + 1];
    const corelane_view *input_list[CORELANE_MAX_PORTS + 1];
    bool is_alias;
    int64_t alias_offset_bytes;
    bool surveys_inputs;
};

/* The step's state: the call whose own state the survey wrote. */
struct surveyed {
    const struct old_call *call;
    bool is_done;
};

/* ---- What the operation calls ---- */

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
    ((struct old_call *)call)->is_alias = true;
    ((struct old_call *)call)->alias_offset_bytes = offset_bytes;
    *call->outputs[0] = *call->inputs[0];
    return call->outputs[0];
}

double corelane_call_uniform(corelane_call *call) {
    struct old_call *old = (struct old_call *)call;
    return draw_to_uniform(draw_bits(&old->source, old->draws++));
}

/* ---- Computing ---- */

static corelane_status run(const corelane_work *work, corelane_error *err) {
    struct old_call call = *(const struct old_call *)work->context;
    for (int i = 0; i < CORELANE_MAX_PORTS; i++) {
        call.output_list[i] = work->outputs[i] ? &call.outputs[i] : NULL;
        call.outputs[i].data = work->outputs[i] ? work->outputs[i]->data : NULL;
    }
    if (call.is_alias) {
        corelane_view part = call.outputs[0];
        part.data = (char *)work->inputs[0]->data + call.alias_offset_bytes;
        pass_copy(&part, work->outputs[0], work->threads);
        return CORELANE_OK;
    }
    call.base.args = work->args;
    call.base.inputs = work->inputs;
    call.base.outputs = call.output_list;
    call.base.threads = work->threads;
    call.base.scratch = work->scratch;
    call.base.begin = work->begin;
    call.base.end = work->end;
    call.draws = 0;
    return call.op->run(&call.base, err);
}

/* The survey's total is only its scratch. */
static corelane_status run_survey(const corelane_work *block, void *scratch, corelane_error *err) {
    struct old_call call = *(const struct old_call *)block->context;
    corelane_arg args[CORELANE_MAX_ARGS];
    const corelane_arg *arg_list[CORELANE_MAX_ARGS];
    const corelane_view *const *next = block->inputs;
    for (int i = 0; call.surveys_inputs && call.input_list[i]; i++)
        call.input_list[i] = *next++;
    for (int i = 0; call.op->params && call.op->params[i].name; i++) {
        args[i] = *block->args[i];
        args[i].tensor = args[i].tensor ? *next++ : NULL;
        arg_list[i] = &args[i];
    }
    call.base.args = arg_list;
    call.base.inputs = call.input_list;
    call.base.threads = block->threads;
    call.base.scratch = scratch;
    call.base.end = max_i64(call.base.extent, 1);
    call.draws = 0;
    return call.op->survey(&call.base, err);
}

/* ---- Planning ---- */

static const corelane_op *op_of(const corelane_step *step) {
    return ((const struct adapter *)((const struct step_call *)step)->operation)->op;
}

static corelane_status finish_survey(corelane_step *step, const void *total, corelane_error *err) {
    (void)total, (void)err;
    ((struct surveyed *)step->state)->is_done = true;
    return CORELANE_OK;
}

static corelane_status plan_survey(corelane_step *step, struct old_call *call,
                                   corelane_error *err) {
    corelane_survey survey = {sizeof survey,
                              .flags = CORELANE_SURVEY_ONE_BLOCK | CORELANE_SURVEY_SETS_SHAPE,
                              .total_bytes = call->base.scratch_bytes,
                              .context = call,
                              .partial = run_survey,
                              .finish = finish_survey};
    int count = 0;
    call->surveys_inputs = call->op->kind != CORELANE_OP_SPATIAL;
    for (; call->surveys_inputs && step->inputs[count]; count++)
        survey.inputs[count] = step->inputs[count];
    for (int i = 0; call->op->params && call->op->params[i].name; i++) {
        if (step->args[i]->tensor && count == CORELANE_MAX_PORTS)
            return fail(err, CORELANE_INVALID, "a survey can read at most %d tensors",
                        CORELANE_MAX_PORTS);
        if (step->args[i]->tensor)
            survey.inputs[count++] = step->args[i]->tensor;
    }
    ((struct surveyed *)step->state)->call = call;
    return corelane_step_survey(step, &survey, err);
}

static corelane_status check_alias(const struct old_call *call, corelane_error *err) {
    int64_t low, high, in_low, in_high;
    TRY(view_check(&call->outputs[0], err));
    view_span(&call->outputs[0], &low, &high);
    view_span(call->input_list[0], &in_low, &in_high);
    if (high > low &&
        (call->alias_offset_bytes + low < in_low || call->alias_offset_bytes + high > in_high))
        return fail(err, CORELANE_INVALID, "its plan gave an output that lies outside its memory");
    return CORELANE_OK;
}

static bool changes_nothing(const struct old_call *call) {
    const corelane_view *in = call->input_list[0], *out = &call->outputs[0];
    return call->alias_offset_bytes == 0 && view_same_shape(in, out) &&
           view_same_strides(in, out) && in->is_label == out->is_label &&
           in->has_affine == out->has_affine && in->space == out->space &&
           memcmp((const char *)in->affine, (const char *)out->affine, sizeof in->affine) == 0;
}

static corelane_status plan_whole(corelane_step *step, struct old_call *call, corelane_error *err) {
    corelane_whole whole = {sizeof whole,
                            run,
                            call,
                            call->base.scratch_bytes,
                            call->base.extent,
                            call->base.cost_ns,
                            .always_runs = !call->is_alias};
    corelane_view *outputs = ((struct step_call *)step)->outputs;
    for (int i = 0; i < CORELANE_MAX_PORTS; i++)
        if (call->output_list[i])
            outputs[i] = call->outputs[i];
    if (call->is_alias) {
        outputs[0].dtype = call->outputs[0].dtype = call->input_list[0]->dtype;
        TRY(check_alias(call, err));
        if (changes_nothing(call))
            return CORELANE_OK;
        view_set_strides_like(&outputs[0], &call->outputs[0]);
        whole = (corelane_whole){sizeof whole, run, call};
    } else if (!call->op->run) {
        return fail(err, CORELANE_INVALID, "its plan gave no alias, and it has no run");
    }
    call->base.extent = max_i64(call->base.extent, 1);
    return corelane_step_whole(step, &whole, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const struct step_call *own = (const struct step_call *)step;
    const struct surveyed *surveyed = step->state;
    struct old_call *call =
        corelane_step_memory(step, sizeof *call + SCRATCH_ALIGNMENT + CORELANE_STATE_BYTES);
    if (!call)
        return fail_memory(err);
    char *state = (char *)(call + 1) + -(uintptr_t)(call + 1) % SCRATCH_ALIGNMENT;
    if (surveyed->is_done)
        memcpy(state, surveyed->call->base.state, CORELANE_STATE_BYTES);
    for (int i = 0; step->inputs[i]; i++)
        call->input_list[i] = step->inputs[i];
    for (int i = 0; i < CORELANE_MAX_PORTS; i++)
        call->output_list[i] = own->is_wanted[i] ? &call->outputs[i] : NULL;
    call->op = op_of(step);
    call->source = own->source;
    call->base = (corelane_call){step->args,
                                 call->input_list,
                                 call->output_list,
                                 own->threads,
                                 state,
                                 surveyed->is_done,
                                 .extent = 1,
                                 .patch = step->patch > 0 ? step->patch : 0};
    TRY(call->op->plan(&call->base, err));
    if (call->op->survey && !surveyed->is_done && !step->is_estimate)
        return plan_survey(step, call, err);
    if (call->base.patch_count > 0 && step->patch < 0 && call->op->kind == CORELANE_OP_SPATIAL)
        return corelane_step_patches(step, call->base.patch_count, err);
    return plan_whole(step, call, err);
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    struct old_call call = {{.args = step->args}};
    return op_of(step)->check(&call.base, err);
}

corelane_operation *plugin_v1_adapt(const corelane_op *op) {
    struct adapter *adapter = calloc(1, sizeof *adapter);
    if (!adapter)
        return NULL;
    uint32_t grid = op->kind == CORELANE_OP_SPATIAL ? CORELANE_OPERATION_ONE_GRID : 0;
    uint32_t flags = (op->flags & CORELANE_OP_RANDOM ? CORELANE_OPERATION_RANDOM : 0) |
                     (op->flags & CORELANE_OP_CONTIGUOUS ? CORELANE_OPERATION_CONTIGUOUS : 0) |
                     (op->flags & CORELANE_OP_ANY_SHAPES ? CORELANE_OPERATION_ANY_GRID : grid) |
                     (op->survey ? CORELANE_OPERATION_SURVEYS : 0);
    adapter->op = op;
    adapter->base = (corelane_operation){sizeof adapter->base,
                                         op->name,
                                         op->help,
                                         op->kind,
                                         flags,
                                         op->inputs,
                                         op->outputs,
                                         op->params,
                                         sizeof(struct surveyed),
                                         op->check ? check : NULL,
                                         op->plan ? plan : NULL};
    return &adapter->base;
}
