#include <string.h>

#include "kernels/params.h"

enum { KEYS, ALLOW_MISSING_KEYS };

static const corelane_arg_info params[] = {
    [KEYS] = {"keys", CORELANE_ARG_TEXTS, NULL, "The keys that stay.", NULL, CORELANE_ARG_BARE},
    [ALLOW_MISSING_KEYS] = {"allow_missing_keys", CORELANE_ARG_BOOL, "false",
                            "Passes over a key that the sample lacks."},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *keys = step->args[KEYS];
    int32_t *places = corelane_step_memory(step, keys->count * sizeof *places), count = 0;
    if (!places)
        return fail_memory(err);
    for (size_t i = 0; i < keys->count; i++) {
        int32_t place = 0;
        while (step->keys[place] && strcmp(step->keys[place], keys->items[i]->text) != 0)
            place++;
        if (step->keys[place])
            places[count++] = place;
        else if (!step->args[ALLOW_MISSING_KEYS]->flag)
            return fail(err, CORELANE_INVALID, "the sample has no key '%s'",
                        excerpt(keys->items[i]->text).text);
    }
    return corelane_step_keep_keys(step, places, count, err);
}

const corelane_operation op_select_items = {
    .size = sizeof(corelane_operation),
    .name = "select_items",
    .help = "Drops every other array from the sample. What nothing else needs is never computed.",
    .kind = CORELANE_OP_SAMPLE,
    .params = params,
    .plan = plan,
};
