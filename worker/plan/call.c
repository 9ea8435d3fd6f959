#include "worker/plan/call.h"

#include "worker/plan/keys.h"
#include "worker/provenance.h"

static corelane_status find_operands(struct call *call, const struct call_site *site,
                                     corelane_error *err) {
    const struct step *step = site->step;
    call->inputs[0] = site->target;
    call->input_count = site->target != NULL;
    bool may_lack = step->allows_missing_keys && (step->op->flags & CORELANE_OPERATION_MANY_INPUTS);
    for (int i = 0; !site->target && i < step->input_count; i++) {
        const char *key = step->inputs.is_given ? step->inputs.items[i] : step->op->inputs[i].name;
        if (!may_lack || sample_find(site->sample, key))
            TRY(sample_require(site->sample, key, &call->inputs[call->input_count++], err));
    }
    call->arguments.port_count = call->input_count;
    return CORELANE_OK;
}

/* A parameter that names a key means that key as it was before the step. */
static corelane_status set_args(struct call *call, const struct call_site *site,
                                struct graph *graph, corelane_error *err) {
    const struct step *step = site->step;
    bool is_aimed = step->aims_args || keys_are_all_labels(step, site->sample);
    for (int i = 0; i < step->param_count; i++) {
        const corelane_arg_info *param = &step->op->params[i];
        corelane_arg *arg = &call->arguments.args[i];
        call->arguments.list[i] = arg;
        *arg = *step_arg(step, i, site->key_place);
        arg->is_aimed = arg->is_given && (is_aimed || step->paired_args[i]);
        if ((param->flags & CORELANE_ARG_MAY_BE_INPUT) && !arg->integer && call->inputs[0])
            arg->integer = value_view(call->inputs[0])->dtype;
        if (param->type != CORELANE_ARG_KEY || !arg->is_set)
            continue;
        if (arg->tensor) {
            struct value *written;
            TRY(value_of_memory(graph, arg->tensor, call->maker, &written, err));
            call->inputs[call->input_count++] = written;
            continue;
        }
        arg->is_set =
            !(param->flags & CORELANE_ARG_MAY_BE_MISSING) || sample_find(site->sample, arg->text);
        if (!arg->is_set)
            continue;
        const struct value **input = &call->inputs[call->input_count++];
        TRY(sample_require(site->sample, arg->text, input, err));
        if (param->flags & CORELANE_ARG_WAY_BACK)
            TRY(provenance_recall(graph->zone, input, err));
    }
    return CORELANE_OK;
}

static corelane_dtype common_float(const struct call *call) {
    for (int i = 0; i < call->input_count; i++) {
        corelane_dtype dtype = value_view(call->inputs[i])->dtype;
        if (dtype != CORELANE_FLOAT16 && dtype != CORELANE_FLOAT32)
            return CORELANE_FLOAT64;
    }
    return CORELANE_FLOAT32;
}

/* Gives an input the type, unless that is 0, and the layout that its operation asks for. */
static corelane_status adapt_input(struct graph *graph, const struct call *call,
                                   corelane_dtype dtype, const struct value **value,
                                   corelane_error *err) {
    struct node *node = (*value)->node;
    if (dtype)
        TRY(graph_add_cast(graph, dtype, call->maker, &node, err));
    if (call->written->op->flags & CORELANE_OPERATION_CONTIGUOUS)
        TRY(graph_add_contiguous(graph, call->maker, &node, err));
    if (node == (*value)->node)
        return CORELANE_OK;
    struct value *copy = value_copy(graph->zone, *value);
    if (!copy)
        return fail_memory(err);
    value_set_node(copy, node);
    *value = copy;
    return CORELANE_OK;
}

static corelane_status show_inputs(struct call *call, struct graph *graph,
                                   const struct call_site *site, corelane_error *err) {
    const struct step *step = site->step;
    corelane_dtype dtype = step->op->flags & CORELANE_OPERATION_FLOATS ? common_float(call) : 0;
    for (int i = 0; i < call->input_count; i++) {
        TRY(adapt_input(graph, call, dtype, &call->inputs[i], err));
        call->arguments.shown[i] = value_view(call->inputs[i]);
    }
    int count = call->arguments.port_count;
    for (int i = 0; i <= CORELANE_MAX_PORTS || i <= count; i++)
        call->ports[i] = i < count ? call->arguments.shown[i] : NULL;
    for (int i = 0, next = count; i < step->param_count; i++)
        if (step->op->params[i].type == CORELANE_ARG_KEY && call->arguments.args[i].is_set)
            call->arguments.args[i].tensor = call->arguments.shown[next++];
    return CORELANE_OK;
}

static void name_maker(struct maker *maker, const struct value *first,
                       const struct call_site *site) {
    maker->key = site->target ? first->name : NULL;
    maker->path = first ? first->shown.facts.path : NULL;
    /* Flips and crops of memory leave no node but their last. */
    maker->merged = first && first->node->kind == NODE_MEMORY ? first->node->maker : NULL;
}

corelane_status call_prepare(struct call *call, struct job_scope *scope,
                             const struct call_site *site, corelane_error *err) {
    const struct step *step = site->step;
    const struct task *task = &scope->task;
    size_t params = (size_t)step->param_count, pointers = 2 * params + (size_t)step->input_count;
    struct maker *maker =
        zone_alloc(scope->graph.zone, 1,
                   sizeof *maker + params * sizeof(corelane_arg) + pointers * sizeof(void *));
    if (!maker)
        return fail_memory(err);
    *maker =
        (struct maker){ACCOUNT_STEPS + site->index - task->first_step, step->op->name, step->title};
    /* The survey for an attachment belongs to no step of the task. */
    maker->account = site->index < task->end_step ? maker->account : ACCOUNT_SAVE;
    corelane_arg *args = (corelane_arg *)(maker + 1);
    const corelane_arg **list = (const corelane_arg **)(args + params);
    call->arguments = (struct step_arguments){args, list, step->param_count, step->input_count,
                                              (const corelane_view **)(list + params)};
    call->written = step;
    call->maker = maker;
    if (find_operands(call, site, err) != CORELANE_OK)
        return maker_blame(maker, err);
    name_maker(maker, call->inputs[0], site);
    if (set_args(call, site, &scope->graph, err) != CORELANE_OK ||
        show_inputs(call, &scope->graph, site, err) != CORELANE_OK)
        return maker_blame(maker, err);

    struct step_call *shown = &call->step;
    call->target_key[0] = site->target ? site->target->key : NULL;
    call->target_key[1] = NULL;
    shown->base = (corelane_step){sizeof shown->base, list, call->ports, .keys = call->target_key,
                                  .thread_count = corelane_threads_count(scope->threads)};
    shown->operation = step->op;
    shown->zone = site->zone;
    shown->threads = scope->threads;
    shown->source = (struct draw_source){task->seed,
                                         task->epoch,
                                         task->sample,
                                         (uint32_t)site->index,
                                         (uint32_t)max_i64(site->sample->patch, 0),
                                         site->branch};
    for (int port = 0; port < CORELANE_MAX_PORTS; port++)
        shown->is_wanted[port] = site->target ? port == 0 : step->output_keys[port] != NULL;
    meter_announce(&scope->meter, maker, call->ports[0]);
    return CORELANE_OK;
}

corelane_status call_invoke(struct call *call, corelane_plan_fn *function, corelane_error *err) {
    step_call_reset(&call->step);
    err->message[0] = '\0';
    return function(&call->step.base, err);
}

bool call_changes_grid(const struct call *call, const struct value *result) {
    corelane_op_kind kind = call->written->op->kind;
    if (call->step.kind == RESULT_WHOLE &&
        (kind == CORELANE_OP_SPATIAL || call->written->input_count != 1))
        return true;
    return !view_same_spatial_shape(value_view(call->inputs[0]), value_view(result));
}
