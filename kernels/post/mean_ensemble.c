#include "kernels/post/ensemble.h"

enum { WEIGHTS };

static const corelane_arg_info params[] = {
    [WEIGHTS] = {"weights", CORELANE_ARG_NESTED, "null",
                 "One for each prediction, or for each of them a list with one for each channel. "
                 "Default: all alike."},
    {NULL},
};

static bool average(const struct channel_rows *rows) {
    const struct ensemble *ensemble = rows->work->context;
    float means[BLOCK_LENGTH];
    for (int64_t c = rows->work->box->begin[0]; c < rows->work->box->end[0]; c++) {
        ensemble_sum(rows, c, ensemble->weights + c * ensemble->models, means);
        channel_rows_put(rows, c, means);
    }
    return true;
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    channel_rows_run(work, ENSEMBLE_TERM_NS, average);
    return CORELANE_OK;
}

static double weight_of(const corelane_arg *weights, int64_t model, int64_t channel) {
    if (!weights->is_set || !weights->is_list)
        return 1;
    const corelane_arg *own = weights->items[weights->count > 1 ? model : 0];
    return own->numbers[own->count > 1 ? channel : 0];
}

static corelane_status check_weights(const corelane_arg *weights, const struct ensemble *ensemble,
                                     corelane_error *err) {
    size_t count = weights->is_set && weights->is_list ? weights->count : 0;
    if (weights->is_list && count != 1 && count != (size_t)ensemble->models)
        return fail(err, CORELANE_INVALID, "there are %zu weights for %" PRId64 " predictions",
                    count, ensemble->models);
    for (size_t i = 0; i < count; i++) {
        size_t each = weights->items[i]->count;
        if (each != 1 && ensemble->is_stacked)
            return fail(err, CORELANE_INVALID,
                        "weights for each channel need each prediction as an input of its own");
        if (each != 1 && each != (size_t)ensemble->channels)
            return fail(err, CORELANE_INVALID, "there are %zu weights for %" PRId64 " channels",
                        each, ensemble->channels);
    }
    return CORELANE_OK;
}

static corelane_status plan_mean(corelane_step *step, corelane_error *err) {
    struct ensemble *ensemble = step->state;
    const corelane_arg *given = step->args[WEIGHTS];
    TRY(check_weights(given, ensemble, err));
    float *weights = corelane_step_memory(step, (size_t)step->inputs[0]->shape[0] * sizeof(float));
    if (!(ensemble->weights = weights))
        return fail_memory(err);
    for (int64_t c = 0; c < ensemble->channels; c++) {
        double sum = 0;
        for (int64_t model = 0; model < ensemble->models; model++)
            sum += weight_of(given, model, c);
        if (sum == 0)
            return fail(err, CORELANE_INVALID, "the weights of channel %" PRId64 " add up to 0", c);
        for (int64_t model = 0; model < ensemble->models; model++)
            *weights++ = (float)(weight_of(given, model, c) / sum);
    }
    corelane_dtype dtype = ensemble->first_dtype;
    return ensemble_plan_stencil(step, dtype_is_float(dtype) ? dtype : CORELANE_FLOAT32,
                                 ensemble->channels, CORELANE_KIND_IMAGE, run, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return ensemble_plan(step, plan_mean, err);
}

const corelane_operation op_mean_ensemble = {
    .size = sizeof(corelane_operation),
    .name = "mean_ensemble",
    .help = "Averages several models' scores, in float32. The result has the first one's type, if "
            "that is a float." ENSEMBLE_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_MANY_INPUTS,
    .inputs = ensemble_inputs,
    .outputs = ensemble_outputs,
    .params = params,
    .state_bytes = sizeof(struct ensemble),
    .plan = plan,
};
