/* One operation for each result that a plan can give, and some of version 1. All take float32. */
#include <corelane_plugin.h>
#include <string.h>

/* How many elements the stage has computed, on a single thread. */
CORELANE_API extern int64_t test_plugin_staged;
int64_t test_plugin_staged;

static corelane_status plan_every_other(corelane_step *step, corelane_error *err) {
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    int last = map.ndim - 1;
    map.matrix[last][last] = 2;
    map.shape[last] = (map.shape[last] + 1) / 2;
    return corelane_step_map(step, &map, err);
}

static const corelane_operation every_other = {sizeof every_other, "test.every_other",
                                               "Keeps the even indices of the last axis.",
                                               CORELANE_OP_SPATIAL, .plan = plan_every_other};

static corelane_status plan_reversed(corelane_step *step, corelane_error *err) {
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    corelane_map_flip(&map, map.ndim - 1);
    return corelane_step_map(step, &map, err);
}

static const corelane_operation reversed = {
    sizeof reversed,
    "test.reversed",
    "Flips the last axis of its operand.",
    CORELANE_OP_OPERANDS,
    .inputs = (const corelane_port[]){{"image"}, {NULL}},
    .outputs = (const corelane_port[]){{"result"}, {NULL}},
    .plan = plan_reversed,
};

/* ---- A stage, alone and after a survey ---- */

static void add_row(const double *constants, const void *x, const void *y, void *out,
                    int64_t count) {
    (void)y;
    test_plugin_staged += count;
    for (int64_t i = 0; i < count; i++)
        ((float *)out)[i] = ((const float *)x)[i] + (float)constants[0];
}

static corelane_status plan_adding(corelane_step *step, double amount, corelane_error *err) {
    const corelane_stage stage = {sizeof stage, CORELANE_FLOAT32, .row = add_row,
                                  .constants = &amount, .constant_count = 1};
    return corelane_step_stage(step, &stage, err);
}

static corelane_status plan_next(corelane_step *step, corelane_error *err) {
    return plan_adding(step, 1, err);
}

static const corelane_operation next = {sizeof next, "test.next", "Adds one.",
                                        CORELANE_OP_INTENSITY, .plan = plan_next};

struct peak {
    bool is_known;
    double value;
};

static void merge_peaks(const void *context, void *total, const void *partial) {
    (void)context;
    struct peak *all = total;
    const struct peak *part = partial;
    if (part->is_known && (!all->is_known || part->value > all->value))
        *all = *part;
}

static float element(const corelane_view *view, int64_t place) {
    const char *at = view->data;
    for (int axis = view->ndim - 1; axis >= 0; place /= view->shape[axis--])
        at += place % view->shape[axis] * view->strides[axis];
    return *(const float *)at;
}

static corelane_status find_peak(const corelane_work *block, void *partial, corelane_error *err) {
    (void)err;
    for (int64_t i = corelane_view_count(block->inputs[0]); i-- > 0;) {
        double value = element(block->inputs[0], i);
        merge_peaks(NULL, partial, &(struct peak){value < block->args[0]->number, value});
    }
    return CORELANE_OK;
}

static corelane_status keep_peak(corelane_step *step, const void *total, corelane_error *err) {
    *(struct peak *)step->state = *(const struct peak *)total;
    return ((const struct peak *)total)->is_known
               ? CORELANE_OK
               : corelane_fail(err, CORELANE_DATA, "no value is low enough");
}

static corelane_status survey_peak(corelane_step *step, corelane_error *err) {
    const corelane_survey survey = {sizeof survey,
                                    {step->inputs[0]},
                                    .flags = CORELANE_SURVEY_ATTACHED,
                                    .total_bytes = sizeof(struct peak),
                                    .partial = find_peak,
                                    .merge = merge_peaks,
                                    .finish = keep_peak};
    return corelane_step_survey(step, &survey, err);
}

static corelane_status plan_from_peak(corelane_step *step, corelane_error *err) {
    const struct peak *peak = step->state;
    return peak->is_known || step->is_estimate ? plan_adding(step, -peak->value, err)
                                               : survey_peak(step, err);
}

static const corelane_operation from_peak = {
    sizeof from_peak,
    "test.from_peak",
    "Subtracts the largest value that is below a limit.",
    CORELANE_OP_INTENSITY,
    CORELANE_OPERATION_SURVEYS | CORELANE_OPERATION_RANDOM,
    .params = (const corelane_arg_info[]){{"below", CORELANE_ARG_NUMBER, "1e30", NULL, NULL,
                                           CORELANE_ARG_BARE | CORELANE_ARG_ATTACHED},
                                          {NULL}},
    .state_bytes = sizeof(struct peak),
    .plan = plan_from_peak,
    .attach = survey_peak,
};

/* ---- A stencil across the channels of a 2-axis tensor ---- */

static corelane_status sum_channels(const corelane_work *work, corelane_error *err) {
    (void)err;
    const corelane_view *in = work->inputs[0], *out = work->outputs[0];
    float *sums = memset(work->scratch, 0, (size_t)out->shape[1] * sizeof(float));
    for (int64_t i = 0; i < corelane_view_count(in); i++)
        sums[i % in->shape[1]] += element(in, i);
    memcpy(out->data, sums, (size_t)out->shape[1] * sizeof(float));
    return CORELANE_OK;
}

static size_t sums_bytes(const corelane_work *work) {
    return (size_t)work->outputs[0]->shape[1] * sizeof(float);
}

static corelane_status plan_channel_sum(corelane_step *step, corelane_error *err) {
    const corelane_stencil stencil = {sizeof stencil, CORELANE_FLOAT32, .channels = 1,
                                      .run = sum_channels, .scratch_bytes = sums_bytes};
    return corelane_step_stencil(step, &stencil, err);
}

static const corelane_operation channel_sum = {sizeof channel_sum, "test.channel_sum", NULL,
                                               CORELANE_OP_INTENSITY, .plan = plan_channel_sum};

/* ---- A whole step, with a unit for each channel ---- */

static corelane_status run_running_sum(const corelane_work *work, corelane_error *err) {
    (void)err;
    const float *in = work->inputs[0]->data;
    float *out = work->outputs[0]->data;
    int64_t length = corelane_view_count(work->inputs[0]) / work->inputs[0]->shape[0];
    for (int64_t i = work->begin * length; i < work->end * length; i++)
        out[i] = in[i] + (i % length ? out[i - 1] : 0);
    return CORELANE_OK;
}

static corelane_status plan_running_sum(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const corelane_whole whole = {sizeof whole, run_running_sum, .extent = in->shape[0]};
    corelane_status status =
        corelane_step_output(step, 0, in->dtype, in->ndim, in->shape, NULL, err);
    return status == CORELANE_OK ? corelane_step_whole(step, &whole, err) : status;
}

static const corelane_operation running_sum = {sizeof running_sum,
                                               "test.running_sum",
                                               "Within each channel, in C order.",
                                               CORELANE_OP_INTENSITY,
                                               CORELANE_OPERATION_CONTIGUOUS,
                                               .plan = plan_running_sum};

/* ---- Patches ---- */

static corelane_status plan_slices(corelane_step *step, corelane_error *err) {
    if (step->patch < 0)
        return corelane_step_patches(step, (int32_t)step->inputs[0]->shape[1], err);
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    corelane_map_crop(&map, 1, step->patch, 1);
    corelane_status status =
        corelane_step_add_integers(step, "slice", &(int64_t){step->patch}, 1, err);
    return status == CORELANE_OK ? corelane_step_map(step, &map, err) : status;
}

static const corelane_operation slices = {sizeof slices, "test.slices",
                                          "A patch for each index of the first spatial axis.",
                                          CORELANE_OP_SPATIAL, .plan = plan_slices};

CORELANE_OPERATIONS(&every_other, &reversed, &next, &from_peak, &channel_sum, &running_sum,
                    &slices);

/* ---- Version 1 ---- */

static corelane_status plan_total(corelane_call *call, corelane_error *err) {
    return corelane_call_output(call, 0, CORELANE_FLOAT32, 1, &(int64_t){1}, err);
}

static corelane_status survey_total(corelane_call *call, corelane_error *err) {
    (void)err;
    float total = 0;
    for (int64_t i = 0; i < corelane_view_count(call->inputs[0]); i++)
        total += ((const float *)call->inputs[0]->data)[i];
    *(float *)call->state = total;
    return CORELANE_OK;
}

static corelane_status run_total(corelane_call *call, corelane_error *err) {
    (void)err;
    *(float *)call->outputs[0]->data = *(const float *)call->state;
    return CORELANE_OK;
}

static const corelane_op old_total = {"test.old_total",      NULL,
                                      CORELANE_OP_INTENSITY, CORELANE_OP_CONTIGUOUS,
                                      .plan = plan_total,    .survey = survey_total,
                                      .run = run_total};

/* Patch k drops the first k elements of the last axis. */
static corelane_status plan_tails(corelane_call *call, corelane_error *err) {
    (void)err;
    int last = call->inputs[0]->ndim - 1;
    call->patch_count = 2;
    corelane_call_alias(call, call->patch * call->inputs[0]->strides[last])->shape[last] -=
        call->patch;
    return CORELANE_OK;
}

static const corelane_op old_tails = {"test.old_tails", NULL, CORELANE_OP_SPATIAL, CORELANE_OP_LAZY,
                                      .plan = plan_tails};

static corelane_status survey_key(corelane_call *call, corelane_error *err) {
    (void)err;
    *(float *)call->state = element(call->args[0]->tensor, 0);
    return CORELANE_OK;
}

static const corelane_op old_first = {
    "test.old_first",
    "Has no operand, and gives the first element of a key.",
    CORELANE_OP_OPERANDS,
    .outputs = (const corelane_port[]){{"first"}, {NULL}},
    .params = (const corelane_arg_info[]){{"of", CORELANE_ARG_KEY, "\"image\""}, {NULL}},
    .plan = plan_total,
    .survey = survey_key,
    .run = run_total};

CORELANE_PLUGIN(&old_total, &old_tails, &old_first);
