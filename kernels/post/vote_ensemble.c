#include "kernels/intensity/scan.h"
#include "kernels/pointwise/stage.h"
#include "kernels/post/ensemble.h"
#include "kernels/post/rows.h"

enum { NUM_CLASSES };

static const corelane_arg_info params[] = {
    [NUM_CLASSES] = {"num_classes", CORELANE_ARG_INTEGER, "null",
                     "The result is one channel of classes below this, and the lowest wins a tie. "
                     "Without it each channel is a mask, and a tie gives 0.",
                     NULL, CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 1, 65536},
    {NULL},
};

static bool vote_on_masks(const struct channel_rows *rows) {
    const struct ensemble *ensemble = rows->work->context;
    corelane_stage mean = stage_make(STAGE_NORMALIZE, CORELANE_FLOAT32, CORELANE_FLOAT32);
    corelane_stage nearest = stage_make(STAGE_ROUND, CORELANE_FLOAT32, CORELANE_FLOAT32);
    mean.constants = (const double[]){0, (double)ensemble->models};
    float sums[BLOCK_LENGTH];
    for (int64_t c = rows->work->box->begin[0]; c < rows->work->box->end[0]; c++) {
        ensemble_sum(rows, c, ensemble->weights, sums);
        pass_run_row(&(struct pass){2, {&mean, &nearest}}, CORELANE_FLOAT32, sums, sums,
                     rows->count);
        channel_rows_put(rows, c, sums);
    }
    return true;
}

/* Gives the channel with the most votes. */
static bool vote_on_one_hot(const struct channel_rows *rows) {
    const struct ensemble *ensemble = rows->work->context;
    float best[BLOCK_LENGTH], sums[BLOCK_LENGTH];
    int32_t winners[BLOCK_LENGTH] = {0};
    ensemble_sum(rows, 0, ensemble->weights, best);
    for (int32_t c = 1; c < ensemble->channels; c++) {
        ensemble_sum(rows, c, ensemble->weights, sums);
        struct contest contest = {CORELANE_FLOAT32, (char *)sums, 0, c, c + 1, best, winners};
        scan_kernels_for(isa_current())->keep_best(&contest, 0, rows->count);
    }
    cast_row(CORELANE_INT32, winners, CORELANE_FLOAT32, sums, rows->count);
    channel_rows_put(rows, 0, sums);
    return true;
}

static bool vote_on_classes(const struct channel_rows *rows) {
    for (int64_t model = 0; model < rows->channels; model++) {
        struct bounds bounds =
            scan_kernels_for(isa_current())->bounds(rows->in[model], rows->count);
        if (!(bounds.low > -1 && bounds.high < (float)rows->work->args[NUM_CLASSES]->integer))
            return false;
    }
    float winners[BLOCK_LENGTH];
    post_kernels_for(isa_current())->vote(rows->in, rows->channels, winners, rows->count);
    channel_rows_put(rows, 0, winners);
    return true;
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    const struct ensemble *ensemble = work->context;
    const corelane_arg *classes = work->args[NUM_CLASSES];
    channel_rows_fn *vote = !classes->is_set         ? vote_on_masks
                            : ensemble->channels > 1 ? vote_on_one_hot
                                                     : vote_on_classes;
    if (channel_rows_run(work, ENSEMBLE_TERM_NS, vote))
        return CORELANE_OK;
    return fail(err, CORELANE_DATA,
                "a prediction has a class that is not from 0 to %" PRId64 ", as num_classes says",
                classes->integer - 1);
}

static corelane_dtype result_dtype(const corelane_step *step) {
    const struct ensemble *ensemble = step->state;
    const corelane_arg *classes = step->args[NUM_CLASSES];
    corelane_dtype first = ensemble->first_dtype;
    if (!classes->is_set)
        return first;
    if (ensemble->channels > 1)
        return dtype_widened(first, (double)ensemble->channels - 1);
    /* The winner is one of the predictions' values, so their common type holds it. */
    return dtype_holds(first, (double)classes->integer - 1) ? first : step->inputs[0]->dtype;
}

static corelane_status plan_vote(corelane_step *step, corelane_error *err) {
    struct ensemble *ensemble = step->state;
    const corelane_view *in = step->inputs[0];
    bool gives_classes = step->args[NUM_CLASSES]->is_set;
    if (gives_classes && ensemble->is_stacked && in->ndim > 1 && in->shape[1] > 1)
        return fail(err, CORELANE_INVALID,
                    "the predictions in shape %s are one-hot, so leave out num_classes",
                    shape_text(in->ndim, in->shape).text);
    float *ones = corelane_step_memory(step, (size_t)ensemble->models * sizeof *ones);
    if (!(ensemble->weights = ones))
        return fail_memory(err);
    for (int64_t model = 0; model < ensemble->models; model++)
        ones[model] = 1;
    return ensemble_plan_stencil(step, result_dtype(step), gives_classes ? 1 : ensemble->channels,
                                 CORELANE_KIND_LABEL, run, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return ensemble_plan(step, plan_vote, err);
}

const corelane_operation op_vote_ensemble = {
    .size = sizeof(corelane_operation),
    .name = "vote_ensemble",
    .help = "Takes the majority of several models' labels. The result has the first one's type, "
            "if that holds every class, and else a wider one." ENSEMBLE_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_MANY_INPUTS,
    .inputs = ensemble_inputs,
    .outputs = ensemble_outputs,
    .params = params,
    .state_bytes = sizeof(struct ensemble),
    .plan = plan,
};
