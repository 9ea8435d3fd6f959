#include <regex.h>
#include <string.h>

#include "kernels/params.h"

enum { KEYS, USE_RE };

static const corelane_arg_info params[] = {
    [KEYS] = {"keys", CORELANE_ARG_TEXTS, NULL, "The keys to drop. The sample need not have them.",
              NULL, CORELANE_ARG_BARE},
    [USE_RE] = {"use_re", CORELANE_ARG_BOOL, "false",
                "Each is a POSIX extended regular expression, which is searched for in the keys."},
    {NULL},
};

/* Marks each of the sample's keys that `name` stands for. */
static corelane_status mark_matches(const corelane_step *step, const char *name, int32_t *marks,
                                    corelane_error *err) {
    bool is_pattern = step->args[USE_RE]->flag;
    regex_t pattern;
    if (is_pattern && regcomp(&pattern, name, REG_EXTENDED | REG_NOSUB) != 0)
        return fail(err, CORELANE_INVALID, "'%s' is no regular expression", excerpt(name).text);
    for (int32_t i = 0; marks && step->keys[i]; i++)
        marks[i] |= (is_pattern ? regexec(&pattern, step->keys[i], 0, NULL, 0)
                                : strcmp(step->keys[i], name)) == 0;
    if (is_pattern)
        regfree(&pattern);
    return CORELANE_OK;
}

/* With no `marks`, it only checks the expressions. */
static corelane_status mark_all(const corelane_step *step, int32_t *marks, corelane_error *err) {
    for (size_t i = 0; i < step->args[KEYS]->count; i++)
        TRY(mark_matches(step, step->args[KEYS]->items[i]->text, marks, err));
    return CORELANE_OK;
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    return mark_all(step, NULL, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    int32_t count = 0, kept = 0;
    while (step->keys[count])
        count++;
    int32_t *marks = corelane_step_memory(step, 2 * (size_t)count * sizeof *marks);
    if (!marks)
        return fail_memory(err);
    TRY(mark_all(step, marks, err));
    int32_t *places = marks + count;
    for (int32_t i = 0; i < count; i++)
        if (!marks[i])
            places[kept++] = i;
    return corelane_step_keep_keys(step, places, kept, err);
}

const corelane_operation op_delete_items = {
    .size = sizeof(corelane_operation),
    .name = "delete_items",
    .help = "Drops arrays from the sample. What nothing else needs is never computed.",
    .kind = CORELANE_OP_SAMPLE,
    .params = params,
    .check = check,
    .plan = plan,
};
