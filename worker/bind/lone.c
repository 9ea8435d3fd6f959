#include "worker/bind/lone.h"

#include <stdio.h>

/* No output has one of these keys. */
static const char *OPERAND_KEYS[CORELANE_MAX_PORTS] = {"#1", "#2", "#3", "#4",
                                                       "#5", "#6", "#7", "#8"};
#define OPERAND_KEY_BYTES 16
static const char *OUTPUT_KEY[] = {"output"};

static corelane_status fail_count(size_t wanted, size_t given, corelane_error *err) {
    return fail(err, CORELANE_INVALID, "it takes %zu input%s, not %zu", wanted,
                wanted == 1 ? "" : "s", given);
}

/* NULL if memory ran out. */
static const char **list_operand_keys(msgpack_zone *zone, int count) {
    if (count <= CORELANE_MAX_PORTS)
        return OPERAND_KEYS;
    const char **keys = zone_alloc(zone, (size_t)count, sizeof *keys + OPERAND_KEY_BYTES);
    for (int i = 0; keys && i < count; i++) {
        char *key = (char *)(keys + count) + (size_t)i * OPERAND_KEY_BYTES;
        snprintf(key, OPERAND_KEY_BYTES, "#%d", i + 1);
        keys[i] = key;
    }
    return keys;
}

static void name_operands(const struct endpoints *endpoints, const char **keys,
                          struct value *values, struct step *step) {
    bool has_ports = step->kind == CORELANE_OP_OPERANDS;
    struct names *names = has_ports ? &step->inputs : &step->keys;
    *names = (struct names){has_ports ? keys : OUTPUT_KEY, (size_t)step->input_count, true};
    for (int i = 0; i < step->input_count; i++) {
        values[i].key = names->items[i];
        values[i].is_hidden = has_ports;
    }
    for (int port = 0; has_ports && port < step->output_count; port++) {
        const char *name = step->op->outputs[port].name;
        if (!step->output_keys[port] && destination_find(endpoints, name, false))
            step->output_keys[port] = name;
    }
}

/* The inputs after the operands stand for the parameters that name a key. If there are too few, the
 * first input stands for the rest. */
static corelane_status name_tensors(msgpack_zone *zone, struct value *values, struct sample *sample,
                                    struct step *step, corelane_error *err) {
    size_t next = (size_t)step->input_count, count = sample->count;
    for (int i = 0; i < step->param_count; i++) {
        const corelane_arg_info *param = &step->op->params[i];
        corelane_arg *arg = &step->args[i];
        if (param->type != CORELANE_ARG_KEY || arg->tensor)
            continue;
        step->paired_args[i] = NULL;
        if (next < count) {
            arg->is_set = true;
            arg->text = values[next++].key = param->name;
        } else if (!param->fallback) {
            return fail(err, CORELANE_INVALID, "it needs one more input, for %s", param->name);
        } else if (!arg->is_set || count == 0 || (param->flags & CORELANE_ARG_MAY_BE_MISSING)) {
            arg->is_set = false;
        } else if (!sample_find(sample, arg->text)) {
            struct value *twin = value_copy(zone, &values[0]);
            if (!twin)
                return fail_memory(err);
            twin->key = arg->text;
            twin->is_hidden = true;
            TRY(sample_append(sample, zone, twin, err));
        }
    }
    return next == count ? CORELANE_OK : fail_count(next, count, err);
}

static corelane_status name_inputs(msgpack_zone *zone, const struct endpoints *endpoints,
                                   struct value *values, struct sample *sample, struct step *step,
                                   corelane_error *err) {
    if (sample->count == 0 && step->kind != CORELANE_OP_OPERANDS)
        return fail(err, CORELANE_INVALID, "it needs an input");
    if (sample->count < (size_t)step->input_count)
        return fail_count((size_t)step->input_count, sample->count, err);
    if (step->op->flags & CORELANE_OPERATION_MANY_INPUTS)
        step->input_count = (int)min_u64(sample->count, MAX_KEYS);
    const char **keys = list_operand_keys(zone, step->input_count);
    if (!keys)
        return fail_memory(err);
    name_operands(endpoints, keys, values, step);
    return name_tensors(zone, values, sample, step, err);
}

corelane_status lone_bind(struct job_scope *scope, const struct endpoints *endpoints,
                          struct value *values, struct sample *sample, const struct step **steps,
                          corelane_error *err) {
    if (scope->program->text.step_count != 1)
        return fail(err, CORELANE_INVALID, "a lone operation is one step");
    const struct step *written = scope->program->steps;
    size_t arg_bytes = (size_t)written->param_count * sizeof(corelane_arg);
    struct step *step = zone_alloc(scope->zone, 1, sizeof *step + arg_bytes);
    if (!step)
        return fail_memory(err);
    *steps = step;
    *step = *written;
    step->args = memcpy(step + 1, written->args, arg_bytes);
    for (struct value *value = values; value < values + sample->count; value++) {
        value->key = "";
        value->is_hidden = true;
        value->shown.facts.kind =
            value_view(value)->is_label ? CORELANE_KIND_LABEL : CORELANE_KIND_IMAGE;
    }
    if (name_inputs(scope->zone, endpoints, values, sample, step, err) == CORELANE_OK)
        return CORELANE_OK;
    return maker_blame(&(struct maker){.title = step->title,
                                       .path = sample->count ? values->shown.facts.path : NULL},
                       err);
}
