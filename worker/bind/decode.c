#include "worker/bind/decode.h"

#include <stdio.h>

static bool holds_bytes(const corelane_view *view) {
    return view->dtype == CORELANE_UINT8 && view->ndim == 1;
}

/* The key's place in the step's `keys`, or -1 if the step leaves it alone. */
static int place_in_decode(const struct program_text *program, const struct step *step,
                           const struct endpoint *input) {
    const char *key = input_key(input->ref);
    if (program->is_single)
        return 0;
    if (step->keys.is_given)
        return step_key_place(step, key);
    bool may_be_encoded = input->ref->kind == REF_FILE || holds_bytes(&input->view);
    return may_be_encoded && !program_lists_plain(program, key) ? 0 : -1;
}

corelane_status decode_bind(const struct job_scope *scope, struct endpoint *input, bool *is_decoded,
                            corelane_error *err) {
    const struct step *step = scope->program->steps + scope->task.first_step;
    const struct step *end = scope->program->steps + scope->task.end_step;
    int place = -1;
    while (step < end && step->op == &op_decode &&
           (place = place_in_decode(&scope->program->text, step, input)) < 0)
        step++;
    if (!(*is_decoded = place >= 0))
        return CORELANE_OK;
    const corelane_arg **args =
        zone_alloc(scope->zone, (size_t)step->param_count, sizeof(corelane_arg *));
    if (!args)
        return fail_memory(err);
    for (int i = 0; i < step->param_count; i++)
        args[i] = step->is_given[i] ? step_arg(step, i, place) : input->file_args[i];
    input->file_args = args;
    return CORELANE_OK;
}

corelane_status decode_open(struct job_scope *scope, struct endpoint *input, bool is_label,
                            corelane_error *err) {
    const corelane_view *view = &input->view;
    /* A file has been decoded by now, unless it is an array of another file's bytes. */
    if (input->source && !holds_bytes(view))
        return CORELANE_OK;
    char text[sizeof(struct excerpt) + 16];
    int length =
        snprintf(text, sizeof text, "the bytes of '%s'", excerpt(input_key(input->ref)).text);
    const char *name =
        scope->program->text.is_single ? "decode" : zone_text(scope->zone, text, (size_t)length);
    if (!name)
        return fail_memory(err);
    if (input->ref->kind == REF_FILE)
        return fail(err, CORELANE_INVALID,
                    "%s: decode takes bytes in memory; load this file in an earlier job",
                    input->ref->paths[0]);
    if (!holds_bytes(view) || !view_is_contiguous(view))
        return fail(err, CORELANE_INVALID,
                    "%s: expected a uint8 vector without gaps, not this %s of shape %s", name,
                    corelane_dtype_name(view->dtype), shape_text(view->ndim, view->shape).text);
    struct maker load = maker_of_load(input->ref->key, NULL);
    meter_announce(&scope->meter, &load, NULL);
    TRY(source_open_bytes(name, view->data, (size_t)view->shape[0], input->file_args, is_label,
                          corelane_threads_count(scope->threads), &scope->warnings, &input->source,
                          err));
    input->view = source_info(input->source)->view;
    return CORELANE_OK;
}
